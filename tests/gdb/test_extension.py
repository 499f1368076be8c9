"""What docs/extensions.md says."""

import re

from harness import DEBIAN_PYTHON, FIXTURES, ROOT, SOURCES, run, stop

SCRIPT = """
import torch
torch.ops.load_library("{}")
torch.set_num_threads(2)
torch.ops.mine.tripled(torch.arange(6.0).view(2, 3))
torch.ops.mine.tripled(torch.ones(3))
"""


def test_the_commands_on_the_page(gdb):
    page = (ROOT / "docs/extensions.md").read_text()
    commands = re.findall(r"^\(gdb\) (.*)", page, re.MULTILINE)
    script = SCRIPT.format(FIXTURES / "own_extension.so")
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", script)
    assert re.search(r"Thread [2-9] .* triple<float> \(data=0x\w+, begin=3, end=6\)", out["run"])
    assert re.search(r"\[2, 3\] +float32 +cpu +\[1, 1\]", out["tensor which &data[i]"])
    assert "(exception thrown)" in out["continue"]
    assert out["p input"] == "Tensor(shape=[3], dtype=float32) [1., 1., 1.]"


def test_a_breakpoint_inside_dispatch_misses_and_openmp_needs_its_flag(gdb):
    run(
        "g++",
        "-std=c++17",
        "-g",
        "-shared",
        "-fPIC",
        SOURCES / "own_extension.cpp",
        "-ltorch_cpu",
        "-lc10",
        "-o",
        gdb.home / "serial.so",
    )
    commands = [f"break {stop('in_dispatch')}", "break triple<float>", "run", "up 2", "continue"]
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", SCRIPT.format("./serial.so"))
    assert "Breakpoint 2, triple<float>" in out["run"]
    assert "begin=0, end=6" in out["run"]
    assert re.search(r"Breakpoint 1, tripled .*\n\d+\s+return output;", out["continue"])
