"""tensor list and tensor which."""

import re

import pytest
from harness import FIXTURES, SOURCES, start
from postmortem import facts, peek, peek_json

pytestmark = pytest.mark.library_symbols(False)

# Runs in gdb: pointers into the fixture's grid, which is 16 rows of 2**17 bytes.
POINTERS = """
import json
data = json.load(open("facts"))["grid"][0]
gdb.execute(f"set $element = {data + (11 << 17) + 6 * 4}")
gdb.execute(f"set $end = {data + (16 << 17)}")
"""


def by_address(tensors):
    return {int(each["address"], 16): each for each in tensors}


def after_the_census(gdb, python, *commands):
    return gdb.run(["run", *commands], "--args", python, SOURCES / "census.py")


def test_the_list_agrees_with_pythons_gc(gdb, python):
    whole = after_the_census(gdb, python, "tensor list -json").json("tensor list -json")
    known = facts(gdb)
    listed = by_address(whole["tensors"])
    assert (whole["incomplete"], whole["names_incomplete"]) == (None, None)

    # Beyond what Python knows, there is only what those tensors are made of.
    own = {
        str(at): [each["shape"], each["dtype"]]
        for at, each in listed.items()
        if not each["part_of"]
    }
    assert own == known["tensors"]
    assert 2000 < len(own) == len(listed) - 2 == whole["count"] - 2
    order = [(each["device"] == "meta", -each["bytes"]) for each in whole["tensors"]]
    assert order == sorted(order)
    assert all(each["held_as"] for each in whole["tensors"])

    assert {str(at): each["name"] for at, each in listed.items() if each["name"]} == known["names"]
    assert {each["module"] for each in listed.values()} == {None, 1, 2}
    assert listed[known["shared"]]["other_names"] == [{"module": 3, "name": "0.weight"}]
    assert int(listed[known["leaf"][1]]["grad_of"], 16) == known["leaf"][0]


def test_filters(gdb, python):
    filters = ["", "-nan", "-min-size 1M -max-size 2MiB", "-device meta", "-dtype qint8"]
    filters += ["-limit 2", "-min-size 200 -max-size 400 -dtype float32"]
    lists = [f"tensor list -json {each}" for each in filters]
    out, known = after_the_census(gdb, python, *lists), facts(gdb)
    whole, nan, middling, meta, quantized, limited, small = map(out.json, lists)
    assert [(each["name"], each["nan"]) for each in nan["tensors"]] == [("größe.grad", 1)]
    grid, transposed = known["grid"][1:3]
    assert set(by_address(middling["tensors"])) == {grid, transposed}
    assert (middling["total_bytes"], middling["bytes_by_device"]) == (1 << 21, {"cpu": 1 << 21})
    assert (meta["count"], meta["total_bytes"], quantized["count"]) == (1, 0, 1)
    assert (limited["tensors"], limited["count"]) == (whole["tensors"][:2], whole["count"])
    assert set(by_address(small["tensors"])) == set(known["twins"])
    assert small["total_bytes"] == 400


def test_which_gives_the_index_in_every_view(gdb, python):
    (gdb.home / "pointers.py").write_text(POINTERS)
    which = [f"tensor which -json {each}" for each in ("$element + 1", "$end + 8")]
    out = after_the_census(gdb, python, "source pointers.py", *which, "tensor which $element")
    _, grid, transposed, strided, top, expanded = facts(gdb)["grid"]
    inside, beyond = map(out.json, which)
    indices = {at: each["index"] for at, each in by_address(inside["tensors"]).items()}
    assert indices == {
        grid: [11, 6],
        transposed: [6, 11],
        strided: [3, 3],
        top: None,
        expanded: [0, 6],
    }
    assert by_address(inside["tensors"])[grid]["byte"] == 1
    assert (beyond["tensors"], beyond["past_end"]["bytes"]) == ([], 8)
    assert grid in by_address(beyond["past_end"]["tensors"])
    assert re.search(
        r"2 MiB +\[16, 32768\] +float32 +cpu +\[11, 6\] +grid\n", out["tensor which $element"]
    )


def test_the_program_finds_the_same_tensors_and_names_in_a_core(gdb, python):
    named = ['tensor print "0.weight.grad"[1, :]', 'tensor stats "layers.0.weight"']
    out = after_the_census(gdb, python, "tensor list -json", *named, "gcore core")
    assert peek_json(gdb, "list", "--core", "core") == out.json("tensor list -json")
    assert "several modules" in peek(gdb, "print", "--core", "core", "layers.0.weight", status=1)
    assert "several modules" in out[named[1]]
    assert "shape=[3]" in out[named[0]]
    assert peek(gdb, "print", "--core", "core", "0.weight.grad[1, :]") == out[named[0]]
    assert "comma" in peek(gdb, "print", "--core", "core", "0.weight[1 2]", status=2)


@pytest.mark.library_symbols(True)
def test_a_program_without_python(each_gdb):
    commands = [
        "tensor list -nan",
        "tensor list -json",
        "tensor which data + 7",
        "tensor which data + 24",
        'tensor diff -json "fc.weight[1:]"[0], plain["fc.weight"][1]',
        'p $tensor_numel("fc.weight[0]")',
    ]
    out = each_gdb.run([*start("training"), *commands], FIXTURES / "model-gcc-O0")
    assert re.fullmatch(
        r"address +size +shape +dtype +device +NaNs +what\n"
        r"0x\w+ +8 MiB +\[2048, 1024\] +float32 +cpu +1\n0x\w+ +8 B +\[2\] +float32 +cpu +2\n"
        r"2 tensors, with storage of 8 MiB on cpu.",
        out[commands[0]],
    )
    names = {each["name"] for each in out.json(commands[1])["tensors"]}
    assert {"fc.weight", "fc.bias.grad", "norm.running_mean"} < names
    assert len(names) == 12
    assert "[0, 1, 3]" in out[commands[2]]
    assert re.search(r"just past the end of the storage of:(\n.*)+\[2, 3, 4\]", out[commands[3]])
    assert (out.json(commands[4])["differ"], out.json(commands[4])["numel"]) == (0, 3)
    assert out[commands[5]] == "3"


def test_mistakes_are_named(each_gdb):
    wrong = {
        "tensor list -min-size big": "not a size",
        "tensor list -dtype real": "not a dtype",
        "tensor list -device gpu": "not a device",
        "tensor list x": "Usage",
        "tensor which x": "not a pointer",
        'tensor which "fc.weight"': "not in memory",
        'tensor print -shape 2 -dtype float32 "fc.weight"': "not in memory",
        'tensor diff -rtol "a" x, x': "is not a number",
        "tensor print {{1.0}, {2.0}}": "not a tensor",
        'tensor save "fc.height" x.npy': "no tensor is named fc.height",
    }
    out = each_gdb.run(["tensor which 0", *start("training"), *wrong], FIXTURES / "model-gcc-O0")
    assert out["tensor which 0"] == "There is no process or core."
    for command, words in wrong.items():
        assert words in out[command]


def test_freed_memory_that_was_partly_written_over_is_no_tensor(gdb, scenes):
    # The counts come after the vtable. The second tensor's memory was freed, the first's was not.
    revive = [f"set ((long *) impls[{nth}])[1] = 1" for nth in (0, 1)]
    revive += ["set *(long *) impls[1] = *(long *) impls[0]", "set ((long *) impls[0])[2] = 0"]
    revive += ["set ((long *) impls[1])[2] = 1"]
    out = gdb.run([*start("damage"), "tensor list", *revive, "tensor list"], scenes)
    before, after = out.all("tensor list")
    assert "7 tensors" in before
    assert after == before


def test_damaged_and_device_tensors_are_listed_and_freed_ones_are_not(gdb, scenes):
    commands = [
        "tensor list -json",
        "p/x impls[0]@2",
        "tensor list -device cuda",
        "tensor list -nan",
    ]
    out = gdb.run([*start("damage"), *commands], scenes)
    listed = by_address(out.json(commands[0])["tensors"])
    freed = {int(at, 16) for at in re.findall(r"0x\w+", out[commands[1]])}
    assert len(freed) == 2 and not freed & set(listed)
    assert len(listed) == 7
    assert out[commands[2]].endswith("1 tensor, with storage of 16 B on cuda:0.")
    assert "4 could not be scanned for NaNs" in out[commands[3]]
