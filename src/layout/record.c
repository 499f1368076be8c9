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

uint64_t record_unsigned(const struct record *record, size_t want)
{
    const struct field *field = &record->layout->fields[want];
    uint64_t shift = field->bit_offset % 8, size = (shift + field->bit_size + 7) / 8, value = 0;
    const void *bytes = size <= sizeof(value) ? record_bytes(record, want, size) : NULL;
    if (!bytes)
        return 0;
    memcpy(&value, bytes, size);
    value >>= shift;
    return field->bit_size < 64 ? value & ((UINT64_C(1) << field->bit_size) - 1) : value;
}

int64_t record_signed(const struct record *record, size_t want)
{
    uint64_t width = record->layout->fields[want].bit_size;
    uint64_t sign = width && width <= 64 ? UINT64_C(1) << (width - 1) : 0;
    return (int64_t)((record_unsigned(record, want) ^ sign) - sign);
}

double record_double(const struct record *record, size_t want)
{
    uint64_t bits = record_unsigned(record, want);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value;
}

tpk_error *member_read(struct target *target, const struct layout *layout, size_t want,
                       uint64_t address, uint64_t *ret)
{
    uint64_t value = 0, size = layout_size(layout, want);
    if (size == 0 || size > sizeof(value))
        return error_new(TPK_NO_LAYOUT, "the layout has no word-sized %s in %s",
                         layout->schema->wants[want].paths, layout->schema->wants[want].type);
    TRY(target_read(target, address + layout_offset(layout, want), &value, size));
    *ret = value;
    return NULL;
}
