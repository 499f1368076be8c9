"""tensor stack, against what Python itself says of its frames."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import struct
from pathlib import Path

import pytest
from conftest import installed
from harness import DEBIAN_PYTHON, SOURCES, run
from postmortem import PROGRAM, facts, need_kernel_cores, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

PARTIAL = 3
# Defines wait(), which prints a line and then waits for one.
WAIT = "import os\ndef wait():\n    os.write(1, b'\\n'), os.read(0, 1)\n"


@contextlib.contextmanager
def parked(gdb, python, *arguments):
    """Gives the process's number, and a function that asks Python for its own account."""
    with running(gdb, "-B", SOURCES / "stacks.py", *arguments, python=python) as (child, pid):

        def account():
            print(file=child.stdin, flush=True)
            assert child.stdout.readline()
            return facts(gdb)

        yield int(pid), account


@contextlib.contextmanager
def waiting(gdb, text, python=DEBIAN_PYTHON):
    (gdb.home / "script.py").write_text(WAIT + text)
    os.utime(gdb.home / "script.py", (0, 0))
    with running(gdb, "script.py", python=python) as (child, _):
        yield ["--pid", child.pid]


def compare(answer, expected):
    assert answer["incomplete"] is None
    threads = answer["threads"]
    assert [(t["id"], t["name"]) for t in threads] == [(t["id"], t["name"]) for t in expected]
    holders = [thread["name"] for thread in threads if thread["holds_gil"] is not False]
    assert holders == ([] if answer["python"].endswith("t") else ["MainThread"])
    for thread, own in zip(threads, expected):
        keys = ("function", "qualified_name", "file", "line", "source")
        places = [[[f[key] for key in keys] for f in each["frames"]] for each in (thread, own)]
        assert (thread["incomplete"], places[0]) == (None, places[1]), thread["name"]
        for frame, its_own in zip(thread["frames"], own["frames"]):
            wanted = its_own["locals"]
            shown = {each["name"]: dict(each) for each in frame["locals"]}
            for name, each in shown.items():
                del each["name"]
                each["text"] = wanted.get(name, {}).get("text") and each["text"]
            assert (frame["locals_incomplete"], len(shown)) == (None, len(frame["locals"]))
            # While a comprehension runs there, Python from 3.13 shows the frame's slots instead.
            if thread["name"] in ("class_body", "executed") and frame is thread["frames"][1]:
                wanted.pop("around", None)
                shown = {name: shown.get(name) for name in wanted}
            assert shown == wanted, (thread["name"], frame["function"])


def locals_in(thread, function):
    frame = next(frame for frame in thread["frames"] if frame["function"] == function)
    return {each["name"]: each["text"] for each in frame["locals"]}


def test_every_kind_of_frame(gdb, each_cpython):
    with parked(gdb, each_cpython) as (pid, account):
        # Python's account makes frame objects, and so changes what is to be read.
        before = peek_json(gdb, "stack", "--locals", "--pid", pid)
        expected = account()
        compare(before, expected)
        compare(peek_json(gdb, "stack", "--locals", "--pid", pid), expected)
    (thread,) = [thread for thread in before["threads"] if thread["name"] == "briefly"]
    assert locals_in(thread, "briefly") == {
        "huge": "<int of over 64 bits>",
        "long_text": repr("x" * 60) + "...",
        "long_list": "[0, 1, 2, 3, 4, 5, 6, 7, ... 1000 items]",
        "data": "<3 bytes>",
        "point": "Point(1, 2)",
        "queue": "deque([1, 2])",
        "frozen": "frozenset({1})",
        "ordered": "OrderedDict({'b': 2, 'a': 1})",
        "cycle": "[[[[... 1 item]]]]",
    }


def test_a_forked_child(gdb, each_cpython):
    with parked(gdb, each_cpython, "fork") as (pid, account):
        compare(peek_json(gdb, "stack", "--locals", "--pid", pid), account())


@pytest.mark.slow_variants
def test_a_core_from_the_kernel(gdb, each_cpython):
    need_kernel_cores()
    with parked(gdb, each_cpython) as (pid, account):
        expected = account()
        resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        os.kill(pid, signal.SIGABRT)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    (core,) = gdb.home.glob("core*")
    answer = peek_json(gdb, "stack", "--locals", "--core", core)
    compare(answer, expected)
    assert [thread["id"] for thread in answer["threads"] if thread["got_signal"]] == [pid]


def test_in_gdb_and_from_its_core(gdb):
    asked = "tensor stack -locals -json"
    # Or gcore would write 64 MiB for each thread.
    gdb.env["MALLOC_ARENA_MAX"] = "1"
    with parked(gdb, DEBIAN_PYTHON) as (pid, account):
        live = gdb.run([asked, "tensor stack -thread closures -l", "gcore core"], "-p", pid)
        expected = account()
    compare(live.json(asked), expected)
    compare(gdb.run([asked], DEBIAN_PYTHON, "core").json(asked), expected)
    compare(peek_json(gdb, "stack", "--locals", "--core", "core"), expected)
    own = next(thread for thread in expected if thread["name"] == "closures")
    text, frame = live["tensor stack -thread closures -l"], own["frames"][2]
    assert text.startswith(f'Thread {own["id"]} "closures"\n#0  park at ')
    assert (
        f"#2  closures.<locals>.inner at {frame['file']}:{frame['line']}\n"
        f"    > {frame['source']}\n      argument = 3\n      own = 9\n"
    ) in text


@pytest.mark.slow_variants
def test_a_program_that_embeds_python(gdb, each_cpython):
    ask = "import sys, sysconfig; print(sys.prefix, sysconfig.get_config_var('LDVERSION'))"
    prefix, version = run(each_cpython, "-c", ask).stdout.split()
    library = next(Path(prefix, "lib").glob(f"**/libpython{version}.so.1.0"), None)
    if not library:
        pytest.skip(f"NOT RUN: this build of Python {version} has no shared library")
    source = "int Py_BytesMain(int, char **); int main(int n, char **v) { Py_BytesMain(n, v); }"
    line = [
        "gcc",
        "-xc",
        "-",
        "-xnone",
        library,
        f"-Wl,-rpath,{library.parent}",
        "-s",
        "-o",
        "host",
    ]
    run(*line, input=source, cwd=gdb.home)
    gdb.env["PYTHONHOME"] = prefix
    with parked(gdb, gdb.home / "host") as (pid, account):
        compare(peek_json(gdb, "stack", "--locals", "--pid", pid), account())


@pytest.mark.slow_variants
def test_a_stripped_python_of_another_name(gdb, each_cpython):
    prefix = Path(each_cpython).parents[1]
    run("strip", "-o", gdb.home / "trainer", each_cpython)
    gdb.env.update(PYTHONHOME=str(prefix), LD_LIBRARY_PATH=str(prefix / "lib"))
    with parked(gdb, gdb.home / "trainer") as (pid, account):
        if prefix.name.startswith(("python-3.8", "python-3.9", "python-3.10")):
            assert "its release is unknown" in peek(gdb, "stack", "--pid", pid, status=1)
            return
        compare(peek_json(gdb, "stack", "--locals", "--pid", pid), account())


@pytest.mark.parametrize(("name", "words"), [("python3.15t", "3.15t"), ("python3.99", "3.99")])
def test_an_unknown_python_is_refused_by_name(gdb, name, words):
    shutil.copy(DEBIAN_PYTHON, gdb.home / name)
    with waiting(gdb, "wait()", gdb.home / name) as pid:
        for command in (["stack"], ["print", "--frame", "0", "os"]):
            assert words in peek(gdb, *command, *pid, status=1)


@pytest.mark.parametrize("is_enabled", [0, 1])
def test_a_free_threaded_python_may_have_a_gil(gdb, is_enabled):
    gdb.env["PYTHON_GIL"] = str(is_enabled)
    # Through PyDLL the thread stays attached to the interpreter, as it does while it runs.
    script = "import ctypes\nc = ctypes.PyDLL(None)\nc.write(1, b'\\n', 1), c.pause()"
    with waiting(gdb, script, installed("python-3.14t", "bin/python")) as pid:
        (thread,) = peek_json(gdb, "stack", *pid)["threads"]
    assert thread["holds_gil"] == is_enabled


def test_a_program_without_python(gdb):
    with running(gdb, "-c", "echo; read line", python="/bin/sh") as (child, _):
        assert "has no Python" in peek(gdb, "stack", "--pid", child.pid, status=1)


def test_a_file_that_has_changed(gdb):
    path = gdb.home / "module.py"
    text = "def other():\n    pass\ndef work(wait):\n    a = 1\n    wait()\n"
    path.write_text(text)
    os.utime(path, (0, 0))
    changed = (None, "the file has changed since Python read it")

    def shown():
        frame = peek_json(gdb, "stack", *pid)["threads"][0]["frames"][1]
        assert (frame["function"], frame["line"]) == ("work", 5)
        return frame["source"], frame["source_caveat"]

    def after(edited, time=0):
        path.write_text(edited)
        os.utime(path, (time, time))
        return shown()

    with waiting(gdb, "import module; module.work(wait)") as pid:
        assert shown() == ("wait()", None)
        assert after(text, 2**32) == ("wait()", "the file is newer than the process")
        # The times tell nothing if the edit came before a core, or was copied with its time.
        assert after("import os\n" + text) == changed
        assert after("import os\n\n" + text) == changed
        assert after(text.replace("a = 1", "a = 1\n    # Now wait.")) == changed
        assert after(text.replace("a = 1", "a = 1\n")) == changed
        assert after(text[:30]) == changed
        assert after("") == changed
        path.unlink()
        assert shown() == (None, "the file cannot be read")
        os.mkfifo(path)
        assert shown() == (None, "the file cannot be read")


def test_code_from_strings_is_not_mixed_up(gdb, each_cpython):
    """Some releases put the text of -c in linecache, under the name that exec() uses too."""
    program = WAIT + "exec('1\\nwait()')"
    with running(gdb, "-c", program, python=each_cpython) as (child, _):
        frame = peek_json(gdb, "stack", "--pid", child.pid)["threads"][0]["frames"][1]
    assert (frame["file"], frame["line"], frame["source"]) == ("<string>", 2, None)


def test_control_characters_stay_text(gdb):
    script = r"""
import threading
bad = "\x1b]0;x\x07\x9b\r\u202e\udc80"
threading.current_thread().name = bad
with open("\x1b.py", "w") as file:
    file.write("wait()  # \x1b[2J\x08")
code = compile("wait()", "\x1b.py", "exec").replace(co_name=bad)
exec(code, {"wait": wait, bad: type(bad[:-1], (), {})(), "text": {bad: bad}})
"""
    with waiting(gdb, script) as pid:
        for options in ([], ["--json"]):
            text = peek(gdb, "stack", "--locals", *options, *pid)
            assert text.replace("\n", "").isprintable() and "\ufffd" not in text, ascii(text)


def test_a_very_deep_recursion(gdb):
    script = """
import sys
sys.setrecursionlimit(10**6)
def ping(n): pong(n) if n else wait()
def pong(n): ping(n - 1)
def dive(n): dive(n - 1) if n else ping(1000)
dive(50_000)
"""
    with waiting(gdb, script) as pid:
        text = peek(gdb, "stack", "--locals", *pid)
        frames = peek_json(gdb, "stack", *pid)["threads"][0]["frames"]
        assert peek(gdb, "print", *pid, "n in dive #52002") == "50000"
    assert len(frames) == 1 + 2001 + 50_001 + 1
    assert len(text.splitlines()) < 1000
    assert "more frames; -full shows all\n#52002 dive at" in text
    assert "\n#52003 <module> at" in text


DAMAGED = """
import ctypes, sys, threading
def word(address):
    return ctypes.c_uint64.from_address(address)
def outer():
    name, table, fine = "outer", {"a": 1, "b": 2}, [1]
    inner(table)
def inner(table):
    own = 1
    word(id(table) + 16).value += 1  # The count of its items is ahead, as within an insertion.
    frame = word(id(sys._getframe(1)) + 24).value
    back = next(at for at in range(frame, frame + 80, 8) if word(at).value == MODULE)
    word(back).value = eval(sys.argv[1])
    wait()
def other(name="other", behind="other"):
    arrived.set()
    threading.Event().wait()
arrived, behind = threading.Event(), "module"
threading.Thread(target=other, name="other", daemon=True).start()
arrived.wait()
MODULE = word(id(sys._getframe()) + 24).value
outer()
"""


@pytest.mark.parametrize(("back", "cause"), [("frame", "form a cycle"), ("4096", "0x1000")])
def test_damage_is_named_and_the_rest_still_comes(gdb, back, cause):
    with running(gdb, "-c", WAIT + DAMAGED, back) as (child, _):
        pid = ["--pid", child.pid]
        main, other = peek_json(gdb, "stack", "--locals", *pid, status=PARTIAL)["threads"]
        assert [frame["function"] for frame in main["frames"]] == ["wait", "inner", "outer"]
        assert cause in main["incomplete"]
        variables = locals_in(main, "outer")
        assert (variables["fine"], "is being changed" in variables["table"]) == ("[1]", True)
        assert (other["incomplete"], locals_in(other, "other")["name"]) == (None, "'other'")
        assert peek(gdb, "print", *pid, "name") == "'outer'"
        # The frame that cannot be read has such a variable, so another thread's must not stand in.
        assert cause in peek(gdb, "print", *pid, "behind", status=1)
        assert peek(gdb, "print", *pid, "behind", "--thread", "other") == "'other'"


def test_a_core_cut_short(gdb):
    need_kernel_cores()
    gdb.env["MALLOC_ARENA_MAX"] = "1"
    with parked(gdb, DEBIAN_PYTHON) as (pid, account):
        expected = {thread["id"]: thread["frames"] for thread in account()}
        resource.prlimit(pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        os.kill(pid, signal.SIGABRT)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    (core,) = gdb.home.glob("core*")
    with open(core, "rb") as file:
        head = file.read(1 << 16)
    count = struct.unpack_from("<H", head, 56)[0]
    starts = sorted({struct.unpack_from("<Q", head, 72 + 56 * i)[0] for i in range(count)})
    statuses = set()
    for size in starts[::-3]:
        os.truncate(core, size)
        done = run(PROGRAM, "stack", "--locals", "--json", "--core", core, env=gdb.env, check=False)
        statuses.add(done.returncode)
        text = done.stdout[done.stdout.find("{") :]
        answer = json.loads(text) if done.returncode in (0, PARTIAL) else {"threads": []}
        for thread in answer["threads"]:
            if thread["id"] not in expected:
                assert thread["id"] == int(thread["ident"], 16)
                continue
            own = expected[thread["id"]]
            assert thread["incomplete"] or len(thread["frames"]) == len(own)
            for frame, wanted in zip(thread["frames"], own):
                assert (frame["function"], frame["line"]) == (wanted["function"], wanted["line"])
                assert frame["locals_incomplete"] or len(frame["locals"]) == len(wanted["locals"])
                for each in frame["locals"]:
                    right = wanted["locals"][each["name"]]["text"]
                    assert right in (None, each["text"]) or "<" in each["text"]
    assert statuses == {0, 1, PARTIAL}


CALLERS = {
    "main": {"<module>"},
    "grow": {"main", "run"},
    "spawn": {"run"},
    "descend": {"grow", "descend"},
    "closure": {"descend"},
    "numbers": {"grow", "descend", "<listcomp>"},
    "__init__": {"descend", "<listcomp>"},
    "<listcomp>": {"descend"},
    "<lambda>": {"grow"},
}


def brief(items, brackets):
    more = [f"... {len(items)} items"] if len(items) > 8 else []
    return brackets[0] + ", ".join(items[:8] + more) + brackets[1]


POSSIBLE = {
    "tag": {"'tag'"},
    "limit": {"3", "40"},
    "depth": set(map(str, range(6))),
    "number": set(map(str, range(40))),
    "items": {brief([str(i) for i in range(n)], "[]") for n in range(41)},
    "table": {brief([f"{i}: {-i}" for i in range(n)], "{}") for n in range(41)},
    "self": {"<Box>"},
}


@pytest.mark.parametrize("stops", [10, pytest.param(400, marks=pytest.mark.slow)])
def test_a_busy_program_stopped_at_any_moment(gdb, each_cpython, stops):
    script = SOURCES / "busy.py"
    with running(gdb, script, python=each_cpython) as (child, _):
        for _ in range(stops):
            line = [PROGRAM, "stack", "--locals", "--json", "--pid", child.pid]
            done = run(*line, env=gdb.env, check=False)
            assert done.returncode in (0, PARTIAL), done.stdout
            threads = json.loads(done.stdout)["threads"]
            named = [thread["id"] for thread in threads if thread["name"]]
            assert len(named) == len(set(named)), done.stdout
            for thread in threads:
                frames = thread["frames"]
                if frames and not thread["incomplete"]:
                    assert frames[-1]["function"] in ("<module>", "_bootstrap", "remove", "_remove")
                for frame, caller in zip(frames, frames[1:]):
                    if frame["file"] != str(script):
                        continue
                    assert caller["function"] in CALLERS[frame["function"]], done.stdout
                    assert frame["source_caveat"] is None or "newer" in frame["source_caveat"]
                    for each in frame["locals"]:
                        is_named_gap = re.search("<[^>]* at 0x", each["text"])
                        possible = POSSIBLE.get(each["name"], {each["text"]})
                        assert is_named_gap or each["text"] in possible, done.stdout
