"""What an IDE waits for."""

import statistics
import time

from clients import Mi
from harness import FIXTURES
from measure import Ratio


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def first_children(gdb):
    with Mi(gdb, FIXTURES / "companions-gcc-O0") as mi:
        mi.go("explore")

        def unfold(name):
            # Both have 1000 rows, in ten ranges.
            ranges = [child for key, child in mi.children(mi.create(name)).items() if ".." in key]
            listings = [f'-var-list-children --simple-values "{each["name"]}"' for each in ranges]
            mi.console("set tensor precision 4")  # Which drops the texts that were kept.
            return timed(lambda: [mi.ask_raw(each) for each in listings])

        pairs = [(unfold("billion"), unfold("thousand")) for _ in range(9)]
    yield Ratio("1000 children: 1e9 elements / 1e3", *map(statistics.median, zip(*pairs)), 2)


def look(mi):
    """As VS Code does it: list the locals, then make each anew and delete it."""
    for variable in mi.ask("-stack-list-variables 0")["variables"]:
        mi.ask_raw(f'-var-create v * "{variable["name"]}"')
        mi.ask_raw("-var-delete v")


def refresh(gdb):
    program = FIXTURES / "crowd"
    with Mi(gdb, program) as ours, Mi(gdb, program, pretty=False) as plain:
        times = {ours: [], plain: []}
        for mi in times:
            mi.go("crowd")
        for _ in range(60):
            for mi, samples in times.items():
                mi.resume("-exec-next")
                samples.append(timed(lambda mi=mi: look(mi)))
    yield Ratio(
        "50 tensors after a step: printers on / off", *map(statistics.median, times.values()), 3
    )


def large_view(gdb):
    """128 tensors of 8 MiB would each fit in the budget. `stats` of two is what it allows."""
    with Mi(gdb, FIXTURES / "crowd", "large") as mi:
        mi.go("large")
        rounds = []
        for _ in range(30):
            times = []
            for column in ("short", "long"):
                mi.console(f"set tensor column {column}")
                mi.resume("-exec-next")
                times.append(timed(lambda: mi.children(mi.create("large"))))
            rounds.append((*times, timed(lambda: mi.console("tensor stats budget"))))
    short, long, budget = map(statistics.median, zip(*rounds))
    yield Ratio("1 GiB in view: the time added / `stats` of the budget", short - long, budget, 1)


BENCHMARKS = {"children": first_children, "refresh": refresh, "large-view": large_view}
