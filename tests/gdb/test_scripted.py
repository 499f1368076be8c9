"""TorchScript's modules and objects, and symbolic shapes."""

import json
import re
import shutil
import zlib

import pytest
from clients import Mi
from harness import DEBIAN_PYTHON, FIXTURES, SOURCES, run, start
from postmortem import facts, peek_json

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "scripted-gcc-O0"
LIST = "tensor list -json"
NORM = """BatchNorm1d(training=True)
  weight: Tensor(shape=[2], dtype=float32, requires_grad=True)
  bias: Tensor(shape=[2], dtype=float32, requires_grad=True)
  running_mean: Tensor(shape=[2], dtype=float32)
  running_var: Tensor(shape=[2], dtype=float32)
  num_batches_tracked: Tensor(shape=[], dtype=int64)"""


@pytest.fixture(scope="module")
def saved_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    run(DEBIAN_PYTHON, "-B", SOURCES / "scripted.py", "saved", cwd=folder)
    return folder


@pytest.fixture
def saved(saved_once, tmp_path):
    """Puts the models where the program loads them from, and gives what PyTorch knows of them."""
    shutil.copytree(saved_once, tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "facts").read_text())


def in_cxx(gdb, *commands):
    return gdb.run([*start("scripted"), *commands], PROGRAM)


def in_python(gdb, python, scene, *commands):
    out = gdb.run(["run", *commands], "--args", python, "-B", SOURCES / "scripted.py", scene)
    if "no TorchScript" in out["run"]:
        pytest.skip("this release has no torch.jit.script")
    return out


def names(listing, module=None):
    """From the address of each named tensor to its first name, as in the fixture's facts."""
    assert listing["names_incomplete"] is None
    return {
        str(int(row["address"], 16)): row["name"]
        for row in listing["tensors"]
        if row["name"] and module in (None, row["module"])
    }


def first_column(table):
    """The names in a table of statistics, without its heading and its total."""
    return [line.split()[0] for line in table.splitlines()[1:-1]]


def indented(text):
    return text.replace("\n", "\n  ")


def test_each_handle_prints_as_a_tree(gdb, saved):
    handles = ["p object", "p handle", "p boxed", "p *handle.target_"]
    out = in_cxx(gdb, *handles, "p net", "p pair", "p empty", "p mixed", "tensor print pointer")
    assert [out[each] for each in handles] == [NORM] * len(handles)
    assert out["p net"].startswith("Sequential(training=True)\n  0: Linear(training=True)\n")
    assert out["p net"].endswith(f"\n  1: {indented(NORM)}")
    assert out["tensor print pointer"] == out["p net"]
    assert out["p pair"] == f"Tuple(length=2)\n  [0]: {indented(NORM)}\n  [1]: 7"
    assert "<empty, or moved from>" in out["p empty"]
    assert out["p mixed"].startswith("Mixed(training=False)\n")
    for attribute in (
        "mask: Tensor(shape=[2], dtype=float32)",
        "history: List(length=1)\n  [0]: Tensor(shape=[3], dtype=float32)",
        'sizes: Dict(length=1)\n  "in": 2',
        'title: "mixed"',
        "rate: 0.5",
        "bounds: Bounds(attributes=2)\n  low: Tensor(shape=[1], dtype=float32)\n  steps: 4",
        "bias: None",
    ):
        assert f"  {indented(attribute)}\n" in out["p mixed"] + "\n"


def test_commands(gdb, saved):
    row = 'tensor print -json net["0.weight"][0]'
    same = 'tensor diff net["1.bias"] object["bias"]'
    stats = ["tensor stats net", "tensor stats mixed", 'tensor stats "1.running_var"']
    out = in_cxx(gdb, *stats, row, same, "p $tensor_nans(net)", "tensor report stop.html", LIST)
    assert first_column(out[stats[0]]) == saved["names"]
    assert re.search(r"^1\.running_var .* 1 \(first at \[1\]\)", out[stats[0]], re.MULTILINE)
    assert first_column(out[stats[1]]) == ["mask", "history[0]", "bounds.low", "fc.weight"]
    assert "first at [1]" in out[stats[2]]
    assert out.json(row)["values"] == pytest.approx(saved["row"])
    assert out[same].startswith("0 of 2 elements differ")
    assert out["p $tensor_nans(net)"] == "1"
    assert "net.1.running_var" in (gdb.home / "stop.html").read_text()
    assert sorted(names(out.json(LIST), module=1).values()) == sorted(saved["names"])
    assert sorted(names(out.json(LIST), module=2).values()) == ["fc.weight", "mask"]


def test_a_layout_from_before_script_objects(gdb, saved):
    """All else works with it, and the missing part is probed when it is first needed."""
    gdb.hide_layouts("torch-2*")
    path = gdb.layouts / "torch-1.13-cxx11.layout"
    old = path.read_bytes().partition(b"type c10::TensorImpl\n  bytes extra_meta_._M_t")[0]
    path.write_bytes(old + b"crc32 %08x\n" % zlib.crc32(old))
    out = in_cxx(gdb, "set tensor probe off", "p net", LIST, "set tensor probe on", "p object")
    assert "no script layout" in out["p net"]
    assert "no script layout" in out.json(LIST)["names_incomplete"]
    assert out.json(LIST)["count"] > len(saved["names"])
    assert out["p object"].endswith(NORM)


def test_a_cycle_is_cut(gdb, saved):
    out = in_cxx(gdb, "p loop", "tensor stats loop", LIST)
    assert out["p loop"].endswith("  again: <itself>\n  peers: List(length=1)\n    [0]: <itself>")
    assert out["tensor stats loop"].count("leaf.count") == 1
    (row,) = [each for each in out.json(LIST)["tensors"] if "count" in (each["name"] or "")]
    assert (row["name"], row["other_names"]) == ("leaf.count", [])


def test_damaged_objects_are_refused(gdb, saved):
    slots = "handle.target_->slots_._M_impl"
    damages = {
        f"set var {slots}._M_start = {slots}._M_finish + 1": "no vector at",
        "set var *(int *)&handle.target_->refcount_ = 0": "its Object was freed",
        "set var *(long *)&handle.target_ = $sp": "no Object at",
    }
    out = in_cxx(gdb, *(each for damage in damages for each in (damage, "p handle")))
    for answer, cause in zip(out.all("p handle"), damages.values()):
        assert cause in answer


def test_a_module_unfolds(gdb, saved):
    with Mi(gdb, PROGRAM) as mi:
        mi.go("scripted")
        net = mi.create("net")
        assert "Sequential" in net["value"]
        variance = mi.children(mi.children(net)["1"])["running_var"]
        assert "nan" in mi.descend(variance, 1)["value"]
        assert mi.children(mi.create("loop"))["again"]["value"] == "<itself>"


def test_names_of_a_loaded_module_live_and_in_a_core(gdb, python, saved):
    out = in_python(gdb, python, "loaded", LIST, "tensor list -nan", "gcore core")
    assert names(out.json(LIST), module=1) == names(out.json(LIST)) == facts(gdb)["names"]
    assert "1.running_var" in out["tensor list -nan"]
    assert " in module " not in out["tensor list -nan"]
    assert names(peek_json(gdb, "list", "--core", "core")) == facts(gdb)["names"]


def test_an_eager_module_keeps_its_names(gdb, python, saved):
    infos = [f'tensor info -json "0.weight{suffix}"' for suffix in ("", " in module 2")]
    out, known = in_python(gdb, python, "beside_eager", LIST, "tensor list", *infos), facts(gdb)
    assert names(out.json(LIST), module=1) == known["eager"]
    assert names(out.json(LIST), module=2) == known["loaded"]
    assert not any(row["other_names"] for row in out.json(LIST)["tensors"])
    assert "in module 1" not in out["tensor list"]
    assert "0.weight in module 2" in out["tensor list"]
    for info, module in zip(infos, ("eager", "loaded")):
        assert known[module][str(int(out.json(info)["address"], 16))] == "0.weight"


def test_scripted_children_of_an_eager_module(gdb, python, saved):
    listing = in_python(gdb, python, "inside_eager", LIST).json(LIST)
    assert names(listing, module=1) == facts(gdb)["names"]


def test_symbolic_shapes(gdb, python):
    (gdb.home / "each.py").write_text(
        "import json\n"
        "for impl in json.load(open('facts'))['shapes']:\n"
        "    gdb.execute(f'tensor info -json {impl}')\n"
    )
    out = in_python(gdb, python, "symbolic", "source each.py", LIST, "tensor list")
    shapes = facts(gdb)["shapes"]
    assert [None, 3] in shapes.values()
    infos = [json.loads(line) for line in out["source each.py"].splitlines()]
    assert [each["symbolic_shape"] for each in infos] == list(shapes.values())
    assert {(each["shape"], each["numel"]) for each in infos} == {(None, None)}
    rows = {str(int(row["address"], 16)): row for row in out.json(LIST)["tensors"]}
    for impl, shape in shapes.items():
        assert (rows[impl]["shape"], rows[impl]["symbolic_shape"]) == (None, shape)
    assert " [?, 3] " in out["tensor list"]
