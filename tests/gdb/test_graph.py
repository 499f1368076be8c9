"""tensor graph, against what PyTorch itself says of its graphs."""

import json
import re
import struct

import pytest
from harness import SOURCES, start
from postmortem import facts, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

PARTIAL = 3
PT_LOAD = 1

# Runs in gdb: breaks the graph of the loss in one way after another, and mends it each time.
DAMAGE = """
import json, re, struct

inferior = gdb.selected_inferior()
loss = json.load(open("facts"))["addresses"]["loss"]

def ask(options=""):
    return gdb.execute(f"tensor graph {options} {loss}", to_string=True)

def word(address):
    return struct.unpack("Q", inferior.read_memory(address, 8))[0]

def with_word(address, value):
    before = word(address)
    inferior.write_memory(address, struct.pack("Q", value))
    try:
        return ask()
    finally:
        inferior.write_memory(address, struct.pack("Q", before))

nodes = json.loads(ask("-json"))["nodes"]
first, root = int(nodes[0]["address"], 16), next(n for n in nodes if n["name"] == "SqrtBackward0")
node, result = int(root["address"], 16), int(root["saved"][0]["tensor"]["address"], 16)
after = int(nodes[root["next"][0][0] - 1]["address"], 16)

def leads_on(address):
    try:
        return word(word(address)) == after
    except gdb.MemoryError:
        return False

edges = next(at for at in range(node, node + 256, 8) if leads_on(at))
answers = {
    "node": with_word(node, 0),
    "tensor": with_word(result, 0),
    "edges": with_word(edges + 8, 1 << 62),
    "zeroed": with_word(word(edges), 0),
    "cycle": with_word(word(edges), first),
}
json.dump(answers, open("damaged", "w"))
"""


def as_pytorch_has_it(answer):
    """In the form of describe_graph in the fixture."""
    by_id = {node["id"]: node for node in answer["nodes"]}
    order, places, described = [1], {1: 0}, []
    for node in map(by_id.get, order):
        for after, _ in node["next"]:
            if after and places.setdefault(after, len(order)) == len(order):
                order.append(after)
        saved = {each["name"]: each["tensor"] for each in node["saved"]}
        described.append(
            {
                "name": node["name"],
                "next": [[places.get(after), output] for after, output in node["next"]],
                "saved": {
                    name: [each["shape"], each["dtype"], each["nan"], each["inf"]]
                    for name, each in saved.items()
                },
                "leaf": int(node["leaf"]["address"], 16) if "leaf" in node else None,
            }
        )
    assert len(described) == len(by_id)
    return described


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+", "0x", text)


def lose_page(core, address):
    """Zeroes a page of a core, as a hole in the file would."""
    with open(core, "r+b") as file:
        table, count = struct.unpack("32xQ16xH", file.read(58))
        file.seek(table)
        for kind, offset, low, size in struct.iter_unpack("I4xQQ8xQ16x", file.read(56 * count)):
            if kind == PT_LOAD and low <= address < low + size:
                file.seek(offset + (address & -4096) - low)
                file.write(bytes(4096))


def check_sweep(answer, known):
    for ours, theirs in zip(as_pytorch_has_it(answer), known, strict=True):
        assert ours == theirs
    assert len({node["name"] for node in known}) > 130
    assert answer["counts"]["with_inf"] > 0
    numbers = [node["sequence_nr"] for node in answer["nodes"] if "leaf" not in node]
    assert numbers == sorted(numbers, reverse=True)


def check_loss(text):
    lines = without_addresses(text).splitlines()
    assert lines[:2] == [
        "The graph of float32[], from the last operation to the first:",
        "#1 NllLossBackward0(#2)",
    ]
    assert "#6 AddmmBackward0(hidden.bias, -, #7)" in lines
    assert "      hidden.weight  float32[8, 3]" in lines
    assert lines[-4:-1] == [
        "7 operations; 4 leaves; 8 saved tensors, 4 with NaN.",
        "The earliest node whose saved tensors hold a NaN:",
        "#5 SqrtBackward0(#6)",
    ]
    assert re.fullmatch(r" +result = 0x  float32\[4, 8\]  \d+ NaN", lines[-1])


def check_special_cases(text):
    assert "#1 CopySlices of MulBackward0(#2, 0x)" in text["changed_view"]
    assert "self = 0x  float32[2]" in text["changed_view"]
    assert text["stale_view"].startswith("<the base of this view has changed")
    assert "#1 ExpBackward0(#2)" in text["stale_view"]
    assert "result = 0x  float32[2]  changed since it was saved" in text["changed"]
    freed = re.findall(r"(\w+) = <freed by backward\(\)>", text["freed"])
    assert freed == ["saved_tensors", "result", "indices", "fn", "other"]
    assert text["freed"].endswith("No saved tensor could be checked for NaNs.")
    assert "result = <packed by a hook, as a Python tuple>" in text["packed"]
    assert re.search(r"result = <packed by a hook, as a Python \w+>", text["checkpoint"])
    assert "CheckpointFunctionBackward(0x)\n      saved_tensors[0] = 0x" in text["reentrant"]
    assert "float32[2] on meta  unchecked" in text["meta"]
    assert "Some values were not checked: a meta tensor has no data." in text["meta"]
    assert len(text["chain"].splitlines()) < 50
    assert "... and 19962 more; -limit N or -full shows them." in text["chain"]
    assert "hold a NaN:\n#20001 SqrtBackward0(#20002)" in text["chain"]
    assert text["leaf"] == "This float32[2] has no graph: it is a leaf."
    assert text["plain"] == "This float32[2] has no graph: it does not require a gradient."


def check_damage(text):
    assert re.search(r"^#\d <no Node at 0x", text["node"], re.MULTILINE)
    assert "The graph is cut at 1 node that cannot be read" in text["node"]
    assert "of those that were checked:\n#3 AddmmBackward0(head.bias" in text["node"]
    assert "result = <no TensorImpl at 0x" in text["tensor"]
    assert "1 unchecked" in text["tensor"]
    assert "cannot be read: no vector at 0x" in text["edges"]
    assert "has lost its edges" in text["zeroed"]
    assert "The graph is cut at 1 node that cannot be read" in text["zeroed"]
    assert "#5 SqrtBackward0(#1)" in text["cycle"]


def test_graphs_live_and_in_a_core(gdb, python):
    (gdb.home / "damage.py").write_text(DAMAGE)
    with running(gdb, SOURCES / "graphs.py", python=python) as (child, _):
        known = facts(gdb)
        at, live = known["addresses"], ["graph", "--pid", child.pid]
        check_sweep(peek_json(gdb, *live, at["sweep"]), known["graphs"]["sweep"])
        peek(gdb, *live, at["meta"], status=PARTIAL)
        halfway = peek_json(gdb, *live, "--limit=10000", at["chain"])["nodes"][9999]
        asks = {name: f"tensor graph {address}" for name, address in at.items()}
        drawings = [f"{asks['odd']} odd.gv", f"tensor graph -limit 3 {at['loss']} loss.dot"]
        others = [f"tensor graph -full {at['chain']}", f"{asks['loss']}[None]"]
        commands = [*asks.values(), *drawings, *others, "source damage.py", "gcore core"]
        out = gdb.run(commands, "-p", child.pid)

    check_loss(out[asks["loss"]])
    check_special_cases({name: without_addresses(out[ask]) for name, ask in asks.items()})
    check_damage(json.loads((gdb.home / "damaged").read_text()))
    assert out[others[0]].count("AddBackward0") == 20000
    assert "a slice has no graph of its own" in out[others[1]]

    assert r'label="a\"];\\N<b>&amp;amp;\lfloat32[2]\l"' in (gdb.home / "odd.gv").read_text()
    drawing = (gdb.home / "loss.dot").read_text()
    assert re.findall(r"(\w+) -> n3;", drawing) == ["n8", "more", "more"]
    assert re.search(r"n5 .*SqrtBackward0.*the earliest NaN.*penwidth", drawing)
    assert out[drawings[1]].startswith("Wrote the last 3 operations to")

    core = ["graph", "--core", "core"]
    check_sweep(peek_json(gdb, *core, at["sweep"]), known["graphs"]["sweep"])
    assert peek(gdb, *core, at["loss"]) == out[asks["loss"]]
    answer = peek_json(gdb, *core, at["loss"])
    assert as_pytorch_has_it(answer) == known["graphs"]["loss"]
    assert answer["first_nan"] == 5

    lose_page(gdb.home / "core", int(halfway["address"], 16))
    rest = peek(gdb, *core, at["chain"], status=PARTIAL)
    assert "#40 AddBackward0(#41, -)" in rest
    assert "The graph is cut at 1 node that cannot be read" in rest


def test_a_function_written_in_cpp(gdb, each_companions):
    out = gdb.run([*start("graphs"), "tensor graph masked", "tensor graph scaled"], each_companions)
    assert without_addresses(out["tensor graph masked"]).splitlines()[1:4] == [
        "#1 CppNode<Mask>(0x)",
        "      saved_tensors[0] = 0x  float64[2]",
        "      saved_data.mask = 0x  float64[3]",
    ]
    assert "saved_tensors = <freed by backward()>" in out["tensor graph scaled"]
