"""tensor stats beside NumPy, PyTorch and a bare copy of the bytes."""

import json
import os

from harness import BUILD, DEBIAN_PYTHON
from measure import TIMER, Ratio, with_timer

THREADS = len(os.sched_getaffinity(0))

DEBUGGEE = f"""{TIMER}
import os, signal, numpy as np, torch
torch.set_num_threads({THREADS})
def filled(dtype, gibibytes=1):
    row = (torch.randn(1 << 14) * 100).to(dtype)
    return row.repeat((gibibytes << 30) // (row.numel() * row.element_size()), 1)
def figures(library, x, **bessel):
    return (library.isnan(x).sum(), library.isinf(x).sum(), (x == 0).sum(), x.min(), x.max(),
            x.mean(), x.std(**bessel))
def stop(x):
    size = x.numel() * x.element_size()
    json.dump([x._cdata, x.data_ptr(), size], open("subject", "w"))
    os.kill(os.getpid(), signal.SIGTRAP)
x = filled(torch.float32)
peers = [median(lambda: figures(np, x.numpy(), ddof=1), 3), median(lambda: figures(torch, x), 3)]
json.dump(peers, open("peers", "w"))
stop(x)
stop(x.t())
del x
for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int64):
    stop(filled(dtype))
stop(filled(torch.float32, 10))
"""

IN_GDB = f"""
import re, subprocess
def kibibytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
def measure():
    impl, data, size = json.load(open("subject"))
    copy = ["{BUILD}/bare-copy", *map(str, (gdb.selected_inferior().pid, data, size, {THREADS}))]
    gdb.execute(f"tensor info {{impl}}", to_string=True)
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")
    before, ours, copies = kibibytes("VmRSS"), [], []
    for _ in range(7 if size <= 1 << 30 else 3):
        ours.append(median(lambda: gdb.execute(f"tensor stats {{impl}}", to_string=True), 1))
        copies.append(float(subprocess.check_output(copy)))
    extra = kibibytes("VmHWM") - before
    print(json.dumps([statistics.median(ours), statistics.median(copies), extra]))
"""


def stats(gdb):
    (gdb.home / "scan.py").write_text(IN_GDB)
    del gdb.env["OMP_NUM_THREADS"]
    names = ["float32", "float32 transposed", "float16", "bfloat16", "float64", "int64", "10 GiB"]
    commands = ["run", with_timer(gdb), "source scan.py"]
    commands += ["python measure()", "continue"] * len(names)
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", DEBUGGEE)
    results = dict(zip(names, map(json.loads, out.all("python measure()"))))
    ours = results["float32"][0]
    for peer, seconds in zip(("NumPy", "PyTorch"), json.loads((gdb.home / "peers").read_text())):
        yield Ratio(f"1 GiB of float32: stats / {peer} in process", ours, seconds, 1 / 8)
    for name in names[:-1]:
        most = 1.5 if name == "float32" else 2.5
        yield Ratio(f"1 GiB of {name}: stats / copy, {THREADS} threads", *results[name][:2], most)
    yield Ratio("10 GiB / ten times 1 GiB", results["10 GiB"][0], 10 * ours, 1.25)
    extra = max(result[2] for result in results.values()) / 1024
    print(
        f"most extra memory in gdb: {extra:.1f} MiB; target 64: {'met' if extra < 64 else 'MISSED'}"
    )


BENCHMARKS = {"stats": stats}
