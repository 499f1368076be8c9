#include "frameworks/frameworks.h"

#include <inttypes.h>
#include <string.h>

#include "frameworks/containers.h"

const struct framework *const frameworks[FRAMEWORK_COUNT] = {
#define FRAMEWORK(name) &name##_framework,
#include "frameworks/frameworks.def"
};

static struct reader reader_at(const struct reader *reader, size_t index)
{
    struct reader own = *reader;
    own.own = &reader->states[index];
    return own;
}

struct reader reader_for(const struct reader *reader, const struct framework *framework)
{
    size_t index = 0;
    while (index + 1 < FRAMEWORK_COUNT && frameworks[index] != framework)
        index++;
    return reader_at(reader, index);
}

void framework_states_reset(struct framework_state states[FRAMEWORK_COUNT])
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        layout_deinit(&states[i].layout);
        tpk_error_free(states[i].problem);
        if (states[i].details)
            frameworks[i]->free_details(states[i].details);
        states[i] = (struct framework_state){0};
    }
}

bool framework_states_have_gaps(const struct framework_state states[FRAMEWORK_COUNT])
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (states[i].layout.arena.failed ||
            (states[i].details && frameworks[i]->details_have_gaps &&
             frameworks[i]->details_have_gaps(states[i].details)))
            return true;
    return false;
}

tpk_error *frameworks_prepare(const struct reader *reader)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        struct reader own = reader_at(reader, i);
        if (frameworks[i]->prepare)
            TRY(error_drop_unless_fatal(frameworks[i]->prepare(&own)));
    }
    return NULL;
}

static const struct framework *framework_knowing(const char *type_name)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (frameworks[i]->knows && frameworks[i]->knows(type_name))
            return frameworks[i];
    return NULL;
}

const char *frameworks_printer_of(const char *type_name)
{
    const struct framework *framework = framework_knowing(type_name);
    if (!framework)
        return is_standard_container(type_name) ? "std" : NULL;
    return framework->printer_of ? framework->printer_of(type_name) : framework->name;
}

tpk_error *reader_read_any(const struct reader *reader, struct lent value, struct object *ret)
{
    const struct framework *framework = framework_knowing(value.name);
    if (framework) {
        struct reader own = reader_for(reader, framework);
        TRY(framework->read(&own, value, ret));
    } else if (is_standard_container(value.name)) {
        TRY(read_standard_container(reader, value, ret));
    } else {
        *ret = (struct object){.form = OBJECT_FOREIGN,
                               .text = arena_printf(reader->arena, "<%.200s>", value.name),
                               .type = value.type,
                               .address = value.address};
    }
    if (!ret->type_name)
        ret->type_name = value.name;
    return NULL;
}

static bool is_declined(tpk_error *error)
{
    if (!error || tpk_error_code(error) != TPK_NOT_FOUND)
        return false;
    tpk_error_free(error);
    return true;
}

tpk_error *frameworks_printer_at(const struct reader *reader, uint64_t address, const char **ret)
{
    *ret = NULL;
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        if (!frameworks[i]->prints_python_objects)
            continue;
        struct reader own = reader_at(reader, i);
        tpk_error *error = frameworks[i]->read_at(&own, address, &(struct object){0});
        if (is_declined(error))
            continue;
        /* An array that is damaged is still this framework's to explain. */
        *ret = frameworks[i]->name;
        return error_drop_unless_fatal(error);
    }
    return NULL;
}

tpk_error *frameworks_read_at(const struct reader *reader, uint64_t address, struct object *ret)
{
    for (int is_last_round = 0; is_last_round <= 1; is_last_round++) {
        for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
            __auto_type read = is_last_round ? frameworks[i]->read_at_last : frameworks[i]->read_at;
            if (!read)
                continue;
            struct reader own = reader_at(reader, i);
            tpk_error *error = read(&own, address, ret);
            if (!is_declined(error))
                return error;
        }
    }
    return error_new(TPK_CORRUPT, "no array at 0x%" PRIx64, address);
}

tpk_error *frameworks_gradient(const struct reader *reader, const tpk_tensor *tensor,
                               const tpk_tensor **ret)
{
    const struct framework *framework = tensor->family->framework;
    *ret = NULL;
    if (!framework || !framework->gradient)
        return NULL;
    struct reader own = reader_for(reader, framework);
    return framework->gradient(&own, tensor, ret);
}

tpk_error *frameworks_call_method(const struct reader *reader, const struct object *object,
                                  const char *method, const int64_t *argument, uint64_t result[2])
{
    bool is_size = strcmp(method, "size") == 0;
    if ((object->form == OBJECT_LIST || object->form == OBJECT_RECORD) && is_size && !argument) {
        result[0] = (uint64_t)object->items.count;
        return NULL;
    }
    const tpk_tensor *tensor = object->form == OBJECT_TENSOR ? object->tensor : NULL;
    const struct framework *framework = tensor ? tensor->family->framework : NULL;
    if (framework && framework->call_method) {
        struct reader own = reader_for(reader, framework);
        return framework->call_method(&own, tensor, method, argument, result);
    }
    if (tensor && is_size && argument)
        return value_for_dimension(tensor->shape, tensor->rank, *argument, result);
    if (!tensor || strcmp(method, "numel") != 0)
        return error_new(TPK_INVALID, "%s() is not known from memory: it is not a tensor", method);
    result[0] = (uint64_t)tensor->numel;
    return NULL;
}

tpk_error *frameworks_read_arguments(const struct reader *reader, const struct call *call,
                                     struct call_readings *ret)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        struct reader own = reader_at(reader, i);
        if (frameworks[i]->read_arguments)
            return frameworks[i]->read_arguments(&own, call, ret);
    }
    return error_new(TPK_INVALID, "no library here knows the types of its parameters");
}

tpk_error *frameworks_read_parameter(const struct reader *reader, const char *type_name,
                                     uint64_t address, struct object *ret)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++) {
        struct reader own = reader_at(reader, i);
        if (frameworks[i]->read_parameter)
            return frameworks[i]->read_parameter(&own, type_name, address, ret);
    }
    return error_new(TPK_INVALID, "no library here knows the type %.200s", type_name);
}

tpk_error *frameworks_array_behind(const struct reader *reader, uint64_t word, uint64_t *ret)
{
    *ret = 0;
    for (size_t i = 0; i < FRAMEWORK_COUNT && !*ret; i++) {
        struct reader own = reader_at(reader, i);
        if (frameworks[i]->array_behind)
            TRY(frameworks[i]->array_behind(&own, word, ret));
    }
    return NULL;
}

const struct library *library_with_layouts(const char *name)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (frameworks[i]->layouts && strcmp(frameworks[i]->layouts->name, name) == 0)
            return frameworks[i]->layouts;
    return strcmp(name, python_library.name) == 0 ? &python_library : NULL;
}

const struct framework *framework_with_probe(const char *name)
{
    for (size_t i = 0; i < FRAMEWORK_COUNT; i++)
        if (frameworks[i]->probe && strcmp(frameworks[i]->name, name) == 0)
            return frameworks[i];
    return NULL;
}
