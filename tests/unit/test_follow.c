/* Follows the arguments of the functions in fixtures/followed.S, which says where they must be. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debuginfo/follow.h"
#include "unit.h"

static struct arena arena;
static struct elf_file library;
static struct library_code code;
static struct array functions;

static bool has_letters(const char *symbol)
{
    return strchr(symbol, '.') != NULL;
}

static struct described_parameter parameter_for(char letter)
{
    static const char letters[] = "lbdpos";
    static const struct value_shape shapes[] = {INTEGER_SHAPE(8),       INTEGER_SHAPE(1),
                                                FLOAT_SHAPE(8),         INTEGERS_SHAPE(16, 8),
                                                BY_ADDRESS_SHAPE(8, 8), BY_ADDRESS_SHAPE(8, 8)};
    return (struct described_parameter){.shape = shapes[strchr(letters, letter) - letters],
                                        .is_one_word = letter == 's'};
}

static void follow_all(void)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    ck_assert_ptr_nonnull(program);
    *strrchr(program, '/') = 0;
    ASSERT_OK(elf_file_open(&library, arena_printf(&arena, "%s/followed.so", program), ELF_C_READ));
    ASSERT_OK(library_code_read(&code, &library, has_letters));
    FOR_EACH (struct function_symbol, symbol, &code.functions) {
        const char *letters = strchr(symbol->name, '.') + 1;
        struct described_function function = {
            .name = symbol->name,
            .parameters = ARENA_NEW(&arena, struct described_parameter, strlen(letters)),
            .entry = symbol->entry,
            .stub = symbol->stub};
        while (*letters)
            function.parameters[function.parameter_count++] = parameter_for(*letters++);
        ASSERT_OK(array_append(&functions, &function, 1, sizeof(function)));
    }
    ASSERT_OK(follow_arguments(&code, &functions));
}

static void free_all(void)
{
    described_functions_free(&functions);
    library_code_free(&code);
    elf_file_close(&library);
    arena_free(&arena);
}

static bool holds(struct code_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

static const struct described_function *function_at(uint64_t address)
{
    FOR_EACH (struct described_function, function, &functions)
        for (size_t i = 0; i < function->part_count; i++)
            if (holds(function->parts[i], address))
                return function;
    ck_abort_msg("no function holds 0x%" PRIx64, address);
}

static const struct described_function *function_named(const char *name)
{
    FOR_EACH (struct described_function, function, &functions)
        if (strcmp(function->name, name) == 0)
            return function;
    ck_abort_msg("%s is missing", name);
}

static const char *spell(struct piece_place place)
{
    static const char *const names[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                        "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                        "r12", "r13", "r14", "r15", "rip", "xmm0"};
    return place.is_in_frame ? arena_printf(&arena, "cfa%+d", place.number) : names[place.number];
}

/* Two locations for one address would come out run together. */
static const char *place_at(uint64_t address, size_t index)
{
    const char *text = "";
    FOR_EACH (struct location, location, &function_at(address)->parameters[index].locations)
        for (size_t i = 0; holds(location->code, address) && i < location->piece_count; i++)
            text = arena_printf(&arena, "%s%s%s%s", text, i ? "," : "",
                                location->holds_address ? "*" : "", spell(location->pieces[i]));
    return *text ? text : "none";
}

START_TEST(arguments_are_where_the_fixture_expects)
{
    struct section_bytes records = section_named(&library, ".expected");
    ck_assert_uint_gt(records.size, 0);
    AUTO_TEXT faults = {0};
    for (size_t at = 0; at < records.size;) {
        uint64_t address;
        memcpy(&address, records.bytes + at, sizeof(address));
        size_t index = records.bytes[at += sizeof(address)];
        const char *wanted = (const char *)records.bytes + ++at, *got = place_at(address, index);
        at += strlen(wanted) + 1;
        const struct described_function *function = function_at(address);
        if (strcmp(got, wanted) != 0)
            text_printf(&faults, "\n%s+%" PRIu64 ": argument %zu is at %s, not %s", function->name,
                        address - function->entry, index, got, wanted);
    }
    ck_assert_msg(!faults.length, "%s", text_string(&faults));
}
END_TEST

START_TEST(the_target_of_a_tail_call_is_no_part_of_its_caller)
{
    ck_assert_uint_eq(function_named("tail_calls.l")->part_count, 1);
}
END_TEST

START_TEST(a_stub_has_the_arguments_of_the_entry)
{
    const struct described_function *defined = function_named("callee_saved.l"),
                                    *imported = function_named("elsewhere.ll");
    ck_assert_uint_eq(defined->parts[0].start, defined->entry);
    ck_assert_ptr_eq(function_at(defined->stub.start), defined);
    ck_assert_str_eq(place_at(defined->stub.start, 0), "rdi");
    ck_assert_uint_eq(imported->entry, 0);
    ck_assert_str_eq(place_at(imported->stub.start, 1), "rsi");
}
END_TEST

void add_follow_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, follow_all, free_all);
    tcase_add_test(tests, arguments_are_where_the_fixture_expects);
    tcase_add_test(tests, the_target_of_a_tail_call_is_no_part_of_its_caller);
    tcase_add_test(tests, a_stub_has_the_arguments_of_the_entry);
}
