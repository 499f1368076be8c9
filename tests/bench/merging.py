"""`job --merge` of many ranks, beside an eighth as many."""

from jobs import generate
from measure import Ratio
from postmortem import PROGRAM
from python_side import median_time


def merge(gdb):
    times = [
        median_time(PROGRAM, "job", "--merge", *generate(gdb.home / str(size), size))
        for size in (512, 4096)
    ]
    yield Ratio("merging 4,096 ranks / eight times 512", times[1], 8 * times[0], 1.25)


BENCHMARKS = {"merge": merge}
