"""`tensorpeek gdb -i=dap`, by itself and in real VS Code with the launch.json of docs/ides.md."""

import contextlib
import json
import os
import re
import shutil
import subprocess

import pytest
import vscode
from harness import BUILD, DEBIAN_PYTHON, FIXTURES, ROOT, SOURCES, stop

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
        window.resize(1100, 860)
        window.start("C++ program")
        window.row("Arguments", "self", value="float64[4] [1., 2., 3., 4.]")
        window.fold_pane("Call Stack")
        window.fold_pane("Breakpoints")
        window.move_watch_pane(444)
        window.fold("Arguments")
        window.unfold("Locals")
        assert "nan" in window.row("loss")["value"].lower()
        assert window.row("act")["value"].startswith("1 NaN: float32[8, 64, 64] 0..32767")
        window.unfold("act")
        assert window.row("act", "[5]")["value"].startswith("1 NaN: [64, 64] 20480..24575")
        window.watch("y[:, 2]", "float32[2] [-2.5000, -5.5000]")
        window.watch("y[1, 0]", "-3.5")
        window.watch("y.sizes()", "[2, 3]")
        if picture := os.environ.get("TENSORPEEK_PICTURE"):  # For tools/make-ide-picture.
            window.select("act", "[5]")
            window.browser.save_screenshot(picture)

        window.watch('$tensor_slice(y, "1, :2")', "float32[2] [-3.5000, -4.5000]")
        window.watch("loss.item()", "nan")
        window.fold_pane("Watch")
        window.resize(1100, 2400)
        window.unfold("act", "[5]")
        assert window.row("[5]", "[20]")["value"].startswith("1 NaN: [64]")
        window.unfold("[5]", "[20]")
        assert window.row("[20]", "[33]")["value"].startswith("nan")
        window.row("[20]", "[32]", value="21792", unfolded=None)

        window.command("Debug: Step Over")
        assert "[10., 11., nan, 13.]" in window.row("bad", changed=True)["value"]
        window.row("weights", changed=False)
        window.row("[5]", "[20]", "[33]")  # What was unfolded stays so.


def test_a_gdb_that_is_too_old_and_an_extension_under_python(open_vscode, gdb):
    launch = launch_json("tensorpeek")
    launch["configurations"][0]["gdb"] = gdb.program
    launch["configurations"][1]["tensorpeek"] = str(BUILD / "bin/tensorpeek")
    with open_vscode("in_dispatch", launch) as window:
        window.add_breakpoint()
        if gdb.version < 14:
            window.start("C++ program")
            window.find(".monaco-dialog-box", "needs gdb 14 or newer")
            window.click(".monaco-dialog-box .monaco-button", "Cancel")
        window.start("Extension under Python")
        window.resize(1100, 1400)
        assert window.row("input")["value"].startswith("float32[2, 3] [[0., 1., 2.]")


def initialize(gdb):
    """Gives an adapter its first and last request. Its stdout must hold nothing but messages."""
    requests = b""
    for number, command in enumerate(("initialize", "disconnect"), 1):
        request = {"seq": number, "type": "request", "command": command}
        body = json.dumps({**request, "arguments": {"adapterID": "test"}}).encode()
        requests += b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
    line = [BUILD / "bin/tensorpeek", "gdb", "-i=dap"]
    done = subprocess.run(line, input=requests, capture_output=True, env=gdb.env, timeout=300)
    messages, rest = [], done.stdout
    while rest:
        header = re.match(rb"Content-Length: (\d+)\r\n\r\n", rest)
        assert header, rest
        end = header.end() + int(header[1])
        messages.append(json.loads(rest[header.end() : end]))
        rest = rest[end:]
    (response,) = [each for each in messages if each.get("request_seq") == 1]
    return response, done


def test_the_adapter_writes_only_messages(newest_gdb):
    assert initialize(newest_gdb)[0]["success"]


def test_an_old_gdb_is_refused_in_words(gdb):
    response, done = initialize(gdb)
    assert response["success"] == (gdb.version >= 14)
    if gdb.version < 14:
        assert "needs gdb 14 or newer" in response["message"]
        assert (done.returncode != 0, response["message"] in done.stderr.decode()) == (True, True)
