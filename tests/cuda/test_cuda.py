"""make check-cuda: real cuda-gdb, a real GPU, and a PyTorch built for it ($CUDA_PYTHON)."""

import os
import shutil

import pytest
from exhibition import ask, exhibit, mismatches
from harness import SOURCES, Gdb, run, start

PYTHON = shutil.which(os.environ.get("CUDA_PYTHON", "python3"))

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


@pytest.fixture
def gdb(tmp_path):
    assert shutil.which("cuda-gdb"), "NOT RUN: needs cuda-gdb"
    has_gpu = run(PYTHON, "-c", "import torch; torch.ones(1).cuda()", check=False).returncode == 0
    assert has_gpu, f"NOT RUN: needs a GPU, and a PyTorch for it in {PYTHON}"
    gdb = Gdb(tmp_path, "cuda-gdb")
    gdb.env = {**os.environ, **gdb.env}
    return gdb


def test_repr_and_reads_per_print(gdb):
    dtypes = ["float32", "float64", "float16", "bfloat16", "int64", "uint8", "bool", "complex64"]
    on_device = [f"(torch.randn(3, 4) * 9).to('cuda', torch.{dtype})" for dtype in dtypes]
    on_device += ["torch.randn(1000, 1000).cuda()", "torch.randn(50, 60).cuda().t()[::2]"]
    on_device += ["torch.randn(20, 30, 40).cuda().requires_grad_() * 2", "torch.tensor(3).cuda()"]
    pinned = "torch.randn(5).pin_memory()"
    expressions = [
        *on_device,
        "torch.eye(3).cuda().to_sparse()",
        pinned,
        "torch.cuda.synchronize()",
    ]
    (gdb.home / "counting.py").write_text(COUNTING)
    commands = ["source counting.py", ask("torch-tensor-repr {impl}"), ask("tensor print {impl}")]
    commands.append(ask("python counted('tensor print {impl}')"))
    shown = exhibit(gdb, PYTHON, commands, expressions=expressions)
    reads = dict(zip(shown.sources, map(int, shown.answers[2])))
    print(*(f"\n{count:3} reads: {source}" for source, count in reads.items()))
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []
    assert all(1 <= reads[source] <= 2 for source in on_device)
    assert reads[pinned] == 0
    assert "memory=pinned" in shown.answers[1][-1]


def test_a_kernels_frame_and_managed_memory(gdb):
    headers = run(PYTHON, "-c", "import torch; print(torch.__path__[0])").stdout.split()[-1]
    flags = ["-g", "-G", "-std=c++20", "-arch=native", "-shared", "-Xcompiler=-fPIC"]
    run("nvcc", *flags, f"-I{headers}/include", SOURCES / "kernel.cu", "-o", gdb.home / "kernel.so")
    commands = [
        "p matrix",
        "p row",
        "source managed",
        "tensor print -shape 4 -dtype float32 $managed",
    ]
    wild = "tensor print -shape 4 -dtype float32 0x10000"
    out = gdb.run([*start("on_device"), *commands, wild], "--args", PYTHON, "-c", KERNEL)
    assert "[[0., 1., 2.],\n [3., 4., 5.]]" in out["p matrix"]
    assert "[3., 4., 5.]" in out["p row"]
    assert "memory=managed) [1., 2., 3., 4.]" in out[commands[-1]]
    assert "<cannot read" in out[wild]
