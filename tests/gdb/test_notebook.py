"""tensorpeek.notebook, in a real Jupyter kernel."""

import contextlib
import html
import json
import os
import re
import signal
import subprocess
import threading
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from conftest import installed, require
from harness import FIXTURES, ROOT, run, stop
from postmortem import PROGRAM

ATTENTION = FIXTURES / "attention"
START = f"from tensorpeek import notebook; gdb = notebook.start({str(ATTENTION)!r}"
NO_SYMBOLS = "commands='set auto-solib-add off'"


def environment(gdb):
    return {
        **gdb.env,
        "PATH": f"{PROGRAM.parent}:{gdb.env['PATH']}",
        "PYTHONPATH": str(ROOT / "python"),
    }


@pytest.fixture
def manager(gdb, monkeypatch):
    require(
        find_spec("nbclient") and find_spec("ipykernel"),
        "Debian's python3-nbclient and python3-ipykernel",
    )
    from jupyter_client import KernelManager

    folder = gdb.home / "kernels/tested"
    folder.mkdir(parents=True)
    line = [
        str(installed("notebook", "bin/python")),
        "-B",
        "-m",
        "ipykernel",
        "-f",
        "{connection_file}",
        # After an error the kernel drops the cells that arrive soon. Make that certain, not rare.
        "--IPythonKernel.stop_on_error_timeout=5",
    ]
    env = environment(gdb)
    (folder / "kernel.json").write_text(
        json.dumps({"argv": line, "display_name": "", "language": "python", "env": env})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(gdb.home))
    manager = KernelManager(kernel_name="tested")
    yield manager
    if manager.has_kernel:
        manager.shutdown_kernel(now=True)


class Kernel:
    def __init__(self, manager, home):
        manager.start_kernel(cwd=str(home))
        self.manager, self.client = manager, manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(60)

    def run(self, code, typed=(), when=None, then=None):
        """The last state of each display, then the other outputs; `then` runs once `when` shows."""
        shown, others, answers, actions = {}, [], iter(typed), [then]

        def on_output(message):
            content = message["content"]
            text = content.get("data", {}).get(
                "text/plain", content.get("text", content.get("evalue"))
            )
            if content.get("transient"):
                shown[content["transient"]["display_id"]] = text
            elif text is not None:
                others.append(text)
            if when and text and when in text and actions:
                actions.pop()()

        reply = self.client.execute_interactive(
            code,
            timeout=120,
            stop_on_error=False,
            output_hook=on_output,
            allow_stdin=True,
            stdin_hook=lambda _: self.client.input(next(answers)),
        )
        assert reply["content"]["status"] != "aborted"
        return [*shown.values(), *others]


def descendants(pid):
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [each for child in children.split() for each in (int(child), *descendants(child))]


def state(pid):
    """One that is gone counts as a zombie."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2][1]
    return "Z"


def all_reach(wanted, pids):
    assert pids
    deadline = time.monotonic() + 20
    while any(state(pid) != wanted for pid in pids):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def test_the_example_notebook(manager, gdb, browser):
    import nbclient
    import nbformat

    (gdb.home / "examples").mkdir()
    (gdb.home / "build").symlink_to(FIXTURES.parent)
    book = nbformat.read(ROOT / "examples/attention.ipynb", 4)
    kernel = Kernel(manager, gdb.home / "examples")
    assert stop("attention") in book.cells[1].source
    nbclient.NotebookClient(book, km=manager, timeout=120).execute()
    cells = [
        [each.data for each in cell.outputs] for cell in book.cells if cell.cell_type == "code"
    ]
    assert "nan:   48 (first at [29, 0])" in cells[1][1]["text/plain"]
    assert "[-inf, -inf, -inf, -inf]" in cells[1][1]["text/plain"]
    assert cells[2][-1]["text/plain"] == "[29]"
    assert "main" in cells[3][0]["text/plain"]
    assert "#0  attend (queries=Tensor(shape=[48, 16]" in cells[3][1]["text/plain"]
    assert re.search("16 NaNs.*exited normally", cells[4][1]["text/plain"], re.DOTALL)
    assert descendants(kernel.run("import os; os.getpid()")[0]) == []

    (gdb.home / "cell.html").write_text("".join(each["text/html"] for each in cells[0]))
    browser.get((gdb.home / "cell.html").as_uri())
    view, log = (browser.find_element("css selector", each) for each in ("iframe", "pre"))
    assert log.location["y"] > view.location["y"]
    assert html.unescape(log.text).endswith("// stop: attention")
    browser.switch_to.frame(view)
    assert "weights.matmul" in browser.find_element("css selector", ".current").text


def test_the_prompt_its_interruption_and_the_core_that_it_wrote(manager, gdb):
    kernel = Kernel(manager, gdb.home)
    kernel.run(f"{START}, '--forever', breakpoints={stop('attention')!r})")
    typed = ["up", "list", "p argc", "down", "p nothing", "python", "echo <b>\\n", "gcore core", ""]
    frame, log = kernel.run("gdb.interact()", typed)
    assert frame.startswith("#0  attend")
    for words in ("#1 ", "Head head{", "= 2\n", 'No symbol "nothing"', "<b>", "Saved corefile"):
        assert words in log
    assert log.count('No symbol "nothing"') == 1
    assert kernel.run("gdb('set var scale = 7')")[0].startswith("#0  attend")
    assert kernel.run("gdb('shell cat'); gdb('shell'); gdb.p('scale')")[1].endswith(" = 7\n")
    assert "not a tensor" in kernel.run("gdb.array('scale')")[0]

    # Nearly all of this time goes into drawing.
    stepping = "for _ in range(3000): gdb('frame')\nprint('not interrupted')"
    soon = threading.Timer(1, manager.interrupt_kernel).start
    shown = kernel.run(stepping, when="(gdb) frame", then=soon)
    assert "not interrupted\n" not in shown

    # The second stop looks just like the first.
    for _ in range(2):
        again = f"gdb('jump {stop('attention')}')"
        assert kernel.run(again)[0].startswith("#0  attend")

    endless = "while True: gdb.continue_()"
    log = kernel.run(endless, when="16 NaNs", then=manager.interrupt_kernel)[1]
    assert "SIGINT" in log
    assert kernel.run(
        "gdb.execute('frame function main'); gdb.array('tokens[:2, 0]').round(2)"
    ) == ["array([0.  , 0.84], dtype=float32)"]
    pid = kernel.run("import os; os.getpid()")[0]
    started = descendants(pid)
    kernel.run("gdb.interact()", ["quit"])
    assert len(started) == 2 and all_reach("Z", started)
    assert kernel.run("gdb.up()")[-1] == "gdb has ended"

    code = f"with notebook.open_core({str(ATTENTION)!r}, 'core') as dead:\n"
    code += "    print(dead.array('weights').shape)"
    shown = kernel.run(code)
    assert (shown[0][:10], shown[-1]) == ("#0  attend", "(48, 48)\n")
    assert "No such file" in "".join(kernel.run("notebook.start('./missing')"))


def test_attaching(manager, gdb):
    kernel = Kernel(manager, gdb.home)
    pid = kernel.run("import os; from tensorpeek import notebook; os.getpid()")[0]
    line = ["stdbuf", "-oL", ATTENTION, "--forever"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as child:

        def once_running():
            assert all_reach("R", [child.pid])
            manager.interrupt_kernel()

        try:
            assert child.stdout.readline() == b"16 NaNs\n"
            kernel.run(f"gdb = notebook.attach({child.pid})")
            assert "SIGINT" in kernel.run("gdb.continue_()", when="continue", then=once_running)[1]
            code = f"gdb.quit(); lost = notebook.attach({child.pid}, {NO_SYMBOLS}); del lost"
            assert kernel.run(code)[0].startswith("#0 ")
            assert (descendants(pid), child.poll()) == ([], None)
        finally:
            manager.shutdown_kernel(now=True)  # A traced child cannot be waited for.
            child.kill()


def test_no_gdb_outlives_a_killed_kernel(manager, gdb):
    kernel = Kernel(manager, gdb.home)
    pid = int(kernel.run("import os; os.getpid()")[0])
    kernel.run(f"{START}, '--forever', breakpoints=[{stop('attention')!r}], {NO_SYMBOLS})")
    started = descendants(pid)
    kernel.client.execute("gdb.continue_()")
    assert all_reach("R", started[1:])
    os.kill(pid, signal.SIGKILL)
    assert len(started) == 2 and all_reach("Z", started)


# The interrupt comes at the last moment at which it is still passed on to gdb.
LATE_INTERRUPT = """
import signal, time
from tensorpeek import notebook
gdb, set_handler = notebook.Debugger(), signal.signal
def interrupt_first(number, handler):
    if handler is signal.default_int_handler:
        signal.signal = set_handler
        signal.raise_signal(number)
        time.sleep(0.2)
    return set_handler(number, handler)
signal.signal = interrupt_first
try:
    gdb.execute("output 1")
except KeyboardInterrupt:
    print("interrupted")
print(repr(gdb.execute("output 6 * 7")))
signal.signal = interrupt_first
try:
    notebook.Debugger()
except KeyboardInterrupt:
    print("not started")
"""


def test_a_late_interrupt_is_kept_and_spoils_nothing(gdb):
    done = run(installed("notebook", "bin/python"), "-Bc", LATE_INTERRUPT, env=environment(gdb))
    assert done.stdout.splitlines() == ["interrupted", "'42'", "not started"]


CATCHING = """
from tensorpeek import notebook
gdb = notebook.start("/usr/bin/python3", "one.py", commands="tensor catch")
print(gdb.array("self").tolist(), gdb.array("result").tolist(), gdb.array("x").tolist())
"""


def test_stopping_at_the_first_nan(gdb):
    (gdb.home / "one.py").write_text("import torch\nx = torch.tensor([4.0, -1])\nx.sqrt()\n")
    python = installed("notebook", "bin/python")
    text = run(python, "-Bc", CATCHING, env=environment(gdb), cwd=gdb.home).stdout
    assert "First NaN: aten::sqrt, at one.py:3 in <module>" in text
    assert text.endswith("[4.0, -1.0] [2.0, nan] [4.0, -1.0]\n")
