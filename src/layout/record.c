#include "layout/record.h"

#include <string.h>

tpk_error *record_read(struct record *record, struct target *target, const struct layout *layout,
                       size_t whole, uint64_t address)
{
    record->layout = layout;
    record->address = address;
    record->size = layout_size(layout, whole);
    if (record->size == 0 || record->size > MAX_RECORD_SIZE)
        return error_new(TPK_NO_LAYOUT, "the layout gives %s an impossible size",
                         layout->schema->wants[whole].type);
    return target_read(target, address, record->bytes, record->size);
}

const void *record_bytes(const struct record *record, size_t want, size_t size)
{
    uint64_t offset = layout_offset(record->layout, want);
    if (!layout_has(record->layout, want) || offset > record->size || size > record->size - offset)
        return NULL;
    return record->bytes + offset;
}

/* Gives the number of bytes that a member touches, or 0 if it is absent or exceeds a word. */
static size_t word_span(const struct field *field)
{
    uint64_t span = (field->bit_offset % 8 + field->bit_size + 7) / 8;
    return field->path && span <= sizeof(uint64_t) ? span : 0;
}

static uint64_t extract(const struct field *field, uint64_t word)
{
    word >>= field->bit_offset % 8;
    return field->bit_size < 64 ? word & ((UINT64_C(1) << field->bit_size) - 1) : word;
}

static int64_t extend_sign(const struct field *field, uint64_t value)
{
    uint64_t width = field->bit_size, sign = width && width <= 64 ? UINT64_C(1) << (width - 1) : 0;
    return (int64_t)((value ^ sign) - sign);
}

uint64_t record_unsigned(const struct record *record, size_t want)
{
    const struct field *field = &record->layout->fields[want];
    const void *bytes = record_bytes(record, want, word_span(field));
    uint64_t word = 0;
    if (bytes)
        memcpy(&word, bytes, word_span(field));
    return extract(field, word);
}

int64_t record_signed(const struct record *record, size_t want)
{
    return extend_sign(&record->layout->fields[want], record_unsigned(record, want));
}

tpk_error *member_read(struct target *target, const struct layout *layout, size_t want,
                       uint64_t address, uint64_t *ret)
{
    const struct field *field = &layout->fields[want];
    uint64_t word = 0;
    if (word_span(field) == 0)
        return error_new(TPK_NO_LAYOUT, "the layout has no word-sized %s in %s",
                         layout->schema->wants[want].paths, layout->schema->wants[want].type);
    TRY(target_read(target, address + layout_offset(layout, want), &word, word_span(field)));
    *ret = extract(field, word);
    return NULL;
}

tpk_error *member_read_signed(struct target *target, const struct layout *layout, size_t want,
                              uint64_t address, int64_t *ret)
{
    uint64_t value = 0;
    TRY(member_read(target, layout, want, address, &value));
    *ret = extend_sign(&layout->fields[want], value);
    return NULL;
}
