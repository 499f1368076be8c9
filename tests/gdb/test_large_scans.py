"""Scans of tensors that take many blocks, tiles and threads. NumPy gives the expected values."""

import json
import re

import numpy as np
import pytest
from harness import DEBIAN_PYTHON

pytestmark = pytest.mark.library_symbols(False)

# Makes each view of the array in each NAME.npy, and keeps its address in `addresses`.
DEBUGGEE = """
import json, os, signal, numpy as np, torch
views = []
for name, dtype, view in json.load(open("views")):
    x = torch.from_numpy(np.load(name + ".npy")).clone().to(getattr(torch, dtype))
    views.append(eval(view))
json.dump([view._cdata for view in views], open("addresses", "w"))
os.kill(os.getpid(), signal.SIGTRAP)
"""
ANSWER = """
import json
addresses = json.load(open("addresses"))
def answer_all(threads):
    gdb.execute(f"set tensor threads {threads}")
    commands = json.load(open("commands"))
    return [gdb.execute(each.format(*addresses), to_string=True) for each in commands]
with open("answers", "w") as file:
    json.dump([answer_all(1), answer_all(3)], file)
"""


def ask(gdb, arrays, views, commands):
    """`views` holds (array's name, dtype, expression of x); {0} in a command is the first view."""
    for name, array in arrays.items():
        np.save(gdb.home / f"{name}.npy", array)
    (gdb.home / "views").write_text(json.dumps(views))
    (gdb.home / "commands").write_text(json.dumps(commands))
    (gdb.home / "answer.py").write_text(ANSWER)
    gdb.run(["run", "source answer.py"], "--args", DEBIAN_PYTHON, "-c", DEBUGGEE)
    alone, together = json.loads((gdb.home / "answers").read_text())
    assert alone == together
    return alone


def spoiled(share):
    """Values that every float dtype holds exactly, of which a share are NaN or infinite."""
    random = np.random.default_rng(1)
    array = random.integers(-100, 150, (1201, 1003)).astype(np.float32) / 4
    draws = random.random(array.shape)
    array[draws < share] = np.where(draws < share * 0.8, np.inf, -np.inf)[draws < share]
    array[draws < share / 2] = np.nan
    return array


@pytest.mark.parametrize("kernels", ["fastest", "portable"])
def test_stats_with_any_share_of_nan(gdb, kernels):
    gdb.env["TENSORPEEK_KERNELS"] = kernels
    arrays = {str(share): spoiled(share) for share in (0, 1e-5, 0.01, 0.5, 1)}
    dtypes = ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
    views = [(name, dtype, view) for name in arrays for dtype in dtypes for view in ("x", "x.T")]
    commands = [f"tensor stats -json {{{i}}}" for i in range(len(views))]
    for (name, dtype, view), answer in zip(views, ask(gdb, arrays, views, commands)):
        array = arrays[name].T if view == "x.T" else arrays[name]
        nan, finite = np.isnan(array), array[np.isfinite(array)].astype(np.float64)
        finite = abs(finite) if "complex" in dtype else finite
        right = {
            "nan": nan.sum(),
            "inf": np.isinf(array).sum(),
            "zeros": (finite == 0).sum(),
            "first_nan": list(np.unravel_index(nan.argmax(), nan.shape)) if nan.any() else None,
            "min": finite.min() if finite.size else None,
            "max": finite.max() if finite.size else None,
            "mean": pytest.approx(finite.mean(), rel=1e-12) if finite.size else None,
            "std": pytest.approx(finite.std(ddof=1), rel=1e-12) if finite.size else None,
        }
        got = json.loads(answer)
        assert {key: got[key] for key in right} == right, (name, dtype, view)


def test_diff_of_tensors_that_differ_everywhere(gdb):
    """Many pairs tie for the worst, and the first of them is wanted in any order in memory."""
    a = spoiled(0)
    b = a + np.random.default_rng(2).choice([1, 2], a.shape, p=[0.9999, 0.0001]).astype(a.dtype)
    b[0, :5] = a[0, :5]
    layouts = ["x", "x.T.contiguous().T"]
    views = [(name, "float32", layout) for name in "ab" for layout in layouts]
    commands = [f"tensor diff -json {{{i}}}, {{{j}}}" for i in (0, 1) for j in (2, 3)]
    for answer in map(json.loads, ask(gdb, {"a": a, "b": b}, views, commands)):
        assert answer["differ"] == a.size - 5
        assert answer["first"]["index"] == [0, 5]
        assert answer["worst"]["index"] == np.argwhere(b - a == 2)[0].tolist()


def test_plot_is_the_same_in_any_order_in_memory(gdb):
    array = spoiled(1e-5) + np.linspace(0, 256, 1003, dtype=np.float32).round()
    huge = np.array([2**63 - 1, 2**63 - 2, 2**63 - 4, 2**63 - 4])
    views = [("a", "float32", "x"), ("a", "float32", "x.T.contiguous().T"), ("huge", "int64", "x")]
    commands = [f"tensor plot {{{i}}}" for i in range(len(views))]
    plots = ask(gdb, {"a": array, "huge": huge}, views, commands)
    bins = [list(map(int, re.findall(r"^ *-?\d\S* \|#* (\d+)$", plot, re.M))) for plot in plots]
    assert bins[0] == np.histogram(array[np.isfinite(array)].astype(np.float64), 16)[0].tolist()
    assert plots[0].partition("\n")[2] == plots[1].partition("\n")[2]
    assert bins[2] == [2, 0, 1, 1]


def test_saved_views_are_in_row_major_order(gdb):
    """The first two take several tiles."""
    array = np.random.default_rng(3).random((3001, 3003), np.float32)
    cube = array.ravel()[: 60 * 70 * 500].reshape(60, 70, 500)
    right = {
        ("float32", "x.T"): array.T,
        ("complex128", "x[:1500].T"): array[:1500].T.astype(np.complex128),
        ("float32", "x.view(-1)[:2100000].view(60, 70, 500).permute(2, 0, 1)"): cube.transpose(
            2, 0, 1
        ),
        ("float32", "x[::2, ::3].T"): array[::2, ::3].T,
        ("float32", "x[:, 7].expand(400, 3001)"): np.broadcast_to(array[:, 7], (400, 3001)),
    }
    commands = [f"tensor save {{{i}}} saved{i}.npy" for i in range(len(right))]
    ask(gdb, {"a": array}, [("a", *view) for view in right], commands)
    for i, wanted in enumerate(right.values()):
        saved = np.load(gdb.home / f"saved{i}.npy")
        (gdb.home / f"saved{i}.npy").unlink()
        assert saved.flags.c_contiguous
        assert saved.dtype == wanted.dtype
        assert np.array_equal(saved, wanted), i
