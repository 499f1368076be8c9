"""Slices, statistics, diff, save and plot."""

import json
import re
import struct
import zlib

import numpy as np
import pytest
from exhibition import ask, exhibit
from harness import FIXTURES, SOURCES, start, stop

pytestmark = pytest.mark.library_symbols(False)

MODEL = FIXTURES / "model-gcc-O0"
ANSWER = """
import json
def answer(command):
    try:
        return gdb.execute(command, to_string=True)
    except gdb.error as error:
        return f"error: {error}"
def answer_all(threads):
    gdb.execute(f"set tensor threads {threads}")
    return [answer(command) for command in json.load(open("questions"))]
answers = answer_all(1)
print("same on 5 threads:", answers == answer_all(5))
with open("answers", "w") as file:
    json.dump(answers, file)
"""


@pytest.mark.parametrize("kernels", ["fastest", "portable"])
def test_properties_against_numpy_and_pytorch(gdb, recent_python, kernels):
    (gdb.home / "answer.py").write_text(ANSWER)
    gdb.env.update(TENSORPEEK_KERNELS=kernels, PYTHONDONTWRITEBYTECODE="1")
    program = ["--args", recent_python, SOURCES / "properties.py"]
    out = gdb.run(["run", "source answer.py", "continue"], *program)
    verdict = json.loads((gdb.home / "verdict").read_text())
    assert verdict["asked"] > 900
    assert not verdict["faults"], "\n".join(verdict["faults"][:8])
    assert out["source answer.py"] == "same on 5 threads: True"


def test_what_has_no_values_gets_no_figures(gdb, recent_python):
    causes = {
        "torch.eye(2).to_sparse().to('meta')": "error: a meta tensor has no data",
        "with_index(torch.eye(2).to_sparse(), 9)": "error: sparse index 9 is outside the shape",
        "torch.zeros(2, dtype=torch.uint8).view(torch.bits8)": (
            "error: bits8 values are not decoded"
        ),
    }
    many = "torch.nested.nested_tensor([torch.tensor([NAN if i == 9 else 1.0]) for i in range(20)])"
    commands = [ask("tensor stats {impl}"), ask("tensor print {impl}")]
    shown = exhibit(gdb, recent_python, commands, expressions=[*causes, many], options=[])
    assert shown.answers[0][:-1] == list(causes.values())
    assert re.search(r"^\[9\] +\[1\] +float32 +1 ", shown.answers[0][-1], re.M)
    assert shown.answers[1][-1].endswith("were not scanned: use `tensor stats`>")


def test_slices_and_raw_pointers(each_gdb):
    expected = {
        "x[i, 1:, ::-i - 1][0]": "Tensor(shape=[2], dtype=float32, strides=[-2]) [19., 17.]",
        "x[..., i::i][0, 0]": "Tensor(shape=[3], dtype=float32) [1., 2., 3.]",
        "pointer[1][0]": "Tensor(shape=[], dtype=float32) nan",
        "-precision 1 -- x[0, 0, :1]": "[0.]",
        "-bits x[0, 0, 1:2]": "[0x3f800000]",
        "-shape 2,3 -strides [1, 2] data[i]": "dtype=float32, strides=[2]) [1., 3., 5.]",
        "-shape 1 -dtype int32 &data[1]": "[1065353216]",
        'net["fc.weight.grad"][0, :0]': "Tensor(shape=[0], dtype=float32) []",
        'holder["bais"]': 'there is no "bais" on the way to "bais"',
        "list[2]": "index 2 is out of range for size 2",
        "x[2]": "index 2 is out of range for size 2",
        "x[0, 0, 0, 0]": "too many indices for the tensor",
        "x[::0]": "the step of a slice cannot be zero",
        "x[..., ...]": 'a slice can have only one "..."',
        "x[1.5]": "1.5 is not an integer",
        "x[]": "an index is missing",
        "-shape 4 (void *) data": "give one such as -dtype float32",
        "-shape 4 (float *) 8": "<cannot read memory at 0x8>",
    }
    commands = [f"tensor print {operand}" for operand in [*expected, "-full large[:2]"]]
    out = each_gdb.run([*start("training"), *commands], MODEL)
    for operand, text in expected.items():
        assert out[f"tensor print {operand}"].endswith(text), operand
    assert out["tensor print -full large[:2]"].count("1.") == 2048


def test_print_does_not_hide_a_nan(each_gdb):
    out = each_gdb.run(
        [
            *start("training"),
            "p large",
            "p vast",
            "stepi",
            "info locals",
            "torch-tensor-repr large",
        ],
        MODEL,
    )
    assert "\nall 2097152: min 1, max 1, 1 NaN (first at [1000, 500])" in out["p large"]
    assert "\nall 3000000000000: min 0, max 2" in out["p vast"]
    assert out["info locals"].count("all 2097152") == 2
    assert "not scanned (over `tensor scan-budget`)" in out["info locals"]
    assert "NaN" not in out["torch-tensor-repr large"]


def test_remote_targets_and_cores(gdb):
    remote = [
        "set sysroot /",
        f"target remote | gdbserver - {MODEL}",
        f"tbreak {stop('training')}",
        "continue",
    ]
    out = gdb.run([*remote, "p large", "tensor stats -json large[1000]"], MODEL)
    assert out["p large"].endswith("not scanned (remote target): use `tensor stats`>")
    assert out.json("tensor stats -json large[1000]")["first_nan"] == [500]
    gdb.run([*start("training"), "gcore core"], MODEL)
    out = gdb.run(["tensor stats -json large"], MODEL, "core")
    (gdb.home / "core").unlink()
    assert out.json("tensor stats -json large")["first_nan"] == [1000, 500]


def test_modules_and_conditions(each_gdb):
    functions = {
        "$tensor_nans(list)": "2",
        "$tensor_isfinite(x) && !$tensor_isfinite(plain)": "true",
        "holder.operator->() == holder.impl_._M_ptr": "true",
        "$tensor_size(x, -1)": "4",
        "$tensor_numel(vast)": "3000000000000",
        '$tensor_min("x[1]") + $tensor_max(x[0])': "23",
    }
    commands = [
        f"break {stop('training')} if $tensor_nans(net)",
        "run",
        "p i",
        "p plain",
        "p empty",
    ]
    commands += ["tensor stats -json net", "tensor stats holder", "tensor stats -json list"]
    out = each_gdb.run([*commands, *(f"p {call}" for call in functions)], MODEL)
    assert out["p i"] == "3"
    assert "Net(training=True)" in out["p plain"]
    assert (
        "\n  fc: torch::nn::LinearImpl(training=True)"
        "\n    weight: Tensor(shape=[2, 3], dtype=float32, requires_grad=True)\n"
    ) in out["p plain"]
    assert "empty holder" in out["p empty"]
    rows = {row["name"]: row for row in out.json("tensor stats -json net")["tensors"]}
    assert list(rows)[:4] == ["fc.weight", "fc.weight.grad", "fc.bias", "fc.bias.grad"]
    assert "norm.running_var" in rows
    assert rows["fc.weight.grad"]["first_nan"] == [1, 2]
    assert re.search(
        r"^weight\.grad +\[2, 3\] +float32 +1 \(first at \[1, 2\]\)",
        out["tensor stats holder"],
        re.M,
    )
    assert [row["nan"] for row in out.json("tensor stats -json list")["tensors"]] == [0, 2]
    for call, text in functions.items():
        assert out[f"p {call}"] == text, call


def test_diff_and_its_bad_input(gdb):
    np.save(gdb.home / "good.npy", np.zeros((2, 3, 4)))
    np.save(gdb.home / "pickled.npy", np.array([{}]), allow_pickle=True)
    np.save(gdb.home / "record.npy", np.zeros(2, [("descr", "f4")]))
    good = (gdb.home / "good.npy").read_bytes()
    (gdb.home / "short.npy").write_bytes(good[:-1])
    (gdb.home / "junk.npy").write_bytes(good.replace(b"shape", b"shope"))
    refused = {
        "-shape 2,3,4 data, x": "0 of 24 elements differ",
        "x, x[0]": "the shapes differ: [2, 3, 4] and [3, 4]",
        "x, pickled.npy": "pickled",
        "x, record.npy": "not a plain number",
        "x, short.npy": "shorter than its shape",
        "x, junk.npy": "lacks the shape",
        "x, absent.npy": "No such file",
        "x, @never": "No snapshot @never",
        "x": "Usage",
    }
    commands = [f"break {stop('training')}", "run", "tensor snapshot x before", "continue 2"]
    commands += ["tensor diff x, @before", *(f"tensor diff {operands}" for operands in refused)]
    out = gdb.run(commands, MODEL)
    assert out["tensor diff x, @before"] == (
        "2 of 24 elements differ (rtol 1e-05, atol 1e-08)\n"
        "first at [1, 1, 0]: 17 and 16, apart by 1\n"
        "worst at [1, 2, 0]: 22 and 20, apart by 2"
    )
    for operands, cause in refused.items():
        assert cause in out[f"tensor diff {operands}"], operands


# Makes the nth poll fail as Ctrl-C would, or limits the size of files as a full disk would.
FAULTS = """
import resource, signal
from tensorpeek_gdb import progress
def interrupt(done, total):
    if done:
        raise KeyboardInterrupt
def limit_files(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
"""


def test_a_failure_half_way_leaves_no_figures_and_the_old_file(gdb):
    (gdb.home / "faults.py").write_text(FAULTS)
    (gdb.home / "old.npy").write_text("precious")
    beyond = "-shape 100000000 -dtype float32 large.data_ptr()"
    expected = {
        f"tensor stats {beyond}": "cannot read",
        f"tensor save {beyond} old.npy": "cannot read",
        "tensor save vast old.npy": "no space on the disk",
        "tensor save x old.txt": "must end in .npy or .safetensors",
        "python limit_files(100000)": "",
        "tensor save large old.npy": "File too large",
        "python limit_files(-1); progress.report = interrupt": "",
        "tensor save twin old.npy": "Quit",
        "set tensor threads 1": "",
        "tensor stats large": "Quit",
    }
    out = gdb.run([*start("training"), "source faults.py", *expected], MODEL)
    for command, cause in expected.items():
        assert cause in out[command], command
        assert "mean" not in out[command]
    assert [path.read_text() for path in gdb.home.glob("old*")] == ["precious"]


def test_plot(gdb):
    commands = ["tensor plot x", "tensor plot large", 'tensor plot large "a b.png"']
    out = gdb.run([*start("training"), *commands], MODEL)
    assert sum(map(int, re.findall(r"\|#+ (\d+)$", out["tensor plot x"], re.M))) == 24
    assert out["tensor plot x"].endswith("\n           5 |%%%%@@@@")
    rows = out["tensor plot large"].partition("an Inf:\n")[2].splitlines()
    assert [(y, row.index("N") - 14) for y, row in enumerate(rows) if "N" in row] == [(11, 31)]

    png = (gdb.home / "a b.png").read_bytes()
    width, height = struct.unpack(">II", png[16:24])
    pixels = np.frombuffer(zlib.decompress(png[41:-16]), np.uint8).reshape(height, -1)[:, 1:]
    red = (pixels.reshape(height, width, 3) == (255, 0, 0)).all(axis=2)
    assert red[37 + 1000 * 512 // 2048, 16 + 500 * 512 // 1024]
    assert red[37:].sum() < 50
