"""The gdb layer's ctypes declarations agree with the C headers, and its imports form no circle."""

import ast
import ctypes
import re
import types

import graphlib
import pytest
from harness import ROOT, run

PACKAGE = ROOT / "printers/tensorpeek_gdb"
HEADERS = re.sub(
    r"/\*.*?\*/",
    "",
    (ROOT / "include/tensorpeek.h").read_text() + (ROOT / "src/private.h").read_text(),
    flags=re.DOTALL,
)


def declarations(name):
    """Runs a module's classes and assignments, but not what needs gdb or loads the library."""
    tree = ast.parse((PACKAGE / f"{name}.py").read_text())
    tree.body = [
        statement
        for statement in tree.body
        if not (isinstance(statement, ast.ImportFrom) and statement.level)
        and ast.unparse(statement) not in ("import gdb", "lib = _load()")
    ]
    namespace = {"__name__": name, "gdb": types.SimpleNamespace(GdbError=Exception)}
    exec(compile(tree, name, "exec"), namespace)
    return namespace


MODULES = {name: declarations(name) for name in ("binding", "nodes")}
STRUCTS = {
    "tpk" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name): value
    for name, value in MODULES["binding"].items()
    if isinstance(value, type) and issubclass(value, ctypes.Structure)
}
CONSTANTS = {
    f"{module}.{name}": value
    for module, namespace in MODULES.items()
    for name, value in namespace.items()
    if isinstance(value, int)
}
# The Python names leave out TPK_, and these leave out more.
C_NAMES = {
    **{
        f"binding.{name}": f"TPK_STYLE_{name}"
        for name in ("COLUMN", "ROW", "BRIEF", "SUMMARY", "FULL")
    },
    **{f"binding.{name}": f"TPK_VALUE_{name}" for name in ("OTHER", "SIGNED", "UNSIGNED", "REAL")},
    **{
        f"nodes.{name}": f"TPK_ROOT_{name}"
        for name in ("ADDRESS", "TYPED", "OF_CLASS", "INTEGERS", "PARAMETER")
    },
    "binding.POINTER_VALUE": "TPK_VALUE_POINTER",
    "binding.UNLIMITED": "INT64_MAX",
}
# Each function's result and parameters.
FUNCTIONS = {
    **{name: (ctypes.c_void_p, *rest) for name, rest in MODULES["binding"]["_FALLIBLE"].items()},
    **MODULES["binding"]["_INFALLIBLE"],
}

KINDS = {
    ctypes.c_bool: "bool",
    ctypes.c_int: "int",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",  # size_t is the same type.
    ctypes.c_double: "double",
}


def kind(type_):
    """As the macro KIND names the C type."""
    if type_ is None:
        return "void"
    if issubclass(type_, ctypes.Structure):
        return "struct"
    return KINDS.get(type_, "pointer")


PRELUDE = r"""
#include <stdio.h>
#include "private.h"
enum { POINTER_CLASS = 5, STRUCT_CLASS = 12 };
#define KIND(x) _Generic(x, bool: "bool", int: "int", int64_t: "int64_t", uint64_t: "uint64_t", \
    double: "double", default: __builtin_classify_type(x) == POINTER_CLASS ? "pointer" \
                             : __builtin_classify_type(x) == STRUCT_CLASS ? "struct" : "other")
#define FIELD(tag, name) printf(#tag "." #name " %zu %zu %s\n", offsetof(struct tag, name), \
    sizeof((struct tag){0}.name), KIND((struct tag){0}.name))
"""


def c_fields(tag):
    """The names of a struct's members, in order."""
    body = re.search(rf"struct {tag} {{(.*?)\n}};", HEADERS, re.DOTALL)[1]
    body = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body, flags=re.DOTALL)
    return re.findall(r"(\w+)(?:\[\d+\])?\s*[,;]", body)


@pytest.fixture(scope="module")
def compiler_says(tmp_path_factory):
    lines = []
    for tag in STRUCTS:
        lines.append(f'printf("{tag} %zu\\n", sizeof(struct {tag}));')
        lines += [f"FIELD({tag}, {name});" for name in c_fields(tag)]
    for name in CONSTANTS:
        in_c = C_NAMES.get(name, "TPK_" + name.partition(".")[2])
        lines.append(f'printf("{name} %lld\\n", (long long){in_c});')
    program = tmp_path_factory.mktemp("binding") / "sizes"
    source = PRELUDE + "int main(void) {\n" + "\n".join(lines) + "\n}\n"
    run("cc", f"-I{ROOT}/include", f"-I{ROOT}/src", "-xc", "-", "-o", program, input=source)
    return dict(line.split(" ", 1) for line in run(program).stdout.splitlines())


@pytest.mark.parametrize("tag", STRUCTS)
def test_a_structure_is_laid_out_as_in_c(compiler_says, tag):
    structure = STRUCTS[tag]
    in_python = {
        name: f"{getattr(structure, name).offset} {ctypes.sizeof(type_)} {kind(type_)}"
        for name, type_ in structure._fields_
    }
    assert in_python == {name: compiler_says[f"{tag}.{name}"] for name in c_fields(tag)}
    assert ctypes.sizeof(structure) == int(compiler_says[tag])


@pytest.mark.parametrize("name", CONSTANTS)
def test_a_constant_has_its_value_in_c(compiler_says, name):
    assert CONSTANTS[name] == int(compiler_says[name])


def kind_declared(declaration):
    """The kind of a C parameter or result, from its text."""
    if "*" in declaration or "[" in declaration:
        return "pointer"
    first = declaration.split()[0]
    return {"enum": "int", "size_t": "uint64_t", "uintptr_t": "uint64_t"}.get(first, first)


def assert_same_signature(c_declarations, python_types):
    assert [kind(type_) for type_ in python_types] == list(map(kind_declared, c_declarations))
    for declaration, type_ in zip(c_declarations, python_types):
        for tag, structure in STRUCTS.items():
            if type_ is ctypes.POINTER(structure):
                assert f"struct {tag} *" in declaration


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_declared_as_in_c(name):
    result, parameters = re.search(rf"^(.*)\b{name}\(([^)]*)\);", HEADERS, re.MULTILINE).groups()
    assert_same_signature([result, *parameters.split(",")], FUNCTIONS[name])


CALLBACKS = {**MODULES["binding"]["_CALLBACK_TYPES"], **MODULES["binding"]["_FRONT_END_TYPES"]}


@pytest.mark.parametrize("name", CALLBACKS)
def test_a_callback_is_declared_as_in_c(name):
    result, parameters = re.search(rf"(\w+) \(\*{name}\)\(([^)]*)\);", HEADERS).groups()
    callback = CALLBACKS[name]
    assert_same_signature(
        [result, *parameters.split(",")], [callback._restype_, *callback._argtypes_]
    )


def imports_of(source):
    """The package's modules that a source imports anywhere, even within a function."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.level or node.module == PACKAGE.name):
            is_from_module = node.level and node.module
            found |= {node.module} if is_from_module else {each.name for each in node.names}
    return found


def find_circle(sources):
    """A list of modules in which each imports the next, and the last is the first; or None."""
    imports = {name: imports_of(source) & sources.keys() for name, source in sources.items()}
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


def test_the_modules_import_each_other_in_no_circle():
    sources = {path.stem: path.read_text() for path in PACKAGE.glob("*.py")}
    assert "binding" in imports_of(sources["nodes"])
    assert find_circle(sources) is None


def test_a_circle_through_a_function_would_be_found():
    assert find_circle({"a": "from .b import f", "b": "def f():\n    from . import a"})
