"""Printing, the first print, and gdb's start."""

import json
import statistics
import time

from harness import DEBIAN_PYTHON, FIXTURES, run, start
from measure import TIMER, Ratio, pythons, with_timer

DEBUGGEE = f"""{TIMER}
import os, signal, torch
shapes = dict(small=(3, 4), large=(1000, 1000), huge=(10000, 10000))
tensors = {{name: torch.randn(shape) for name, shape in shapes.items()}}
facts = {{name: (t._cdata, median(lambda: repr(t), 300)) for name, t in tensors.items()}}
json.dump(facts, open("facts", "w"))
os.kill(os.getpid(), signal.SIGTRAP)
"""

IN_GDB = """
facts = json.load(open("facts"))
def cost(command, count=300):
    assert "tensor([[" in gdb.execute(command, to_string=True)
    return median(lambda: gdb.execute(command, to_string=True), count)
def ours():
    print(json.dumps({name: cost(f"torch-tensor-repr {facts[name][0]}") for name in facts}))
def helper():
    # pytorch-gdb's call, with the function looked up only once.
    function = int(gdb.parse_and_eval("(long) &'torch::gdb::tensor_repr'"))
    slot = int(gdb.parse_and_eval("(long) malloc(8)"))
    def call(impl):
        # The helper takes its argument by value, and may consume it.
        return f"p (*(long *) {slot} = {impl}, ((char *(*)(long)) {function})({slot}))"
    print(json.dumps({name: cost(call(impl), 20) for name, (impl, _) in facts.items()}))
"""


def warm_repr(gdb):
    (gdb.home / "costs.py").write_text(IN_GDB)
    for label, python in pythons():
        commands = ["run", with_timer(gdb), "source costs.py", "python ours()"]
        if python == DEBIAN_PYTHON:  # Later releases have dropped the helper.
            gdb.startup = []
            commands += ["python helper()"]
        out = gdb.run(commands, "--args", python, "-c", DEBUGGEE)
        ours, facts = out.json("python ours()"), json.loads((gdb.home / "facts").read_text())
        for name, shape in (("small", "3x4"), ("large", "1000x1000")):
            yield Ratio(
                f"{label}: torch-tensor-repr / repr(), {shape}", ours[name], facts[name][1], 1
            )
            if python == DEBIAN_PYTHON:
                helper = out.json("python helper()")[name]
                yield Ratio(
                    f"{label}: pytorch-gdb's helper / repr(), {shape}", helper, facts[name][1]
                )
        yield Ratio(f"{label}: 1e8 elements / 1e6", ours["huge"], ours["large"], 1.2)


def first_print(gdb):
    scenes = FIXTURES / "scenes-gcc-O0"
    for origin in ("shipped", "probe"):
        if origin == "probe":
            gdb.hide_layouts()
            run(gdb.prefix / "bin/tensorpeek", "layout", "--parts", "core", "/usr", env=gdb.env)
        report = "python print(json.dumps([clock() - stopped, stopped - began]))"
        commands = [with_timer(gdb), "set print frame-arguments none", "python began = clock()"]
        commands += [f"file {scenes}", *start("arguments"), "python stopped = clock()"]
        out = gdb.run([*commands, "p self", report, "tensor info -json self"])
        assert out.json("tensor info -json self")["layout_origin"] == origin
        yield Ratio(f"first print, layout: {origin} / reaching the stop", *out.json(report), 0.1)


def start_up(gdb):
    loader = gdb.prefix / "share/tensorpeek/tensorpeek-gdb.py"
    times = {(): [], ("-ix", loader): []}
    for _ in range(151):
        for extra, samples in times.items():
            began = time.perf_counter()
            run(gdb.program, "-nx", "-batch", *extra, env=gdb.env)
            samples.append(time.perf_counter() - began)
    bare, loaded = map(statistics.median, times.values())
    yield Ratio("gdb's start with the printers / without", loaded, bare, 1.05)


BENCHMARKS = {"repr": warm_repr, "first-print": first_print, "start": start_up}
