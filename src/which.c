/* The private entry point that finds the tensors around an address. */
#include <inttypes.h>

#include "frameworks/torch/heap/listing.h"
#include "request.h"

enum {
    SMALL_OVERRUN = 256, /* bytes; a larger one counts only up to the size of the storage */
};

static tpk_error *find_index(const struct census *census, uint64_t impl, uint64_t address,
                             struct text *index_text, int64_t *byte)
{
    AUTO_ARENA scratch = {0};
    const struct torch_tensor *tensor;
    const int64_t *index;
    TRY(census_decode(census, impl, &scratch, &tensor));
    if (tensor->base.rank == NO_SHAPE)
        return error_new(TPK_INVALID, "it has no plain shape");
    TRY(tensor_index_at(&tensor->base, address, &index, byte));
    if (index) {
        text_add(index_text, "[");
        text_add_integers(index_text, index, (size_t)tensor->base.rank);
        text_add(index_text, "]");
    }
    return text_check(index_text);
}

static tpk_error *add_holder(const struct census *census, const struct census_entry *entry,
                             uint64_t address, struct array *rows)
{
    struct arena *arena = census->decoder->arena;
    AUTO_TEXT index = {0};
    int64_t byte = 0;
    const char *cause = NULL;
    TRY(arena_keep_cause(arena, find_index(census, entry->impl, address, &index, &byte), &cause));
    struct text json = {0};
    text_printf(&json, "\"index\": %s, \"byte\": %" PRId64, index.length ? index.data : "null",
                index.length ? byte : 0);
    if (cause) {
        text_add(&json, ", \"cause\": ");
        text_add_quoted(&json, cause);
    }
    if (index.length && byte)
        text_printf(&index, " + %" PRId64 " byte%s", byte, byte == 1 ? "" : "s");
    const char *cell = cause          ? arena_printf(arena, "<%s>", cause)
                       : index.length ? text_move(&index, arena)
                                      : "none";
    return ARRAY_PUSH(rows, struct row, entry, cell, text_move(&json, arena));
}

/* The bytes from the end of a storage up to the address, or from there up to its start. UINT64_MAX
 * if the address is on the other side, or too far away to be an overrun of this storage. */
static uint64_t gap(const struct census_entry *entry, uint64_t address, bool past_end)
{
    struct address_range memory = entry->memory;
    if (!memory.end || (past_end ? address < memory.end : address >= memory.start))
        return UINT64_MAX;
    uint64_t distance = past_end ? address - memory.end : memory.start - address;
    return distance <= SMALL_OVERRUN || distance <= memory.end - memory.start ? distance
                                                                              : UINT64_MAX;
}

/* Adds the tensors whose TensorImpl or StorageImpl is at the address, which `list` prints. Returns
 * through `found` whether there are any. */
static tpk_error *add_identified(struct text *out, const struct census *census, uint64_t address,
                                 bool of_storage, bool json, bool *found)
{
    AUTO_ARRAY rows = {0};
    FOR_EACH (struct census_entry, entry, &census->entries)
        if (address && address == (of_storage ? entry->storage : entry->impl))
            TRY(ARRAY_PUSH(&rows, struct row, entry, NULL, NULL));
    sort_rows(&rows);
    *found |= rows.count > 0;
    if (json) {
        text_printf(out, ", \"%s\": ", of_storage ? "storage_impl_of" : "tensor_impl_of");
        add_rows_json(out, rows.items, rows.count);
    } else if (rows.count) {
        text_printf(out, "0x%" PRIx64 " is not data, but the %s of:\n", address,
                    of_storage ? "StorageImpl" : "TensorImpl");
        add_rows_table(out, census, rows.items, rows.count, NULL);
    }
    return NULL;
}

/* Only if they are nearer than *nearest, which is then lowered. */
static tpk_error *add_neighbours(struct text *out, const struct census *census, uint64_t address,
                                 bool past_end, uint64_t *nearest, bool json)
{
    AUTO_ARRAY rows = {0};
    uint64_t least = *nearest;
    FOR_EACH (struct census_entry, entry, &census->entries)
        least = gap(entry, address, past_end) < least ? gap(entry, address, past_end) : least;
    FOR_EACH (struct census_entry, entry, &census->entries)
        if (least < *nearest && gap(entry, address, past_end) == least)
            TRY(ARRAY_PUSH(&rows, struct row, entry, NULL, NULL));
    *nearest = least;
    sort_rows(&rows);
    if (json) {
        text_printf(out, ", \"%s\": %s", past_end ? "past_end" : "before_start",
                    rows.count ? "" : "null");
        if (rows.count) {
            text_printf(out, "{\"bytes\": %" PRIu64 ", \"tensors\": ", least);
            add_rows_json(out, rows.items, rows.count);
            text_add(out, "}");
        }
    } else if (rows.count) {
        if (least)
            text_printf(out, "It lies %" PRIu64 " byte%s %s", least, least == 1 ? "" : "s",
                        past_end ? "past the end" : "before the start");
        text_printf(out, "%s of the storage of:\n", least ? "" : "It lies just past the end");
        add_rows_table(out, census, rows.items, rows.count, NULL);
    }
    return NULL;
}

tpk_error *tpk_private_which(tpk_session *session, uint64_t address, const struct tpk_scan *scan,
                             int *is_partial, char **ret)
{
    REQUEST(request, session);
    AUTO_CENSUS census = {&request.decoder, .threads = (int)scan->threads};
    AUTO_ARRAY rows = {0};
    AUTO_TEXT out = {0};
    TRY(census_take(&census));
    FOR_EACH (struct census_entry, entry, &census.entries)
        if (entry->memory.start <= address && address < entry->memory.end)
            TRY(add_holder(&census, entry, address, &rows));
    sort_rows(&rows);
    if (scan->json) {
        text_printf(&out, "{\"pointer\": \"0x%" PRIx64 "\", \"tensors\": ", address);
        add_rows_json(&out, rows.items, rows.count);
    } else if (rows.count) {
        text_printf(&out, "0x%" PRIx64 " is in the storage of:\n", address);
        add_rows_table(&out, &census, rows.items, rows.count, "element");
    }
    bool found = rows.count > 0;
    TRY(add_identified(&out, &census, address, false, scan->json, &found));
    TRY(add_identified(&out, &census, address, true, scan->json, &found));
    if (!found && !scan->json)
        text_printf(&out, "0x%" PRIx64 " is in no live tensor's storage.\n", address);
    uint64_t nearest = found ? 0 : UINT64_MAX;
    TRY(add_neighbours(&out, &census, address, true, &nearest, scan->json));
    TRY(add_neighbours(&out, &census, address, false, &nearest, scan->json));
    if (!scan->json && !out.failed)
        out.data[--out.length] = '\0';
    add_census_caveats(&out, &census, scan->json);
    text_add(&out, scan->json ? "}" : "");
    *is_partial = census.incomplete != NULL;
    return request_answer(&request, &out, ret);
}
