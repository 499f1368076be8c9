"""What the benchmarks share."""

from typing import NamedTuple

from harness import DEBIAN_PYTHON, ROOT, env_prefix, run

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
    def value(self):
        return self.ours / self.baseline

    @property
    def met(self):
        return self.value <= self.most

    def __str__(self):
        figures = f"{self.ours * 1e3:9.3f} ms /{self.baseline * 1e3:9.3f} ms"
        verdict = f"target {self.most:g}: {'met' if self.met else 'MISSED'}"
        verdict = "" if self.most == float("inf") else verdict
        return f"{self.what:58}{figures} = {self.value:6.3f}  {verdict}"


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


def newest_python():
    """The Python with PyPI's newest PyTorch and NumPy if those are installed, or else Debian's."""
    releases = run("bash", "-c", ". tools/releases.sh; echo $PYPI_RELEASES", cwd=ROOT).stdout
    name = f"pypi-{releases.split()[-1]}"
    if (env_prefix(name) / ".complete").exists():
        return env_prefix(name) / "bin/python"
    print(f"NOT RUN on the newest PyTorch and NumPy: needs `tools/make-env {name}`")
    return DEBIAN_PYTHON
