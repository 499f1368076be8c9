/* Chooses one of a file's tensors by its key, while a reader walks over them. */
#pragma once

#include "base/text.h"

/* Set the two keys, which mean the same as for tensor_file_read, and zero the rest. */
struct key_search {
    const char *key, *likely_key;
    size_t count, matches;
    struct text first_keys; /* An error lists these. */
};

void key_search_free(struct key_search *search);
#define AUTO_KEY_SEARCH CLEANUP(key_search_free) struct key_search

/* Takes the key of the next tensor, and says whether that tensor is the best choice so far. */
bool key_search_offer(struct key_search *search, const char *key);
/* Call this after the last offer. Unless it fails, the last best choice is the tensor to read. */
tpk_error *key_search_finish(const struct key_search *search);
