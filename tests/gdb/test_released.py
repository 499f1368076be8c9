"""What release 0.1.0 (commit 539278b) promised still holds: JSON, exit statuses and the C API.

tests/released/ has that release's header and example, and its answers to the commands below. An
answer may gain keys, but must keep each old one, with its type and value. To record the answers
again, run this file as a script with $TENSORPEEK_BUILD set to a build of that release.
"""

import contextlib
import json
import re
import shlex
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, FIXTURES, ROOT, Gdb, go, run
from postmortem import PROGRAM, running

RELEASED = ROOT / "tests/released"
ANSWERS = RELEASED / "answers.json"

# A name in braces stands for an address that debuggee.py prints. Both front ends run these.
COMMON = [
    "print --json {cube}[0,:2]",
    "print --json {spoilt}",
    "print --json {longs}",
    "print --json {flags}",
    "print --json {complex}",
    "print --json {meta}",
    "print --json {sparse}",
    "print --json {array}",
    'print --json "fc.weight"',
    "stats --json {cube_object}",
    "stats --json {spoilt}",
    "stats --json {longs}",
    'stats --json "fc.weight.grad"',
    "save --json {column} column.npy",
    "save --json {cube} cube.safetensors",
    "list --json",
    "list --json --nan",
    "list --json --dtype float32 --device cpu --min-size 20 --max-size 1k --limit 1",
    "which --json {cube_data}",
    "which --json {after_low}",
    "which --json {before_high}",
]
IN_PROGRAM = [f"{line} --pid {{pid}}" for line in COMMON] + [
    "list --json --dtype int8 --pid {pid}",
    "print --json absent.weight --pid {pid}",
    "print --json 0x1000 --pid {pid}",
    "print --json {cube}[9] --pid {pid}",
    "print --json --no-such-option {cube} --pid {pid}",
    "print --json --pid {pid}",
    "print --json {cube}",
    "stats --json {meta} --pid {pid}",
    "save --json {cube} absent/cube.npy --pid {pid}",
    "list --json --min-size lots --pid {pid}",
    "list --json --core absent",
]
IN_GDB = [f"tensor {line}".replace(" --", " -") for line in COMMON] + [
    "tensor info -json {column}",
    "tensor info -json {weight}",
    "tensor print -json -shape 2,2 -strides 1,4 -dtype float32 {cube_data}",
    "tensor diff -json {weight}, {grad}",
    "tensor diff -json -rtol 0 -atol 0.5 {column}, column.npy",
    "tensor diff -json {spoilt}[:4], {cube}[0, 0]",
]
STOPS = ["without debug info", "with debug info"]
DOCTORS = ["program", "gdb"]


@contextlib.contextmanager
def debuggee(gdb):
    with running(gdb, RELEASED / "debuggee.py") as (_, line):
        facts = json.loads(line)
        yield {"pid": facts["pid"], **{name: hex(at) for name, at in facts["addresses"].items()}}


def parse(text, names):
    """Reads JSON, with a name in the place of each address. Any other text is kept as it is."""
    by_address = {address: name for name, address in names.items()}
    text = re.sub(r'"(0x[0-9a-f]+)"', lambda at: f'"<{by_address.get(at[1], "address")}>"', text)
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        return text


def ask_program(gdb, names, line):
    done = run(PROGRAM, *shlex.split(line.format(**names)), env=gdb.env, cwd=gdb.home, check=False)
    # The wording of a failure is no promise.
    if done.returncode in (1, 2):
        return {"status": done.returncode}
    return {"status": done.returncode, "output": parse(done.stdout, names)}


def ask_gdb(gdb, names):
    commands = [line.format(**names) for line in IN_GDB]
    out = gdb.run(commands, "-p", names["pid"])
    return {line: parse(out[command], names) for line, command in zip(IN_GDB, commands)}


def ask_for_arguments(gdb):
    command = "tensor args -json"
    commands = ["tbreak main", "run", "sharedlibrary libtorch_cpu", "tbreak at::native::t"]
    commands += ["continue", command, *go("arguments"), command]
    out = gdb.run(commands, FIXTURES / "scenes-gcc-O0")
    return {stop: parse(text, {}) for stop, text in zip(STOPS, out.all(command))}


def ask_doctor(gdb, front_end):
    """What it finds depends on the machine, so this gives only the type under each key."""
    if front_end == "gdb":
        text = gdb.run(["tensor doctor -json"])["tensor doctor -json"]
    else:
        text = run(PROGRAM, "doctor", "--json", env=gdb.env, cwd=gdb.home, check=False).stdout
    return outline(json.loads(text))


def outline(value):
    if isinstance(value, dict):
        return {key: outline(item) for key, item in value.items()}
    return [outline(value[0])] if isinstance(value, list) and value else type(value).__name__


def losses(old, new, path="$"):
    """Each way in which the new answer breaks with the old."""
    if type(old) is not type(new):
        yield f"{path} was {old!r}, and is {new!r}"
    elif isinstance(old, dict):
        for key in old:
            if key in new:
                yield from losses(old[key], new[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(old, list) and len(old) == len(new):
        for index, pair in enumerate(zip(in_order(old), in_order(new))):
            yield from losses(*pair, f"{path}[{index}]")
    elif old != (pytest.approx(new, rel=1e-12) if isinstance(old, float) else new):
        yield f"{path} was {old!r}, and is {new!r}"


def in_order(items):
    """A list puts tensors of one size in the order of their addresses, which differ in each run."""
    if not all(isinstance(item, dict) and "address" in item for item in items):
        return items
    return sorted(items, key=lambda item: (item["address"], str(item.get("shape"))))


def assert_kept(section, key, new):
    assert list(losses(json.loads(ANSWERS.read_text())[section][key], new)) == []


@pytest.fixture(scope="module")
def shared_gdb(tmp_path_factory):
    return Gdb(tmp_path_factory.mktemp("released")).skip_library_symbols()


@pytest.fixture(scope="module")
def names(shared_gdb):
    with debuggee(shared_gdb) as names:
        yield names


@pytest.fixture(scope="module")
def gdb_answers(shared_gdb, names):
    return ask_gdb(shared_gdb, names)


@pytest.fixture(scope="module")
def arguments(shared_gdb):
    return ask_for_arguments(shared_gdb)


@pytest.mark.parametrize("line", IN_PROGRAM)
def test_the_program_answers_as_released(shared_gdb, names, line):
    assert_kept("program", line, ask_program(shared_gdb, names, line))


@pytest.mark.parametrize("line", IN_GDB)
def test_gdb_answers_as_released(gdb_answers, line):
    assert_kept("gdb", line, gdb_answers[line])


@pytest.mark.parametrize("stop", STOPS)
def test_arguments_are_as_released(arguments, stop):
    answer = arguments[stop]
    # The release stopped in the function's stub. A breakpoint now falls on the function itself.
    if json.loads(ANSWERS.read_text())["args"][stop]["function"] == answer["function"] + "@plt":
        answer = {**answer, "function": answer["function"] + "@plt"}
    assert_kept("args", stop, answer)


@pytest.mark.parametrize("front_end", DOCTORS)
def test_the_doctor_has_the_released_keys(shared_gdb, front_end):
    assert_kept("doctor", front_end, ask_doctor(shared_gdb, front_end))


def test_the_released_example_runs_with_this_library(names, tmp_path):
    flags = [f"-I{RELEASED}", f"-L{BUILD}/lib", "-ltensorpeek", "-lelf"]
    run("cc", "-Wall", "-Werror", RELEASED / "peek.c", *flags, "-o", tmp_path / "peek")
    env = {"LD_LIBRARY_PATH": str(BUILD / "lib")}
    shown = run(tmp_path / "peek", names["pid"], names["flags"], env=env).stdout
    assert shown == "Tensor(shape=[3], dtype=bool) [ True, False,  True]\n"


def test_every_released_function_is_exported_in_its_released_version():
    declared = re.findall(r"\b(tpk_\w+)\(", (RELEASED / "tensorpeek.h").read_text())
    listing = run("nm", "-D", "--defined-only", BUILD / "lib/libtensorpeek.so.0").stdout
    assert len(declared) > 10
    assert set(declared) <= set(re.findall(r" T (\w+)@@?TENSORPEEK_0\.1$", listing, re.MULTILINE))


@pytest.mark.parametrize("new", [{}, {"a": [1.0]}, {"a": [True]}, {"a": [2]}, {"a": [1, 1]}])
def test_the_comparison_notices_a_loss(new):
    assert list(losses({"a": [1]}, new))


def record(home):
    gdb = Gdb(home).skip_library_symbols()
    with debuggee(gdb) as names:
        sections = {
            "program": {line: ask_program(gdb, names, line) for line in IN_PROGRAM},
            "gdb": ask_gdb(gdb, names),
            "args": ask_for_arguments(gdb),
            "doctor": {front_end: ask_doctor(gdb, front_end) for front_end in DOCTORS},
        }
    assert all(isinstance(each, dict) for part in sections.values() for each in part.values())
    # One line for each answer keeps the file short.
    parts = [
        f'"{name}": {{\n'
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in answers.items())
        + "\n}"
        for name, answers in sections.items()
    ]
    ANSWERS.write_text("{" + ", ".join(parts) + "}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder))
