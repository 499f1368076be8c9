"""The paths in `list`, `memory` and `holders`, against what Python and PyTorch say."""

import json
import re

import pytest
from harness import SOURCES, run
from postmortem import PROGRAM, facts, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

# What no expression leads to is described, and the words depend on Python's release.
DESCRIBED = {
    "waiting": r"generator(\.gi_frame)?\.<local waiting>",
    "doomed": r"error\.__traceback__\.tb_next\.tb_frame\.<local doomed>",
    "remembered": r"remembered\.<.*<Tensor>",
}


def check_paths(gdb, source):
    expected = facts(gdb)["expected"]
    rows = {row["address"]: row for row in peek_json(gdb, "list", *source)["tensors"]}
    assert rows[expected.pop("garbage")]["held_as"] is None
    for name, pattern in DESCRIBED.items():
        row = rows[expected.pop(name)]
        assert row["path"] is None and re.fullmatch(pattern, row["held_as"])
    assert {name: rows[address]["held_as"] for name, address in expected.items()} == {
        name: name for name in expected
    }
    for address in expected.values():
        if rows[address]["path"]:
            assert peek_json(gdb, "info", rows[address]["path"], *source)["address"] == address

    lines = peek(gdb, "list", *source).splitlines()
    assert "ghost" in lines[-2], "a meta tensor comes last, however large"
    assert [line.split()[-1] for line in lines if "kept[" in line] == ["KiB", "KiB"]
    assert any(line.endswith("and 18 more alike") for line in lines)
    assert len(peek(gdb, "list", "--full", *source).splitlines()) == len(rows) + 2


def check_shared_scans(gdb, source):
    rows = peek_json(gdb, "list", "--nan", "--inf", *source)["tensors"]
    counts = {row["address"]: [row["nan"], row["inf"]] for row in rows}
    views = facts(gdb)["views"]
    assert {address: counts.get(address, [0, 0]) for address in views} == views


def check_memory(gdb, source):
    answer = peek_json(gdb, "memory", *source)
    rows = {row["name"]: row for row in answer["holders"]}
    assert list(rows)[:2] == ["kept", "base"]
    assert (rows["kept"]["bytes"], rows["kept"]["pinned_bytes"]) == (20 << 18, (20 << 18) - 160)
    history = rows["history"]
    saved = 30 * (2 + facts(gdb)["mean_saves"])
    assert (history["saved_tensors"], history["saved_bytes"]) == (saved, 60 * 256 * 4 * 4)
    assert history["nodes"] == facts(gdb)["history_nodes"]
    assert rows["net"]["bytes"] == 2 * 20 * 4
    assert rows["views"]["bytes"] == 0, "its storage is counted once, for the nearest"
    assert rows["converted"]["bytes"] == 4 << 12
    assert rows["<garbage>"]["bytes"] == 1 << 20
    nodes = sum(row["node_bytes"] for row in rows.values())
    total = peek_json(gdb, "list", *source)["total_bytes"]
    assert answer["devices"]["cpu"]["bytes"] == total + nodes
    assert "gc.collect() frees those" in peek(gdb, "memory", *source)


def check_holders(gdb, source):
    answer = peek_json(gdb, "holders", "shared", *source)
    assert {chain["referrer"] for chain in answer["holders"]} == {None, *facts(gdb)["referrers"]}
    assert sorted(chain["held_as"] for chain in answer["holders"]) == [
        "as_key.<key>",
        "in_list[0]",
        "in_list[2]",
        "in_set.<member>",
        "plain.shared",
        "shared",
        "slotted_too.kept",
    ]
    assert not answer["only_garbage"]
    garbage = peek(gdb, "holders", facts(gdb)["expected"]["garbage"], *source).splitlines()
    assert re.fullmatch(r"  <Plain at 0x\w+>\.data, which is garbage", garbage[1])
    assert garbage[2].startswith("No variable leads to it.")
    sharing = peek_json(gdb, "holders", "base", *source)["sharing_storage"]
    assert {chain["address"] for chain in sharing} >= set(facts(gdb)["views"])
    assert "a slice exists only here" in peek(gdb, "holders", "base[1:]", *source, status=2)


def check_growth(gdb, child, source):
    earlier = peek(gdb, "memory", "--json", *source)
    (gdb.home / "earlier").write_text(earlier)
    assert "Nothing has changed." in peek(gdb, "memory", "--since", "earlier", *source)
    for _ in range(3):
        print(file=child.stdin, flush=True)
        child.stdout.readline()
    rows = peek_json(gdb, "memory", "--since", "earlier", *source)["holders"]
    grown = [(row["name"], row["grown_bytes"], row["grown_tensors"]) for row in rows]
    assert [row for row in grown if row[1]] == [("grown in descend #0", 3 << 12, 3)]
    newer = json.dumps({**json.loads(earlier), "memory_format": 2})
    for text, cause in [(earlier[:99], ""), ("[]", "other JSON"), (newer, "a newer tensorpeek")]:
        (gdb.home / "bad").write_text(text)
        message = peek(gdb, "memory", "--since", "bad", *source, status=2)
        assert "bad is no answer of `memory -json`" in message and cause in message
    assert "positive number" in peek(gdb, "memory", "--over", "0", *source, status=2)


def test_what_holds_each_tensor(gdb, python):
    with running(gdb, SOURCES / "holders.py", python=python) as (child, line):
        assert line == "ready"
        source = ("--pid", child.pid)
        for check in (check_paths, check_shared_scans, check_memory, check_holders):
            check(gdb, source)
        check_growth(gdb, child, source)


def test_in_gdb_and_from_a_core(gdb):
    with running(gdb, SOURCES / "holders.py") as (child, _):
        commands = ["tensor memory", "tensor holders slotted.kept", "tensor memory -over 1"]
        shown = gdb.run([*commands, "gcore core"], "-p", child.pid)
    assert re.search(r"5 MiB +kept +20 tensors; views pin 5 MiB", shown[commands[0]])
    assert shown[commands[1]].splitlines()[1:] == ["  slotted.kept"]
    assert "-since compares with an earlier answer" in shown[commands[2]]
    for check in (check_paths, check_memory, check_holders):
        check(gdb, ("--core", "core"))


def running_script(gdb, python, script):
    (gdb.home / "script.py").write_text(script)
    return running(gdb, "script.py", python=python)


HIDDEN_NAMES = """
import sys, types, torch
def module(name, code):
    made = sys.modules[name] = types.ModuleType(name)
    exec("import sys, torch; " + code, vars(made))
    return made
config = types.SimpleNamespace(w=torch.zeros(1))
module("config", "w = torch.zeros(2)")
net = torch.nn.ModuleDict({"fc": torch.nn.Linear(1, 1)})
module("fc", "bias = torch.zeros(3)")
module("package", "inner = len")
module("package.inner", "cache = torch.zeros(4)")
module("plain", "pass").inner = module("plain.inner", "cache = torch.zeros(5)")
clash = torch.zeros(6)
module("library", "clash = torch.zeros(7); wait = lambda: print(flush=True) or input()").wait()
"""


def test_a_path_never_begins_with_a_name_that_means_something_else(gdb, python):
    with running_script(gdb, python, HIDDEN_NAMES) as (child, _):
        rows = peek_json(gdb, "list", "--pid", child.pid)["tensors"]
        assert [row["path"] for row in rows[:6]] == [
            "library.clash",
            "__main__.clash",
            "plain.inner.cache",
            "sys.modules['package.inner'].cache",
            "sys.modules['fc'].bias",
            "sys.modules['config'].w",
        ]
        for row in rows[:6]:
            found = peek_json(gdb, "info", row["path"], "--pid", child.pid)
            assert found["address"] == row["address"]


VIEW_OF_A_DATASET = """
import types, torch
loader = types.SimpleNamespace(dataset=types.SimpleNamespace(tokens=torch.zeros(1000, 8)))
sample = loader.dataset.tokens[3]
print(flush=True); input()
"""


def test_a_view_does_not_take_over_a_base_that_has_its_own_path(gdb, python):
    with running_script(gdb, python, VIEW_OF_A_DATASET) as (child, _):
        source = ("--pid", child.pid)
        assert peek_json(gdb, "list", *source)["tensors"][0]["path"] == "loader.dataset.tokens"
        first = peek_json(gdb, "memory", *source)["holders"][0]
        assert (first["name"], first["pinned_bytes"]) == ("loader.dataset.tokens", 0)
        chains = peek_json(gdb, "holders", "loader.dataset.tokens", *source)["holders"]
        assert [chain["held_as"] for chain in chains] == [first["name"], "the base of sample"]


OPTIMIZER_IN_A_METHOD = """
import types, torch
class Trainer:
    def fit(self):
        opt = torch.optim.Adam(self.task.net.parameters())
        self.task.net(torch.ones(3)).sum().backward()
        opt.step()
        print(flush=True); input()
def main():
    trainer = Trainer()
    trainer.task = types.SimpleNamespace()
    trainer.task.net = torch.nn.Linear(3, 5, bias=False)
    trainer.fit()
main()
"""


def test_state_is_named_by_a_parameter_that_is_further_away(gdb, python):
    """The parameter is nearer as a key of the state, and its model is in an outer frame."""
    with running_script(gdb, python, OPTIMIZER_IN_A_METHOD) as (child, _):
        source = ("--pid", child.pid)
        rows = peek_json(gdb, "list", *source)["tensors"]
        paths = {(row["path"] or "").split(" in ")[0]: row for row in rows}
        row = paths["opt.state[self.task.net.weight]['exp_avg']"]
        assert peek_json(gdb, "info", row["path"], *source)["address"] == row["address"]
        sizes = {row["name"]: row["bytes"] for row in peek_json(gdb, "memory", *source)["holders"]}
        assert sizes["trainer.task.net in main"] == 2 * 15 * 4


LOOK_ALIKE_OF_A_MODULE = """
import ctypes, torch
net = torch.nn.Linear(3, 5)
no_dict = (ctypes.c_uint64 * 8)(1, id(dict), 1, 0, 5, 0)
around = [ctypes.addressof(no_dict)] * 4
no_module = (ctypes.c_uint64 * 10)(*around, 1, id(torch.nn.Linear), *around)
print(flush=True); input()
"""


def test_words_that_look_like_a_module_are_no_gap_in_the_names(gdb, python):
    with running_script(gdb, python, LOOK_ALIKE_OF_A_MODULE) as (child, _):
        answer = peek_json(gdb, "list", "--pid", child.pid)
        assert (answer["tensors"][0]["name"], answer["names_incomplete"]) == ("weight", None)


def test_subclasses_that_wrap_tensors(gdb, recent_python):
    with running(gdb, SOURCES / "sharded.py", python=recent_python) as (child, line):
        assert line == "ready"
        source = ("--pid", child.pid)
        for name, fact in facts(gdb).items():
            info = peek_json(gdb, "info", name, *source)
            assert (info["shape"], info["placements"]) == (fact["shape"], fact["placements"])
            values = peek_json(gdb, "print", f"{name}.local", *source)["values"]
            assert [[7 if x == "nan" else x for x in row] for row in values] == [
                pytest.approx(row) for row in fact["local"]
            ]
        stats = peek_json(gdb, "stats", "net", *source)
        found = [(row["name"], row["first_nan"]) for row in stats["tensors"] if row["nan"]]
        assert found == [("2.weight.local", [1, 4])]
        assert stats["caveats"] == ["only the local shard is in this process"]
        assert "2.weight, DTensor" in peek(gdb, "list", *source)
        assert "float32[2, 6] local shard all 1" in peek(gdb, "stack", "--locals", *source)

        printed = peek(gdb, "print", "scaled", *source, status=3)
        assert "its __torch_dispatch__ decides its values" in printed
        assert "codes: Tensor(shape=[3], dtype=int8) [0, 1, 2]" in printed
        assert peek_json(gdb, "print", "scaled.scale", *source)["values"] == 0.5
        assert "decides its values" in peek(gdb, "stats", "scaled", *source, status=1)


def shape_of(text):
    """Without what differs from one run to the next."""
    text = re.sub(r"0x\w+|[-+]?\d[\d.]*( [KMG]?i?B\b)?", "N", text)
    return [" ".join(line.split()) for line in text.strip().splitlines()]


def test_the_walk_through_of_a_leak(gdb):
    """A look may fall in the middle of a step, which adds rows but takes none away."""
    page = (SOURCES.parent / "docs/memory.md").read_text()
    block = re.search(r"```console\n(.*?)```", page, re.DOTALL)[1]
    start, *steps = [step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.M)[1:]]
    assert start[0] == "python3 fixtures/leak.py &" and len(steps) == 2
    gdb.env["PATH"] = f"{PROGRAM.parent}:/usr/bin"
    with running(gdb, SOURCES / "leak.py") as (child, line):
        assert line == start[1].strip()
        for command, wanted in steps:
            command = command.replace("$!", str(child.pid))
            printed = shape_of(run("bash", "-c", command, env=gdb.env).stdout)
            rows = [line for line in shape_of(wanted) if "Trainer.fit" in line]
            assert rows
            for row in rows:
                start_of_row = row.split(" tensor")[0]
                assert any(line.startswith(start_of_row) for line in printed), (row, printed)
