"""The printers and commands on C++ programs and a Python extension."""

import re

import pytest
from harness import DEBIAN_PYTHON, FIXTURES, ROOT, go, run, start, stop

pytestmark = pytest.mark.library_symbols(False)


def counted(last):
    values = ", ".join(f"{value}." for value in range(1, last + 1))
    return f"Tensor(shape=[{last}], dtype=float64) [{values}]"


MATRIX = "Tensor(shape=[2, 3], dtype=float32)\n[[0., 1., 2.],\n [3., 4., 5.]]"


@pytest.mark.library_symbols(True)
def test_the_demo_shows_what_the_readme_does(gdb):
    demo = run(
        gdb.prefix / "bin/tensorpeek",
        *("gdb", "-batch", "-x", "fixtures/demo.gdb", "-ex", "p y", FIXTURES / "demo"),
        env=gdb.env,
        cwd=ROOT,
    ).stdout
    readme = (ROOT / "README.md").read_text()
    assert f"(gdb) p self\n$1 = {counted(4)}\n" in demo
    assert f"(gdb) p self\n$1 = {counted(4)}\n" in readme
    assert demo[demo.index("$2 = ") :] in readme


def test_every_compiler_and_optimization_level(gdb, each_scenes):
    names = ["self", "matrix", "base", "moved", "transposed"]
    out = gdb.run(
        [
            *start("arguments"),
            *(f"p {name}" for name in names),
            "bt 1",
            *go("containers"),
            "info locals",
        ],
        each_scenes,
    )
    assert out["p self"] == out["p base"] == counted(4)
    assert out["p matrix"] == MATRIX
    assert out["p moved"] == counted(2)
    assert out["p transposed"] == (
        "Tensor(shape=[3, 2], dtype=float32, strides=[1, 3])\n[[0., 3.],\n [1., 4.],\n [2., 5.]]"
    )
    assert "\n" not in out["bt 1"]
    assert "matrix=Tensor(shape=[2, 3], dtype=float32), " in out["bt 1"]
    assert f"layer = {{id = 5, weight = {counted(2)}}}" in out["info locals"]


@pytest.mark.library_symbols(True)
def test_every_gdb(each_gdb, scenes):
    out = each_gdb.run(
        [
            *start("arguments"),
            "p self",
            "p matrix",
            "info args",
            "bt 1",
            "display self",
            "display",
            "undisplay",
            "set $copy = *pointer",
            "p $copy",
            "torch-tensor-repr matrix",
            *start("arguments"),
            "p self",
        ],
        scenes,
    )
    assert out.all("p self") == [counted(4), counted(4)]
    assert out["p $copy"] == counted(4)
    assert out["display"] == f"1: self = {counted(4)}"
    assert f"self = {counted(4)}\n" in out["info args"]
    assert "\n" not in out["bt 1"]
    assert out["torch-tensor-repr matrix"] == (
        "Python-level repr of matrix:\ntensor([[0., 1., 2.],\n        [3., 4., 5.]])"
    )
    before_gdb_13 = MATRIX.replace("\n", " = {\n", 1) + "}"
    assert out["p matrix"] == (MATRIX if each_gdb.version >= 13 else before_gdb_13)


def test_containers_in_every_gdb(each_gdb, scenes):
    out = each_gdb.run([*start("containers"), "p vector", "p map", "p optional", "p array"], scenes)
    assert (
        out["p vector"] == f"std::vector of length 2, capacity 2 = {{{counted(1)}, {counted(2)}}}"
    )
    assert out["p map"] == f"std::map with 1 element = {{[7] = {counted(3)}}}"
    assert counted(2) in out["p optional"]
    assert f"{counted(1)}, Tensor(undefined)" in out["p array"]


def test_finish_in_every_gdb(each_gdb, scenes):
    out = each_gdb.run([*start("returning"), "finish"], scenes)
    if each_gdb.version >= 13:
        assert out["finish"].endswith(f"Value returned is $1 = {counted(4)}")
    else:
        assert re.search(r"Value returned is \$\d+ = Tensor\(<.*>\)$", out["finish"])


@pytest.mark.slow_variants
@pytest.mark.library_symbols(True)
def test_a_type_that_is_only_declared(each_gdb):
    program = FIXTURES / "declared"
    out = each_gdb.run(
        ["ptype at::Tensor", *start("declared"), "info args", "info locals", "gcore core"], program
    )
    assert "impl_" not in out["ptype at::Tensor"]
    assert out["info args"] == "tensor = Tensor(shape=[2], dtype=float32) [1., 1.]"
    assert out["info locals"] == "local = Tensor(shape=[2], dtype=float32) [-1., -1.]"

    # In a batch on a core nothing prompts the stand-in, so here the type stays incomplete.
    out = each_gdb.run(["p sizeof(local)", "p local", "p tensor"], program, "core")
    (each_gdb.home / "core").unlink()
    assert out["p sizeof(local)"] == "0"
    assert out["p local"].endswith("[-1., -1.]")
    assert out["p tensor"].endswith("[1., 1.]")


def test_gdbs_own_print_settings(gdb, scenes):
    out = gdb.run(
        [
            *start("arguments"),
            "p/r self",
            "p large",
            "p -elements 4 -- ten",
            "p -elements 3 -- matrix",
            "p -elements unlimited -- large",
            "p/x matrix",
            "p/t ten",
            "tensor print/x matrix",
            "p pointer",
            "set tensor threshold 4",
            "set tensor edgeitems 1",
            "p ten",
            "set tensor precision 101",
            "show tensor precision",
            "disable pretty-printer global tensorpeek;at::Tensor",
            "p self",
            "enable pretty-printer global tensorpeek;at::Tensor",
            "p self",
            "disable pretty-printer",
            "p self",
        ],
        scenes,
    )
    assert out["p large"].endswith(
        " [999000, 999001, 999002,  ..., 999997, 999998, 999999]]\nall 1000000: min 0, max 999999"
    )
    assert out["p -elements 4 -- ten"].endswith(") [0, 1,  ..., 8, 9]\nall 10: min 0, max 9")
    assert out["p -elements 3 -- matrix"].endswith(
        ")\n[[0.,  ..., 2.],\n [3., ...]]\nall 6: min 0, max 5"
    )
    everything = re.findall(r"\d+", out["p -elements unlimited -- large"].partition("\n")[2])
    assert everything == [str(value) for value in range(10**6)]
    assert out["p/x matrix"].endswith("\n [0x40400000, 0x40800000, 0x40a00000]]")
    assert out["tensor print/x matrix"] == out["p/x matrix"]
    assert out["p/t ten"].endswith("111, 1000, 1001]")
    assert "target_ = 0x" in out["p/r self"]
    assert out["p pointer"].startswith("(const at::Tensor *) 0x")
    assert out["p ten"].endswith(") [0,  ..., 9]\nall 10: min 0, max 9")
    assert "at most 100" in out["set tensor precision 101"]
    assert out["show tensor precision"].endswith(" is 4.")
    assert ["target_" in text for text in out.all("p self")] == [True, False, True]


def test_commands_take_any_expression_or_address(gdb, scenes):
    forms = [
        "self",
        "* pointer",
        "pointer",
        "(long) pointer",
        "self.impl_",
        "self.impl_.target_",
        "-- $rdi",
    ]
    refused = {
        "": "Usage: tensor print EXP",
        "nothing": 'No symbol "nothing"',
        "1.5": "not a tensor",
        "0": "cannot read memory at 0x0",
        "&dim": "no Tensor, TensorImpl or PyObject",
        "-bogus self": "Unknown option -bogus",
    }
    asked = [f"tensor print {form}".strip() for form in [*forms, *refused]]
    out = gdb.run(
        [
            "break *arguments",
            "run",
            "tensor print -- $rdi",
            *go("arguments"),
            *asked,
            "tensor info transposed",
            "tensor info -json transposed",
            "complete tensor info trans",
            "complete tensor info -j",
            "complete torch-tensor-repr matr",
            "complete set tensor sci",
            "help tensor info",
            "help set tensor edgeitems",
        ],
        scenes,
    )
    for form in forms:
        assert out[f"tensor print {form}"] == counted(4), form
    for form, cause in refused.items():
        assert cause in out[f"tensor print {form}".strip()], form
    info = out.json("tensor info -json transposed")
    wanted = {"shape": [3, 2], "strides": [1, 3], "offset": 0, "device": "cpu", "flags": []}
    wanted.update(storage_bytes=24, refcount=1, layout_origin="shipped", requires_grad=False)
    assert {key: info[key] for key in wanted} == wanted
    assert re.search(r"^strides: +\[1, 3\]$", out["tensor info transposed"], re.MULTILINE)
    assert "tensor info transposed" in out["complete tensor info trans"].splitlines()
    assert out["complete tensor info -j"] == "tensor info -json"
    assert "torch-tensor-repr matrix" in out["complete torch-tensor-repr matr"].splitlines()
    assert out["complete set tensor sci"] == "set tensor sci-mode"
    assert "Usage: tensor info" in out["help tensor info"]
    assert "set_printoptions" in out["help set tensor edgeitems"]


def test_a_local_is_marked_until_its_declaration_is_passed(each_gdb, scenes):
    out = each_gdb.run(
        [
            f"break {stop('before_declaration')} if round == 1",
            "run",
            "info locals",
            "torch-tensor-repr copy",
            "tensor print pointer",
            "tensor print &copy",
            "p survivor",
            *go("returning"),
            "up",
            "info locals",
            *go("after_declaration"),
            "info locals",
        ],
        scenes,
    )
    before, within, after = out.all("info locals")
    assert out["tensor print &copy"] == counted(4), "the slot should hold a stale, healthy tensor"
    assert out["p survivor"] == counted(4)
    for name in ("alias", "copy", "sum"):
        assert f"{name} = Tensor(<not initialized yet: declared at line " in before
    assert out["torch-tensor-repr copy"].startswith("not initialized yet")
    assert out["tensor print pointer"].startswith("not initialized yet")
    assert "several = <not initialized yet" in before
    assert f"copy = {counted(4)}" in within
    assert "sum = Tensor(<not initialized yet" in within
    assert "sum = Tensor(shape=[4], dtype=float64) [4., 5., 6., 7.]" in after


def test_arguments_are_marked_until_the_prologue_has_stored_them(gdb, scenes):
    out = gdb.run(["break *arguments", "run", "info args"], scenes)
    for name in ("self", "base", "moved"):
        assert f"{name} = Tensor(<not initialized yet: the function's prologue" in out["info args"]
    # For one passed by value, gdb itself first follows whatever the stack held.
    assert re.search(
        r"matrix = (Tensor\(<not initialized yet|<error reading var)", out["info args"]
    )


@pytest.mark.library_symbols(True)
def test_a_python_extension(each_gdb):
    script = (
        "import torch, extension;"
        "print(repr(extension.square(torch.tensor([1.5, 2], requires_grad=True))))"
    )
    each_gdb.env["PYTHONPATH"] = str(FIXTURES)
    out = each_gdb.run(
        [*start("extension"), "p input", "p output", "torch-tensor-repr output", "continue"],
        *("--args", DEBIAN_PYTHON, "-c", script),
    )
    assert out["p input"] == "Tensor(shape=[2], dtype=float32, requires_grad=True) [1.5000, 2.0000]"
    assert "grad_fn=<CppNode<kernels::Square>>) [2.2500, 4.0000]" in out["p output"]
    assert out["torch-tensor-repr output"].splitlines()[1] in out["continue"].splitlines()
