/* What the user may type, in a debugger and on the program's command line.
 *
 * Most tests loop over a table of lines. Each line is parsed, and the invocation is written out in
 * one standard form, which is compared with the table's. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/command.h"
#include "commands/numbers.h"
#include "mock.h"
#include "tensor/dtype_names.h"

/* ---- A debugger that knows a few expressions ---- */

#define INTEGER(value)                                                      \
    {                                                                       \
        .kind = TPK_VALUE_SIGNED, .word = (uint64_t)(value), .type = "int", \
        .why_no_node = "an int"                                             \
    }
#define TENSOR(at)                                                                \
    .type = "at::Tensor", .is_known_type = true, .node = &(const struct tpk_node) \
    {                                                                             \
        .address = (at)                                                           \
    }

static const struct {
    const char *expression;
    struct tpk_value value;
} known[] = {
    {"x", {TENSOR(0xa)}},
    {"y", {TENSOR(0xb)}},
    {"f(1, 2)", {TENSOR(0xc)}},
    {"* p", {TENSOR(0xd)}},
    {"array[i]", {TENSOR(0xe)}},
    {"x -full", {TENSOR(0xf)}},
    {"-offset", {TENSOR(0x10)}},
    {"offset", INTEGER(2)},
    {"i ? 0 : 1", INTEGER(0)},
    {"(int)1e-05", INTEGER(0)},
    {"stale", {TENSOR(0x11), .caveat = "may be stale"}},
    {"stales[0]", {TENSOR(0x12)}},
    {"stales", {.indexes_as_in_c = true, .caveat = "may be stale"}},
    {"array", {.indexes_as_in_c = true, .why_no_node = "an array"}},
    {"data", {.kind = TPK_VALUE_POINTER, .word = 0x20, .element_type = "float"}},
    {"&data[2]", {.kind = TPK_VALUE_POINTER, .word = 0x28, .element_type = "float"}},
    {"0.5", {.kind = TPK_VALUE_REAL, .real = 0.5, .type = "double"}},
    {"huge", {.kind = TPK_VALUE_UNSIGNED, .word = UINT64_MAX}},
    {"i", INTEGER(1)},
    {"n", INTEGER(5)},
    {"n - 1", INTEGER(4)},
    {"ns::k", INTEGER(3)},
    {"full", INTEGER(8)},
};

static void evaluate_known(void *context, const char *expression, struct tpk_value *value,
                           enum tpk_answer *answer)
{
    (void)context;
    *value = (struct tpk_value){.error = "No symbol.", .may_be_a_name = true};
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcmp(known[i].expression, expression) == 0)
            *value = known[i].value;
    *answer = strcmp(expression, "interrupt") == 0 ? TPK_ABORT : TPK_YES;
}

static void give_folder(void *context, const char **path, enum tpk_answer *answer)
{
    (void)context;
    *path = ".";
    *answer = TPK_YES;
}

static const struct tpk_front_end debugger = {.evaluate = evaluate_known,
                                              .temporary_folder = give_folder};

/* ---- The standard form ---- */

static void add_subscripts(struct text *out, const struct subscript *subscript)
{
    for (; subscript; subscript = subscript->next)
        text_printf(out, subscript->name ? "[\"%s\"]" : "[%s]",
                    subscript->name ? subscript->name : subscript->slice);
}

static void add_operand(struct text *out, const struct operand *operand)
{
    if (operand->source == FROM_NAME) {
        text_printf(out, " name(%s)", operand->name);
        add_subscripts(out, operand->name_subscripts);
    } else if (operand->source == FROM_FILE) {
        text_printf(out, " file(%s%s%s)", operand->path, operand->key ? ", " : "",
                    operand->key ? operand->key : "");
    } else {
        text_printf(out, " 0x%" PRIx64, operand->node.address);
    }
    if (operand->source == FROM_RAW) {
        text_printf(out, " as %s(", operand->dtype->name);
        text_add_integers(out, operand->layout.shape, (size_t)operand->layout.rank);
        text_add(out, operand->layout.strides ? " by " : "");
        if (operand->layout.strides)
            text_add_integers(out, operand->layout.strides, (size_t)operand->layout.rank);
        text_add(out, ")");
    }
    add_subscripts(out, operand->subscripts);
    if (operand->caveat)
        text_printf(out, " <%s>", operand->caveat);
}

static const char *standard_form(const tpk_invocation *invocation)
{
    AUTO_TEXT out = {0};
    for (enum option_id id = 0; id < OPTION_COUNT; id++)
        if (has_option(invocation, id) && !(WITH_RAW_VIEW & 1U << id))
            text_printf(&out, " %s%s%s", option_table[id].name, option_table[id].value ? "=" : "",
                        invocation->options[id]);
    if (invocation->bits_format)
        text_printf(&out, " /%c", invocation->bits_format);
    for (size_t i = 0; i < invocation->tensor_count; i++)
        add_operand(&out, &invocation->tensors[i]);
    if (invocation->word)
        text_printf(&out, " to(%s)", invocation->word);
    if (invocation->pointer)
        text_printf(&out, " pointer(0x%" PRIx64 ")", invocation->pointer);
    return arena_copy(&mock.arena, text_string(&out) + (out.length > 0));
}

/* A line that starts with "tensor" is typed in the debugger. Any other is for the program, and is
 * cut into words at each '|' if it has one, or else at its spaces. */
static tpk_error *parse(const char *line, tpk_invocation **ret)
{
    struct arena *arena = &mock.arena;
    if (starts_with(line, "tensor ")) {
        size_t length = strlen("tensor ") + strcspn(line + strlen("tensor "), " ");
        return tpk_private_parse(&debugger, arena_printf(arena, "%.*s", (int)length, line),
                                 line + length, NULL, ret);
    }
    struct pieces words = strchr(line, '|') ? split_at(arena, line, '|') : split_words(arena, line);
    return invocation_from_words(command_named(words.items[0], false),
                                 (struct pieces){words.items + 1, words.count - 1}, ret);
}

struct example {
    const char *line;
    const char *wanted; /* the standard form; or '!' and a part of the error's message */
};

static void check_example(struct example example)
{
    tpk_invocation *invocation = NULL;
    tpk_error *error = parse(example.line, &invocation);
    /* This error waits for the run, which first looks for a Python variable. */
    const struct operand *first = error ? NULL : invocation->tensors;
    if (first && first->may_be_variable && first->not_evaluated)
        error = error_new(TPK_INVALID, "%s", first->not_evaluated);
    const char *got = error ? tpk_error_message(error) : standard_form(invocation);
    bool is_right = *example.wanted == '!' ? error && tpk_error_code(error) == TPK_INVALID &&
                                                 strstr(got, example.wanted + 1)
                                           : !error && strcmp(got, example.wanted) == 0;
    ck_assert_msg(is_right, "`%s` gives `%s`, not `%s`", example.line, got, example.wanted);
    tpk_error_free(error);
    tpk_private_free_invocation(invocation);
}

/* Defines a test, which is to be looped over the table NAME_examples. */
#define EXAMPLES(name, ...)                                        \
    static const struct example name##_examples[] = {__VA_ARGS__}; \
    START_TEST(name)                                               \
    {                                                              \
        check_example(name##_examples[_i]);                        \
    }                                                              \
    END_TEST

#define ADD_EXAMPLES(tests, name) ADD_LOOP(tests, name, name##_examples)

// clang-format off
EXAMPLES(an_option_has_one_dash_or_two,
    {"tensor print -json x", "json 0xa"},
    {"tensor print --json x", "json 0xa"},
    {"list -pid 7 -json", "pid=7 json"},
    {"list --pid 7 --json", "pid=7 json"},
    {"list ---pid 7", "!bad option '---pid'"})

EXAMPLES(a_value_follows_a_space_or_an_equals_sign,
    {"tensor print -precision n x", "precision=n 0xa"},
    {"tensor print --precision=2 x", "precision=2 0xa"},
    {"list --core=a=b", "core=a=b"},
    {"tensor list -limit -1", "limit=-1"},
    {"tensor list -limit 01", "limit=01"},
    {"list --pid 7 --limit -1", "!negative"},
    {"tensor list -limit", "!-limit needs a value"},
    {"list --pid 7 --json=1", "!--json takes no value"})

EXAMPLES(an_option_may_be_abbreviated,
    {"tensor print -j -prec 2 x", "json precision=2 0xa"},
    {"tensor list -mi 1k", "min-size=1k"},
    {"tensor list -m 1k", "!Unknown option -m"},
    {"print -p 7 -pr 2 w", "pid=7 precision=2 name(w)"},
    {"stats -c core -s /root w", "core=core sysroot=/root name(w)"})

EXAMPLES(an_option_may_follow_the_operand,
    {"tensor print x --json", "json 0xa"},
    {"tensor print x -json -precision 2", "json precision=2 0xa"},
    {"tensor print x --full", "full 0xa"},
    {"tensor diff x, y -rtol 0.5", "rtol=0.5 0xa 0xb"},
    {"tensor save x out.npy -json", "json 0xa to(out.npy)"},
    {"print w -p 7 --json", "pid=7 json name(w)"})

EXAMPLES(a_dash_may_be_a_minus_sign,
    {"tensor print x -full", "0xf"},
    {"tensor print -offset", "0x10"},
    {"tensor print x[n - 1]", "0xa[4]"})

EXAMPLES(two_dashes_end_the_options,
    {"tensor print -json -- -offset", "json 0x10"},
    {"tensor print -- -json", "name(-json)"},
    {"save -p 7 -- w -out.npy", "pid=7 name(w) to(-out.npy)"})

EXAMPLES(spaces_count_only_within_a_files_name,
    {"tensor save   x   out.npy  ", "0xa to(out.npy)"},
    {"tensor diff x  ,   y   -json", "json 0xa 0xb"},
    {"tensor diff x   y", "0xa 0xb"},
    {"tensor diff x, dir/a  b.npy", "0xa name(dir/a  b.npy)"})

EXAMPLES(an_unknown_option_is_named,
    {"tensor print -jsno x", "!Unknown option -jsno.  Try \"help tensor print\"."},
    {"tensor print x --jsno", "!Unknown option --jsno"},
    {"tensor info -full x", "!Unknown option -full"},
    {"tensor list -pid 7", "!Unknown option -pid"},
    {"print -p 7 --jsno w", "!bad option '--jsno'; see `tensorpeek help print`"})

EXAMPLES(the_program_reads_one_debuggee,
    {"list", "!give either --pid N or --core FILE"},
    {"list --pid 7 --core core", "!give either"},
    {"list --pid 7 -p 8", "!--pid is given twice, as 7 and as 8"},
    {"list --core a --core b", "!--core is given twice"},
    {"list --pid 7 -p 7", "pid=7"})

EXAMPLES(print_takes_the_formats_of_gdb,
    {"tensor print /x x", "/x 0xa"},
    {"tensor print /t -full x", "full /t 0xa"},
    {"tensor print /s x", "!Unknown format /s"})

EXAMPLES(operands_are_counted,
    {"tensor print", "!Usage: tensor print EXP."},
    {"tensor list x", "!Usage: tensor list"},
    {"tensor diff x", "!Usage: tensor diff"},
    {"tensor diff x,", "!Usage: tensor diff"},
    {"tensor diff x, y, x", "!Usage: tensor diff"},
    {"tensor save x", "!Usage: tensor save"},
    {"print -p 7", "!too few arguments"},
    {"print -p 7 a b", "!too many arguments"},
    {"print|-p|7|", "!an argument is empty"})

EXAMPLES(an_expression_may_have_spaces_and_commas,
    {"tensor print * p", "0xd"},
    {"tensor print (x)", "0xa"},
    {"tensor diff f(1, 2), * p", "0xc 0xd"},
    {"tensor save * p, out.npy", "0xd to(out.npy)"})

EXAMPLES(two_tensors_are_parted_by_a_comma_or_a_space,
    {"tensor diff x y", "0xa 0xb"},
    {"tensor diff x,y", "0xa 0xb"},
    {"tensor diff x[0, 1] , y[1, 0]", "0xa[0,1] 0xb[1,0]"},
    {"diff -p 7 a b", "pid=7 name(a) name(b)"},
    {"diff -p 7 a, b", "pid=7 name(a) name(b)"},
    {"diff -p 7 a,b", "pid=7 name(a) name(b)"})

EXAMPLES(a_slice_is_written_as_in_python,
    {"tensor print x[0, 2:5, ::-1, ..., None]", "0xa[0,2:5,::-1,...,None]"},
    {"tensor print x[0][-1]", "0xa[0][-1]"},
    {"tensor print x[(0, 1)]", "0xa[0,1]"},
    {"tensor print x[0,]", "0xa[0]"},
    {"tensor print x[None:0x10]", "0xa[:16]"},
    {"tensor print x[:99999999999999999999]", "0xa[:9223372036854775807]"},
    {"print|-p|7|0x10000[ 1 , : 2 ]", "pid=7 0x10000[1,:2]"})

EXAMPLES(the_debugger_evaluates_the_bounds_of_a_slice,
    {"tensor print x[i, i:n]", "0xa[1,1:5]"},
    {"tensor print x[:huge]", "0xa[:9223372036854775807]"},
    {"tensor print x[ns::k]", "0xa[3]"},
    {"tensor print x[ns::k:n]", "0xa[3:5]"},
    {"tensor print x[i::n]", "0xa[1::5]"})

EXAMPLES(a_bad_slice_is_refused,
    {"tensor print x[]", "!an index is missing"},
    {"tensor print x[0,,1]", "!an index is missing"},
    {"tensor print x[1:2:3:4]", "!bad slice"},
    {"tensor print x[0.5]", "!0.5 is not an integer"},
    {"tensor print x[absent]", "!No symbol."},
    {"tensor print x[010]", "!octal"},
    {"tensor print x[(i ? 0 : 1)]", "0xa[0]"},
    {"tensor print x[(int)1e-05]", "0xa[0]"},
    {"tensor print x[[0, 1]]", "!is a sequence"},
    {"tensor print x[0, (0, 1)]", "!is a sequence"},
    {"print -p 7 0x10000[i]", "!'i' is not a number"},
    {"print -p 7 0x10000[1 2]", "!is a comma missing?"})

EXAMPLES(brackets_index_as_in_c_until_they_reach_a_tensor,
    {"tensor print array[i][0, 1]", "0xe[0,1]"},
    {"tensor print array[0, 1]", "!array is not a tensor, so it cannot be sliced"},
    {"tensor print i", "!an int"})

EXAMPLES(a_caveat_stays_with_its_operand,
    {"tensor diff x, stale[0]", "0xa 0x11[0] <may be stale>"},
    {"tensor print stales[0]", "0x12 <may be stale>"})

EXAMPLES(a_name_from_a_list_is_accepted,
    {"tensor print \"x\"", "name(x)"},
    {"tensor print fc.weight[0]", "name(fc.weight)[0]"},
    {"tensor print \"fc.weight\"[i]", "name(fc.weight)[1]"},
    {"tensor print x[\"fc.weight\"][0]", "0xa[\"fc.weight\"][0]"},
    {"tensor print absent + 1", "!No symbol."},
    {"print -p 7 layers.0.weight[:2]", "pid=7 name(layers.0.weight)[:2]"},
    {"print -p 7 0", "pid=7 name(0)"})

EXAMPLES(a_name_may_have_the_number_of_its_module,
    {"tensor print fc.weight in module 2", "name(fc.weight in module 2)"},
    {"tensor print fc.weight in module 2[0]", "name(fc.weight in module 2)[0]"},
    {"tensor diff w in module 1 w in module 2", "name(w in module 1) name(w in module 2)"},
    {"tensor diff w in module 1, w in module 2", "name(w in module 1) name(w in module 2)"},
    {"tensor save w in module 2 out.npy", "name(w in module 2) to(out.npy)"},
    {"print -p 7 w in module 2", "pid=7 name(w in module 2)"},
    {"print|-p|7|w in module 2", "pid=7 name(w in module 2)"})

EXAMPLES(the_program_takes_an_address_in_either_base,
    {"print -p 7 0X7F00", "pid=7 0x7f00"},
    {"print -p 7 1048576", "pid=7 0x100000"},
    {"print -p 7 0xfg", "!'0xfg' is not an address"},
    {"print -p 7 0x10000000000000000", "!is not an address"})

EXAMPLES(which_takes_a_pointer,
    {"tensor which &data[2]", "pointer(0x28)"},
    {"tensor which x", "!x is a at::Tensor, not a pointer"},
    {"which -p 7 0x28", "pid=7 pointer(0x28)"},
    {"which -p 7 w", "!'w' is not an address"})

EXAMPLES(bare_memory_is_viewed_with_a_shape,
    {"tensor print -shape 2,n data", "0x20 as float32(2, 5)"},
    {"tensor print -shape (2, 3) -strides [1, 2] data[0]", "0x20 as float32(2, 3 by 1, 2)[0]"},
    {"tensor print -shape 2 -dtype bf16 &data[2]", "0x28 as bfloat16(2)"},
    {"tensor diff -shape 2 x, data", "0xa 0x20 as float32(2)"},
    {"print -p 7 --shape 4 --dtype long 0x20", "pid=7 0x20 as int64(4)"})

EXAMPLES(a_bad_view_is_refused,
    {"tensor print -dtype half data", "!need -shape"},
    {"tensor print -shape 2 x", "!-shape is for bare memory"},
    {"tensor print -shape 2 0.5", "!-shape needs a pointer"},
    {"tensor print -shape 2,3 -strides 1 data", "!as many strides as sizes"},
    {"tensor print -shape 2 -dtype qint8 data", "!needs a scale"},
    {"print -p 7 --shape 4 0x20", "!has no element type"})

EXAMPLES(diff_takes_a_tensor_in_a_file,
    {"tensor diff x, a.npy[0]", "0xa file(a.npy)[0]"},
    {"tensor diff \"my file.npy\", x", "file(my file.npy) 0xa"},
    {"tensor diff x, a.npz:fc.weight[1:]", "0xa file(a.npz, fc.weight)[1:]"},
    {"tensor diff x, a.npz[\"k\"][i]", "0xa file(a.npz, k)[1]"},
    {"tensor diff x, ~/a.npy", "0xa file(./a.npy)"},
    {"tensor diff x, model.pt", "0xa file(model.pt)"},
    {"diff|-p|7|w|a,b.npy", "pid=7 name(w) file(a,b.npy)"})

EXAMPLES(a_name_may_end_like_a_file,
    {"tensor diff x, layer.pt", "0xa name(layer.pt)"},
    {"tensor print a.npy", "name(a.npy)"})

EXAMPLES(diff_takes_a_snapshot,
    {"tensor diff x, @a[0]", "0xa file(./a.npy)[0]"},
    {"tensor diff x, @old", "0xa file(./old.npy) <@old: may be stale>"},
    {"tensor diff x, @absent", "!No snapshot @absent."},
    {"tensor snapshot x ../a", "!letters, digits and underscores"})

EXAMPLES(the_last_word_may_be_a_file_to_write,
    {"tensor save x \"my file.npy\"", "0xa to(my file.npy)"},
    {"tensor save x ~/out.npy", "0xa to(./out.npy)"},
    {"tensor plot * p", "0xd"},
    {"tensor plot * p out.png", "0xd to(out.png)"},
    {"tensor graph * p out.gv", "0xd to(out.gv)"},
    {"tensor graph x out.svg", "!Only .dot and .gv files"},
    {"graph -p 7 w out.txt", "!Only .dot and .gv files"},
    {"tensor plot x out.jpg", "!Only .png files"},
    {"plot -p 7 w out.txt", "!Only .png files"})

EXAMPLES(the_value_of_an_option_is_checked,
    {"tensor diff -atol absent x, y", "!No symbol."},
    {"diff -p 7 --atol -1 a b", "!not negative"},
    {"diff -p 7 --rtol nan a b", "!must be a number"},
    {"diff -p 7 --rtol 1e a b", "!'1e' is not a number"},
    {"list -p 7 --limit many", "!'many' is not a number"},
    {"list -p 7 --dtype float33", "!'float33' is not a dtype"})
// clang-format on

START_TEST(an_interrupted_evaluation_cancels)
{
    assert_fails(parse("tensor print x[interrupt]", &(tpk_invocation *){NULL}), TPK_CANCELLED,
                 "interrupted");
}
END_TEST

START_TEST(a_function_evaluates_its_second_argument)
{
    tpk_invocation *invocation = NULL;
    ASSERT_OK(tpk_private_parse(&debugger, "$tensor_size", "x[0]", "n", &invocation));
    ck_assert_str_eq(standard_form(invocation), "0xa[0]");
    ck_assert_int_eq(invocation->integer, 5);
    tpk_private_free_invocation(invocation);
}
END_TEST

START_TEST(a_function_counts_its_arguments)
{
    tpk_invocation *invocation = NULL;
    assert_fails(tpk_private_parse(&debugger, "$tensor_size", "x", NULL, &invocation), TPK_INVALID,
                 "Wrong number of arguments");
    assert_fails(tpk_private_parse(&debugger, "$tensor_max", "x", "n", &invocation), TPK_INVALID,
                 "Wrong number of arguments");
}
END_TEST

START_TEST(completion_keeps_the_dashes_that_were_typed)
{
    AUTO_FREE char *one = NULL, *two = NULL;
    ASSERT_OK(tpk_private_complete("tensor list", "-m", &one));
    ASSERT_OK(tpk_private_complete("tensor list", "--j", &two));
    ck_assert_str_eq(one, "-min-size\n-max-size\n");
    ck_assert_str_eq(two, "--json\n");
}
END_TEST

static const struct {
    const char *text;
    int64_t bytes;
} sizes[] = {
    {"0", 0},          {"4096", 4096},    {"12B", 12},
    {"1k", 1024},      {"1.5M", 3 << 19}, {"2GiB", INT64_C(2) << 30},
    {"1 MB", 1 << 20}, {"0.001k", 1},     {"99999999999T", INT64_MAX},
};

START_TEST(a_size_may_have_a_unit)
{
    int64_t bytes;
    ASSERT_OK(parse_size(&mock.arena, sizes[_i].text, &bytes));
    ck_assert_int_eq(bytes, sizes[_i].bytes);
}
END_TEST

static const char *const bad_sizes[] = {"", "k", "-1", "1x", "1e3", "1,5M", "1kk", "1ib"};

START_TEST(a_bad_size_is_refused)
{
    assert_fails(parse_size(&mock.arena, bad_sizes[_i], &(int64_t){0}), TPK_INVALID, "not a size");
}
END_TEST

static const char *const dtype_aliases[][2] = {
    {"float16", "float16"},    {"half", "float16"},       {"torch.float16", "float16"},
    {"torch.half", "float16"}, {"at::kHalf", "float16"},  {"bf16", "bfloat16"},
    {"BFloat16", "bfloat16"},  {"float", "float32"},      {"np.float64", "float64"},
    {"long", "int64"},         {"torch::kLong", "int64"}, {"unsigned char", "uint8"},
    {"torch.bool", "bool"},    {"cfloat", "complex64"},
};

START_TEST(a_dtype_has_many_names)
{
    const struct dtype *dtype = NULL;
    ASSERT_OK(dtype_from_user(dtype_aliases[_i][0], &mock.arena, &dtype));
    ck_assert_str_eq(dtype->name, dtype_aliases[_i][1]);
}
END_TEST

/* The examples run in a folder with these files, which is also the home folder. */
static void start(void)
{
    static const char *const files[] = {"a.npy",       "a.npz",    "a,b.npy",
                                        "my file.npy", "model.pt", "old.npy"};
    mock_start();
    for (size_t i = 0; i < COUNT(files); i++)
        mock_file(files[i], "", 0);
    mock_file("old.npy" SNAPSHOT_CAVEAT, "may be stale", strlen("may be stale"));
    ck_assert_int_eq(chdir(mock_folder()), 0);
    setenv("HOME", ".", true);
}

void add_grammar_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, mock_end);
    ADD_EXAMPLES(tests, an_option_has_one_dash_or_two);
    ADD_EXAMPLES(tests, a_value_follows_a_space_or_an_equals_sign);
    ADD_EXAMPLES(tests, an_option_may_be_abbreviated);
    ADD_EXAMPLES(tests, an_option_may_follow_the_operand);
    ADD_EXAMPLES(tests, a_dash_may_be_a_minus_sign);
    ADD_EXAMPLES(tests, two_dashes_end_the_options);
    ADD_EXAMPLES(tests, spaces_count_only_within_a_files_name);
    ADD_EXAMPLES(tests, an_unknown_option_is_named);
    ADD_EXAMPLES(tests, the_program_reads_one_debuggee);
    ADD_EXAMPLES(tests, print_takes_the_formats_of_gdb);
    ADD_EXAMPLES(tests, operands_are_counted);
    ADD_EXAMPLES(tests, an_expression_may_have_spaces_and_commas);
    ADD_EXAMPLES(tests, two_tensors_are_parted_by_a_comma_or_a_space);
    ADD_EXAMPLES(tests, a_slice_is_written_as_in_python);
    ADD_EXAMPLES(tests, the_debugger_evaluates_the_bounds_of_a_slice);
    ADD_EXAMPLES(tests, a_bad_slice_is_refused);
    ADD_EXAMPLES(tests, brackets_index_as_in_c_until_they_reach_a_tensor);
    ADD_EXAMPLES(tests, a_caveat_stays_with_its_operand);
    ADD_EXAMPLES(tests, a_name_from_a_list_is_accepted);
    ADD_EXAMPLES(tests, a_name_may_have_the_number_of_its_module);
    ADD_EXAMPLES(tests, the_program_takes_an_address_in_either_base);
    ADD_EXAMPLES(tests, which_takes_a_pointer);
    ADD_EXAMPLES(tests, bare_memory_is_viewed_with_a_shape);
    ADD_EXAMPLES(tests, a_bad_view_is_refused);
    ADD_EXAMPLES(tests, diff_takes_a_tensor_in_a_file);
    ADD_EXAMPLES(tests, a_name_may_end_like_a_file);
    ADD_EXAMPLES(tests, diff_takes_a_snapshot);
    ADD_EXAMPLES(tests, the_last_word_may_be_a_file_to_write);
    ADD_EXAMPLES(tests, the_value_of_an_option_is_checked);
    tcase_add_test(tests, an_interrupted_evaluation_cancels);
    tcase_add_test(tests, a_function_evaluates_its_second_argument);
    tcase_add_test(tests, a_function_counts_its_arguments);
    tcase_add_test(tests, completion_keeps_the_dashes_that_were_typed);
    ADD_LOOP(tests, a_size_may_have_a_unit, sizes);
    ADD_LOOP(tests, a_bad_size_is_refused, bad_sizes);
    ADD_LOOP(tests, a_dtype_has_many_names, dtype_aliases);
}
