"""The debuggee of the scanning benchmarks. `subjects.py NAME` makes one benchmark's tensors.

It stops once for each trial, which it describes in the file `trial`: the gdb commands to time,
and the ranges of memory whose bare copy is to be timed between them.
"""

import json
import math
import os
import signal
import statistics
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

MIB = 1 << 20
BLOCK_BYTES = 1 << 18  # what `tensor stats` reads at a time
COLUMNS = 1 << 13
FLOATS = "float32 float64 float16 bfloat16 complex32 complex64 complex128 float8_e4m3fn float8_e5m2"
INTEGERS = "int64 int32 int16 uint64 uint32 uint16 int8 uint8 bool"
SHARES = ["none", "one a block", 0.01, 0.5, 1]


def trial(name, commands, copied=(), rounds=5, **facts):
    ranges = [(tensor.data_ptr(), tensor.numel() * tensor.element_size()) for tensor in copied]
    described = {"name": name, "commands": commands, "ranges": ranges, "rounds": rounds, **facts}
    Path("trial").write_text(json.dumps(described))
    os.kill(os.getpid(), signal.SIGTRAP)


def dtypes(names):
    for name in names.split():
        if hasattr(torch, name):
            yield name, getattr(torch, name)
        else:
            Path("absent").write_text(f"NOT RUN: dtypes that PyTorch {torch.__version__} lacks")


def filled(dtype, share="none", mebibytes=256):
    """A matrix of random values. Half of its `share` are NaN, and half infinite."""
    size = torch.empty(0, dtype=dtype).element_size()
    count = MIB // size
    if dtype.is_floating_point or dtype.is_complex:
        values = torch.randn(count, dtype=torch.complex64 if dtype.is_complex else None) * 50
        if share == "one a block":
            values[BLOCK_BYTES // size - 1 :: BLOCK_BYTES // size] = math.nan
        elif share != "none":
            draws = torch.rand(count)
            values[draws < share] = math.inf
            values[draws < share / 2] = math.nan
        piece = values.to(dtype).view(torch.uint8)
    else:
        # Random bytes, so nearly all 64-bit integers are beyond 2^51.
        piece = torch.randint(2 if dtype == torch.bool else 256, (MIB,), dtype=torch.uint8)
    return piece.repeat(mebibytes).view(dtype).view(-1, COLUMNS)


def numpy_figures(x):
    """What `tensor stats` gives. Finite extremes spare the passes that look for NaN."""
    low, high, zeros, nan, first = x.min(), x.max(), np.count_nonzero(x == 0), 0, None
    size = x.size
    if not np.isfinite([low, high]).all():
        is_nan = np.isnan(x)
        nan, first = np.count_nonzero(is_nan), is_nan.argmax()
        x = x[np.isfinite(x)]
        low, high = x.min(), x.max()
    mean = x.mean(keepdims=True)
    reused = {"mean": mean} if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else {}
    return nan, first, size - x.size - nan, zeros, low, high, mean, x.std(ddof=1, **reused)


def torch_figures(x):
    """The same figures, by PyTorch's fused reductions. Replacing what is not finite, in one
    scratch tensor, is quicker there than selecting the rest."""
    size = x.numel()
    (low, high), nonzero = torch.aminmax(x), torch.count_nonzero(x)
    if low.isfinite() and high.isfinite():
        return 0, None, 0, size - nonzero, low, high, torch.std_mean(x)
    is_nan, scratch = x.isnan(), torch.empty_like(x)
    nan, first = torch.count_nonzero(is_nan), is_nan.view(torch.uint8).argmax()

    def replaced(value):
        return torch.nan_to_num(x, value, value, value, out=scratch)

    finite = size - nonzero + torch.count_nonzero(replaced(0))
    mean = (scratch.sum() / finite).item()
    std = replaced(mean).std() * ((size - 1) / (finite - 1)).sqrt()
    low, high = torch.aminmax(scratch)
    return nan, first, size - finite - nan, size - nonzero, low, high, (std, mean)


def seconds(action, *arguments):
    times = []
    for _ in range(3):
        start = perf_counter()
        action(*arguments)
        times.append(perf_counter() - start)
    return statistics.median(times)


def peers():
    for name, share in (("float32", "none"), ("float32, 1% not finite", 0.01)):
        x = filled(torch.float32, share, 1024)
        rivals = {
            f"NumPy {np.__version__}": seconds(numpy_figures, x.numpy()),
            f"PyTorch {torch.__version__.split('+')[0]}": seconds(torch_figures, x),
        }
        trial(name, {"stats": f"tensor stats {x._cdata}"}, [x], 7, rivals=rivals)


def vast():
    x = filled(torch.float32, "none", 10 * 1024)
    tenth = x[: len(x) // 10]
    commands = {"all": f"tensor stats {x._cdata}", "tenth": f"tensor stats {tenth._cdata}"}
    trial("10 GiB", commands, rounds=3)


def stats():
    for name, dtype in dtypes(f"{FLOATS} {INTEGERS}"):
        for share in SHARES if name in FLOATS.split() else SHARES[:1]:
            x = filled(dtype, share)
            views = {"contiguous": x, "transposed": x.t()}
            commands = {key: f"tensor stats {view._cdata}" for key, view in views.items()}
            trial(name, commands, [x], share=share, size=x.element_size())


def diff():
    for name, dtype in dtypes(
        "float32 float64 bfloat16 complex64 int64 int8 bool float8_e4m3fn float8_e5m2"
    ):
        a = filled(dtype)
        # Flipping a bit of every byte changes each element by more than the tolerance.
        b = (a.view(torch.uint8) ^ (1 if name == "bool" else 8)).view(dtype)
        views = {"": (a, b)}
        if name == "float32":
            views[", both transposed"] = (a.t(), b.t())
            views[", one transposed"] = (a, b.t())
        commands = {key: f"tensor diff {x._cdata}, {y._cdata}" for key, (x, y) in views.items()}
        trial(name, commands, [a, b])


def plot():
    for name, dtype in dtypes(
        "float32 float64 bfloat16 complex64 int64 int16 int8 bool float8_e5m2"
    ):
        x = filled(dtype, 0.01)
        views = {name: x}
        if name == "float32":
            views["float32 transposed"] = x.t()
            views["float32 channels last"] = x.view(-1, 64, 64, 256).permute(0, 3, 1, 2)
        for key, view in views.items():
            commands = {
                "stats": f"tensor stats {view._cdata}",
                "text": f"tensor plot {view._cdata}",
            }
            trial(key, {**commands, "PNG": f"tensor plot {view._cdata} plot.png"})


def save_command(tensor):
    return f"tensor save {tensor._cdata} saved.safetensors"


def save():
    x = filled(torch.float32, mebibytes=512)
    flat = x.view(-1)[: 32 * MIB]
    tall = flat[: 43690 * 768].view(-1, 768)
    small = flat.view(torch.uint8)
    views = {
        "a tall matrix transposed": tall.t(),
        "a wide matrix transposed": tall.view(768, -1).t(),
        "a square matrix transposed": flat[: 5792**2].view(5792, 5792).t(),
        "a square uint8 matrix transposed": small[: 11585**2].view(11585, 11585).t(),
        "three channels moved last": flat[: 3 * 213 * 224**2]
        .view(-1, 3, 224, 224)
        .permute(0, 2, 3, 1),
        "four dimensions reversed": flat.view(64, 64, 64, 128).permute(3, 2, 1, 0),
        "every fourth column": x[:, ::4],
        "every fourth row": x[::4],
        "an expanded row": x[:1].expand(4096, COLUMNS),
        "an expanded column": flat[:4096, None].expand(4096, COLUMNS),
    }
    for name, view in views.items():
        plain = flat.view(view.dtype)[: view.numel()]
        trial(name, {"view": save_command(view), "plain": save_command(plain)}, rounds=3)
    larger, smaller = x.view(-1)[: 4 * tall.numel()].view(-1, 768).t(), tall.t()
    trial("growth", {"larger": save_command(larger), "smaller": save_command(smaller)}, rounds=3)
    sparse = x.view(-1)[::1000]
    trial("every 1000th element", {"view": save_command(sparse)}, [x], rounds=3)


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    {each.__name__: each for each in (peers, vast, stats, diff, plot, save)}[sys.argv[1]]()
