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
            # Both have 1000 rows under one range.
            (rows,) = [child for key, child in mi.children(mi.create(name)).items() if ".." in key]
            return timed(
                lambda: mi.ask_raw(f'-var-list-children --simple-values "{rows["name"]}" 0 1000')
            )

        pairs = [(unfold("billion"), unfold("thousand")) for _ in range(9)]
    yield Ratio("1000 children: 1e9 elements / 1e3", *map(statistics.median, zip(*pairs)), 2)


def refresh(gdb):
    """As VS Code does it: list the locals, then make each anew and delete it."""

    def look(mi):
        for variable in mi.ask("-stack-list-variables 0")["variables"]:
            mi.ask_raw(f'-var-create v * "{variable["name"]}"')
            mi.ask_raw("-var-delete v")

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


BENCHMARKS = {"children": first_children, "refresh": refresh}
