#include "frameworks/frameworks.h"

#include <string.h>

#define LIBRARY(id, ...) extern ARRAY_LIBRARY(id);
#include "libraries.def"
#undef LIBRARY

static const struct {
    const char *id;
    const struct array_library *arrays;
} libraries[] = {
#define LIBRARY(id, ...) {#id, &id##_arrays},
#include "libraries.def"
};

void library_states_reset(struct library_state states[LIBRARY_COUNT])
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        layout_deinit(&states[i].layout);
        tpk_error_free(states[i].problem);
        states[i].problem = NULL;
    }
}

static size_t index_of_type(const char *type_name)
{
    size_t i = 0;
    while (i < LIBRARY_COUNT &&
           !(libraries[i].arrays->knows && libraries[i].arrays->knows(type_name)))
        i++;
    return i;
}

const char *library_of_type(const char *type_name)
{
    size_t i = index_of_type(type_name);
    return i < LIBRARY_COUNT ? libraries[i].id : NULL;
}

tpk_error *library_read(struct reader reader, struct lent value, struct object *ret)
{
    size_t i = index_of_type(value.name);
    if (i == LIBRARY_COUNT)
        return error_no_memory(); /* only that makes a library forget a type */
    reader.own = &reader.states[i];
    return libraries[i].arrays->read(&reader, value, ret);
}

tpk_error *library_read_at(struct reader reader, uint64_t address, const char **id,
                           struct object *ret)
{
    *id = NULL;
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (!libraries[i].arrays->read_at)
            continue;
        reader.own = &reader.states[i];
        tpk_error *error = libraries[i].arrays->read_at(&reader, address, ret);
        if (!error || tpk_error_code(error) != TPK_NOT_FOUND) {
            *id = libraries[i].id;
            return error;
        }
        tpk_error_free(error);
    }
    return NULL;
}

const struct library *library_with_layouts(const char *name)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++)
        if (libraries[i].arrays->layouts && strcmp(libraries[i].arrays->layouts->name, name) == 0)
            return libraries[i].arrays->layouts;
    return strcmp(name, python_library.name) == 0 ? &python_library : NULL;
}
