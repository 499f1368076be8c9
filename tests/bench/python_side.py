"""The census at scale, beside making the tensors and reading the heap; `stack` beside its peers."""

import contextlib
import os
import re
import statistics
import subprocess
from pathlib import Path

from harness import BUILD, env_prefix
from listing import timed
from measure import Ratio, newest_python
from postmortem import PROGRAM, running

DEBUGGEE = """
import sys, time, torch
tensors, dicts, views = map(int, sys.argv[1:4])
net = torch.nn.Linear(2, 2)
torch.ones(4)
start = time.perf_counter()
many = [torch.ones(4) for _ in range(tensors)]
seconds = time.perf_counter() - start
unrelated = [dict.fromkeys("abcdefghij") for _ in range(dicts)]
if sys.argv[4] == "hidden":
    unrelated[-1]["a"] = torch.ones(4)
base = torch.rand(1 << 24 if views else 1)
shared = [base[i:] for i in range(1, views)]
def wait(x, depth):
    if depth:
        return wait(x + 1, depth - 1)
    print(seconds, flush=True)
    sys.stdin.read()
wait(torch.ones(8, 8), 20)
"""


@contextlib.contextmanager
def debuggee(gdb, tensors=0, dicts=0, views=0, place="apart"):
    arguments = map(str, (tensors, dicts, views, place))
    with running(gdb, "-c", DEBUGGEE, *arguments, python=newest_python()) as (child, line):
        yield str(child.pid), float(line)


def median_time(*command, count=5):
    return statistics.median(timed(*command)[0] for _ in range(count))


def read_heap(pid):
    """The seconds to copy its private, writable mappings that have been used, on all processors."""
    seconds = 0
    pattern = r"^(\w+)-(\w+) rw-p .*\n(?:.*\n)*?Rss: +(\d+)"
    for start, _, resident in re.findall(pattern, Path(f"/proc/{pid}/smaps").read_text(), re.M):
        size = int(resident) >> 8 << 18
        if size:
            line = [BUILD / "bare-copy", pid, int(start, 16), size, os.cpu_count()]
            seconds += float(subprocess.check_output(list(map(str, line))))
    return seconds


def census(gdb):
    times = []
    for count in (200_000, 2_000_000):
        with debuggee(gdb, tensors=count) as (pid, creation):
            times.append(median_time(PROGRAM, "list", "--pid", pid, count=3))
            yield Ratio(f"list {count:,} tensors / creating them", times[-1], creation, 3)
    yield Ratio("2,000,000 tensors / ten times 200,000", times[1], 10 * times[0], 1.25)
    for place, target in (("apart", 3), ("hidden", 3)):
        with debuggee(gdb, dicts=2_000_000, place=place) as (pid, _):
            what = "list beside 2e6 dicts" if place == "apart" else "with a tensor in the last"
            heap = statistics.median(read_heap(pid) for _ in range(5))
            ours = median_time(PROGRAM, "list", "--pid", pid)
            yield Ratio(f"{what} / one read of the heap", ours, heap, target)
    times = []
    for views in (100, 1):
        with debuggee(gdb, views=views) as (pid, _):
            times.append(median_time(PROGRAM, "list", "--nan", "--pid", pid))
    yield Ratio("list --nan of 100 views of 64 MiB / of one", *times, 2)


def stack(gdb):
    peers = env_prefix("peers") / "bin"
    with debuggee(gdb, dicts=2_000_000) as (pid, _):
        ours = median_time(PROGRAM, "stack", "--locals", "--pid", pid, count=15)
        by_name = median_time(PROGRAM, "print", "x", "--pid", pid, count=15)
        yield Ratio(
            "print a local / list", by_name, median_time(PROGRAM, "list", "--pid", pid), 0.5
        )
        if not peers.exists():
            print("NOT RUN beside py-spy and pystack: needs `tools/make-env peers`")
            return
        for name, *line in (
            ("py-spy", "dump", "--locals", "-p"),
            ("pystack", "remote", "--locals"),
        ):
            version = subprocess.check_output([peers / name, "--version"], text=True).split()[-1]
            theirs = median_time(peers / name, *line, pid, count=15)
            yield Ratio(f"stack --locals / {name} {version}", ours, theirs, 1)


BENCHMARKS = {"census": census, "stack": stack}
