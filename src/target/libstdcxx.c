#include "target/libstdcxx.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SPAN_BYTES (UINT64_C(1) << 40)

enum {
    OLD_STRING_HEADER = 24, /* length, capacity and count lie before the characters */
};

tpk_error *span_make(uint64_t data, uint64_t count, uint64_t item_size, struct span *ret)
{
    if (item_size == 0 || count > MAX_SPAN_BYTES / item_size || (count && !data))
        return error_new(TPK_CORRUPT, "absurd length %" PRIu64 " at 0x%" PRIx64, count, data);
    *ret = (struct span){data, (int64_t)count};
    return NULL;
}

tpk_error *vector_read(struct target *target, uint64_t address, uint64_t item_size,
                       struct span *ret)
{
    struct {
        uint64_t start, finish, capacity_end;
    } vector;
    TRY(target_read(target, address, &vector, sizeof(vector)));
    if (item_size == 0 || vector.finish < vector.start || vector.capacity_end < vector.finish ||
        (vector.finish - vector.start) % item_size ||
        (vector.capacity_end - vector.start) % item_size)
        return error_new(TPK_CORRUPT, "no vector at 0x%" PRIx64, address);
    return span_make(vector.start, (vector.finish - vector.start) / item_size, item_size, ret);
}

uint64_t unique_ptr_with_deleter_get(const void *bytes)
{
    uint64_t words[2];
    memcpy(words, bytes, sizeof(words));
    return words[1];
}

tpk_error *string_read(struct target *target, uint64_t address, bool cxx11, size_t most,
                       struct text *out)
{
    uint64_t data, length;
    TRY(target_read_word(target, address, &data));
    TRY(target_read_word(target, cxx11 ? address + sizeof(data) : data - OLD_STRING_HEADER,
                         &length));
    return characters_read(target, data, length, most, out);
}

tpk_error *characters_read(struct target *target, uint64_t data, uint64_t length, size_t most,
                           struct text *out)
{
    if (length > MAX_SPAN_BYTES)
        return error_new(TPK_CORRUPT, "no string at 0x%" PRIx64, data);
    size_t shown = length < most ? length : most;
    AUTO_FREE unsigned char *bytes = malloc(shown + 1);
    if (!bytes)
        return error_no_memory();
    TRY(target_read(target, data, bytes, shown));
    for (size_t i = 0; i < shown; i++) {
        if (bytes[i] < ' ' || bytes[i] > '~')
            text_printf(out, "\\%03o", bytes[i]);
        else
            text_printf(out, "%s%c", bytes[i] == '"' || bytes[i] == '\\' ? "\\" : "", bytes[i]);
    }
    text_add(out, shown < length ? "..." : "");
    return text_check(out);
}
