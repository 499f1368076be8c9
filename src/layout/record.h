/* A struct of the debuggee, fetched in one read and then decoded with a layout. */
#pragma once

#include "layout/layout.h"
#include "target/target.h"

enum {
    MAX_RECORD_SIZE = 2048,
};

struct record {
    const struct layout *layout;
    uint64_t address;
    size_t size;
    unsigned char bytes[MAX_RECORD_SIZE];
};

/* Reads the struct at `address`. `whole` is the want for the type itself, which gives the size. The
 * layout must outlive the record. */
tpk_error *record_read(struct record *record, struct target *target, const struct layout *layout,
                       size_t whole, uint64_t address);

/* These give the value of a member of at most 64 bits, or 0 if this build lacks the member. */
uint64_t record_unsigned(const struct record *record, size_t want);
int64_t record_signed(const struct record *record, size_t want);
/* Gives a pointer to a member's bytes within the record, or NULL if this build lacks the member or
 * the record has fewer than `size` bytes from there on. */
const void *record_bytes(const struct record *record, size_t want, size_t size);

static inline bool layout_has(const struct layout *layout, size_t want)
{
    return layout->fields[want].path != NULL;
}

static inline uint64_t layout_offset(const struct layout *layout, size_t want)
{
    return layout->fields[want].bit_offset / 8;
}

static inline uint64_t layout_size(const struct layout *layout, size_t want)
{
    return layout->fields[want].bit_size / 8;
}

/* These read one member of at most 64 bits from the struct at `address`, without fetching the rest.
 * They fail with TPK_NO_LAYOUT if this build lacks the member. */
tpk_error *member_read(struct target *target, const struct layout *layout, size_t want,
                       uint64_t address, uint64_t *ret);
tpk_error *member_read_signed(struct target *target, const struct layout *layout, size_t want,
                              uint64_t address, int64_t *ret);
