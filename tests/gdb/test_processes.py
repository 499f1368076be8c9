"""Live processes: without gdb, and in gdb's less usual set-ups."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, DEBIAN_PYTHON, SOURCES, go, run
from postmortem import PROGRAM, facts, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

# Counts signals while its threads make and free tensors.
BUSY = """
import os, signal, sys, threading, torch
reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
signal.signal(signal.SIGRTMIN, lambda *_: None)
kept = torch.arange(5.0)
def churn():
    while True:
        worker = threading.Thread(target=lambda: torch.ones(50).sum())
        worker.start()
        worker.join()
threading.Thread(target=churn, daemon=True).start()
print(kept._cdata, flush=True)
sys.stdin.readline()
print(len(os.read(reader, 1 << 16)), flush=True)
"""


def status(pid, name):
    return re.search(rf"{name}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text())[1]


@pytest.mark.library_symbols(True)
def test_a_process_that_hangs_with_the_gil(gdb):
    with running(gdb, SOURCES / "aftermath.py", "hang") as (child, _):
        at, pid = facts(gdb), ["--pid", child.pid]
        plain = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
        listed = peek_json(gdb, "list", *pid)
        assert listed["tensors"][0]["address"] == hex(at["large"])
        assert peek(gdb, "print", *pid, f"{at['not_dumped']:#x}[:2]").endswith("[7., 7.]")
        assert peek(gdb, "print", *pid, "--precision", "1", f"{at['plain']}[1, -1][::2]").endswith(
            "[20., 22.]"
        )
        assert peek_json(gdb, "print", *pid, at["plain"])["values"] == plain.tolist()
        assert peek_json(gdb, "stats", *pid, at["plain"])["mean"] == plain.mean()
        assert peek_json(gdb, "save", *pid, at["plain"], "ü x.npy")["file"] == "ü x.npy"
        assert np.array_equal(np.load(gdb.home / "ü x.npy"), plain)
        assert peek_json(gdb, "which", *pid, at["large_data"] + 40)["tensors"][0]["index"] == [10]
        assert "no tensor is named nothing" in peek(gdb, "stats", *pid, "nothing", status=1)
        assert "`which` finds that tensor" in peek(gdb, "print", *pid, at["large_data"], status=1)
        assert "out of range" in peek(gdb, "print", *pid, f"{at['plain']}[5]", status=2)

        inside = f"shell {PROGRAM} list --pid {child.pid}"
        out = gdb.run(["tensor list -json", inside], "-p", child.pid)
        assert out.json("tensor list -json") == listed
        assert re.search(r"refused: process \d+ traces it already", out[inside])
        assert (status(child.pid, "TracerPid"), child.poll()) == ("0", None)

        child.send_signal(signal.SIGSTOP)
        peek(gdb, "list", *pid)
        assert status(child.pid, "State") == "T"


def test_a_busy_process_goes_on_even_if_we_are_killed(gdb):
    with running(gdb, "-c", BUSY) as (child, kept):
        sent = killed = 0
        for attempt in range(12):
            line = [PROGRAM, "list", "--json", "--pid", str(child.pid)]
            with subprocess.Popen(line, stdout=subprocess.PIPE, env=gdb.env) as lister:
                while lister.poll() is None and sent < 60000:
                    child.send_signal(signal.SIGRTMIN)
                    sent += 1
                    if attempt % 2 and status(child.pid, "TracerPid") != "0":
                        lister.kill()
                        killed += 1
                    time.sleep(0.001)
                text = lister.communicate()[0]
            if not attempt % 2:
                assert hex(int(kept)) in [each["address"] for each in json.loads(text)["tensors"]]
        assert killed
        time.sleep(0.5)
        assert child.communicate("\n", timeout=60)[0] == f"{sent}\n"


EXTREMES = """
import json, torch
from torch._C import _functorch
def wrapped(times):
    tensor = torch.ones([1] * times)
    for level in range(times):
        tensor = _functorch._add_batch_dim(tensor, 0, level + 1)
    return tensor
def nest(times):
    return torch.nn.Sequential(nest(times - 1)) if times else torch.nn.PReLU()
nests = [nest(200), nest(300)]
tensors = [torch.ones([1] * 4096), torch.ones([1] * 4097), wrapped(30), wrapped(40)]
tensors += [torch.ones(1).expand(1 << 30, 1 << 30), torch.ones(1 << 40, 0)]
print(json.dumps([each._cdata for each in tensors]), flush=True)
input()
"""


def test_past_the_limits_the_refusal_is_quick(gdb):
    def capped(*arguments):
        caps = ["prlimit", "--as=1000000000", "--cpu=20", "--stack=4000000"]
        done = run(
            *caps, PROGRAM, *arguments, "--pid", child.pid, env=gdb.env, cwd=gdb.home, check=False
        )
        assert 0 <= done.returncode <= 3, done.stdout
        return done.stdout

    with running(gdb, "-c", EXTREMES) as (child, line):
        deep, too_deep, nested, too_nested, vast, empty = json.loads(line)
        assert "[" * 4096 + "1." in capped("print", deep)
        assert "absurd rank 4097" in capped("print", too_deep)
        assert capped("print", nested).endswith("]\n")
        assert "nest too deep" in capped("print", too_nested)
        assert "..." in capped("print", "--full", vast)
        assert json.loads(capped("stats", "--json", vast))["numel"] == 1 << 60
        assert "no space" in capped("save", vast, "vast.npy")
        for address in (vast, empty):
            assert "take a slice" in json.loads(capped("print", "--json", address))["no_values"]
        listed = json.loads(capped("list", "--json", "--nan"))
        assert [each["cause"] for each in listed["unscanned"]].count("absurd rank 4097") == 1
        listed = json.loads(capped("list", "--json"))
        assert [each["name"] for each in listed["tensors"] if each["name"]] == [
            "0." * 200 + "weight"
        ]
        assert listed["names_incomplete"] == "modules nest too deep"


def test_refused_ptrace_names_the_cure(gdb):
    if os.getuid() != 0:
        pytest.skip("NOT RUN: needs root, to become another user")
    # By descriptor, since that user may not be able to reach the build.
    with open(PROGRAM) as program:
        line = [f"/proc/self/fd/{program.fileno()}", "list", "--pid", os.getpid()]
        done = run(*line, user=65534, pass_fds=[program.fileno()], check=False)
    assert (done.returncode, "another user; run as that user" in done.stdout) == (1, True), (
        done.stdout
    )


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["list"], 2, "either --pid N or --core FILE"),
        (["list", "--pid", "x"], 2, "not a number"),
        (["stats", "--pid", "1", "--nan", "5"], 2, "bad option '--nan'"),
        (["save", "--pid", "1", "5"], 2, "too few"),
        (["list", "--pid", "4194999"], 1, "no process"),
        (["list", "--core", "/bin/true"], 1, "not a core"),
    ],
)
def test_wrong_use(gdb, arguments, code, words):
    assert words in peek(gdb, *arguments, status=code)


def test_a_process_without_pytorch(gdb):
    with running(gdb, "-c", "print(flush=True); input()") as (child, _):
        assert "not among the loaded libraries" in peek(gdb, "list", "--pid", child.pid, status=1)


def test_the_man_page_has_every_command_and_option(gdb):
    page = run("man", "--warnings", "-l", BUILD / "share/man/man1/tensorpeek.1", env=gdb.env).stdout
    assert "warning" not in page.partition("NAME")[0]
    commands = re.findall(r"^  ([\w-]+)", peek(gdb, "help"), re.MULTILINE)
    assert "list" in commands and "--min-size" in peek(gdb, "help", "list")
    for command in commands:
        assert f"tensorpeek {command}" in page
        for option in re.findall(r"--[a-z-]+", peek(gdb, "help", command)):
            assert option in page, command


@pytest.mark.library_symbols(True)
def test_few_round_trips_to_gdbserver(gdb, scenes):
    server = ["gdbserver", "--once", "127.0.0.1:0", scenes]
    with subprocess.Popen(server, stderr=subprocess.PIPE, text=True) as child:
        try:
            port = next(line for line in child.stderr if "Listening" in line).split()[-1]
            commands = ["set sysroot /", f"target remote 127.0.0.1:{port}", *go("arguments")]
            counted = ["tensor print ten", "tensor print large"]
            commands += ["tensor list -json", *counted, "set debug remote 1", *counted]
            out = gdb.run(commands, scenes)
        finally:
            child.kill()
    assert out.json("tensor list -json")["tensors"][0]["numel"] == 1000000
    trips = [out.all(command)[1].count("Sending packet") for command in counted]
    assert 0 < trips[0] <= 6 and trips[1] <= 16, trips


LATE = """
import ctypes, os, signal
for announced_in_any_case in ("libpthread.so.0", "libpthreadpool.so.0"):
    ctypes.CDLL(announced_in_any_case)
os.kill(os.getpid(), signal.SIGTRAP)
import torch
late = torch.ones(2)
open("address", "w").write(f"set $late = {id(late)}")
os.kill(os.getpid(), signal.SIGTRAP)
"""


def test_a_library_that_loads_later_and_that_gdb_does_not_announce(gdb):
    commands = ["run", "tensor list", "continue", "source address", "tensor print $late"]
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", LATE)
    assert "not among the loaded libraries" in out["tensor list"]
    assert out["tensor print $late"] == "Tensor(shape=[2], dtype=float32) [1., 1.]"


FORKING = """
import os, signal, torch
both = torch.zeros(3)
open("address", "w").write(f"set $both = {both._cdata}")
os.kill(os.getpid(), signal.SIGTRAP)
child = os.fork()
both += 1 if child else 2
extra = None if child else torch.ones(77)
os.kill(os.getpid(), signal.SIGTRAP)
"""


@pytest.mark.slow_variants
@pytest.mark.library_symbols(True)
def test_a_followed_fork_and_two_inferiors(each_gdb):
    ask = ["tensor print $both", "tensor list"]
    commands = [
        "run",
        "source address",
        *ask,
        "set detach-on-fork off",
        "set follow-fork-mode child",
    ]
    commands += ["continue", *ask, "inferior 1", *ask, "continue", *ask, "inferior 2", *ask]
    out = each_gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", FORKING)
    assert [text[-3] for text in out.all(ask[0])] == list("02012")
    assert ["[77]" in text for text in out.all(ask[1])] == [False, True, False, False, True]
