"""The operators' debug info: writing it, and loading it from the cache."""

import json
import statistics

from harness import DEBIAN_PYTHON
from measure import Ratio, newest_python, with_timer

# Times all that is done for PyTorch's libraries: the program, and gdb's reading of the files.
IN_GDB = """
from tensorpeek_gdb import debug_info
spent, add_to = [], debug_info.add_to
def timed(objfile):
    began = clock()
    add_to(objfile)
    spent.append(clock() - began if objfile.owner is None else 0)
debug_info.add_to = timed
gdb.execute("break at::native::negative")
began = clock()
gdb.execute("run")
print(json.dumps([sum(spent), clock() - began]), file=open("times", "w"), flush=True)
"""
SCRIPT = "import torch; torch.ones(2).negative()"


def times(gdb, python, setting):
    """The time that went into the debug info, and that for reaching the breakpoint."""
    (gdb.home / "timed.py").write_text(IN_GDB)
    commands = [f"set tensor debug-info {setting}", with_timer(gdb), "source timed.py", "p self"]
    out = gdb.run(commands, "--args", python, "-c", SCRIPT)
    assert ("Tensor(" in out["p self"]) == (setting == "on"), out.text
    return json.loads((gdb.home / "times").read_text())


def debug_info(gdb):
    gdb.forget_debug_info()
    for label, python in {"Debian": DEBIAN_PYTHON, "newest": newest_python()}.items():
        rounds = []
        for _ in range(3):
            for path in gdb.debug_info.glob("*"):
                path.unlink()
            bare, made = times(gdb, python, "off")[1], times(gdb, python, "on")[0]
            rounds.append((bare, made, *times(gdb, python, "on")))
        bare, made, loaded, whole = map(statistics.median, zip(*rounds))
        yield Ratio(f"{label}: making and loading it / reaching a breakpoint", made, bare, 0.5)
        yield Ratio(f"{label}: loading it from the cache / the same", loaded, bare, 0.1)
        yield Ratio(f"{label}: reaching the breakpoint with it / without", whole, bare)


BENCHMARKS = {"debug-info": debug_info}
