"""CUDA tensors with no GPU. `make check-cuda` tests them on one."""

import re

import numpy as np
import pytest
from conftest import installed
from harness import FIXTURES, Gdb, start

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "devices"
CAVEAT = "\n<queued kernels may not have written these values yet>"

# Runs in gdb: lends the library a device, as cuda-gdb would.
DEVICE = """
from tensorpeek_gdb import cuda
reads = []
def read(address, length):
    reads.append(length)
    return gdb.selected_inferior().read_memory(address + (1 << 24), length)
def count():
    print(len(reads), sum(reads))
    reads.clear()
cuda.read, cuda.has_context = read, __import__("functools").lru_cache(lambda: True)
"""


def test_values_come_from_the_device(gdb):
    (gdb.home / "device.py").write_text(DEVICE)
    square = "dtype=float32, device='cuda:0')\n[[1., 2.],\n [3., 4.]]" + CAVEAT
    wanted = {
        "p small": f"Tensor(shape=[2, 2], {square}",
        "p packed": f"TensorAccessor(shape=[2, 2], {square.replace(':0', '')}",
        "p accessor": f"TensorAccessor(shape=[2, 2], {square.replace(':0', '')}",
        "tensor print -shape 2,2 device": f"Memory(shape=[2, 2], {square.replace(':0', '')}",
        "torch-tensor-repr small": "Python-level repr of small:\n"
        "tensor([[1., 2.],\n        [3., 4.]], device='cuda:0')",
        "p managed": "Tensor(shape=[2], dtype=float32, device='cuda:0', memory=managed)"
        f" [1., 2.]{CAVEAT}",
        "p managed_as_cpu": f"Tensor(shape=[2], dtype=float32, memory=managed) [1., 2.]{CAVEAT}",
        "p pinned": "Tensor(shape=[2], dtype=float32, memory=pinned) [7., 0.]",
        "p shared": "Tensor(shape=[2], dtype=float32) [7., 0.]",
        "p bad": "Tensor(shape=[2], dtype=float32, device='cuda:0')"
        " <cannot read device memory at 0x10000>",
        "p small[1][0]": "3",
    }
    counted = [
        "p small",
        "p large",
        "tensor info large",
        "tensor stats large[:, 5]",
        "tensor save large l.npy",
    ]
    commands = [*start("devices"), "source device.py", *wanted, "python count()"]
    commands += [each for command in counted for each in (command, "python count()")]
    # A kernel's variables are not in the host's memory, and are fetched member by member.
    commands += ["python cuda.in_kernel = lambda: True", "output packed", "output accessor"]
    out = gdb.run(commands, PROGRAM)
    assert {command: out[command] for command in wanted} == wanted
    assert out["output packed"] == out["output accessor"] == wanted["p packed"]
    small, large, info, column, saved = (
        tuple(map(int, each.split())) for each in out.all("python count()")[1:]
    )
    assert (small, info, large[0]) == ((1, 16), (0, 0), 2)
    assert large[1] < 30000
    assert column[0] <= 16 and saved[0] <= 16
    assert out["p large"].endswith(f"not scanned (device memory): use `tensor stats`>{CAVEAT}")
    assert out["tensor stats large[:, 5]"].endswith(CAVEAT)
    assert np.array_equal(np.load(gdb.home / "l.npy").ravel(), np.arange(1, 1000001))


def check_no_zeros(out, cure):
    for name in ("small", "managed", "managed_as_cpu", "packed"):
        assert re.fullmatch(rf"\w+\(shape=\[2.*\) <the values are .*{cure}.*>", out[f"p {name}"]), (
            name
        )
    assert out["p pinned"].endswith("memory=pinned) [7., 0.]")


PRINTS = [f"p {name}" for name in ("small", "managed", "managed_as_cpu", "packed", "pinned")]


def test_plain_gdb_and_a_core_say_how_to_get_them(newest_gdb):
    check_no_zeros(
        newest_gdb.run([*start("devices"), *PRINTS, "gcore core"], PROGRAM), "cuda-gdb reads"
    )
    dead = newest_gdb.run(PRINTS, PROGRAM, "core")
    assert "a core lacks them" in dead["p small"]
    for command in PRINTS[:-1]:
        assert re.search(r"\) <.*>$", dead[command]), command


def test_real_cuda_gdb_with_no_context_is_not_believed(tmp_path):
    """It then answers with zeros, even for a 7. But its syntax can still be tried."""
    gdb = Gdb(tmp_path, installed("cuda-gdb", "bin/cuda-gdb"))
    direct = "python from tensorpeek_gdb import cuda; at = int(gdb.parse_and_eval('pages'))"
    direct += "; print(cuda.read(at, 4).hex(), len(cuda.read(at, 200000)), cuda.in_kernel())"
    out = gdb.run([*start("devices"), *PRINTS, direct, "show max-value-size"], PROGRAM)
    check_no_zeros(out, "cuda-gdb reads")
    assert out[direct] == "00000000 200000 False"
    assert "65536" in out["show max-value-size"]
