"""`tensorpeek gdb -i=dap`, by itself and in real VS Code with the launch.json of docs/ides.md."""

import contextlib
import json
import os
import re
import shutil

import pytest
import vscode
from harness import BUILD, DEBIAN_PYTHON, FIXTURES, ROOT, SOURCES, stop
from vscode import WATCHES

TRAIN = """
import torch
torch.ops.load_library("{}")
torch.ops.mine.tripled(torch.arange(6.0).view(2, 3))
"""


def launch_json(debugger):
    blocks = re.findall(r"```json\n(.*?)```", (ROOT / "docs/ides.md").read_text(), re.DOTALL)
    (block,) = [each for each in blocks if f'"type": "{debugger}"' in each]
    return json.loads(block)


@pytest.fixture
def project(newest_gdb):
    """A folder with the files that the page's launch.json names."""
    folder = newest_gdb.home / "project"
    for name in ("build", ".venv/bin", "fixtures"):
        (folder / name).mkdir(parents=True)
    for name in ("glance.cpp", "own_extension.cpp"):
        shutil.copy(SOURCES / name, folder / "fixtures")
    (folder / "build/app").symlink_to(FIXTURES / "glance-gcc-O0")
    (folder / ".venv/bin/python").symlink_to(DEBIAN_PYTHON)
    (folder / "train.py").write_text(TRAIN.format(FIXTURES / "own_extension.so"))
    commands = [f"directory {folder}", *newest_gdb.startup[1:]]
    (newest_gdb.home / ".gdbinit").write_text("\n".join(commands) + "\n")
    return folder


@pytest.fixture
def open_vscode(newest_gdb, project, vscode_prefix, loopback_browser):
    """Opens VS Code at a marked line. It finds tensorpeek and gdb on PATH."""
    env = {**newest_gdb.env, "PATH": f"{BUILD}/bin:{newest_gdb.env['PATH']}"}

    @contextlib.contextmanager
    def open_at(name, launch):
        with vscode.server(vscode_prefix, newest_gdb.home, env) as address:
            location = f"fixtures/{stop(name)}"
            try:
                yield vscode.Window(loopback_browser, address, project, launch, location)
            finally:
                loopback_browser.save_screenshot(str(newest_gdb.home / "last.png"))

    return open_at


def test_vs_code_leads_to_the_nan(open_vscode):
    with open_vscode("glance", launch_json("tensorpeek")) as window:
        window.add_breakpoint()
        window.resize(1400, 2400)
        window.start("C++ program")
        window.fold_pane("Call Stack")
        window.fold_pane("Breakpoints")
        window.unfold("Locals")
        for expression in ("y[1]", "y.sizes()"):
            window.watch(expression)
        window.unfold("act")
        window.unfold("act", "[5]")
        window.unfold("[5]", "[20]")
        window.row("[20]", "[33]")
        for view in (vscode.VARIABLES, WATCHES):
            print([(row["name"], row["value"]) for row in window.rows(view)])


def test_an_extension_under_python_and_a_gdb_that_is_too_old(open_vscode, gdb):
    launch = launch_json("tensorpeek")
    launch["configurations"][0]["gdb"] = gdb.program
    with open_vscode("in_dispatch", launch) as window:
        window.add_breakpoint()
        window.start("C++ program")
        window.find(".monaco-dialog-box", "needs gdb 14 or newer")
