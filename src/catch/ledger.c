#include "catch/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cpython/threads.h"
#include "tensor/gather.h"

enum {
    MOST_LINES = 64,
    MOST_ELEMENTS_LISTED = 1 << 22, /* of a larger tensor, any NaN is excused */
};

/* The NaNs of a storage that are no finding. */
struct excuse {
    bool covers_all;
    struct array addresses; /* sorted */
};

static void free_excuse(uint64_t value)
{
    struct excuse *excuse = (struct excuse *)(uintptr_t)value;
    if (excuse)
        array_free(&excuse->addresses);
    free(excuse);
}

void ledger_free(struct ledger *ledger)
{
    struct map *maps[] = {&ledger->places,      &ledger->origins,     &ledger->notices,
                          &ledger->node_orders, &ledger->node_places, &ledger->infinities,
                          &ledger->excuses};
    for (size_t i = 0; i < ledger->excuses.capacity; i++)
        free_excuse(ledger->excuses.slots[i].value);
    for (size_t i = 0; i < COUNT(maps); i++)
        map_free(maps[i]);
    arena_free(&ledger->arena);
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = mix(hash, (unsigned char)*text);
    return mix(hash, 1);
}

static tpk_error *find_framework_folder(struct ledger *ledger, struct python *python,
                                        const char *package)
{
    AUTO_TEXT path = {0};
    uint64_t file = 0;
    TRY(python_global(python, package, "__file__", &file));
    if (!file)
        return NULL;
    TRY(python_add_characters(python, file, PAGE, &path, &(uint64_t){0}));
    ledger->framework_folder =
        arena_printf(&ledger->arena, "%s/", path_directory(&ledger->arena, text_string(&path)));
    return NULL;
}

static tpk_error *keep_place(struct ledger *ledger, struct python *python,
                             const struct python_frame *frames, size_t count, struct place **ret)
{
    struct arena *arena = &ledger->arena;
    struct code_line *lines = ARENA_NEW(arena, struct code_line, count);
    *ret = ARENA_NEW(arena, struct place, 1);
    TRY(arena_check(arena));
    **ret = (struct place){lines, count};
    for (size_t i = 0; i < count; i++) {
        /* The sources keep the name of each file. */
        struct python_code code = *frames[i].code;
        struct python_frame frame = frames[i];
        struct source source;
        code.file = arena_copy(arena, code.file);
        frame.code = &code;
        TRY(source_of_frame(python, arena, &ledger->sources, &frame, &source));
        lines[i] = (struct code_line){
            arena_copy(arena, code.qualified_name), code.file, frame.line,
            source.caveat ? NULL : source_line(arena, &source, frame.line),
            ledger->framework_folder && starts_with(code.file, ledger->framework_folder)};
    }
    return arena_check(arena);
}

tpk_error *ledger_place(struct ledger *ledger, const struct reader *reader, const char *package,
                        uint64_t thread, const struct place **ret)
{
    struct python_thread own = {0};
    TRY(error_drop_unless_fatal(
        python_thread_with_id(reader->python, reader->arena, thread, &own)));
    size_t count = own.frame_count < MOST_LINES ? own.frame_count : MOST_LINES;
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = mix(mix_text(mix_text(hash, own.frames[i].code->file), own.frames[i].code->name),
                   (uint64_t)own.frames[i].line);
    struct place *place = (struct place *)(uintptr_t)map_get(&ledger->places, hash | 1);
    if (!place) {
        if (count && !ledger->framework_folder)
            TRY(error_drop_unless_fatal(find_framework_folder(ledger, reader->python, package)));
        TRY(keep_place(ledger, reader->python, own.frames, count, &place));
        TRY(map_put(&ledger->places, hash | 1, (uintptr_t)place));
    }
    *ret = place;
    return NULL;
}

const struct place *ledger_node_place(const struct ledger *ledger, uint64_t node, uint64_t order)
{
    return map_get(&ledger->node_orders, node) == order
               ? (const struct place *)(uintptr_t)map_get(&ledger->node_places, node)
               : NULL;
}

tpk_error *ledger_note_node(struct ledger *ledger, uint64_t node, uint64_t order,
                            const struct place *place)
{
    TRY(map_put(&ledger->node_orders, node, order));
    return map_put(&ledger->node_places, node, (uintptr_t)place);
}

tpk_error *ledger_origin(struct ledger *ledger, struct infinity_origin origin,
                         const struct infinity_origin **ret)
{
    struct culprit *culprit = &origin.culprit;
    uint64_t hash = mix_text(mix_text(origin.was_asked_for, culprit->name), culprit->node);
    hash = mix(mix(hash, (uintptr_t)culprit->place), (uintptr_t)culprit->forward) | 1;
    if ((*ret = (const struct infinity_origin *)(uintptr_t)map_get(&ledger->origins, hash)))
        return NULL;
    struct infinity_origin *copy = ARENA_NEW(&ledger->arena, struct infinity_origin, 1);
    culprit->node = culprit->node ? arena_copy(&ledger->arena, culprit->node) : NULL;
    TRY(arena_check(&ledger->arena));
    *copy = origin;
    *ret = copy;
    return map_put(&ledger->origins, hash, (uintptr_t)copy);
}

static uint64_t address_of(const tpk_tensor *tensor, int64_t position)
{
    uint64_t address = tensor->data;
    for (int dim = tensor->rank; dim-- > 0; position /= tensor->shape[dim])
        address += (uint64_t)(position % tensor->shape[dim] * tensor->byte_strides[dim]);
    return address;
}

static tpk_error *list_nans(const tpk_tensor *tensor, struct array *addresses)
{
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(tensor, tensor->numel, &elements));
    for (int64_t i = 0; i < tensor->numel; i++)
        if (isnan(elements[i].value[0]) || (tensor->dtype->complex && isnan(elements[i].value[1])))
            TRY(ARRAY_PUSH(addresses, uint64_t, address_of(tensor, i)));
    ARRAY_SORT(addresses, uint64_t);
    return NULL;
}

tpk_error *ledger_end_excuse(struct ledger *ledger, uint64_t storage)
{
    uint64_t known = map_get(&ledger->excuses, storage);
    if (known)
        TRY(map_put(&ledger->excuses, storage, 0));
    free_excuse(known);
    return NULL;
}

tpk_error *ledger_excuse(struct ledger *ledger, uint64_t storage, const tpk_tensor *tensor)
{
    if (!storage)
        return NULL;
    TRY(ledger_end_excuse(ledger, storage));
    struct excuse *excuse = calloc(1, sizeof(*excuse));
    tpk_error *error =
        excuse ? map_put(&ledger->excuses, storage, (uintptr_t)excuse) : error_no_memory();
    if (error) {
        free(excuse);
        return error;
    }
    excuse->covers_all = !tensor || !tensor->byte_strides || tensor->numel > MOST_ELEMENTS_LISTED;
    return excuse->covers_all ? NULL : list_nans(tensor, &excuse->addresses);
}

bool ledger_is_excused(const struct ledger *ledger, uint64_t storage, const tpk_tensor *tensor,
                       int64_t position)
{
    const struct excuse *excuse =
        (const struct excuse *)(uintptr_t)map_get(&ledger->excuses, storage);
    return excuse && (excuse->covers_all || !tensor->byte_strides ||
                      ARRAY_FIND(&excuse->addresses, uint64_t, address_of(tensor, position)));
}

bool ledger_is_news(struct ledger *ledger, const char *text)
{
    uint64_t hash = mix_text(0, text) | 1;
    bool is_news = !map_get(&ledger->notices, hash);
    /* If memory is short, the text is only given again. */
    tpk_error_free(map_put(&ledger->notices, hash, true));
    return is_news;
}
