#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "frameworks/torch/operators/headers.h"
#include "unit.h"

/* Reads an include folder whose only file is ATen/ops/NAME. */
static tpk_error *read_one(const char *name, const char *contents, struct arena *arena,
                           struct headers *headers)
{
    char root[] = "/tmp/tensorpeek-headers-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    const char *aten = arena_printf(arena, "%s/ATen", root),
               *ops = arena_printf(arena, "%s/ops", aten),
               *path = arena_printf(arena, "%s/%s", ops, name);
    ck_assert(mkdir(aten, 0700) == 0 && mkdir(ops, 0700) == 0);
    FILE *file = fopen(path, "w");
    ck_assert(file && fputs(contents, file) >= 0 && fclose(file) == 0);
    tpk_error *error = headers_read(root, arena, headers);
    ck_assert(unlink(path) == 0 && rmdir(ops) == 0 && rmdir(aten) == 0 && rmdir(root) == 0);
    return error;
}

static const struct {
    const char *file, *contents, *demangled;
    const char *declared; /* the result, any members of it, and the names; NULL if there is none */
} cases[] = {
    {"f_ops.h", "struct TORCH_API f {\n  static at::Tensor call(const at::Tensor & self);\n};\n",
     "at::_ops::f::call(at::Tensor const&)", "at::Tensor self"},
    {"f_ops.h", "struct TORCH_API f {\r\n  static bool call(int64_t dim);\r\n};\r\n",
     "at::_ops::f::call(long)", "bool dim"},
    {"f_native.h", "TORCH_API void f(double p);\nTORCH_API bool f(int64_t n=1, bool b=false);",
     "at::native::f(long, bool)", "bool n b"},
    {"f_native.h", "struct TORCH_API s : public at::meta::m {\nvoid impl(bool b);\n};",
     "at::native::s::impl(bool)", "void b"},
    {"f_meta.h",
     "struct TORCH_API s {\n  struct TORCH_API precompute_out {\n    void set() {\n    }\n"
     "    int64_t h;\n    int64_t w;\n  };\n  using meta_return_ty = precompute_out<true>;\n"
     "  meta_return_ty meta(bool b);\n};",
     "at::meta::s::meta(bool)", "meta_return_tyint64_t h;int64_t w; b"},
    {"f_native.h", "TORCH_API void f(double p);", "at::native::f(long)", NULL},
    {"f_native.h", "TORCH_API void f(double p);", "at::native::f(double, bool)", NULL},
    {"f_native.h", "struct s {\n// void impl(bool b);\n};", "at::native::s::impl(bool)", NULL},
    {"f_native.h", "struct s {\n};\nclass t {\nvoid impl(bool b);\n};", "at::native::s::impl(bool)",
     NULL},
    {"f_native.h", "TORCH_API void f)bool b(;\n(;\nstruct ", "at::native::f(bool)", NULL},
    {"f_native.h", "", "at::native::f(bool)", NULL},
};

START_TEST(a_declaration_must_agree_with_the_symbol)
{
    AUTO_ARENA arena = {0};
    CLEANUP(headers_free) struct headers headers = {0};
    struct signature signature;
    struct declaration found;
    ASSERT_OK(read_one(cases[_i].file, cases[_i].contents, &arena, &headers));
    ASSERT_OK(signature_parse(cases[_i].demangled, &arena, &signature));
    const char *text = NULL;
    if (headers_declare(&headers, &signature, &arena, &found))
        text = arena_printf(&arena, "%s%s", found.result,
                            found.result_members ? found.result_members : "");
    for (size_t i = 0; text && i < found.count; i++)
        text = arena_printf(&arena, "%s %s", text, found.parameters[i].name);
    ck_assert_pstr_eq(text, cases[_i].declared);
}
END_TEST

START_TEST(a_schema_loses_its_escapes)
{
    AUTO_ARENA arena = {0};
    CLEANUP(headers_free) struct headers headers = {0};
    ASSERT_OK(read_one("f_ops.h", "  const char* schema_str = \"f(str s=\\\"a\\\") -> ()\";\r\n",
                       &arena, &headers));
    ck_assert_uint_eq(headers.schemas.count, 1);
    ck_assert_str_eq(*(const char **)headers.schemas.items, "f(str s=\"a\") -> ()");
}
END_TEST

START_TEST(endless_members_are_refused)
{
    AUTO_ARENA arena = {0};
    AUTO_TEXT contents = {0};
    CLEANUP(headers_free) struct headers headers = {0};
    for (int i = 0; i < 1000; i++)
        text_add(&contents, "int a;\n");
    assert_fails(read_one("f_meta.h", text_string(&contents), &arena, &headers), TPK_CORRUPT,
                 "too many members");
}
END_TEST

void add_headers_tests(TCase *tests)
{
    ADD_LOOP(tests, a_declaration_must_agree_with_the_symbol, cases);
    tcase_add_test(tests, a_schema_loses_its_escapes);
    tcase_add_test(tests, endless_members_are_refused);
}
