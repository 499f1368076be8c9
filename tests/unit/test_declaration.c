#include "frameworks/torch/call/declaration.h"
#include "unit.h"

static const struct {
    const char *list, *parts; /* NULL if it is refused */
} lists[] = {
    {"", ""},
    {"const at::Tensor & self, int64_t dim=-1", "const at::Tensor &|self;int64_t|dim;"},
    {"Tensor(a -> *) self, *, Tensor(a!) out", "Tensor(a -> *)|self;Tensor(a!)|out;"},
    {"int[2] size=[0, 1], str mode=\"a,\\\")\", bool b", "int[2]|size;str|mode;bool|b;"},
    {"::std::array<bool,3> mask={1, 0}", "::std::array<bool,3>|mask;"},
    {"int64_t", NULL},
    {"const at::Tensor &, bool b", NULL},
};

START_TEST(lists_are_split_into_types_and_names)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT parts = {0};
    struct declaration declaration;
    bool is_split = split_parameters(lists[_i].list, ',', &arena, &declaration);
    for (size_t i = 0; is_split && i < declaration.count; i++)
        text_printf(&parts, "%s|%s;", declaration.parameters[i].type,
                    declaration.parameters[i].name);
    ck_assert_pstr_eq(is_split ? text_string(&parts) : NULL, lists[_i].parts);
}
END_TEST

START_TEST(too_many_parameters_are_refused)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT list = {0};
    for (size_t count = 1; count <= MAX_PARAMETERS + 1; count++) {
        text_add(&list, "int a,");
        ck_assert(split_parameters(text_string(&list), ',', &arena, &(struct declaration){0}) ==
                  (count <= MAX_PARAMETERS));
    }
}
END_TEST

static const struct {
    const char *declared, *demangled;
    bool is_same;
} pairs[] = {
    {"const at::Tensor &", "at::Tensor const&", true},
    {"at::IntArrayRef", "c10::ArrayRef<long>", true},
    {"::std::array<bool,3>", "std::array<bool, 3ul>", true},
    {"variable_list&&", "std::vector<at::Tensor, std::allocator<at::Tensor> >&&", true},
    {"c10::string_view", "std::basic_string_view<char, std::char_traits<char> >", true},
    {"at::Tensor &", "at::Tensor const&", false},
    {"at::Tensor", "at::Tensor&", false},
    {"at::IntArrayRef", "c10::ArrayRef<c10::SymInt>", false},
    {"::std::optional<int64_t>", "long", false},
    {"::std::array<bool,3>", "std::array<bool, 2ul>", false},
};

START_TEST(spellings_are_compared_by_meaning)
{
    ck_assert(is_same_type(pairs[_i].declared, pairs[_i].demangled) == pairs[_i].is_same);
}
END_TEST

static const char *const results[][2] = {
    {"int64_t", "long"},
    {"const at::Tensor &", "at::Tensor const&"},
    {"::std::tuple<at::Tensor &,double>", "std::tuple<at::Tensor&, double>"},
    {"::std::tuple<at::Tensor,::std::vector<at::Tensor>>",
     "std::tuple<at::Tensor, std::vector<at::Tensor, std::allocator<at::Tensor> > >"},
    {"at::Unheard", NULL},
    {"::std::tuple<at::Tensor,at::Unheard>", NULL},
};

START_TEST(results_get_the_spelling_of_the_demangler)
{
    AUTO_ARENA arena = {0};
    ck_assert_pstr_eq(demangled_spelling(results[_i][0], &arena), results[_i][1]);
}
END_TEST

void add_declaration_tests(TCase *tests)
{
    ADD_LOOP(tests, lists_are_split_into_types_and_names, lists);
    tcase_add_test(tests, too_many_parameters_are_refused);
    ADD_LOOP(tests, spellings_are_compared_by_meaning, pairs);
    ADD_LOOP(tests, results_get_the_spelling_of_the_demangler, results);
}
