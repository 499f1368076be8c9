"""tensorpeek list on a core, beside one read of the file; and how long it stops a process."""

import os
import statistics
import subprocess
import time

from harness import BUILD, DEBIAN_PYTHON, SOURCES, run
from measure import Ratio
from postmortem import running

# The bulk is random bytes that no tensor owns, so all of it must be searched.
DEBUGGEE = """
import os, signal, sys, time, torch
net = torch.nn.Sequential(*(torch.nn.Linear(8, 8) for _ in range(100)))
net(torch.ones(8)).sum().backward()
size = (int(sys.argv[1]) << 30) - (140 << 20)
bulk = torch.ones(size // 4) if sys.argv[2] == "tensors" else os.urandom(1 << 20) * (size >> 20)
if sys.argv[3] == "core":
    os.kill(os.getpid(), signal.SIGTRAP)
print(flush=True)
last = time.monotonic()
while True:
    last, before = time.monotonic(), last
    if last - before > 0.01:
        print(last - before, flush=True)
"""


def timed(*command):
    """Seconds, and the peak of memory in MiB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = status
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(gdb, gibibytes, bulk):
    core = gdb.home / "core"
    gdb.run(["run", "gcore core"], "--args", DEBIAN_PYTHON, "-c", DEBUGGEE, gibibytes, bulk, "core")
    with open(core) as file:
        os.fsync(file.fileno())
    ours, reads = [], []
    for _ in range(9 if gibibytes == 1 else 3):
        reads.append(timed("dd", f"if={core}", "bs=256K", "status=none")[0])
        ours.append(timed(BUILD / "bin/tensorpeek", "list", "--core", core))
    core.unlink()
    seconds, memory = zip(*ours)
    return statistics.median(seconds), statistics.median(reads), max(memory)


def listing(gdb):
    small, large = measure(gdb, 1, "bytes"), measure(gdb, 10, "bytes")
    yield Ratio("list a 1 GiB core of other data / read it", *small[:2], 2)
    yield Ratio("list a 1 GiB core of tensors / read it", *measure(gdb, 1, "tensors")[:2], 2)
    yield Ratio("10 GiB / ten times 1 GiB", large[0], 10 * small[0], 1.25)
    verdict = "met" if large[2] < 1.25 * small[2] else "MISSED"
    print(f"peak memory: {small[2]:.0f} MiB, and {large[2]:.0f} at 10 GiB; target flat: {verdict}")

    line = [DEBIAN_PYTHON, "-c", DEBUGGEE, "10", "tensors", "live"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        whole = timed(BUILD / "bin/tensorpeek", "list", "--pid", str(child.pid))[0]
        time.sleep(0.1)
        child.kill()
        yield Ratio(
            "list a 10 GiB process: its stop / the whole", max(map(float, child.stdout)), whole
        )


def sanitized(gdb):
    """The same small program with and without AddressSanitizer, whose shadow is 14 TiB."""
    seconds = []
    for flags in (["-fsanitize=address"], []):
        program = gdb.home / "racing"
        source = SOURCES / "racing.cpp"
        flags += ["-std=c++17", "-I/usr/include/torch/csrc/api/include"]
        run("g++", *flags, source, "-ltorch_cpu", "-lc10", "-o", program)
        with running(gdb, "wait", python=program) as (child, _):
            line = [BUILD / "bin/tensorpeek", "list", "--pid", str(child.pid)]
            seconds.append(statistics.median(timed(*line)[0] for _ in range(9)))
    yield Ratio("list with AddressSanitizer / without", *seconds, 10)


BENCHMARKS = {"list": listing, "sanitized": sanitized}
