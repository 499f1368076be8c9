/* From a parsed operand to the object that it names. */
#include <stdlib.h>
#include <string.h>

#include "commands/command.h"
#include "commands/flatten.h"
#include "commands/names.h"
#include "import/tensor_file.h"
#include "object/tree.h"
#include "tensor/slice.h"

enum {
    CHILDREN_BETWEEN_POLLS = 1024,
};

/* The length of the child's name at the start of a dotted path; 0 if the path does not start so. A
 * dictionary's keys are in quotes, and may have dots of their own. */
static size_t match_child(const char *path, const char *child)
{
    size_t quotes = is_quoted(child, "\"") ? 1 : 0, length = strlen(child) - 2 * quotes;
    bool starts_so = strncmp(path, child + quotes, length) == 0;
    return starts_so && (path[length] == '\0' || path[length] == '.') ? length : 0;
}

/* The child of a tensor is its gradient, or one of its parts. */
static tpk_error *step_into_tensor(struct run *run, const char *path, struct object *object,
                                   size_t *length)
{
    for (const struct part *part = object->tensor->parts; part; part = part->next) {
        if ((*length = match_child(path, part->name))) {
            *object = tensor_object(part->tensor);
            return NULL;
        }
    }
    const tpk_tensor *gradient = NULL;
    if (match_child(path, "grad"))
        TRY(frameworks_gradient(&run->request->reader, object->tensor, &gradient));
    *length = gradient ? strlen("grad") : 0;
    *object = gradient ? tensor_object(gradient) : *object;
    return NULL;
}

/* Goes to the child with the longest name that the path starts with, and gives that name's length.
 */
static tpk_error *step_into_record(struct run *run, const char *path, struct object *object,
                                   size_t *length)
{
    struct object parent = *object;
    *length = 0;
    for (int64_t i = 0; i < parent.items.count && path[*length]; i++) {
        struct object child;
        if (i % CHILDREN_BETWEEN_POLLS == CHILDREN_BETWEEN_POLLS - 1)
            TRY(target_poll(run->request->reader.target, 0, 0));
        TRY(object_child(&parent, i, &child));
        size_t matched = match_child(path, child.name);
        if (matched > *length) {
            *length = matched;
            *object = child;
        }
        if (matched && !is_quoted(child.name, "\""))
            break;
    }
    return NULL;
}

static tpk_error *follow_name(struct run *run, const char *dotted, struct object *object)
{
    for (const char *path = dotted;;) {
        size_t length = 0;
        if (object->form == OBJECT_TENSOR)
            TRY(step_into_tensor(run, path, object, &length));
        else if (object->form == OBJECT_RECORD)
            TRY(step_into_record(run, path, object, &length));
        if (length == 0)
            return error_new(TPK_INVALID, "there is no \"%.*s\" on the way to \"%s\"",
                             (int)strcspn(path, "."), path, dotted);
        if (path[length] == '\0')
            return NULL;
        path += length + 1;
    }
}

static tpk_error *apply_slice(const char *slice, struct object *object)
{
    if (object->form == OBJECT_TENSOR)
        return tensor_slice(object->tensor, slice, &object->tensor);
    char *end;
    int64_t index = strtoll(slice, &end, 10), step;
    if (object->form != OBJECT_LIST || end == slice || *end)
        return error_new(TPK_INVALID, "only a tensor can be sliced");
    TRY(tree_index(object, index, &step));
    return tree_step(object, step);
}

tpk_error *apply_subscripts(struct run *run, const struct subscript *subscript,
                            struct object *object)
{
    for (; subscript; subscript = subscript->next) {
        TRY(subscript->name ? follow_name(run, subscript->name, object)
                            : apply_slice(subscript->slice, object));
        /* The text of such a child is its cause, in angle brackets. */
        if (object->is_error)
            return error_new(TPK_CORRUPT, "%.*s", (int)strlen(object->text) - 2, object->text + 1);
    }
    return NULL;
}

/* For an operand that is tried as a name only because it meant nothing else. The first reason for
 * that then matters more than any failure of the search. */
static tpk_error *read_guessed_name(struct run *run, const struct operand *operand,
                                    struct object *ret)
{
    /* Searching the heap of a remote target takes too long to do it for every slip of the finger.
     */
    bool may_search =
        !run->request->reader.target->is_distant || command_is_function(run->invocation->command);
    bool searched = false;
    tpk_error *error =
        may_search ? read_named(run, operand, ret, &searched) : error_new(TPK_INVALID, "remote");
    bool is_unknown =
        error && error_is_missing_object(error) && tpk_error_code(error) == TPK_NOT_FOUND;
    if ((error && !searched) || (is_unknown && operand->may_be_variable))
        return error_replace(error, TPK_INVALID, "%s", operand->not_evaluated);
    return is_unknown ? error_replace(error, TPK_NOT_FOUND, "%s And %s.", operand->not_evaluated,
                                      tpk_error_message(error))
                      : error;
}

static tpk_error *read_raw(struct run *run, const struct operand *operand, struct object *ret)
{
    static const struct family memory = {.name = "Memory"};
    tpk_tensor like = {.family = &memory, .dtype = operand->dtype, .data = operand->node.address};
    return reader_make(&run->request->reader, like, &operand->layout, ret, NULL);
}

/* The name that an operand has in its module, which is likely to be its key in a checkpoint. */
static const char *name_in_module(struct run *run, const struct operand *operand)
{
    const char *name = operand->subscripts ? operand->subscripts->name : NULL;
    if (operand->source != FROM_NAME)
        return name;
    const char *number = strstr(operand->name, " in module ");
    return number ? arena_printf(run->arena, "%.*s", (int)(number - operand->name), operand->name)
                  : operand->name;
}

static tpk_error *read_file(struct run *run, size_t nth, struct object *ret)
{
    const struct operand *operand = &run->invocation->tensors[nth],
                         *other = &run->invocation->tensors[1 - nth];
    tpk_tensor like = {.arena = run->arena, .target = run->request->reader.target};
    *ret = tensor_object(NULL);
    return tensor_file_read(operand->path, operand->key, name_in_module(run, other), &like,
                            &run->files[nth], &ret->tensor);
}

tpk_error *run_object(struct run *run, size_t nth, struct object *ret)
{
    const struct operand *operand = &run->invocation->tensors[nth];
    if (operand->caveat)
        run_add_caveat(run, (struct caveat){.text = operand->caveat,
                                            .opens_the_text = true,
                                            .forbids_numbers = true});
    switch (operand->source) {
    case FROM_NODE: {
        tpk_error *error = operand->not_evaluated
                               ? error_new(TPK_INVALID, "%s", operand->not_evaluated)
                               : request_resolve(run->request, &operand->node, ret);
        if (error)
            return operand->may_be_variable ? read_variable_instead(run, operand, error, ret)
                                            : error;
        break;
    }
    case FROM_NAME:
        TRY(operand->not_evaluated ? read_guessed_name(run, operand, ret)
                                   : read_named(run, operand, ret, &(bool){false}));
        break;
    case FROM_RAW:
        TRY(read_raw(run, operand, ret));
        break;
    case FROM_FILE:
        TRY(read_file(run, nth, ret));
        break;
    }
    TRY(apply_subscripts(run, operand->subscripts, ret));
    return arena_check(run->arena);
}

tpk_error *run_tensor(struct run *run, size_t nth, const tpk_tensor **ret)
{
    struct object object;
    TRY(run_object(run, nth, &object));
    TRY(expect_tensor(&object));
    *ret = object.tensor;
    return NULL;
}
