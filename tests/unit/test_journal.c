/* Reads that are confirmed while threads run. The mock's read callback plays such a thread. */
#include "mock.h"

enum {
    LARGE = 2 << 20, /* bytes */
    SMALL = 16,
    MANY = 1000,
};

/* The debuggee has one variable, which points to its values. */
static uint64_t variable, values;
static size_t looks_at_variable, bytes_of_values;
/* Whether the variable points elsewhere just now. */
static bool (*is_replaced)(void);
static struct tpk_callbacks plain;

static void read_while_racing(void *context, int space, uint64_t address, void *buffer,
                              size_t length, enum tpk_origin *origin, enum tpk_answer *answer)
{
    if (address == variable) {
        looks_at_variable++;
        mock_set_word(variable, is_replaced && is_replaced() ? UNMAPPED : values);
    } else {
        bytes_of_values += length;
    }
    plain.read(context, space, address, buffer, length, origin, answer);
}

/* Reads the variable, `structs` more words, and `length` bytes of values. */
static struct target *read_tensor(size_t structs, size_t length)
{
    variable = mock_allocate((1 + structs) * sizeof(uint64_t));
    values = mock_allocate(length);
    plain = mock.callbacks;
    mock.callbacks.read = read_while_racing;
    mock_open();
    ASSERT_OK(
        tpk_private_set_state(mock.session, &(struct tpk_state){.threads_are_running = true}));
    struct target *target = &mock.session->target;
    for (size_t i = 0; i <= structs; i++)
        ASSERT_OK(target_read_word(target, variable + i * sizeof(uint64_t), &(uint64_t){0}));
    ASSERT_OK(target_read_values(target, TPK_SPACE_HOST, values,
                                 arena_array(&mock.arena, length + 1, 1), length));
    looks_at_variable = bytes_of_values = 0;
    return target;
}

static void assert_changed(struct target *target)
{
    assert_fails(target_confirm_reads(target), TPK_UNREADABLE, "changed while it was read");
}

static const size_t lengths[] = {0, SMALL, LARGE - 1, LARGE};

START_TEST(what_stays_is_confirmed)
{
    ASSERT_OK(target_confirm_reads(read_tensor(0, lengths[_i])));
    ck_assert_uint_ge(bytes_of_values, lengths[_i]);
}
END_TEST

static const size_t offsets[] = {0, (1 << 16) - 1, 1 << 16, LARGE - 2};

START_TEST(one_changed_byte_is_noticed)
{
    struct target *target = read_tensor(0, LARGE - 1);
    *mock_at(values + offsets[_i]) = 1;
    assert_changed(target);
}
END_TEST

static bool is_away_within_each_mebibyte(void)
{
    return bytes_of_values % (1 << 20) != 0;
}

START_TEST(a_tensor_that_is_back_after_a_long_read_is_noticed)
{
    struct target *target = read_tensor(0, LARGE);
    is_replaced = is_away_within_each_mebibyte;
    assert_changed(target);
}
END_TEST

static bool is_away_at_the_tenth_look(void)
{
    return looks_at_variable == 10;
}

START_TEST(a_tensor_that_is_mostly_in_place_is_noticed)
{
    struct target *target = read_tensor(0, lengths[_i]);
    is_replaced = is_away_at_the_tenth_look;
    assert_changed(target);
}
END_TEST

START_TEST(the_first_of_many_structs_is_checked_as_often)
{
    struct target *target = read_tensor(MANY, LARGE);
    is_replaced = is_away_at_the_tenth_look;
    assert_changed(target);
}
END_TEST

START_TEST(a_large_tensor_is_read_only_once_more)
{
    ASSERT_OK(target_confirm_reads(read_tensor(0, LARGE)));
    ck_assert_uint_eq(bytes_of_values, LARGE);
}
END_TEST

static const struct {
    size_t mark;
    uint64_t start; /* of the range, from a word before the variable */
    size_t length;
    bool is_forgotten;
} ranges[] = {{0, 8, 8, true},   {0, 0, 16, true}, {0, 8, 4, false},
              {0, 12, 8, false}, {0, 0, 8, false}, {1, 8, 8, false}};

static bool always(void)
{
    return true;
}

START_TEST(only_a_later_read_within_the_range_is_forgotten)
{
    struct target *target = read_tensor(2, 0);
    journal_forget(target->journal, ranges[_i].mark, variable - sizeof(uint64_t) + ranges[_i].start,
                   ranges[_i].length);
    is_replaced = always;
    if (ranges[_i].is_forgotten)
        ASSERT_OK(target_confirm_reads(target));
    else
        assert_changed(target);
}
END_TEST

START_TEST(confirming_can_be_cancelled)
{
    struct target *target = read_tensor(MANY, 0);
    mock.poll.answer = TPK_ABORT;
    assert_fails(target_confirm_reads(target), TPK_CANCELLED, "");
}
END_TEST

void add_journal_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, mock_start, mock_end);
    ADD_LOOP(tests, what_stays_is_confirmed, lengths);
    ADD_LOOP(tests, one_changed_byte_is_noticed, offsets);
    tcase_add_test(tests, a_tensor_that_is_back_after_a_long_read_is_noticed);
    ADD_LOOP(tests, a_tensor_that_is_mostly_in_place_is_noticed, lengths);
    tcase_add_test(tests, the_first_of_many_structs_is_checked_as_often);
    tcase_add_test(tests, a_large_tensor_is_read_only_once_more);
    ADD_LOOP(tests, only_a_later_read_within_the_range_is_forgotten, ranges);
    tcase_add_test(tests, confirming_can_be_cancelled);
}
