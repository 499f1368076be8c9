"""PyPI's PyTorch for aarch64, under qemu-user and gdb-multiarch. `make check-aarch64` runs this."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pytest
from exhibition import ASK, Shown, ask, mismatches
from harness import BUILD, ROOT, SOURCES, Gdb, run
from test_parameter_types import a_few_per_situation, operators_of, true_reading, variants

SYSROOT = Path(run(ROOT / "tools/make-aarch64-root", "--path").stdout.strip())
PACKAGES = Path(run(ROOT / "tools/make-aarch64-env", "--path").stdout.strip())
PYTHON = SYSROOT / "usr/bin/python3.11"
# Without SVE, which qemu emulates slowly.
QEMU = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", SYSROOT]


@pytest.fixture
def gdb(tmp_path):
    gdb = Gdb(tmp_path, "gdb-multiarch").skip_library_symbols()
    # gdb looks for every library under the sysroot, and qemu also outside it.
    root = tmp_path / "root"
    downloads = root / PACKAGES.parent.relative_to("/")
    downloads.parent.mkdir(parents=True)
    downloads.symlink_to(PACKAGES.parent)
    for name in ("lib", "usr"):
        (root / name).symlink_to(SYSROOT / name)
    gdb.settings += [f"sysroot {root}", "tensor probe off"]
    gdb.startup.append("maint set worker-threads 0")
    return gdb


@contextlib.contextmanager
def emulated(gdb, *command):
    """Starts a program, stopped, and gives the command that connects gdb to it."""
    env = {
        "PYTHONPATH": str(PACKAGES),
        "PYTHONPYCACHEPREFIX": str(PACKAGES.parent / "bytecode"),
        "OMP_NUM_THREADS": "1",
    }
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        socket = Path(folder, "gdb")
        line = [*QEMU, "-g", socket, *command]
        with subprocess.Popen(line, env={**gdb.env, **env}, cwd=gdb.home) as qemu:
            try:
                while not socket.exists() and qemu.poll() is None:
                    time.sleep(0.05)
                yield f"target remote {socket}"
            finally:
                qemu.kill()


def load(gdb, name, transcript):
    assert (gdb.home / name).exists(), transcript.text[-4000:]
    return json.loads((gdb.home / name).read_text())


def test_matches_pytorch_from_the_shipped_layout(gdb):
    (gdb.home / "job").write_text(json.dumps({"groups": ["dense", "autograd", "kinds"]}))
    (gdb.home / "ask.py").write_text(ASK)
    asked = ["torch-tensor-repr {impl}", "torch-tensor-repr {object}", "tensor info -json {impl}"]
    with emulated(gdb, PYTHON, SOURCES / "exhibit.py", "job") as connect:
        out = gdb.run([connect, "continue", "source ask.py", *map(ask, asked), "continue"], PYTHON)
    objects, answers, expected = (
        load(gdb, f"job.{suffix}", out) for suffix in ("objects", "answers", "expected")
    )
    shown = Shown([each["source"] for each in objects], answers, expected, out)
    print(f"compared {sum(text is not None for text in expected[0])} tensors")
    assert len(objects) > 550
    assert mismatches(shown, answers[0], expected[0]) == []
    assert mismatches(shown, answers[1], expected[0]) == []
    assert {json.loads(info)["layout_origin"] for info in answers[2]} == {"shipped"}


def test_arguments_of_every_parameter_type(gdb):
    library = PACKAGES / "torch/lib/libtorch_cpu.so"
    operators, all_types = operators_of(library)
    chosen = a_few_per_situation(operators)
    records = [{**each._asdict(), "variants": variants(each.types)} for each in chosen]
    (gdb.home / "operators.json").write_text(json.dumps(records))
    with emulated(gdb, PYTHON, SOURCES / "operator_calls.py", library, "operators.json") as connect:
        out = gdb.run([connect, f"source {SOURCES / 'aarch64_calls_gdb.py'}"], PYTHON)
    answers = load(gdb, "answers.json", out)
    print(f"compared {len(answers)} stops")

    places = defaultdict(set)
    for answer in answers:
        arguments = true_reading(answer)
        assert arguments, answer
        assert len(answer["readings"]) == 1
        for each in arguments:
            places[each["type"]].add(each["place"].rstrip("01234567"))
    assert set(places) == all_types
    assert set().union(*places.values()) == {"x", "d", "stack"}
    assert {answer["is_past_prologue"] for answer in answers} == {False, True}

    assert "it can be written only for x86-64" in out.text
    assert "tensor catch: operators can be traced only on x86-64" in out.text


def test_the_program_refuses_to_catch():
    program = BUILD / "aarch64/bin/tensorpeek"
    done = run(*QEMU, program, "catch", "--", "true", check=False)
    assert done.stdout == "tensorpeek: operators can be traced only on x86-64\n"
    assert done.returncode == 125


def test_doctor_knows_what_works(gdb):
    report = run(BUILD / "bin/tensorpeek", "doctor", PACKAGES, env=gdb.env, check=False).stdout
    assert "shipped with tensorpeek" in report
    assert "on aarch64 they get no names" in report


def test_a_probe_refuses_the_compiler_of_another_processor(gdb):
    line = [BUILD / "bin/tensorpeek", "layout", "--parts", "core", PACKAGES]
    refused = run(*line, env=gdb.env, check=False)
    assert "the library is for aarch64, but the compiler for x86_64" in refused.stdout
    assert "ready" in run(*line, env={**gdb.env, "CXX": "aarch64-linux-gnu-g++"}).stdout


SESSION = """
import signal, numpy, torch
def step(weight, table):
    signal.raise_signal(signal.SIGTRAP)
    weight.neg()
    torch.matmul(weight, torch.ones(4, 5))
step(torch.arange(6.0).reshape(2, 3), numpy.arange(3, dtype=numpy.int8) - 1)
"""


def test_a_session_from_python_down_to_a_throw(gdb):
    (gdb.home / "session.py").write_text(SESSION)
    table, weight = "tensor print -frame step table", "tensor print -frame step weight[1]"
    symbols = r"sharedlibrary libtorch_cpu\|libc10\.\|libstdc"
    commands = ["continue", symbols, "tensor stack", table, weight]
    for point in ("tbreak at::native::structured_neg_out::impl", "catch throw"):
        commands += [point, "continue", "tensor args"]
    with emulated(gdb, PYTHON, "session.py") as connect:
        out = gdb.run([connect, *commands], PYTHON)
    assert f"#0  step at {gdb.home}/session.py:4" in out["tensor stack"]
    assert out[table].endswith("dtype=int8) [-1,  0,  1]")
    assert out[weight].endswith(" [3., 4., 5.]")
    kernel, thrown = out.all("tensor args")
    assert "\n  this (x0): at::(anonymous namespace)::structured_neg_out_functional" in kernel
    assert "\n  arg0 (x1): Tensor(shape=[2, 3], dtype=float32)\n  [[0., 1., 2.]," in kernel
    assert "Candidates" in thrown
    assert "Tensor(shape=[2, 3]" in thrown
    assert "Tensor(shape=[4, 5]" in thrown


def test_a_cxx_program(gdb):
    torch, program = PACKAGES / "torch", gdb.home / "demo"
    run(
        *("aarch64-linux-gnu-g++", "-g", "-std=c++20", f"-I{torch}/include", SOURCES / "demo.cpp"),
        *(f"-L{torch}/lib", "-ltorch_cpu", "-lc10", "-o", program),
        f"-Wl,-rpath,{torch}/lib,--allow-shlib-undefined",
    )
    commands = ["break demo.cpp:12", "continue", "p self", "p y", "p large.size(0)"]
    with emulated(gdb, program) as connect:
        out = gdb.run([connect, *commands], program)
    assert out["p self"] == "Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]"
    assert "NegBackward0" in out["p y"]
    assert "[[-0.5000, -1.5000, -2.5000]," in out["p y"]
    assert out["p large.size(0)"] == "1000"
