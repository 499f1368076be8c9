#include "import/key_search.h"

#include <string.h>

enum {
    MAX_LISTED_KEYS = 8,
    MAX_LISTED_LENGTH = 200,
};

void key_search_free(struct key_search *search)
{
    text_free(&search->first_keys);
}

static const char *wanted_key(const struct key_search *search)
{
    return search->key ? search->key : search->likely_key;
}

bool key_search_offer(struct key_search *search, const char *key)
{
    if (search->count < MAX_LISTED_KEYS)
        text_printf(&search->first_keys, "%s'%.*s%s'", search->count ? ", " : "", MAX_LISTED_LENGTH,
                    key, strlen(key) > MAX_LISTED_LENGTH ? "..." : "");
    bool matches = wanted_key(search) && strcmp(key, wanted_key(search)) == 0;
    search->matches += matches;
    search->count++;
    return matches || search->count == 1;
}

/* The keys come from the file, but error_new makes every message printable. */
tpk_error *key_search_finish(const struct key_search *search)
{
    if (search->matches == 1 || (!search->key && search->count == 1))
        return NULL;
    if (!search->count)
        return error_new(TPK_INVALID, "it holds no tensors");
    AUTO_TEXT message = {0};
    if (search->matches)
        text_printf(&message, "it has %zu tensors named '%s'", search->matches, wanted_key(search));
    else if (search->key)
        text_printf(&message, "it has no tensor named '%s'", search->key);
    else
        text_printf(&message, "it holds %zu tensors, so name one", search->count);
    text_printf(&message, "; its %s %s", search->count == 1 ? "key is" : "keys are",
                text_string(&search->first_keys));
    if (search->count > MAX_LISTED_KEYS)
        text_printf(&message, " and %zu more", search->count - MAX_LISTED_KEYS);
    TRY(text_check(&search->first_keys));
    TRY(text_check(&message));
    return error_new(TPK_INVALID, "%s", text_string(&message));
}
