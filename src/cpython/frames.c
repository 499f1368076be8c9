#include "cpython/frames.h"

#include <inttypes.h>

#include "cpython/references.h"

enum {
    WORD = 8,
    /* Values of a frame's `owner`. Any that is higher marks a call from C. */
    OWNED_BY_GENERATOR = 1,
    OWNED_BY_OBJECT = 2,
    /* From 3.14 the low bits of a frame's references are tags. With both set, it is a number. */
    TAG_BITS = 3,
    /* The state of a generator that is running. All the lower ones are suspended. */
    RUNNING = 0,
    RUNNING_FROM_3_15 = 4,
};

static uint64_t untagged(uint64_t word)
{
    return (word & TAG_BITS) == TAG_BITS ? 0 : word & ~(uint64_t)TAG_BITS;
}

static tpk_error *read_old_frame(struct python *python, struct python_frame *frame)
{
    struct record record;
    struct python_class *class;
    TRY(python_class_of(python, frame->address, &class));
    if (class->kind != KIND_FRAME)
        return error_new(TPK_CORRUPT, "no frame at 0x%" PRIx64, frame->address);
    TRY(python_read_object(python, PY_OLD_FRAME, frame->address, &record));
    TRY(python_code_at(python, record_unsigned(&record, PY_OLD_FRAME_CODE), &frame->code));
    frame->back = record_unsigned(&record, PY_OLD_FRAME_BACK);
    frame->globals = record_unsigned(&record, PY_OLD_FRAME_GLOBALS);
    frame->locals = record_unsigned(&record, PY_OLD_FRAME_LOCALS);
    frame->slots = frame->address + python_offset(python, PY_OLD_FRAME_SLOTS);
    frame->is_owned_by_object = true;
    uint64_t stack_end = record_unsigned(&record, PY_OLD_FRAME_STACK_END);
    int64_t depth = record_signed(&record, PY_OLD_FRAME_STACK_DEPTH);
    frame->slots_used = stack_end ? (stack_end - frame->slots) / WORD
                                  : frame->code->slot_count + (uint64_t)(depth > 0 ? depth : 0);
    /* 3.10 counts instructions, where the earlier ones count bytes. */
    frame->line = python_line_at(python, frame->code,
                                 record_signed(&record, PY_OLD_FRAME_POSITION) *
                                     (python->minor == 10 ? 2 : 1));
    return NULL;
}

static tpk_error *find_position(const struct python *python, const struct record *frame,
                                const struct python_code *code, int64_t *ret)
{
    uint64_t start = code->instructions;
    if (code->copies)
        TRY(target_read_word(python->target,
                             code->copies + python_offset(python, PY_COPIES_ITEMS) +
                                 WORD * record_unsigned(frame, PY_FRAME_COPY),
                             &start));
    *ret = (int64_t)(record_unsigned(frame, PY_FRAME_INSTRUCTION) - start);
    /* Up to 3.12 it points to the last instruction that was begun, which may be one before all. */
    if (*ret < -2 || *ret > (int64_t)code->length)
        return error_new(TPK_CORRUPT, "the frame at 0x%" PRIx64 " is outside its code",
                         frame->address);
    return NULL;
}

static tpk_error *read_new_frame(struct python *python, struct python_frame *frame)
{
    struct record record;
    const struct python_code *code;
    int64_t position;
    TRY(record_read(&record, python->target, &python->layout, PY_FRAME, frame->address));
    uint64_t owner = record_unsigned(&record, PY_FRAME_OWNER);
    frame->back = record_unsigned(&record, PY_FRAME_BACK);
    if ((frame->marks_call_from_c = owner > OWNED_BY_OBJECT))
        return NULL;
    TRY(python_code_at(python, untagged(record_unsigned(&record, PY_FRAME_CODE)), &code));
    TRY(find_position(python, &record, code, &position));
    if (owner != OWNED_BY_GENERATOR && position < (int64_t)code->prologue)
        return NULL;
    frame->code = code;
    frame->line = python_line_at(python, code, position);
    frame->globals = record_unsigned(&record, PY_FRAME_GLOBALS);
    frame->locals = record_unsigned(&record, PY_FRAME_LOCALS);
    frame->slots = frame->address + python_offset(python, PY_FRAME_SLOTS);
    frame->is_owned_by_object = owner == OWNED_BY_OBJECT;
    uint64_t stack_end = record_unsigned(&record, PY_FRAME_STACK_END);
    frame->slots_used = stack_end ? (stack_end - frame->slots) / WORD
                                  : record_unsigned(&record, PY_FRAME_SLOTS_USED);
    return NULL;
}

tpk_error *python_frame_at(struct python *python, uint64_t address, struct python_frame *ret)
{
    *ret = (struct python_frame){.address = address};
    return python->minor <= 10 ? read_old_frame(python, ret) : read_new_frame(python, ret);
}

static tpk_error *read_slot(const struct python *python, const struct python_frame *frame,
                            size_t index, uint64_t *ret)
{
    TRY(target_read_word(python->target, frame->slots + index * WORD, ret));
    *ret = untagged(*ret);
    return NULL;
}

static tpk_error *read_variable(struct python *python, const struct python_frame *frame,
                                size_t index, uint64_t *ret)
{
    struct python_class *class;
    TRY(read_slot(python, frame, index, ret));
    if (!*ret || !frame->code->slots[index].is_cell)
        return NULL;
    /* A comprehension may have borrowed the slot for a plain variable of the same name. */
    TRY(python_class_of(python, *ret, &class));
    return class->kind == KIND_CELL ? python_member(python, PY_CELL_CONTENTS, *ret, ret) : NULL;
}

static tpk_error *add_slot_variables(struct python *python, const struct python_frame *frame,
                                     struct array *variables)
{
    const struct python_code *code = frame->code;
    AUTO_MAP shown = {0};
    for (size_t i = 0; i < code->slot_count; i++) {
        struct python_variable variable = {code->slots[i].name, 0, code->slots[i].is_argument};
        /* The body of a class sees the variables of the function around it, but they are not its
         * own. */
        if (!code->is_function && code->slots[i].is_cell)
            continue;
        TRY(read_variable(python, frame, i, &variable.value));
        /* Up to 3.10, an argument that a closure shares has moved to a second slot. */
        for (size_t j = i + 1; j < code->slot_count && variable.is_argument && !variable.value; j++)
            if (code->slots[j].name == variable.name)
                TRY(read_variable(python, frame, j, &variable.value));
        if (!variable.value || !variable.name || map_get(&shown, variable.name))
            continue;
        TRY(map_put(&shown, variable.name, true));
        TRY(array_append(variables, &variable, 1, sizeof(variable)));
    }
    return NULL;
}

tpk_error *python_variables(struct python *python, const struct python_frame *frame,
                            struct array *variables)
{
    struct python_class *class;
    AUTO_ARRAY items = {0};
    size_t first = variables->count;
    TRY(add_slot_variables(python, frame, variables));
    if (frame->code->is_function || !frame->locals)
        return NULL;
    TRY(python_class_of(python, frame->locals, &class));
    if (class->kind != KIND_DICT)
        return error_new(TPK_INVALID, "its variables are in a %s, which only Python can read",
                         class->name);
    TRY(python_first_items(python, frame->locals, UINT64_MAX, &items));
    size_t end = variables->count;
    FOR_EACH (struct dict_item, item, &items) {
        /* From 3.12 the variables of a comprehension are in slots, and hide those in the dict. */
        bool is_hidden = false;
        for (size_t i = first; i < end; i++)
            is_hidden |= ((const struct python_variable *)variables->items)[i].name == item->key;
        if (!is_hidden)
            TRY(ARRAY_PUSH(variables, struct python_variable, item->key, item->value, false));
    }
    return NULL;
}

/* Gives the frame that an object owns, or 0. */
static tpk_error *find_frame(const struct python *python, uint64_t object,
                             const struct python_class *class, uint64_t *ret)
{
    bool is_tagged = layout_has(&python->layout, PY_TAGGED_GENERATOR_FRAME);
    int64_t state;
    *ret = class->kind == KIND_FRAME ? object : 0;
    /* Up to 3.10 a generator has its frame object in a field. */
    if (python->minor <= 10)
        return NULL;
    if (class->kind == KIND_FRAME)
        return python_member(python, PY_FRAME_OF_OBJECT, object, ret);
    TRY(member_read_signed(python->target, &python->layout,
                           is_tagged ? PY_TAGGED_GENERATOR_STATE : PY_GENERATOR_STATE, object,
                           &state));
    if (state < (python->minor >= 15 ? RUNNING_FROM_3_15 : RUNNING))
        *ret = object +
               python_offset(python, is_tagged ? PY_TAGGED_GENERATOR_FRAME : PY_GENERATOR_FRAME);
    return NULL;
}

tpk_error *python_frame_references(struct python *python, uint64_t object,
                                   const struct python_class *class, struct array *references)
{
    struct python_frame frame = {0};
    uint64_t address;
    TRY(find_frame(python, object, class, &address));
    if (address)
        TRY(python_frame_at(python, address, &frame));
    if (!frame.code || (class->kind == KIND_FRAME && !frame.is_owned_by_object))
        return NULL;
    size_t variables = frame.code->slot_count, count = variables;
    if (frame.slots_used > count && frame.slots_used - count <= frame.code->stack_size)
        count = frame.slots_used;
    for (size_t i = 0; i < count; i++) {
        uint64_t target;
        TRY(read_slot(python, &frame, i, &target));
        if (target)
            TRY(ARRAY_PUSH(references, struct python_reference, target,
                           i < variables ? frame.code->slots[i].name : 0,
                           i < variables ? BY_VARIABLE : UNNAMED));
    }
    /* locals() leaves a copy of a function's variables there, which keeps them alive. */
    return frame.locals && frame.locals != frame.globals
               ? ARRAY_PUSH(references, struct python_reference, frame.locals, 0, UNNAMED)
               : NULL;
}
