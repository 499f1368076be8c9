/* The places of arguments on x86-64, with made-up registers and this process's memory as a stack.
 */
#include "arch/x86_64.h"
#include "unit.h"

static const struct value_shape byte = INTEGER_SHAPE(1), word = INTEGER_SHAPE(8),
                                single = FLOAT_SHAPE(4), real = FLOAT_SHAPE(8),
                                two_words = INTEGERS_SHAPE(16, 8), handle = BY_ADDRESS_SHAPE(8, 8);

/* Each register and stack slot holds a number that tells which it is. */
enum {
    RDI = 10,
    RSI,
    RDX,
    RCX,
    R8,
    R9,
    XMM0 = 20,
    XMM1,
    SLOT0 = 30,
    SLOT1,
    SLOT2,
    SLOT3,
    SLOT4
};

struct call {
    struct self self;
    struct target target;
    uint64_t integers[X86_64_INTEGER_REGISTERS], floats[X86_64_FLOAT_REGISTERS], stack[16];
    struct argument_cursor cursor;
};

static void start_call(struct call *call, size_t integers_used)
{
    *call = (struct call){.self = HEALTHY_SELF};
    ASSERT_OK(target_init(&call->target, &self_callbacks, &call->self));
    for (size_t i = 0; i < COUNT(call->integers); i++)
        call->integers[i] = RDI + i;
    for (size_t i = 0; i < COUNT(call->floats); i++)
        call->floats[i] = XMM0 + i;
    for (size_t i = 1; i < COUNT(call->stack); i++) /* after the return address */
        call->stack[i] = SLOT0 + i - 1;
    call->cursor = (struct argument_cursor){.convention = &x86_64_convention,
                                            .integers = call->integers,
                                            .floats = call->floats,
                                            .entry_sp = (uintptr_t)call->stack,
                                            .integers_used = integers_used};
}

static void end_call(struct call *call)
{
    target_deinit(&call->target);
}

#define AUTO_CALL CLEANUP(end_call) struct call

/* Checks the next argument's place and first word, and its second unless `second` is 0. */
static void expect(struct call *call, struct value_shape shape, const char *place, uint64_t first,
                   uint64_t second)
{
    const char *found = NULL;
    struct passed_value value = {0};
    uint64_t bits = 0;
    ASSERT_OK(next_argument(&call->cursor, &call->target, shape, &found, &value));
    ck_assert_str_eq(found, place);
    ASSERT_OK(value_read(&call->target, value, &bits, sizeof(bits)));
    ck_assert_uint_eq(bits, first);
    if (second) {
        ASSERT_OK(value_read(&call->target, value_member(value, 8), &bits, sizeof(bits)));
        ck_assert_uint_eq(bits, second);
    }
}

START_TEST(shapes_are_laid_out_as_by_the_compiler)
{
    struct padded {
        char flag;
        double value;
    };
    struct tail {
        float value;
        char flag;
    };
    ck_assert_uint_eq(shape_of_struct(byte, real).size, sizeof(struct padded));
    ck_assert_uint_eq(offset_of_second(byte, real), offsetof(struct padded, value));
    ck_assert_uint_eq(shape_of_struct(single, byte).size, sizeof(struct tail));
    ck_assert_uint_eq(shape_of_struct(single, byte).alignment, _Alignof(struct tail));
    ck_assert_uint_eq(shape_of_union(byte, real).size, sizeof(double));

    struct value_shape unknown = {0}, opaque = BY_ADDRESS_SHAPE(0, 0);
    ck_assert(!shape_is_placeable(shape_of_struct(byte, unknown)));
    ck_assert(shape_is_placeable(shape_of_struct(opaque, byte)));
    ck_assert_uint_eq(shape_of_struct(opaque, byte).size, 0);
}

START_TEST(each_eightbyte_has_its_own_class)
{
    AUTO_CALL call;
    start_call(&call, 1);
    expect(&call, shape_of_struct(real, byte), "rsi", XMM0, RSI);
    expect(&call, shape_of_struct(byte, real), "rdx", RDX, XMM1);
    expect(&call, shape_of_struct(byte, shape_of_union(byte, real)), "rcx", RCX, R8);
    expect(&call, shape_of_struct(single, byte), "r9", R9, 0);
    expect(&call, shape_of_struct(single, single), "xmm2", XMM0 + 2, 0);
    expect(&call, shape_of_struct(real, real), "xmm3", XMM0 + 3, XMM0 + 4);
}

START_TEST(a_value_that_does_not_fit_leaves_the_registers_to_later_ones)
{
    AUTO_CALL call;
    start_call(&call, 5);
    expect(&call, two_words, "stack", SLOT0, SLOT1);
    expect(&call, byte, "r9", R9, 0);
    expect(&call, shape_of_struct(real, byte), "stack", SLOT2, SLOT3);
    expect(&call, real, "xmm0", XMM0, 0);
    expect(&call, byte, "stack", SLOT4, 0);
}

START_TEST(floats_run_out_too)
{
    AUTO_CALL call;
    start_call(&call, 0);
    call.cursor.floats_used = 7;
    expect(&call, real, "xmm7", XMM0 + 7, 0);
    expect(&call, real, "stack", SLOT0, 0);
    expect(&call, shape_of_struct(real, byte), "stack", SLOT1, SLOT2);
    expect(&call, word, "rdi", RDI, 0);
}

START_TEST(large_values_go_on_the_stack_at_their_alignment)
{
    AUTO_CALL call;
    start_call(&call, 0);
    expect(&call, shape_of_struct(two_words, byte), "stack", SLOT0, SLOT1);
    expect(&call, word, "rdi", RDI, 0);
    expect(&call, (struct value_shape)INTEGERS_SHAPE(32, 16), "stack", SLOT4, 0);
}

START_TEST(an_object_with_a_destructor_goes_by_address)
{
    AUTO_CALL call;
    start_call(&call, 5);
    uint64_t objects[] = {71, 72, 73};
    call.integers[5] = (uintptr_t)&objects[0];
    call.stack[1] = (uintptr_t)&objects[2];
    expect(&call, shape_of_struct(handle, two_words), "r9", 71, 72);
    expect(&call, handle, "stack", 73, 0);
    expect(&call, word, "stack", SLOT1, 0);

    const char *place;
    struct passed_value value = {.in_registers = true};
    assert_fails(value_read(&call.target, value, call.stack, sizeof(call.stack)), TPK_INVALID,
                 "128 bytes");
    call.cursor.entry_sp = 0;
    assert_fails(next_argument(&call.cursor, &call.target, handle, &place, &value), TPK_UNREADABLE,
                 "0x18");
}

START_TEST(only_a_harmless_prologue_has_a_depth)
{
    static const unsigned char code[] = {
        0xf3, 0x0f, 0x1e, 0xfa,                   /* endbr64 */
        0x55,                                     /* push %rbp */
        0x48, 0x89, 0xe5,                         /* mov %rsp,%rbp */
        0x41, 0x57,                               /* push %r15 */
        0x48, 0x83, 0xec, 0x18,                   /* sub $0x18,%rsp */
        0x48, 0x81, 0xec, 0x00, 0x01, 0x00, 0x00, /* sub $0x100,%rsp */
        0x48, 0x89, 0xf7,                         /* mov %rsi,%rdi */
    };
    static const struct {
        uint64_t offset, depth;
    } stops[] = {{0, 0}, {4, 0}, {5, 8}, {8, 8}, {10, 16}, {14, 40}, {21, 296}};
    AUTO_CALL call;
    start_call(&call, 0);
    uint64_t entry = (uintptr_t)code, registers[X86_64_FIRST_FLOAT + X86_64_FLOAT_REGISTERS] = {0};
    struct function_stop stop = {entry, .registers = registers};
    struct entry_registers found;
    for (size_t i = 0; i < COUNT(stops); i++) {
        stop.pc = entry + stops[i].offset;
        ASSERT_OK(x86_64_convention.undo_prologue(&call.target, stop, &found));
        ck_assert_uint_eq(found.sp, stops[i].depth);
    }
    /* Inside an instruction, after a clobbered argument, far inside, and before the entry. */
    const uint64_t refused[] = {entry + 2, entry + sizeof(code), entry + 1000, entry - 1};
    for (size_t i = 0; i < COUNT(refused); i++) {
        stop.pc = refused[i];
        assert_fails(x86_64_convention.undo_prologue(&call.target, stop, &found), TPK_INVALID,
                     "entry");
    }
}

void add_calling_convention_tests(TCase *tests)
{
    tcase_add_test(tests, shapes_are_laid_out_as_by_the_compiler);
    tcase_add_test(tests, each_eightbyte_has_its_own_class);
    tcase_add_test(tests, a_value_that_does_not_fit_leaves_the_registers_to_later_ones);
    tcase_add_test(tests, floats_run_out_too);
    tcase_add_test(tests, large_values_go_on_the_stack_at_their_alignment);
    tcase_add_test(tests, an_object_with_a_destructor_goes_by_address);
    tcase_add_test(tests, only_a_harmless_prologue_has_a_depth);
}
