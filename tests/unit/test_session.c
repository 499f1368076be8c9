/* The public interface, on real tensors in this very process. */
#include <stdlib.h>
#include <string.h>

#include "frameworks/torch/build/build.h"
#include "session.h"
#include "specimens.h"
#include "unit.h"

#define MATRIX_TEXT "Tensor(shape=[2, 2], dtype=float32, strides=[1, 3])\n[[1., 4.],\n [2., 5.]]"

static void *matrix(void)
{
    return specimen_create(6, 2, (int64_t[]){2, 2}, (int64_t[]){1, 3}, 1);
}

static tpk_session *open_self(struct self *self)
{
    tpk_session *session = NULL;
    ASSERT_OK(tpk_session_create(&self_callbacks, self, &session));
    return session;
}

static tpk_error *show(tpk_session *session, const void *address, char **ret)
{
    tpk_tensor *tensor;
    TRY(tpk_tensor_open(session, (uintptr_t)address, &tensor));
    tpk_error *error = tpk_tensor_format(tensor, TPK_STYLE_FULL, NULL, ret);
    tpk_tensor_close(tensor);
    return error;
}

START_TEST(an_impl_is_opened_and_printed)
{
    struct self self = HEALTHY_SELF;
    tpk_session *session = open_self(&self);
    void *impl = matrix();
    AUTO_FREE char *text = NULL;
    ASSERT_OK(show(session, impl, &text));
    ck_assert_str_eq(text, MATRIX_TEXT);
    tpk_session_destroy(session);
}
END_TEST

START_TEST(a_handle_is_opened_and_described)
{
    struct self self = HEALTHY_SELF;
    tpk_session *session = open_self(&self);
    void *impl = matrix();
    tpk_tensor *tensor = NULL;
    ASSERT_OK(tpk_tensor_open(session, (uintptr_t)&impl, &tensor));
    ck_assert_int_eq(tpk_tensor_rank(tensor), 2);
    ck_assert_int_eq(tpk_tensor_shape(tensor)[1], 2);
    ck_assert_str_eq(tpk_tensor_dtype(tensor), "float32");
    tpk_tensor_close(tensor);
    tpk_session_destroy(session);
}
END_TEST

START_TEST(callbacks_beyond_the_given_size_are_not_seen)
{
    struct tpk_callbacks callbacks = self_callbacks;
    callbacks.size = offsetof(struct tpk_callbacks, module);
    tpk_session *session;
    assert_fails(tpk_session_create(&callbacks, NULL, &session), TPK_INVALID, "required");
}
END_TEST

START_TEST(bytes_from_nowhere_or_from_files_are_not_believed)
{
    struct self self = HEALTHY_SELF;
    tpk_session *session = open_self(&self);
    char *text;
    self.origin = TPK_FROM_NOWHERE;
    assert_fails(show(session, matrix(), &text), TPK_UNREADABLE, "not in the core");
    self.origin = TPK_FROM_FILE;
    assert_fails(show(session, matrix(), &text), TPK_UNREADABLE, "not in the core");
    tpk_session_destroy(session);
}
END_TEST

START_TEST(elided_elements_are_not_read)
{
    struct self self = HEALTHY_SELF;
    tpk_session *session = open_self(&self);
    size_t bytes[3];
    for (int i = 0; i < 3; i++) {
        int64_t side = i < 2 ? 200 : 2000;
        void *impl =
            specimen_create(side * side, 2, (int64_t[]){side, side}, (int64_t[]){side, 1}, 0);
        AUTO_FREE char *text = NULL;
        self.bytes = 0;
        ASSERT_OK(show(session, impl, &text));
        bytes[i] = self.bytes;
    }
    ck_assert_uint_eq(bytes[2], bytes[1]);
    ck_assert_uint_lt(bytes[2], 1024);
    tpk_session_destroy(session);
}
END_TEST

/* Whichever read is cut short, the request is cancelled and the session recovers. */
START_TEST(an_aborted_read_cancels)
{
    void *impl = matrix();
    bool met_fault = true;
    for (size_t nth = 1; met_fault; nth++) {
        struct self self = {.origin = TPK_FROM_PROCESS, .faulty_read = nth, .fault = TPK_ABORT};
        tpk_session *session = open_self(&self);
        AUTO_FREE char *text = NULL;
        tpk_error *error = show(session, impl, &text);
        met_fault = self.reads >= nth;
        if (met_fault) {
            assert_fails(error, TPK_CANCELLED, "interrupted");
            error = show(session, impl, &text);
        }
        ASSERT_OK(error);
        ck_assert_str_eq(text, MATRIX_TEXT);
        tpk_session_destroy(session);
    }
}
END_TEST

/* The sanitizers judge most of this one. */
START_TEST(any_damaged_word_is_survived)
{
    static const uint64_t junk[] = {0,       1, 5, 4096, UINT64_MAX, INT64_MAX, UINT64_C(1) << 63,
                                    1L << 61};
    struct self self = HEALTHY_SELF;
    tpk_session *session = open_self(&self);
    uint64_t *impl = matrix();
    AUTO_FREE char *healthy = NULL;
    ASSERT_OK(show(session, impl, &healthy));
    const struct torch_build *build = session->frameworks[0].details; /* PyTorch is the first. */
    size_t refused = 0;
    for (size_t word = 0; word < layout_size(&build->layout, IMPL) / 8; word++) {
        uint64_t original = impl[word];
        for (size_t i = 0; i < COUNT(junk); i++) {
            impl[word] = junk[i];
            AUTO_FREE char *text = NULL;
            tpk_error *error = show(session, impl, &text);
            ck_assert(error ? tpk_error_message(error)[0] : starts_with(text, "Tensor(shape="));
            refused += error != NULL;
            tpk_error_free(error);
        }
        impl[word] = original;
    }
    ck_assert_uint_gt(refused, 4 * COUNT(junk));
    tpk_session_destroy(session);
}
END_TEST

void add_session_tests(TCase *tests)
{
    tcase_add_test(tests, an_impl_is_opened_and_printed);
    tcase_add_test(tests, a_handle_is_opened_and_described);
    tcase_add_test(tests, callbacks_beyond_the_given_size_are_not_seen);
    tcase_add_test(tests, bytes_from_nowhere_or_from_files_are_not_believed);
    tcase_add_test(tests, elided_elements_are_not_read);
    tcase_add_test(tests, an_aborted_read_cancels);
    tcase_add_test(tests, any_damaged_word_is_survived);
}
