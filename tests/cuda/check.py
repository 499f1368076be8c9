"""make check-cuda: the wheel, real cuda-gdb, a real GPU, and the PyTorch of this Python.

    check.py WHEEL GDB DEVICE

It needs no other package, so it uses neither pytest nor pip. With `cpu` as DEVICE it rehearses the
checks that need no GPU.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path
from typing import Any

from exhibition import ask, exhibit, mismatches
from harness import END_AT_A_CALL, SOURCES, Transcript, run, start

WHEEL, GDB, DEVICE = sys.argv[1:]
ON_GPU = DEVICE != "cpu"
TRAINING = Path(__file__).resolve().with_name("training.py")
WORK = tempfile.TemporaryDirectory(prefix="check-cuda-")
PROGRAM = Path(WORK.name, "tensorpeek/prefix/bin/tensorpeek")

# Runs in gdb.
COUNTING = """
from tensorpeek_gdb import cuda
real, reads = cuda.read, []
cuda.read = lambda *where: reads.append(where) or real(*where)
def counted(command):
    reads.clear()
    gdb.execute(command, to_string=True)
    print(len(reads))
"""

KERNEL = """
import ctypes, torch
library, pair = ctypes.CDLL("./kernel.so"), ctypes.c_int * 2
library.managed.restype = ctypes.c_void_p
matrix = torch.arange(6.0, device="cuda").view(2, 3)
open("managed", "w").write(f"set $managed = {library.managed()}")
library.launch(ctypes.c_void_p(matrix.data_ptr()), pair(2, 3), pair(3, 1))
"""


class WheelGdb:
    """The wheel's `tensorpeek gdb`, in a new folder, and with no calls into the debuggee."""

    def __init__(self) -> None:
        self.home = Path(tempfile.mkdtemp(dir=WORK.name))
        self.env = {
            **os.environ,
            "TENSORPEEK_GDB": GDB,
            "TENSORPEEK_GUARD": str(self.home),
            "XDG_CACHE_HOME": f"{WORK.name}/cache",
        }

    def run(self, commands: list[str], *target: str | Path) -> Transcript:
        line = [PROGRAM, "gdb", "-q", "-nx", "-batch", "-iex", END_AT_A_CALL]
        for setting in ("breakpoint pending on", "width 0", "confirm off"):
            line += ["-iex", f"set {setting}"]
        for index, command in enumerate([*commands, ""]):
            line += ["-ex", f"echo \\n@@{index}@@\\n", "-ex", command]
        done = run(*line, *target, env=self.env, cwd=self.home, check=False)
        return Transcript(commands, done.stdout)


class Checks(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.gdb = WheelGdb()

    def facts(self) -> dict[str, Any]:
        return json.loads((self.gdb.home / "facts").read_text())

    def check_stack(self, answer: dict[str, Any]) -> None:
        (frames,) = [each["frames"] for each in answer["threads"] if each["name"] == "MainThread"]
        self.assertEqual([frame["function"] for frame in frames], ["step", "main", "<module>"])
        texts = {each["name"]: each["text"] for each in frames[0]["locals"]}
        self.assertIn("float32[2, 3]", texts["batch"])
        self.assertIn("float32[256, 1024]", texts["cache"])
        self.assertEqual(self.facts()["device"] in texts["batch"], ON_GPU, texts["batch"])

    def check_memory(self, answer: dict[str, Any]) -> None:
        device, wanted = self.facts()["device"], self.facts()["bytes"]
        held = {row["name"]: row["bytes"] for row in answer["holders"] if row["device"] == device}
        self.assertEqual({name: held.get(name) for name in wanted}, wanted, held)
        self.assertEqual(answer["devices"][device]["bytes"], sum(held.values()))

    def test_self_stack_and_memory_in_an_operator(self) -> None:
        """The second stop is in libtorch_cuda."""
        kernel = "at::native::nonzero_" + ("cuda" if ON_GPU else "cpu")
        stack, memory = "tensor stack -locals -json", "tensor memory -json"
        commands = ["break at::_ops::nonzero::call", "run", "p self", stack, memory]
        commands += [f"break {kernel}", "continue", "p self"]
        out = self.gdb.run(commands, "--args", sys.executable, TRAINING, DEVICE)
        self.assertIn(f"{kernel} (self=Tensor(", out["continue"], out.text)
        device = f", device='{self.facts()['device']}'" if ON_GPU else ""
        wanted = [
            f"Tensor(shape=[2, 3], dtype=float32{device})",
            "[[1., 2., 3.],",
            " [4., 5., 6.]]",
        ]
        self.assertEqual([each.splitlines()[:3] for each in out.all("p self")], [wanted, wanted])
        self.check_stack(out.json(stack))
        self.check_memory(out.json(memory))

    def test_stack_and_memory_without_a_debugger(self) -> None:
        options = {"env": self.gdb.env, "cwd": self.gdb.home, "text": True}
        line = [sys.executable, TRAINING, DEVICE]
        with subprocess.Popen(
            line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        ) as job:

            def answer(*words: str) -> dict[str, Any]:
                line = [PROGRAM, *words, "--json", "--pid", str(job.pid)]
                return json.loads(subprocess.check_output(line, timeout=600, **options))

            self.assertEqual(job.stdout.readline(), "ready\n")
            self.check_stack(answer("stack", "--locals"))
            self.check_memory(answer("memory"))

    def test_repr_and_reads_per_print(self) -> None:
        dtypes = [
            "float32",
            "float64",
            "float16",
            "bfloat16",
            "int64",
            "uint8",
            "bool",
            "complex64",
        ]
        to = f"to({DEVICE!r})"
        dense = [f"(torch.randn(3, 4) * 9).{to}.to(torch.{dtype})" for dtype in dtypes]
        dense += [f"torch.randn(1000, 1000).{to}", f"torch.randn(50, 60).{to}.t()[::2]"]
        dense += [f"torch.randn(20, 30, 40).{to}.requires_grad_() * 2", f"torch.tensor(3).{to}"]
        pinned = "torch.randn(5).pin_memory()"
        expressions = [*dense, f"torch.eye(3).{to}.to_sparse()"]
        expressions += [pinned, "torch.cuda.synchronize()"] if ON_GPU else []
        (self.gdb.home / "counting.py").write_text(COUNTING)
        commands = ["source counting.py", ask("torch-tensor-repr {impl}")]
        commands += [ask("tensor print {impl}"), ask("python counted('tensor print {impl}')")]
        shown = exhibit(self.gdb, sys.executable, commands, expressions=expressions)
        reads = dict(zip(shown.sources, map(int, shown.answers[2])))
        print(*(f"\n{count:3} reads: {source}" for source, count in reads.items()))
        self.assertEqual(mismatches(shown, shown.answers[0], shown.expected[0]), [])
        self.assertLessEqual({reads[source] for source in dense}, {1, 2} if ON_GPU else {0})
        if ON_GPU:
            self.assertEqual(reads[pinned], 0)
            self.assertIn("memory=pinned", shown.answers[1][-1])

    @unittest.skipUnless(ON_GPU, "NOT RUN: needs a GPU")
    @unittest.skipUnless(shutil.which("nvcc"), "NOT RUN: needs nvcc")
    def test_a_kernels_frame_and_managed_memory(self) -> None:
        where = "import torch; print(torch.__path__[0])"
        headers = run(sys.executable, "-c", where).stdout.split()[-1]
        flags = ["-g", "-G", "-std=c++20", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
        flags += [f"-I{headers}/include", "-o", "kernel.so"]
        run("nvcc", *flags, SOURCES / "kernel.cu", cwd=self.gdb.home)
        managed = "tensor print -shape 4 -dtype float32 $managed"
        wild = "tensor print -shape 4 -dtype float32 0x10000"
        commands = [*start("on_device"), "p matrix", "p row", "source managed", managed, wild]
        out = self.gdb.run(commands, "--args", sys.executable, "-c", KERNEL)
        self.assertIn("[[0., 1., 2.],\n [3., 4., 5.]]", out["p matrix"])
        self.assertIn("[3., 4., 5.]", out["p row"])
        self.assertIn("memory=managed) [1., 2., 3., 4.]", out[managed])
        self.assertIn("<cannot read", out[wild])


def missing() -> list[str]:
    needs = []
    if not Path(WHEEL).exists():
        needs.append(f"{WHEEL}: run `make wheel` where there is a network, and bring that file")
    if not shutil.which(GDB):
        needs.append(f"{GDB} on PATH, or its path in CUDA_GDB")
    elif run(GDB, "-nx", "-batch", "-ex", "python import ctypes", check=False).returncode:
        needs.append(f"a {GDB} whose Python works")
    tried = run(sys.executable, "-c", f"import torch; torch.ones(1).to({DEVICE!r})", check=False)
    if tried.returncode:
        what = "a GPU, and a PyTorch for it" if ON_GPU else "PyTorch"
        needs.append(f"{what} in CUDA_PYTHON ({sys.executable}):\n{tried.stdout.strip()[-400:]}")
    return needs


def main() -> None:
    if needs := missing():
        sys.exit("\n".join(f"NOT RUN: needs {each}" for each in needs))
    with zipfile.ZipFile(WHEEL) as wheel:
        wheel.extractall(WORK.name)
    PROGRAM.chmod(0o755)
    print(f"Checking {WHEEL} on {DEVICE} under {GDB}", flush=True)
    result = unittest.main(argv=sys.argv[:1], verbosity=2, exit=False).result
    if not ON_GPU:
        print("NOT RUN on a GPU: this was a rehearsal with tensors on the CPU")
    sys.exit(not result.wasSuccessful())


if __name__ == "__main__":
    with WORK:
        main()
