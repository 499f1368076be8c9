"""What the benchmarks share."""

from typing import NamedTuple

from harness import DEBIAN_PYTHON, env_prefix

# Defines median(action, count) and clock in gdb, or in a debuggee.
TIMER = """
import json, statistics
from time import perf_counter as clock
def median(action, count):
    times = []
    for _ in range(count):
        start = clock()
        action()
        times.append(clock() - start)
    return statistics.median(times)
"""


class Ratio(NamedTuple):
    what: str
    ours: float
    baseline: float
    most: float = float("inf")

    @property
    def met(self):
        return self.ours / self.baseline <= self.most

    def __str__(self):
        figures = f"{self.ours * 1e3:9.3f} ms /{self.baseline * 1e3:9.3f} ms"
        verdict = f"target {self.most:g}: {'met' if self.met else 'MISSED'}"
        verdict = "" if self.most == float("inf") else verdict
        return f"{self.what:58}{figures} = {self.ours / self.baseline:6.3f}  {verdict}"


def with_timer(gdb):
    (gdb.home / "timer.py").write_text(TIMER)
    return "source timer.py"


def pythons():
    yield "Debian", DEBIAN_PYTHON
    recent = env_prefix("recent")
    if (recent / "bin/python").exists():
        yield recent.name, recent / "bin/python"
    else:
        print("NOT RUN on a recent release: needs `tools/make-env recent`")
