/* The places of arguments on aarch64, with made-up registers and this process's memory as a stack.
 */
#include "arch/aarch64.h"
#include "unit.h"

static const struct value_shape byte = INTEGER_SHAPE(1), word = INTEGER_SHAPE(8),
                                single = FLOAT_SHAPE(4), real = FLOAT_SHAPE(8),
                                two_words = INTEGERS_SHAPE(16, 8), handle = BY_ADDRESS_SHAPE(8, 8);

/* `wanted` is such as "x0 x1", "*x2" for an address there, or "stack+8". */
static void expect(struct argument_cursor *cursor, struct value_shape shape, const char *wanted)
{
    AUTO_TEXT text = {0};
    struct argument_place place = place_next_argument(cursor, shape);
    text_add(&text, place.by_address ? "*" : "");
    for (size_t i = 0; i < place.register_count; i++)
        text_printf(&text, "%s%s", i ? " " : "",
                    aarch64_convention.register_names[place.registers[i]]);
    if (!place.register_count)
        text_printf(&text, "stack+%d", (int)place.stack_offset);
    ck_assert_str_eq(text_string(&text), wanted);
}

START_TEST(only_floats_of_one_size_get_float_registers)
{
    struct argument_cursor cursor = {.convention = &aarch64_convention};
    struct value_shape pair = shape_of_struct(real, real), four = shape_of_struct(pair, pair);
    expect(&cursor, real, "d0");
    expect(&cursor, shape_of_struct(real, byte), "x0 x1");
    expect(&cursor, shape_of_struct(single, real), "x2 x3");
    expect(&cursor, shape_of_struct(single, single), "d1 d2");
    expect(&cursor, four, "d3 d4 d5 d6");
    expect(&cursor, shape_of_struct(four, real), "*x4");
    expect(&cursor, pair, "stack+0");
    expect(&cursor, real, "stack+16");
}

START_TEST(a_value_that_does_not_fit_ends_the_registers)
{
    struct argument_cursor cursor = {.convention = &aarch64_convention};
    expect(&cursor, handle, "*x0");
    expect(&cursor, (struct value_shape)INTEGER_SHAPE(16), "x2 x3");
    expect(&cursor, shape_of_struct(two_words, byte), "*x4");
    expect(&cursor, two_words, "x5 x6");
    expect(&cursor, two_words, "stack+0");
    expect(&cursor, byte, "stack+16");
    expect(&cursor, shape_of_struct(two_words, word), "*stack+24");
}

START_TEST(values_are_gathered_from_their_places)
{
    struct self self = HEALTHY_SELF;
    CLEANUP(target_deinit) struct target target;
    ASSERT_OK(target_init(&target, &self_callbacks, &self));
    uint64_t large[] = {1, 2, 3}, stack[] = {(uintptr_t)large}, found[3];
    uint64_t floats[] = {0xdead00000011, 0xdead00000022};
    struct argument_cursor cursor = {&aarch64_convention, NULL, floats, (uintptr_t)stack,
                                     .integers_used = AARCH64_ARGUMENT_REGISTERS};
    struct passed_value value;
    const char *place;
    ASSERT_OK(next_argument(&cursor, &target, shape_of_struct(single, single), &place, &value));
    ASSERT_OK(value_read(&target, value, found, sizeof(*found)));
    ck_assert_uint_eq(found[0], 0x2200000011);
    ASSERT_OK(next_argument(&cursor, &target, shape_of_struct(two_words, word), &place, &value));
    ASSERT_OK(value_read(&target, value, found, sizeof(found)));
    ck_assert_mem_eq(found, large, sizeof(large));
}

static tpk_error *undo(const uint32_t *code, size_t count, const uint64_t *registers,
                       const uint64_t *stack, struct entry_registers *ret)
{
    struct self self = HEALTHY_SELF;
    CLEANUP(target_deinit) struct target target;
    ASSERT_OK(target_init(&target, &self_callbacks, &self));
    struct function_stop stop = {(uintptr_t)code, (uintptr_t)(code + count), (uintptr_t)stack,
                                 registers};
    return aarch64_undo_prologue(&target, stop, ret);
}

START_TEST(arguments_are_followed_through_a_prologue)
{
    static const uint32_t code[] = {
        0xd503233f, /* paciasp */
        0xa9bd7bfd, /* stp x29, x30, [sp, #-48]! */
        0x910003fd, /* mov x29, sp */
        0xd10043ff, /* sub sp, sp, #16 */
        0xa9020fe2, /* stp x2, x3, [sp, #32] */
        0xf81f83a4, /* stur x4, [x29, #-8] */
        0xaa0003f3, /* mov x19, x0 */
        0xaa0103e0, /* mov x0, x1 */
        0x90000001, /* adrp x1, . */
        0x52800022, /* mov w2, #1 */
        0x910023e3, /* add x3, sp, #8 */
        0x2a0503e4, /* mov w4, w5 */
        0xb9002fff, /* str wzr, [sp, #44], over half of x3's copy */
    };
    uint64_t registers[AARCH64_FIRST_FLOAT + AARCH64_ARGUMENT_REGISTERS] = {
        11, 0, 1, 0, 15, 15, 16, 17, [19] = 10, [AARCH64_FIRST_FLOAT] = 20};
    uint64_t stack[8] = {[1] = 14, [4] = 12, 13}, wanted[] = {10, 11, 12, 0, 14, 15, 16, 17};
    struct entry_registers entry;
    ASSERT_OK(undo(code, COUNT(code), registers, stack, &entry));
    ck_assert_mem_eq(entry.integers, wanted, sizeof(wanted));
    ck_assert_uint_eq(entry.lost, 1U << 3);
    ck_assert_uint_eq(entry.floats[0], 20);
    ck_assert_uint_eq(entry.sp, (uintptr_t)(stack + COUNT(stack)));
    /* Just after the first move, x0 and x19 would have to agree. */
    assert_fails(undo(code, 7, registers, stack, &entry), TPK_INVALID, "entry");
}

static const uint32_t refused[] = {
    0xf9400000, /* ldr x0, [x0] */
    0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
    0x3dc003e0, /* ldr q0, [sp] */
    0x1e604020, /* fmov d0, d1 */
    0x94000000, /* bl . */
    0xf90003e0, /* str x0, [sp], over an argument */
    0x9100001f, /* mov sp, x0 */
    0xcb2c63ff, /* sub sp, sp, x12 */
};

START_TEST(any_other_instruction_ends_the_prologue)
{
    uint64_t registers[AARCH64_FIRST_FLOAT + AARCH64_ARGUMENT_REGISTERS] = {0};
    struct entry_registers entry;
    assert_fails(undo(&refused[_i], 1, registers, registers, &entry), TPK_INVALID, "entry");
}

void add_aarch64_tests(TCase *tests)
{
    tcase_add_test(tests, only_floats_of_one_size_get_float_registers);
    tcase_add_test(tests, a_value_that_does_not_fit_ends_the_registers);
    tcase_add_test(tests, values_are_gathered_from_their_places);
    tcase_add_test(tests, arguments_are_followed_through_a_prologue);
    ADD_LOOP(tests, any_other_instruction_ends_the_prologue, refused);
}
