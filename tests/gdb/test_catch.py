"""`tensorpeek catch` and `tensor catch`: what they blame, and that they do no harm."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import DEBIAN_PYTHON, FIXTURES, ROOT, SOURCES, run
from postmortem import PROGRAM, peek_json, running

FOUND, OWN_FAILURE = 99, 125
TRAINING = SOURCES / "first_nan.py"

# It answers each line with a result, which is a NaN for a negative number.
SERVER = """
import sys, threading, torch
def churn():
    while True:
        torch.ones(8).exp()
threading.Thread(target=churn, daemon=True).start()
print("ready", flush=True)
for line in sys.stdin:
    print(torch.tensor([float(line)]).sqrt().item(), flush=True)
"""


def catch(gdb, *arguments, status=FOUND):
    done = run(PROGRAM, "catch", *arguments, env=gdb.env, cwd=gdb.home, check=False)
    assert done.returncode == status, done.stdout
    return done.stdout


def findings(gdb):
    return json.loads((gdb.home / "found.json").read_text())["findings"]


def line_with(text, path=TRAINING):
    return next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def test_the_report_in_the_manual(gdb, python):
    block = re.search(r"```console\n(.*?)```", (ROOT / "docs/catch.md").read_text(), re.DOTALL)[1]
    command, wanted = block.split("\n", 1)
    assert command == "$ tensorpeek catch -- python3 fixtures/first_nan.py softmax"
    done = run(PROGRAM, "catch", python, TRAINING, "softmax", env=gdb.env, cwd=ROOT, check=False)
    assert (done.returncode, done.stdout) == (FOUND, wanted)


def test_a_nan_in_backward_and_its_inputs(gdb, python):
    text = catch(gdb, "--json", "found.json", "--save", "inputs", "--", python, TRAINING, "sqrt")
    (found,) = findings(gdb)
    assert (found["node"], found["at"]["line"]) == ("PowBackward0", line_with("** 2"))
    assert found["frames"][-1]["line"] == line_with("backward()")
    origin = found["inputs"][0]["infinity_from"]
    assert (origin["node"], origin["at"]["line"]) == ("SqrtBackward0", line_with(".sqrt()"))
    assert "was made by aten::div.Tensor in SqrtBackward0, the backward of" in text
    assert np.isinf(np.load(gdb.home / "inputs/self.npy")).all()
    assert not np.load(gdb.home / "inputs/other.npy").any()


def test_an_optimizer_and_a_core(gdb, python):
    options = ("--json", "found.json", "--save", "inputs", "--core", "core", "--status", "5")
    text = catch(gdb, *options, python, TRAINING, "eps", status=5)
    (found,) = findings(gdb)
    assert (found["operator"], found["at"]["line"]) == ("aten::addcdiv_", line_with(".step()"))
    assert re.search(r"tensor2 +float32\[9, 8\] +\[0, 0\] is 0\n", text)
    assert np.isfinite(np.load(gdb.home / "inputs/self.npy")).all(), "it is saved as it was before"
    stats = peek_json(gdb, "stats", "--core", "core", "model[0].weight")
    assert stats["nan"] == found["outputs"][0]["nan"] > 0


def test_every_case_and_no_other(gdb, python):
    source = SOURCES / "nan_cases.py"
    text = catch(gdb, "--keep-going", "--inf", "--json", "found.json", python, source)
    assert "\ndone\n" in text and "tensorpeek: Found in " in text
    wanted = {
        (number, *line.split("# finds: ")[1].split())
        for number, line in enumerate(source.read_text().splitlines(), 1)
        if "# finds: " in line
    }
    found = findings(gdb)
    assert wanted == {
        (
            item["at"]["line"],
            item["kind"],
            item["operator"].replace("var_mean.correction", "var_mean"),
        )
        + ((item["node"],) if item["forward_frames"] else ())
        for item in found
    }
    by_operator = {item["operator"]: item for item in found}
    assert by_operator["aten::log2"]["count"] == 3
    assert ("aten::log", "HalveBackward") in {(item["operator"], item["node"]) for item in found}
    assert [item["name"] for item in by_operator["aten::_foreach_sqrt_"]["inputs"]] == ["self[1]"]
    assert len({item["pid"] for item in found}) == 3
    assert json.loads((gdb.home / "found.json").read_text())["caveats"] == []


def test_planted_nans_agree_with_a_dispatch_mode(gdb, python):
    line = (python, SOURCES / "planted.py", "40")
    oracle = json.loads(run(*line, "oracle", env=gdb.env).stdout.splitlines()[-1])
    catch(gdb, "--keep-going", "--json", "found.json", *line)
    assert len(oracle) == 40
    assert sorted((item["at"]["file"], item["at"]["line"]) for item in findings(gdb)) == sorted(
        oracle.items()
    )


def test_a_healthy_run_keeps_its_bits(gdb, python):
    plain = run(python, TRAINING, "none", env=gdb.env).stdout
    traced = catch(gdb, "--inf", python, TRAINING, "none", status=0)
    assert traced.startswith(plain)
    assert re.search(r"No NaN and no overflow in \d{3} calls of operators.\n$", traced)


def test_passing_over_findings(gdb):
    code = "import torch\nx = -torch.ones(1)\nx.log() + 1\nx.sqrt() + 1\n(2 * x).asin()\n"
    (gdb.home / "three.py").write_text(code)
    text = catch(gdb, "--skip", "log", "--skip=three.py:4,aten::asi", DEBIAN_PYTHON, "three.py")
    assert text.startswith("First NaN: aten::asin, at three.py:5 in <module>")


def test_a_cxx_program(gdb):
    text = catch(gdb, FIXTURES / "attention")
    match = re.search(r"First NaN: aten::softmax.int, at \S*attention.cpp:(\d+) in ", text)
    assert int(match[1]) == line_with("softmax(", SOURCES / "attention.cpp")


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("exit 3", 3),
        ("kill -TERM $$", -signal.SIGTERM),
        ("trap 'exit 4' TRAP; kill -TRAP $$", 4),
        ("(sleep 0; exit 1) & wait; exec sh -c 'exit 6'", 6),
    ],
)
def test_a_program_keeps_its_end(gdb, script, status):
    assert "PyTorch was never loaded" in catch(gdb, "sh", "-c", script, status=status)


def test_mistakes(gdb):
    assert "cannot run nowhere" in catch(gdb, "nowhere", status=127)
    for words, cause in [
        ([], "give either --pid N or a program"),
        (["--json", "--", "true"], "needs a file's name"),
        (["--json", "no/such.json", "true"], "cannot write no/such.json"),
        (["--keep-going", "--gdb", "true"], "cannot go with them"),
        (["--pid", "4194305"], "process 4194305"),
    ]:
        assert cause in catch(gdb, *words, status=OWN_FAILURE)


def state_of(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return re.search(r"State:\s+(\w)", status)[1], int(re.search(r"TracerPid:\s+(\d+)", status)[1])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_signals_reach_the_program(gdb):
    script = "trap 'echo got; exit 8' TERM; echo $$; while :; do read line; echo $line; done"
    with running(gdb, "catch", "sh", "-c", script, python=PROGRAM) as (tracer, pid):
        os.kill(int(pid), signal.SIGSTOP)
        wait_until(lambda: state_of(pid)[0] in "tT")
        print("typed", file=tracer.stdin, flush=True)
        os.kill(int(pid), signal.SIGCONT)
        assert tracer.stdout.readline() == "typed\n"
        tracer.terminate()
        assert tracer.stdout.readline() == "got\n"
        assert tracer.wait(60) == 8


def test_ctrl_z_reaches_the_programs_handler_first(gdb):
    script = "trap 'echo handled; kill -STOP $$; echo back; exit 5' TSTP; echo; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    line = [PROGRAM, "catch", "sh", "-c", script]
    with subprocess.Popen(line, env=gdb.env, process_group=0, **pipes) as tracer:
        try:
            tracer.stdout.readline()
            tracer.send_signal(signal.SIGTSTP)
            wait_until(lambda: state_of(tracer.pid)[0] == "T")
            assert select.select([tracer.stdout], [], [], 0)[0]
            os.killpg(tracer.pid, signal.SIGCONT)
            assert tracer.wait(60) == 5
            assert tracer.stdout.read() == "handled\nback\n"
        finally:
            tracer.kill()


def ask(server, number):
    print(number, file=server.stdin, flush=True)
    return server.stdout.readline().strip()


@contextlib.contextmanager
def attached(gdb, server, *options):
    line = [PROGRAM, "catch", "--pid", str(server.pid), *options]
    with subprocess.Popen(line, env=gdb.env, stderr=subprocess.PIPE, text=True) as tracer:
        try:
            assert "Ctrl-C lets it go" in tracer.stderr.readline()
            yield tracer
        finally:
            tracer.kill()


def changed_code(pid):
    """The libraries whose code in the process is not what their files have."""
    changed = []
    pattern = r"^(\w+)-(\w+) r-xp (\w+) .* (/\S*(?:libtorch|libstdc|ld-linux)\S*)$"
    mappings = re.findall(pattern, Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    assert len(mappings) >= 4
    for start, end, offset, path in mappings:
        with open(f"/proc/{pid}/mem", "rb") as memory, open(path, "rb") as file:
            length = int(end, 16) - int(start, 16)
            wanted = os.pread(file.fileno(), length, int(offset, 16))
            if os.pread(memory.fileno(), len(wanted), int(start, 16)) != wanted:
                changed.append(path)
    return changed


def test_an_attached_process_goes_on(gdb):
    with running(gdb, "-c", SERVER) as (server, _):
        for ending, status in [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)] * 3:
            with attached(gdb, server) as tracer:
                assert ask(server, 4) == "2.0"
                tracer.send_signal(ending)
                assert tracer.wait(60) == status
                assert "No NaN in" in tracer.stderr.read()
            assert ask(server, 9) == "3.0"
        with attached(gdb, server) as tracer:
            assert changed_code(server.pid)
            assert ask(server, -1) == "nan"
            assert tracer.wait(60) == FOUND
            assert "First NaN: aten::sqrt, at <string>:9" in tracer.stderr.read()
        assert ask(server, 16) == "4.0"
        assert state_of(server.pid)[1] == 0
        assert changed_code(server.pid) == []


def test_an_attached_process_survives_signals(gdb):
    # Threads that return to one address make the tracer step them past it.
    code = SERVER.replace("threading.Thread(", "for _ in range(3): threading.Thread(")
    with running(gdb, "-c", code) as (server, _), attached(gdb, server) as tracer:
        tracer.send_signal(signal.SIGUSR1)
        for number in [signal.SIGSTOP, *[signal.SIGCONT] * 4] * 500:
            server.send_signal(number)
            time.sleep(0.0003)
        assert ask(server, 4) == "2.0"
        server.kill()
        assert tracer.wait(60) == 0


def test_the_hand_over_to_gdb(gdb):
    typed = "p self\np result[1]\np self.size(1)\ntensor print mask\ncontinue\np self\n"
    line = [PROGRAM, "catch", "--gdb", DEBIAN_PYTHON, TRAINING, "softmax"]
    done = subprocess.run(
        line, input=typed, env=gdb.env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == FOUND, done.stderr
    assert re.search(
        r"\$1 = Tensor\(shape=\[2, 3\].*\[ *-inf, +-inf, +-inf\]\]", done.stdout, re.DOTALL
    )
    assert re.search(r"\$2 = Tensor\(shape=\[3\].* \[nan, nan, nan\]", done.stdout)
    assert "$3 = 3" in done.stdout and "[0, 0, 0]]" in done.stdout
    assert "nan\n" in done.stdout and "exited normally" in done.stdout
    assert "$4" not in done.stdout


def test_in_gdb(each_gdb):
    code = "import torch\nx = -torch.ones(2)\nx.log()\nx.sqrt()\nx.mul(9e9).pow(9)\n"
    (each_gdb.home / "two.py").write_text(code)
    commands = ["tensor catch -inf -skip log", "run", "p self", "continue", "p result", "cont"]
    commands.append("tensor catch -off")
    out = each_gdb.run(commands, "--args", DEBIAN_PYTHON, "two.py")
    assert out[commands[0]] == "Tracing PyTorch's operators, once they are loaded."
    assert "First NaN: aten::sqrt, at two.py:4 in <module>\n    x.sqrt()\n" in out["run"]
    assert out["p self"] == "Tensor(shape=[2], dtype=float32) [-1., -1.]"
    assert "Another infinity: aten::pow.Tensor_Scalar, at two.py:5" in out["continue"]
    assert out["p result"].endswith("[-inf, -inf]")
    assert "1 x NaN from aten::sqrt" in out["cont"]
    assert out["tensor catch -off"] == "Operators will not be traced."
