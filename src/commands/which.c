/* which: the arrays that an address belongs to, or has just run out of. */
#include <inttypes.h>
#include <string.h>

#include "commands/command.h"
#include "commands/rows.h"

enum {
    SMALL_OVERRUN = 256, /* bytes; a larger one counts only up to the size of the storage */
};

/* The arrays whose memory ends, or starts, the same few bytes away from the address. */
struct neighbours {
    struct array rows;
    uint64_t distance;
};

struct whereabouts {
    struct array holders;  /* rows whose memory holds the address */
    struct array objects;  /* the row whose own address it is */
    struct array storages; /* rows whose storage object is at the address */
    struct neighbours past_end, before_start;
};

static tpk_error *find_index(struct run *run, struct row *row)
{
    const tpk_tensor *tensor;
    TRY(census_open(&run->census, row->entry, run->arena, &tensor));
    if (tensor->rank == NO_SHAPE)
        return error_new(TPK_INVALID, "it has no plain shape");
    row->rank = tensor->rank;
    return tensor_index_at(tensor, run->invocation->pointer, &row->index, &row->byte);
}

static tpk_error *add_holder(struct run *run, const struct entry *entry, struct array *rows)
{
    struct row row = {.entry = entry};
    TRY(arena_keep_cause(run->arena, find_index(run, &row), &row.cause));
    row.index = row.cause ? NULL : row.index;
    return array_append(rows, &row, 1, sizeof(row));
}

/* The bytes from the end of an entry's memory up to the address, or from there up to its start.
 * UINT64_MAX if the address is on the other side, or too far away to be an overrun. */
static uint64_t gap(const struct entry *entry, uint64_t address, bool past_end)
{
    struct address_range memory = entry->memory;
    if (!memory.end || (past_end ? address < memory.end : address >= memory.start))
        return UINT64_MAX;
    uint64_t distance = past_end ? address - memory.end : memory.start - address;
    return distance <= SMALL_OVERRUN || distance <= memory.end - memory.start ? distance
                                                                              : UINT64_MAX;
}

static tpk_error *arrange(struct run *run, struct array *rows)
{
    TRY(find_row_holders(run, rows));
    sort_rows(rows);
    return name_rows(run, rows, rows->count);
}

/* Finds the nearest entries on one side, if they are nearer than `limit`. */
static tpk_error *find_neighbours(struct run *run, bool past_end, uint64_t limit,
                                  struct neighbours *ret)
{
    ret->distance = limit;
    FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
        uint64_t distance = gap(entry, run->invocation->pointer, past_end);
        if (distance >= limit || distance > ret->distance)
            continue;
        if (distance < ret->distance)
            ret->rows.count = 0;
        ret->distance = distance;
        TRY(ARRAY_PUSH(&ret->rows, struct row, .entry = entry));
    }
    return arrange(run, &ret->rows);
}

static bool is_found(const struct whereabouts *where)
{
    return where->holders.count || where->objects.count || where->storages.count;
}

static tpk_error *compute(struct run *run, void *result)
{
    struct whereabouts *where = result;
    uint64_t address = run->invocation->pointer;
    if (run->invocation->tensors[0].caveat)
        run_add_caveat(run, (struct caveat){.text = run->invocation->tensors[0].caveat,
                                            .opens_the_text = true});
    TRY(run_take_census(run, true));
    FOR_EACH (struct entry, entry, &run->census.inventory.entries) {
        if (entry->memory.start <= address && address < entry->memory.end)
            TRY(add_holder(run, entry, &where->holders));
        if (address == entry->address)
            TRY(ARRAY_PUSH(&where->objects, struct row, .entry = entry));
        if (address && address == entry->storage)
            TRY(ARRAY_PUSH(&where->storages, struct row, .entry = entry));
    }
    TRY(arrange(run, &where->holders));
    TRY(arrange(run, &where->objects));
    TRY(arrange(run, &where->storages));
    run->outcome.is_partial = run->census.inventory.incomplete != NULL;
    TRY(find_neighbours(run, true, is_found(where) ? 0 : UINT64_MAX, &where->past_end));
    return find_neighbours(run, false, where->past_end.distance, &where->before_start);
}

static void add_element_cell(struct text *cells, const struct row *row)
{
    if (row->cause) {
        text_printf(cells, "<%s>", row->cause);
    } else if (row->index) {
        text_add(cells, "[");
        text_add_integers(cells, row->index, (size_t)row->rank);
        text_add(cells, "]");
    } else {
        text_add(cells, "none");
    }
    if (row->index && row->byte)
        text_printf(cells, " + %" PRId64 " byte%s", row->byte, row->byte == 1 ? "" : "s");
    text_add(cells, "\t");
}

static void add_element_json(struct json *json, const struct row *row)
{
    if (row->index)
        json_put_integers(json, "index", row->index, (size_t)row->rank);
    else
        json_put_null(json, "index");
    json_put_integer(json, "byte", row->index ? row->byte : 0);
}

static const struct columns element_column = {"element\t", add_element_cell, add_element_json};

/* Adds a heading and a table, as a new line of `lines`, unless there are no rows. */
static void add_group(struct run *run, struct text *lines, const char *heading,
                      const struct array *rows, const struct columns *columns)
{
    if (!rows->count)
        return;
    text_printf(lines, "%s%s:\n", lines->length ? "\n" : "", heading);
    add_rows_table(lines, &run->census, rows, rows->count, columns);
}

static void add_neighbours(struct run *run, struct text *lines, const char *side,
                           const struct neighbours *neighbours)
{
    uint64_t bytes = neighbours->distance;
    const char *how_far =
        bytes ? arena_printf(run->arena, "%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s")
              : "just";
    add_group(run, lines,
              arena_printf(run->arena, "It lies %s %s of the storage of", how_far, side),
              &neighbours->rows, NULL);
}

static tpk_error *add_text(struct run *run, const void *result, struct text *out)
{
    const struct whereabouts *where = result;
    struct arena *arena = run->arena;
    const char *address = arena_printf(arena, "0x%" PRIx64, run->invocation->pointer);
    AUTO_TEXT lines = {0};
    if (!is_found(where))
        text_printf(&lines, "%s is in no live tensor's storage.", address);
    add_group(run, &lines, arena_printf(arena, "%s is in the storage of", address), &where->holders,
              &element_column);
    add_group(run, &lines, arena_printf(arena, "%s is not data, but the address of", address),
              &where->objects, NULL);
    add_group(run, &lines,
              arena_printf(arena, "%s is not data, but the storage object of", address),
              &where->storages, NULL);
    add_neighbours(run, &lines, "past the end", &where->past_end);
    add_neighbours(run, &lines, "before the start", &where->before_start);
    text_add(out, text_string(&lines));
    add_census_limits(out, &run->census, !is_found(where));
    return text_check(&lines);
}

static void add_neighbours_json(struct json *json, const char *key,
                                const struct neighbours *neighbours)
{
    if (!neighbours->rows.count) {
        json_put_null(json, key);
        return;
    }
    json_begin_object(json, key);
    json_put_unsigned(json, "bytes", neighbours->distance);
    add_rows_json(json, "tensors", &neighbours->rows, neighbours->rows.count, NULL);
    json_end_object(json);
}

static tpk_error *add_json(struct run *run, const void *result, struct json *json)
{
    const struct whereabouts *where = result;
    json_put_string(json, "pointer",
                    arena_printf(run->arena, "0x%" PRIx64, run->invocation->pointer));
    add_rows_json(json, "tensors", &where->holders, where->holders.count, &element_column);
    add_rows_json(json, "address_of", &where->objects, where->objects.count, NULL);
    add_rows_json(json, "storage_of", &where->storages, where->storages.count, NULL);
    add_neighbours_json(json, "past_end", &where->past_end);
    add_neighbours_json(json, "before_start", &where->before_start);
    add_census_limits_json(json, &run->census);
    return NULL;
}

static void release(void *result)
{
    struct whereabouts *where = result;
    array_free(&where->holders);
    array_free(&where->objects);
    array_free(&where->storages);
    array_free(&where->past_end.rows);
    array_free(&where->before_start.rows);
}

const struct command which_command = {
    .gdb_name = "tensor which",
    .program_name = "which",
    .summary = "Find the tensors and NumPy arrays that a pointer points into.",
    .operands = "POINTER",
    .help =
        "\nGives the element's index. If there is none, says which storage it lies just outside.",
    .options = WITH(JSON),
    .pattern = ONE_POINTER,
    .searches_heap = true,
    .result_size = sizeof(struct whereabouts),
    .compute = compute,
    .add_text = add_text,
    .add_json = add_json,
    .release = release,
};
