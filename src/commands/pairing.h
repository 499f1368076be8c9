/* Two collections of tensors, paired by name and compared. Either may be a whole file. */
#pragma once

#include "commands/command.h"
#include "scan/diff.h"

struct pair {
    const char *name;
    const tpk_tensor *a, *b; /* the values of one from a file can no longer be read */
    struct difference difference;
};

/* A zeroed one is empty. */
struct pairing {
    struct array differing, reshaped; /* of struct pair */
    struct array only_in[2];          /* of names */
    int64_t compared;                 /* how many pairs have one shape */
    int64_t numel, differ;            /* of the elements of those */
    bool has_shard;
    const tpk_tensor *on_device, *from_mapped_file; /* one such tensor each, or NULL */
};

/* Whether the operand is a file of named tensors, with no key or slice after it. */
bool is_whole_file(const struct operand *operand);

/* `objects` are what the two operands name, and are not used for whole files. Fails if any pair
 * cannot be compared, since a total without it would pass for the whole. */
tpk_error *pairing_take(struct run *run, const struct object objects[2], struct tolerance tolerance,
                        struct pairing *ret);
void pairing_free(struct pairing *pairing);
