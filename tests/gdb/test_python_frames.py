"""Python's frames in `bt`, in the report and in the notebook."""

import json
import re
import signal
import subprocess
from pathlib import Path

import pytest
from clients import Dap, Mi
from conftest import installed
from harness import DEBIAN_PYTHON, SOURCES, run
from test_interrupts import TRIES, read_until
from test_notebook import environment
from test_report import LIT_LINE, cards, find, text_of

NESTED, LAYERS = SOURCES / "nested_calls.py", SOURCES / "layers.py"
STOPS = r"stops (count=7, text='é\n\x1b[1m')"
UNPLACED = "    <Python frames, whose place among the others is unknown:> ()"


def python_of(gdb):
    """Each gdb comes with a Python: 3.8, Debian's and 3.14."""
    return Path(gdb.executable).with_name("python3")


def python_lines(text):
    found = re.findall(r"^    (?:\S+\.)?(\S+) \(.*\) at (\S+):(\d+)$", text, re.MULTILINE)
    return [[name, file, int(line)] for name, file, line in found]


def c_lines(text):
    return re.findall(r"^#.*", text, re.MULTILINE)


def stacks(gdb):
    """As Python has them, the main thread's first."""
    return json.loads((gdb.home / "stacks.json").read_text())


def line_marked(word):
    lines = LAYERS.read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if line.endswith(f"# {word}"))


def check_stacks(gdb, text):
    threads = re.split(r"^Thread \d+ .*LWP (\d+).*:$", text, flags=re.MULTILINE)[1:]
    assert dict(zip(threads[::2], map(python_lines, threads[1::2]))) == stacks(gdb)
    assert UNPLACED not in text
    for host in re.findall(r"^(#.*)\n    ", text, re.MULTILINE):
        assert "_PyEval_EvalFrameDefault" in host


def test_bt_agrees_with_python_and_leaves_the_c_frames_as_they_were(each_gdb):
    gdb, every = each_gdb, "thread apply all bt"
    commands = ["run", every, "bt", "bt -no-filters", "bt 2", "bt -30", "bt full", "gcore core"]
    commands += ["frame 9", "set tensor python-frames off", "backtrace"]
    out = gdb.run(commands, "--args", python_of(gdb), NESTED, 12)
    check_stacks(gdb, out[every])
    assert c_lines(out["bt"]) == c_lines(out["bt -no-filters"])
    assert c_lines(out["bt 2"]) == c_lines(out["bt"])[:2]
    assert c_lines(out["bt -30"]) == c_lines(out["bt"])[-30:]
    assert out["bt"].endswith(out["bt -30"])
    assert c_lines(out["frame 9"]) == c_lines(out["bt"])[9:10]
    assert re.search(rf"    {re.escape(STOPS)} at .*\n +doubled = \[7, 7\]\n", out["bt full"])
    assert out["backtrace"] == out["bt -no-filters"]
    gdb.env["LC_ALL"] = "C"
    from_core = gdb.run([every], python_of(gdb), "core")[every]
    check_stacks(gdb, from_core)
    assert STOPS.replace("é", r"\xe9") in from_core


@pytest.mark.slow
@pytest.mark.parametrize("release", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14t", "3.15"])
def test_bt_on_the_other_pythons(gdb, release):
    python = installed(f"python-{release}", "bin/python")
    out = gdb.run(["run", "thread apply all bt"], "--args", python, NESTED, 12)
    check_stacks(gdb, out["thread apply all bt"])


def test_frames_whose_place_is_in_doubt_come_apart(gdb):
    """Up to 3.10, a loop that has just been entered has no Python frame yet."""
    python = installed("oldest-gdb", "bin/python3")
    commands = ["run", "set backtrace limit 12", "bt", "set backtrace limit 0"]
    commands += ["break *_PyEval_EvalFrameDefault", "continue", "where", "tensor report a.html"]
    out = gdb.run(commands, "--args", python, NESTED, 2)
    placed, _, apart = out["bt"].partition(UNPLACED)
    assert (python_lines(placed), python_lines(apart)) == ([], next(iter(stacks(gdb).values())))
    placed, _, apart = out["where"].partition(UNPLACED)
    assert not python_lines(placed)
    assert python_lines(apart)
    assert "from 0 on come last" in (gdb.home / "a.html").read_text()


def test_mi_has_them_as_children_and_keeps_its_levels(each_gdb):
    with Mi(each_gdb, python_of(each_gdb), NESTED, "1") as mi:
        mi.resume("-exec-run")
        plain = mi.ask("-stack-list-frames")["stack"]
        mi.ask("-enable-frame-filters")
        first = len(mi.log)
        stack = mi.ask("-stack-list-frames")["stack"]
        assert not any(line.startswith("~") for line in mi.log[first:])
        assert [(f["level"], f["func"]) for f in stack] == [(f["level"], f["func"]) for f in plain]
        children = [child for frame in stack for child in frame.get("children", [])]
        found = [[each["func"], each["file"], int(each["line"])] for each in children]
        assert found == next(iter(stacks(each_gdb).values()))
        host = next(frame["level"] for frame in stack if "children" in frame)
        (frame,) = mi.ask(f"-stack-list-arguments 1 {host} {host}")["stack-args"]
        assert frame["children"][0]["args"][0] == {"name": "count", "value": "7"}
        mi.ask(f"-stack-list-variables --thread 1 --frame {host} --simple-values")
        assert c_lines(mi.console("bt")) == c_lines(mi.console("bt -no-filters"))


def test_dap_has_them_if_it_asks_for_all_frames(newest_gdb):
    with Dap(newest_gdb, DEBIAN_PYTHON, function="kill", arguments=[str(NESTED), "1"]) as dap:
        assert dap.ask("scopes", frameId=dap.frame)["scopes"]
        plain = dap.ask("stackTrace", threadId=1)["stackFrames"]
        every = dap.ask("stackTrace", threadId=1, format={"includeAll": True})["stackFrames"]
        added = [each for each in every if each not in plain]
        found = [[each["name"], each["source"]["path"], each["line"]] for each in added]
        assert found == next(iter(stacks(newest_gdb).values()))
        arguments, others = dap.ask("scopes", frameId=added[0]["id"])["scopes"][:2]
        assert dap.children(arguments)["count"]["value"] == "7"
        assert dap.children(others)["doubled"]["value"] == "[7, 7]"


@pytest.mark.slow_variants
def test_one_ctrl_c_ends_a_long_bt(each_gdb):
    each_gdb.settings.append("prompt (ready)")
    line = each_gdb.command_line("-ex", "run", "--args", DEBIAN_PYTHON, NESTED, 400)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, env=each_gdb.env, cwd=each_gdb.home, bufsize=0, **pipes) as gdb:
        try:
            read_until(gdb.stdout, b"(ready)")
            for attempt in range(TRIES):
                gdb.stdin.write(b"bt\n")
                read_until(gdb.stdout, b"through_c (", 1 + attempt % 30)
                gdb.send_signal(signal.SIGINT)
                rest = read_until(gdb.stdout, b"(ready)")
                assert b"<module>" not in rest, attempt
                assert b"Python Exception" not in rest, rest[-500:]
                assert UNPLACED.encode() not in rest
                # A Ctrl-C while gdb unwinds can leave its cached stack cut short.
                gdb.stdin.write(b"python gdb.invalidate_cached_frames()\n")
                read_until(gdb.stdout, b"(ready)")
        finally:
            gdb.kill()


def test_a_program_without_python_does_not_load_the_library_for_bt(gdb):
    loaded = "python import sys; print('tensorpeek_gdb.binding' in sys.modules)"
    assert gdb.run(["starti", "bt", loaded], "/bin/true")[loaded] == "False"


@pytest.mark.slow_variants
def test_tensors_in_bt_and_in_the_report(gdb, python, browser):
    commands = ["break at::_ops::cumsum::call", "run", "bt full", "tensor report page.html"]
    commands += ["continue", "continue", "bt"]
    out = gdb.run(commands, "--args", python, LAYERS)
    line = line_marked("forward")
    assert re.search(
        rf"forward \(self=<Net>, x=float32\[4, 3\] all 1.*, label='<b>bold</b>'\) at .*:{line}\n"
        r" +hidden = float32\[4, 2\] .*\n +holes = 1 NaN: float32\[2\] ",
        out["bt full"],
    )
    assert "cumsum::call (self=Tensor(shape=[4, 2], dtype=float32), dim=0" in out["bt full"]
    inner, *_, outer, _ = python_lines(out["bt"])
    assert inner == ["backward", str(LAYERS), line_marked("backward")]
    assert outer == ["step", str(LAYERS), line_marked("step") + 1]

    browser.get((gdb.home / "page.html").as_uri())
    levels = text_of(browser, "nav .level")
    assert "_PyEval_EvalFrameDefault" in text_of(browser, "nav .function")[levels.index("py0") - 1]
    find(browser, "body")[0].send_keys("u" * levels.index("py0"))
    assert browser.execute_script(LIT_LINE) == [True, line]
    assert text_of(browser, "#python0 .current .keyword") == ["return"]
    assert text_of(browser, "#python0 .current .comment") == ["# forward"]
    assert '        in which # begins no comment."""' in text_of(browser, "#python0 .string")
    assert set(cards(browser)) == {"x", "hidden", "holes", "self.fc.weight", "self.fc.bias"}
    assert text_of(browser, "#python0 td") == ["'<b>bold</b>'"]
    assert browser.get_log("browser") == []


NOTEBOOK = """
from tensorpeek import notebook
with notebook.start({python!r}, {script!r}, "1") as gdb:
    for _ in range(40):
        gdb.up()
        print("@", repr(gdb))
        if "py1 " in repr(gdb):
            gdb("tensor report -frame page.html")
            gdb.p("depth")
            break
    gdb.down(100)
    print("@", repr(gdb))
"""


def test_the_notebook_moves_through_both_kinds_of_frame(gdb):
    script = NOTEBOOK.format(python=DEBIAN_PYTHON, script=str(NESTED))
    python = installed("notebook", "bin/python")
    text = run(python, "-B", "-c", script, env=environment(gdb), cwd=gdb.home).stdout
    places = re.findall(r"^@ <tensorpeek gdb: (\S+) ", text, re.MULTILINE)
    c_places = [each for each in places if each.startswith("#")]
    assert c_places == [*(f"#{level}" for level in range(1, len(c_places))), "#0"]
    assert [each for each in places if each not in c_places] == ["py0", "py1"]
    line = next(iter(stacks(gdb).values()))[1][2]
    assert f"(gdb) up 1\npy1  through_c at nested_calls.py:{line}\n" in text
    assert re.findall('<section id="(.*?)">', (gdb.home / "page.html").read_text()) == ["python1"]
    assert "(gdb) p depth\n0\n" in text
