#include "cpython/code.h"

#include <inttypes.h>

#include "cpython/classes.h"

enum {
    MAX_SLOTS = 1 << 16,
    MAX_LINE_TABLE = 1 << 26,
    MAX_PATH = 4096,
    INSTRUCTION = 2, /* bytes */
    /* Bits of co_flags. */
    OPTIMIZED = 1 << 0,
    HAS_ARGS = 1 << 2,
    HAS_KWARGS = 1 << 3,
    /* Bits of a byte in co_localspluskinds. */
    CELL_OR_FREE = 0x40 | 0x80,
};

static tpk_error *no_code(uint64_t address)
{
    return error_new(TPK_CORRUPT, "no code object at 0x%" PRIx64, address);
}

/* Copies the contents of a bytes or a tuple, whose first item is the member `items`. */
static tpk_error *read_sequence(struct python *python, uint64_t object, enum python_kind kind,
                                const void **ret, size_t *count)
{
    struct python_class *class;
    uint64_t length, item_size = kind == KIND_TUPLE ? sizeof(uint64_t) : 1;
    TRY(python_class_of(python, object, &class));
    TRY(python_member(python, PY_SIZE, object, &length));
    if (class->kind != kind || length > (kind == KIND_TUPLE ? MAX_SLOTS : MAX_LINE_TABLE))
        return error_new(TPK_CORRUPT, "a code object has a bad table at 0x%" PRIx64, object);
    void *copy = arena_array(&python->arena, length, item_size);
    if (!copy)
        return error_no_memory();
    *ret = copy;
    *count = length;
    return target_read(
        python->target,
        object + python_offset(python, kind == KIND_TUPLE ? PY_TUPLE_ITEMS : PY_BYTES_DATA), copy,
        length * item_size);
}

/* Up to 3.10 the names are in three tuples. From 3.11 they are in one, with a byte of flags each.
 */
static tpk_error *read_slots(struct python *python, const struct record *record,
                             struct python_code *code)
{
    static const enum python_want tuples[] = {PY_CODE_NAMES, PY_CODE_CELL_NAMES,
                                              PY_CODE_FREE_NAMES};
    const void *names[COUNT(tuples)] = {NULL}, *kinds = NULL;
    size_t counts[COUNT(tuples)] = {0}, kind_count = 0;
    for (size_t i = 0; i < COUNT(tuples) && layout_has(&python->layout, tuples[i]); i++)
        TRY(read_sequence(python, record_unsigned(record, tuples[i]), KIND_TUPLE, &names[i],
                          &counts[i]));
    if (layout_has(&python->layout, PY_CODE_KINDS))
        TRY(read_sequence(python, record_unsigned(record, PY_CODE_KINDS), KIND_BYTES, &kinds,
                          &kind_count));
    uint64_t flags = record_unsigned(record, PY_CODE_FLAGS),
             arguments = record_unsigned(record, PY_CODE_ARGUMENTS) +
                         record_unsigned(record, PY_CODE_KEYWORD_ARGUMENTS) + !!(flags & HAS_ARGS) +
                         !!(flags & HAS_KWARGS);
    struct code_slot *slots =
        ARENA_NEW(&python->arena, struct code_slot, counts[0] + counts[1] + counts[2]);
    if (!slots)
        return error_no_memory();
    code->slots = slots;
    code->is_function = flags & OPTIMIZED;
    for (size_t tuple = 0; tuple < COUNT(tuples); tuple++)
        for (size_t i = 0; i < counts[tuple]; i++)
            slots[code->slot_count++] = (struct code_slot){
                ((const uint64_t *)names[tuple])[i],
                tuple > 0 || (i < kind_count && ((const uint8_t *)kinds)[i] & CELL_OR_FREE),
                tuple == 0 && i < arguments};
    return NULL;
}

static tpk_error *read_names(struct python *python, const struct record *record,
                             struct python_code *code)
{
    AUTO_TEXT file = {0};
    TRY(python_add_characters(python, record_unsigned(record, PY_CODE_FILE), MAX_PATH, &file,
                              &(uint64_t){0}));
    code->file = printable(&python->arena, text_string(&file));
    TRY(python_string(python, record_unsigned(record, PY_CODE_NAME), &python->arena, &code->name));
    code->qualified_name = code->name;
    uint64_t qualified = record_unsigned(record, PY_CODE_QUALIFIED_NAME);
    return qualified ? python_string(python, qualified, &python->arena, &code->qualified_name)
                     : NULL;
}

static tpk_error *read_code(struct python *python, struct python_code *code)
{
    struct python_class *class;
    struct record record;
    const void *table = NULL;
    TRY(python_class_of(python, code->address, &class));
    if (class->kind != KIND_CODE)
        return no_code(code->address);
    TRY(python_read_object(python, PY_CODE, code->address, &record));
    TRY(read_names(python, &record, code));
    TRY(read_slots(python, &record, code));
    TRY(read_sequence(python, record_unsigned(&record, PY_CODE_LINES), KIND_BYTES, &table,
                      &code->line_table_size));
    code->line_table = table;
    code->first_line = (int)record_signed(&record, PY_CODE_FIRST_LINE);
    code->stack_size = record_unsigned(&record, PY_CODE_STACK_SIZE);
    code->instructions = code->address + python_offset(python, PY_CODE_INSTRUCTIONS);
    code->length = INSTRUCTION * record_unsigned(&record, PY_SIZE);
    code->prologue = INSTRUCTION * record_unsigned(&record, PY_CODE_PROLOGUE);
    code->copies = record_unsigned(&record, PY_CODE_COPIES);
    return code->stack_size > MAX_SLOTS ? no_code(code->address) : NULL;
}

tpk_error *python_code_at(struct python *python, uint64_t address, const struct python_code **ret)
{
    if (!address)
        return no_code(address);
    struct python_code *code = (struct python_code *)(uintptr_t)map_get(&python->codes, address);
    if (!code) {
        if (!(code = ARENA_NEW(&python->arena, struct python_code, 1)))
            return error_no_memory();
        code->address = address;
        TRY(read_code(python, code));
        TRY(map_put(&python->codes, address, (uintptr_t)code));
    }
    *ret = code;
    return NULL;
}
