#include "frameworks/containers.h"

#include <inttypes.h>
#include <string.h>

#include "target/type_name.h"

struct list {
    uint64_t item_size;
    item_reader *read_item;
    void *context;
};

static tpk_error *read_list_child(const struct object *parent, int64_t index, struct object *ret)
{
    const struct list *list = parent->context;
    return list->read_item(list->context, parent->items.data + (uint64_t)index * list->item_size,
                           ret);
}

tpk_error *make_list(struct arena *arena, const char *title, struct span items, uint64_t item_size,
                     item_reader *read_item, void *context, struct object *ret)
{
    struct list *list = ARENA_NEW(arena, struct list, 1);
    if (!list)
        return error_no_memory();
    *list = (struct list){item_size, read_item, context};
    *ret = (struct object){
        .form = OBJECT_LIST,
        .text = arena_printf(arena, "%s(length=%" PRId64 ")", title, items.count),
        .arena = arena,
        .items = items,
        .read_child = read_list_child,
        .context = list,
        .brackets = "[]",
    };
    return NULL;
}

tpk_error *check_items(struct target *target, uint64_t data, uint64_t count, uint64_t item_size,
                       struct span *ret)
{
    TRY(span_make(data, count, item_size, ret));
    return count ? target_read(target, data + (count - 1) * item_size, &(char){0}, 1) : NULL;
}

tpk_error *read_long_at(struct target *target, struct arena *arena, uint64_t address,
                        struct object *ret)
{
    int64_t value;
    TRY(target_read(target, address, &value, sizeof(value)));
    *ret = integer_object(arena, value);
    ret->c_type = "long";
    ret->may_change = target->threads_are_running;
    ret->address = address;
    return NULL;
}

struct typed_items {
    struct reader reader;
    struct lent item; /* its address is set for each */
};

static bool is_long(struct lent value)
{
    return strcmp(value.name, "long") == 0;
}

static tpk_error *read_typed_item(void *context, uint64_t address, struct object *ret)
{
    const struct typed_items *items = context;
    struct lent item = items->item;
    item.address = address;
    return is_long(item) ? read_long_at(items->reader.target, items->reader.arena, address, ret)
                         : reader_read_any(&items->reader, item, ret);
}

static tpk_error *read_list_of(const struct reader *reader, const char *title, struct lent item,
                               uint64_t data, uint64_t count, struct object *ret)
{
    struct span span;
    struct typed_items *items = ARENA_NEW(reader->arena, struct typed_items, 1);
    if (!items)
        return error_no_memory();
    *items = (struct typed_items){*reader, item};
    TRY(check_items(reader->target, data, count, item.size, &span));
    TRY(make_list(reader->arena, title, span, item.size, read_typed_item, items, ret));
    ret->is_plain = is_long(item);
    return NULL;
}

tpk_error *read_typed_list(const struct reader *reader, const char *title, struct lent list,
                           uint64_t data, uint64_t count, struct object *ret)
{
    struct lent item;
    TRY(reader_find(reader, list, "<0>", &item));
    return read_list_of(reader, title, item, data, count, ret);
}

tpk_error *read_long_list(const struct reader *reader, uint64_t data, uint64_t count,
                          struct object *ret)
{
    return read_list_of(reader, "", (struct lent){.name = "long", .size = sizeof(int64_t)}, data,
                        count, ret);
}

tpk_error *read_optional_contents(const struct reader *reader, struct lent optional,
                                  uint64_t engaged, const char *path, struct object *ret)
{
    if (engaged > 1)
        return error_new(TPK_CORRUPT, "not a valid optional");
    *ret = text_object("nullopt");
    ret->json = "null";
    if (!engaged)
        return NULL;
    struct lent contents;
    TRY(reader_find(reader, optional, path, &contents));
    return reader_read_any(reader, contents, ret);
}

tpk_error *read_vector_span(const struct reader *reader, struct lent vector, uint64_t item_size,
                            struct span *ret)
{
    /* An allocator that has a state comes before the pointers. */
    if (vector.size > 3 * sizeof(uint64_t))
        TRY(reader_find(reader, vector, "_M_impl._M_start", &vector));
    return vector_read(reader->target, vector.address, item_size, ret);
}

bool is_standard_container(const char *type_name)
{
    return type_matches(type_name, "std::vector<") || type_matches(type_name, "std::optional<");
}

tpk_error *read_standard_container(const struct reader *reader, struct lent value,
                                   struct object *ret)
{
    if (type_matches(value.name, "std::optional<")) {
        uint64_t engaged;
        TRY(reader_unsigned(reader, value, "_M_payload._M_engaged", &engaged));
        return read_optional_contents(reader, value, engaged, "_M_payload._M_payload._M_value",
                                      ret);
    }
    struct lent item;
    struct span items;
    TRY(reader_find(reader, value, "_M_impl._M_start.*", &item));
    TRY(read_vector_span(reader, value, item.size, &items));
    return read_list_of(reader, "vector", item, items.data, (uint64_t)items.count, ret);
}
