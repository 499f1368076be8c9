/* From a library's machine code to its separate debug file. An input is an ELF file. */
#include <dwarf.h>
#include <string.h>

#include "debuginfo/follow.h"
#include "debuginfo/separate_file.h"
#include "fuzz.h"

/* The others are left to be callees. */
static bool is_wanted(const char *symbol)
{
    return strchr(symbol, '.') || starts_with(symbol, "_ZN");
}

/* Every function takes one of each kind of argument, in registers and then on the stack. */
static void describe(const struct function_symbol *symbol, struct arena *arena,
                     struct array *functions)
{
    static const struct described_type type = {.tag = DW_TAG_pointer_type};
    static const struct value_shape shapes[] = {BY_ADDRESS_SHAPE(8, 8), INTEGER_SHAPE(8),
                                                INTEGERS_SHAPE(16, 8),  INTEGER_SHAPE(1),
                                                FLOAT_SHAPE(8),         INTEGERS_SHAPE(24, 8)};
    size_t count = 2 * COUNT(shapes);
    struct described_parameter *parameters = ARENA_NEW(arena, struct described_parameter, count);
    REQUIRE(parameters);
    for (size_t i = 0; i < count; i++)
        parameters[i] = (struct described_parameter){"a", &type, shapes[i % COUNT(shapes)],
                                                     .is_one_word = i == 0};
    REQUIRE(!ARRAY_PUSH(functions, struct described_function, symbol->name, symbol->name,
                        .parameters = parameters, .parameter_count = count, .entry = symbol->entry,
                        .stub = symbol->stub));
}

static tpk_error *write_for(const char *path)
{
    AUTO_ARENA arena = {0};
    AUTO_ELF file = ELF_FILE_CLOSED;
    CLEANUP(library_code_free) struct library_code code = {0};
    CLEANUP(described_functions_free) struct array functions = {0};
    AUTO_TEXT bytes = {0};
    TRY(elf_file_open(&file, path, ELF_C_READ_MMAP));
    TRY(library_code_read(&code, &file, is_wanted));
    FOR_EACH (struct function_symbol, symbol, &code.functions)
        describe(symbol, &arena, &functions);
    return make_separate_file(&code, &functions, &bytes, &(size_t){0});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    tpk_error_free(write_for(input_as_file(data, size)));
    return 0;
}
