"""A step of training under `catch`, beside one untraced and one under PyTorch's own checks."""

import statistics
import subprocess

from measure import Ratio, newest_python
from postmortem import PROGRAM

# It prints the seconds of a step whenever it reads a line.
TRAINING = """
import contextlib, sys, time, torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

class Checker(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        for item in [] if "empty" in function.__name__ else tree_leaves(result):
            if isinstance(item, torch.Tensor) and item.is_floating_point():
                assert not item.isnan().any()
        return result

torch.set_num_threads(1)
torch.manual_seed(0)
if sys.argv[1] == "transformer":
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 4)
    x, steps = torch.randn(8, 128, 256), 1
else:
    layers = [nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 1)]
    model = nn.Sequential(*layers)
    x, steps = torch.randn(16, 32), 20
optimizer = torch.optim.AdamW(model.parameters())
guards = {"mode": Checker, "anomaly": torch.autograd.detect_anomaly}
guard = guards.get(sys.argv[2], contextlib.nullcontext)
for _ in sys.stdin:
    start = time.perf_counter()
    with guard():
        for _ in range(steps):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            optimizer.step()
    print((time.perf_counter() - start) / steps, flush=True)
"""
WAYS = ("untraced", "catch", "mode", "anomaly")


def step_times(model):
    """The four ways take turns, a step each."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    children = {
        way: subprocess.Popen(
            [PROGRAM, "catch"] * (way == "catch") + [newest_python(), "-c", TRAINING, model, way],
            text=True,
            **pipes,
        )
        for way in WAYS
    }
    times = {way: [] for way in WAYS}
    for _ in range(11):
        for way, child in children.items():
            print(file=child.stdin, flush=True)
            times[way].append(float(child.stdout.readline()))
    for child in children.values():
        child.communicate()
        assert child.returncode == 0
    return {way: statistics.median(each[2:]) for way, each in times.items()}


def catch(_gdb):
    for model, targets in (("transformer", (1, 1.5)), ("tiny model", (float("inf"),) * 2)):
        times = step_times(model)
        yield Ratio(
            f"{model}: catch / TorchDispatchMode", times["catch"], times["mode"], targets[0]
        )
        yield Ratio(f"{model}: catch / untraced", times["catch"], times["untraced"], targets[1])
        yield Ratio(f"{model}: TorchDispatchMode / untraced", times["mode"], times["untraced"])
        yield Ratio(f"{model}: detect_anomaly / untraced", times["anomaly"], times["untraced"])


BENCHMARKS = {"catch": catch}
