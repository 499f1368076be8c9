"""Python's variables as operands, against what Python gives for the same text."""

import contextlib
import json
import re

import pytest
from harness import DEBIAN_PYTHON, SOURCES, run
from postmortem import PROGRAM, facts, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

REFUSED = {
    "lazy.value": "value is a property; no code is run",
    "lazy.method": "method is a method; no code is run",
    "lazy.method()": "is a call, and no code is run",
    "lazy.other": "its __getattr__ might give one, but no code is run",
    "lazy[0]": "__getitem__ would have to run, and no code is run",
    "plain[1].b": "has no attribute b",
    "plain[3].b": "has no attribute b",
    "plain[4].a": "has no attribute a",
    "slotted.empty": "has no attribute empty",
    "plain.append": "no code is run",
    "plain[5]": "has 5 items, so 5 is out of range",
    "plain[-6]": "out of range",
    "plain[1:]": "takes one integer",
    "plain[key]": "takes one integer",
    "defaults['b']": "has no key 'b'",
    "later in fit": "later has no value in that frame",
    "shadowed in thread twin": "several threads are named twin",
    "shadowed in thread nobody": "has no thread nobody",
    "shadowed in nowhere": "has no frame nowhere",
    "shadowed in work #0": "has no frame work #0",
    "depth in main": "has no variable depth there",
    "only_in_worker in thread MainThread": "has no variable only_in_worker there",
}

CHOSEN = {
    "doubling['a']": "<as stored: Doubling.__getitem__ was not run> 37",
    "intercepting.a": "<as stored: Intercepting.__getattribute__ was not run> 38",
    "later": "'global'",
    "only_in_worker": "'worker 0'",
    "shadowed in fit": "'fit 0'",
    "shadowed in fit #2": "'fit 1'",
    "shadowed in frame 3": "'fit 2'",
    "shadowed in main": "'global'",
    "shadowed in work": "'worker 0'",
    "shadowed in thread loader": "'worker 0'",
    "shadowed in fit #3 of thread {0}": "'fit 2'",
    "shadowed in work of thread {3}": "'worker 2'",
    "-frame 2 shadowed": "'fit 1'",
    "shadowed -frame main": "'global'",
    "-thread {2} shadowed": "'worker 1'",
    "-thread loader -frame work shadowed": "'worker 0'",
}

# Runs in gdb.
SELECT_OUTERMOST = """
frame = gdb.newest_frame()
while frame:
    if frame.name() == "_PyEval_EvalFrameDefault":
        frame.select()
    frame = frame.older()
"""


@contextlib.contextmanager
def waiting(gdb, python, *arguments):
    with running(gdb, "-B", SOURCES / "variables.py", *arguments, python=python) as (child, line):
        assert line == "ready"
        yield child.pid, facts(gdb)
    assert not (gdb.home / "ran").exists()


def answer(gdb, pid, *words):
    done = run(PROGRAM, "print", "--pid", pid, *words, env=gdb.env, check=False)
    return done.returncode, done.stdout.rstrip("\n")


def chosen(own):
    return {text.format(*own["threads"]): value for text, value in CHOSEN.items()}


def test_paths_on_each_python(gdb, each_cpython):
    with waiting(gdb, each_cpython) as (pid, own):
        wanted = {**own["plain"], **chosen(own)}
        answers = {text: answer(gdb, pid, *text.split()) for text in wanted}
        assert {text: got for text, got in answers.items() if got != (0, wanted[text])} == {}
        refusals = {text: answer(gdb, pid, text) for text in REFUSED}
    assert {k: v for k, v in refusals.items() if not v[0] or REFUSED[k] not in v[1]} == {}


def values_of(text):
    return json.loads(text)["values"] if text.startswith("{") else text


def test_paths_in_gdb(gdb):
    """With the symbols of libc and libm, which have many of the names too."""
    with waiting(gdb, DEBIAN_PYTHON, "torch") as (pid, own):
        texts = {f"tensor print {k}": v for k, v in {**own["plain"], **chosen(own)}.items()}
        tensors = {}
        for path, values in own["tensors"].items():
            tensors[f"tensor print -json {path}"] = values
            if '"' not in path:
                tensors[f'tensor print -json "{path}"'] = values
        tensors["tensor print -json outputs[0][$one]"] = own["tensors"]["outputs[0][i]"]
        refused = {f"tensor print {text}": words for text, words in REFUSED.items()}
        # Python's optind is 0 and C's is 1.
        refused["tensor print outputs[0][optind + 0]"] = "optind is a Python variable"
        refused["tensor print queue[optind + 0]"] = "optind is a Python variable"
        texts["tensor print queue[optind]"] = own["plain"]["queue[0]"]
        texts["tensor print optind"] = "<Python's optind, not C's> 0"
        texts['print $tensor_nans("diverged")'] = "2"
        texts['print $tensor_nans("step")'] = "0"
        setup = ["sharedlibrary libc.so", "sharedlibrary libm.so", "set $one = 1"]
        select = (
            "python next(t for t in gdb.selected_inferior().threads()"
            f" if t.ptid[1] == {own['threads'][2]}).switch()"
        )
        commands = [*setup, *texts, *tensors, *refused, select, "tensor print  shadowed"]
        shown = gdb.run(commands, "-p", pid)
    answers = {command: values_of(shown[command]) for command in (*texts, *tensors)}
    assert {k: v for k, v in answers.items() if v != {**texts, **tensors}[k]} == {}
    assert {k: shown[k] for k, words in refused.items() if words not in shown[k]} == {}
    assert shown["tensor print  shadowed"] == "'worker 1'"


def test_tensors_in_the_program(gdb, python):
    with waiting(gdb, python, "torch") as (pid, own):
        tensors, at = own["tensors"], ["--pid", pid]
        # The test in gdb has all of them, but only on one release.
        for path in [path for path in tensors if path.startswith(("model", "opt", "out", "best"))]:
            assert peek_json(gdb, "print", *at, path)["values"] == tensors[path], path
        for path, words in {
            "loss.shape": "no property or method is run",
            "y0.grad": "y0.grad is None",
            "y0[key]": "key cannot be an index",
            "odd.data": "data is a property; no code is run",
            "model.heads[0]": "has no key 0",
            "model.scales[4]": "out of range",
            "model.forward": "no code is run",
        }.items():
            status, text = answer(gdb, pid, path)
            assert status and words in text, path
        assert answer(gdb, pid, "model.scales[1]") == (0, "'no tensor'")
        assert answer(gdb, pid, "mean") == (0, "float64(1.0)")
        assert answer(gdb, pid, "odd[0]")[1].startswith("<as stored: Odd.__getitem__ was not run>")

        # A name in a model keeps its meaning, unless a frame is chosen.
        assert peek_json(gdb, "print", *at, "fc.weight")["values"] == tensors["model.fc.weight"]
        assert peek_json(gdb, "info", *at, "fc.weight", "--frame", "5")["shape"] == [5, 5]

        def bytes_read(*words):
            """Of the process's memory. Files such as Python's debug info are left out."""
            line = ["strace", "-f", "-qqy", "-o", "calls", "-e", "process_vm_readv,pread64"]
            run(*line, PROGRAM, *words, *at, env=gdb.env, cwd=gdb.home)
            calls = (gdb.home / "calls").read_text().splitlines()
            of_a_file = re.compile(r"pread64\(\d+</(?!proc/)")
            ends = [each.split()[-1] for each in calls if not of_a_file.search(each)]
            return sum(int(end) for end in ends if end.isdigit())

        assert 4 * bytes_read("print", "loss") < bytes_read("list")


def test_old_abbreviations_of_options(gdb):
    """-frame begins as -full does."""
    script = "import numpy, os; x = numpy.arange(2000); os.write(1, b'\\n'), os.read(0, 1)"
    with running(gdb, "-c", script) as (child, _):
        full = peek(gdb, "print", "--pid", child.pid, "--full", "x")
        assert "..." not in full
        for option in ("-f", "--f", "--fu"):
            assert peek(gdb, "print", "-p", child.pid, option, "x") == full
        commands = [
            "tensor print -f x",
            "tensor print -fu x",
            "tensor print -f -fr 0 -t MainThread x",
        ]
        shown = gdb.run(commands, "-p", child.pid)
    assert all(shown[command].split() == full.split() for command in commands), shown.text


def test_the_search_begins_at_the_selected_frame(gdb):
    script = "import os\ndef f(n): list(map(f, [n - 1])) if n else os.getppid()\nf(1)"
    (gdb.home / "nest.py").write_text(script)
    (gdb.home / "outermost.py").write_text(SELECT_OUTERMOST)
    commands = [
        "catch syscall getppid",
        "run",
        "tensor print n",
        "source outermost.py",
        "tensor print n",
    ]
    shown = gdb.run(commands, "--args", DEBIAN_PYTHON, "nest.py")
    assert shown.all("tensor print n") == ["0", "1"], shown.text


def test_a_condition_on_a_variable(gdb):
    script = (
        "import numpy, os\n"
        "def fit():\n"
        "    for step in range(9):\n"
        "        loss = numpy.array([numpy.nan if step >= 5 else 1.0])\n"
        "        os.getppid()\n"
        "fit()"
    )
    (gdb.home / "fit.py").write_text(script)
    commands = ["catch syscall getppid", 'condition 1 $tensor_nans("loss")', "run"]
    shown = gdb.run([*commands, "tensor print step"], "--args", DEBIAN_PYTHON, "fit.py")
    assert shown["tensor print step"] == "5", shown.text


@pytest.mark.library_symbols(True)
def test_a_thread_that_has_not_begun_cannot_be_chosen(gdb, each_cpython):
    program = "import threading; x = 7; threading.Thread().start()"
    commands = ["tensor print x", "tensor print -thread 0 x"]
    gdb.settings.append("breakpoint pending on")
    out = gdb.run(["break pthread_create", "run", *commands], "--args", each_cpython, "-c", program)
    assert out[commands[0]] == "7"
    assert "has no thread 0" in out[commands[1]]


ENTERED_FROM_C = """
import os

def descend(depth):
    return descend(depth - 1) if depth else 0

def generate():
    yield descend(1)
    yield 2

def work():
    shadowed = "local"
    os.system("true")
    while True:
        descend(2)
        list(generate())
        for _ in generate():
            sorted([1], key=descend)

shadowed = "global"
work()
"""

# Runs in gdb.
STEP_INTO_EACH_ENTRY = """
import json

answers = set()
gdb.execute("break *_PyEval_EvalFrameDefault", to_string=True)
for _ in range(20):
    gdb.execute("continue", to_string=True)
    for _ in range(50):
        gdb.execute("stepi", to_string=True)
        try:
            answers.add(gdb.execute("tensor print shadowed", to_string=True).strip())
        except gdb.error as error:
            answers.add(str(error))
json.dump(list(answers), open("answers", "w"))
"""


@pytest.mark.library_symbols(True)
def test_a_local_is_not_lost_while_the_evaluation_loop_is_entered(gdb, each_cpython):
    (gdb.home / "entered.py").write_text(ENTERED_FROM_C)
    (gdb.home / "step.py").write_text(STEP_INTO_EACH_ENTRY)
    gdb.settings.append("breakpoint pending on")
    gdb.run(["break system", "run", "source step.py"], "--args", each_cpython, "entered.py")
    answers = json.loads((gdb.home / "answers").read_text())
    assert [each for each in answers if "frames cannot be read" not in each] == ["'local'"]
