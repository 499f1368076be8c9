/* Every live tensor of a process, found by searching its heap. */
#pragma once

#include "frameworks/torch/tensor/decode.h"
#include "target/search.h"

/* A tensor that is tied, or whose layer is in several containers, has more than one. */
struct name {
    struct name *next;
    const char *text;
    int module; /* which tree of modules it is in, from 1 */
};

/* What is kept of a tensor; there may be millions. Any string may be NULL. */
struct census_entry {
    uint64_t impl;
    const char *problem; /* it is alive, but cannot be decoded */
    const char *shape, *dtype, *device, *kind, *grad_fn, *values_from;
    int64_t numel; /* -1 if it has no plain shape */
    int64_t bytes;
    bool requires_grad, knows_autograd, lacks_storage;

    uint64_t storage;
    struct address_range memory; /* of the storage; empty if it has no data */
    const char *memory_device;

    struct name *names; /* those in the largest tree first */
    uint64_t grad_of, part_of;
    const char *part_name;
};

struct census {
    struct decoder *decoder;
    int threads;

    struct array entries; /* by address */
    int modules;
    const char *incomplete;    /* why tensors may be missing */
    const char *names_problem; /* why names may be */
};

/* All that can be learnt before the process is stopped. */
tpk_error *census_prepare(struct census *census);
tpk_error *census_take(struct census *census);
void census_free(struct census *census);
#define AUTO_CENSUS CLEANUP(census_free) struct census

/* Decodes into a scratch arena, since a decoded tensor is many times the size of its entry. */
tpk_error *census_decode(const struct census *census, uint64_t impl, struct arena *scratch,
                         const struct torch_tensor **ret);

void census_add_name(struct census *census, struct census_entry *entry, const char *text,
                     int module);

/* owners.c: the words that lead to modules, and naming the entries from their hits. */
tpk_error *add_module_words(const struct census *census, struct array *words);
tpk_error *name_entries(struct census *census, const struct array *hits);
