/* The collective that a rank is in, from the frame of torch.distributed's function. */
#include <string.h>

#include "cli/job/distributed.h"
#include "cpython/references.h"
#include "cpython/values.h"
#include "format/describe.h"
#include "scope/values.h"

enum agreement {
    ON_TENSOR,    /* all members must call it, with one shape and dtype */
    ON_OPERATION, /* all must call it, but their tensors may differ */
    ON_NOTHING,   /* it is between two ranks */
};

static const struct operation {
    const char *name;
    enum agreement agreement;
} operations[] = {
    {"all_reduce", ON_TENSOR},
    {"all_reduce_coalesced", ON_TENSOR},
    {"broadcast", ON_TENSOR},
    {"reduce", ON_TENSOR},
    {"gather", ON_TENSOR},
    {"gather_single", ON_TENSOR},
    {"gather_into_tensor", ON_TENSOR},
    {"scatter", ON_TENSOR},
    {"all_gather_single", ON_TENSOR},
    {"all_gather_into_tensor", ON_TENSOR},
    {"all_gather_coalesced", ON_TENSOR},
    {"reduce_scatter_single", ON_TENSOR},
    {"reduce_scatter_tensor", ON_TENSOR},
    {"all_gather", ON_OPERATION},
    {"reduce_scatter", ON_OPERATION},
    {"all_to_all", ON_OPERATION},
    {"all_to_all_single", ON_OPERATION},
    {"barrier", ON_OPERATION},
    {"monitored_barrier", ON_OPERATION},
    {"all_gather_object", ON_OPERATION},
    {"gather_object", ON_OPERATION},
    {"broadcast_object_list", ON_OPERATION},
    {"scatter_object_list", ON_OPERATION},
    {"init_process_group", ON_OPERATION},
    {"new_group", ON_NOTHING},
    {"send", ON_NOTHING},
    {"recv", ON_NOTHING},
    {"send_object_list", ON_NOTHING},
    {"recv_object_list", ON_NOTHING},
};

static const struct operation *operation_in(const struct python_frame *frame)
{
    if (!ends_with(frame->code->file, "torch/distributed/distributed_c10d.py"))
        return NULL;
    for (size_t i = 0; i < COUNT(operations); i++)
        if (strcmp(operations[i].name, frame->code->name) == 0)
            return &operations[i];
    return NULL;
}

/* Gives 0 if the function has no such argument. */
static tpk_error *find_argument(struct python *python, const struct array *variables,
                                const char *name, uint64_t *ret)
{
    *ret = 0;
    FOR_EACH (struct python_variable, variable, variables) {
        bool is_it;
        TRY(python_string_is(python, variable->name, name, &is_it));
        *ret = is_it && variable->is_argument ? variable->value : *ret;
    }
    return NULL;
}

/* What the rank puts in, such as "float32[4, 2]". */
static tpk_error *describe_input(struct run *run, const struct array *variables, const char **ret)
{
    static const char *const names[] = {"tensor", "input_tensor", "input", "output"};
    const struct reader *reader = &run->request->reader;
    struct object object;
    uint64_t value = 0;
    for (size_t i = 0; i < COUNT(names) && !value; i++)
        TRY(find_argument(reader->python, variables, names[i], &value));
    if (!value)
        return NULL;
    TRY(object_from_python(reader, value, &object));
    if (object.form != OBJECT_TENSOR || !object.tensor->dtype)
        return NULL;
    AUTO_TEXT text = {0};
    text_add(&text, object.tensor->dtype->name);
    describe_shape(object.tensor, MAX_RANK, &text);
    *ret = text_move(&text, run->arena);
    return NULL;
}

static tpk_error *add_peer(struct python *python, const struct array *variables, const char *name,
                           struct json *json)
{
    uint64_t value;
    int64_t rank = NO_RANK;
    TRY(find_argument(python, variables, name, &value));
    /* It is None if any rank will do, or if the caller has given the rank within the group. */
    if (value)
        TRY(error_drop_unless_fatal(python_integer(python, value, &rank)));
    if (rank >= 0)
        json_put_integer(json, name, rank);
    return NULL;
}

static tpk_error *add_call(struct run *run, const struct python_thread *thread, size_t index,
                           struct json *json)
{
    static const char *const agreements[] = {"tensor", "operation", "nothing"};
    struct python *python = run->request->reader.python;
    const struct operation *operation = operation_in(&thread->frames[index]);
    AUTO_ARRAY variables = {0};
    const char *tensor = NULL, *members, *name;
    uint64_t group;
    TRY(python_variables(python, &thread->frames[index], &variables));
    TRY(describe_input(run, &variables, &tensor));
    TRY(find_argument(python, &variables, "group", &group));
    TRY(group_members(python, group, run->arena, &members));
    TRY(group_name(python, group, run->arena, &name));
    json_begin_object(json, "collective");
    json_put_string(json, "operation", operation->name);
    json_put_string(json, "must_agree_on", agreements[operation->agreement]);
    json_put_string(json, "tensor", tensor);
    json_put_string(json, "group", members);
    json_put_string(json, "group_name", name);
    TRY(add_peer(python, &variables, "src", json));
    TRY(add_peer(python, &variables, "dst", json));
    while (index + 1 < thread->frame_count && is_library_frame(&thread->frames[index]))
        index++;
    TRY(add_place_json(run, &thread->frames[index], json));
    json_end_object(json);
    return NULL;
}

/* The outermost is the one that the program has called: all_gather_object calls all_gather. */
tpk_error *add_collective_json(struct run *run, struct json *json)
{
    for (size_t i = 0; i < run->threads.count; i++)
        for (size_t j = run->threads.items[i].frame_count; j-- > 0;)
            if (operation_in(&run->threads.items[i].frames[j]))
                return add_call(run, &run->threads.items[i], j, json);
    json_put_null(json, "collective");
    return NULL;
}
