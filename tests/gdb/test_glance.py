"""An IDE's value column and watches, and the handles that wrap a tensor."""

import re
import time

import pytest
from clients import Dap, Mi
from exhibition import ask, exhibit
from harness import FIXTURES, run, start

pytestmark = pytest.mark.library_symbols(False)

GLANCE = FIXTURES / "glance-gcc-O0"
ARANGE = "Tensor(shape=[3], dtype=int64) [0, 1, 2]"


def plain(text):
    """A column's text without its fingerprint."""
    return re.sub(r" #[0-9a-f]{4}\b", "", text)


def values(children):
    return {name: plain(child["value"]) for name, child in children.items()}


def in_trouble(children):
    return [name for name, text in values(children).items() if re.match(r"\d+ (NaN|Inf)", text)]


def test_the_column_has_values_and_trouble_first(each_gdb):
    expected = {
        "self": "float64[4] [1., 2., 3., 4.]",
        "y": "float32[2, 3] [[-0.5000, -1.5000, -2.5000], [-3.5000, -4.5000, -5.5000]]",
        "bad": "1 NaN: float32[4] [0., 1., nan, 3.]",
        "act": "1 NaN: float32[8, 64, 64] 0..32767",
        "loss": "1 NaN: float32[] nan",
        "half": "1 NaN: bfloat16[4] [0., 1., nan, 3.]",
        "flat": "1 Inf: float32[1000000] 0..999999",
    }
    with Mi(each_gdb, GLANCE) as mi:
        mi.go("glance")
        assert {name: plain(mi.create(name)["value"]) for name in expected} == expected
        assert mi.create("later")["value"].startswith("<not initialized yet")
        assert values(mi.children(mi.create("batch")))["[1]"] == "undefined"
        mi.console("set var *(void **) (batch._M_impl._M_start + 1) = *(void **) &bad")
        assert plain(mi.create("batch")["value"]) == "1 NaN: vector(length=2)"
        assert mi.console("print loss") == "$1 = Tensor(shape=[], dtype=float32) nan"
        mi.console("set tensor scan-budget 1")
        assert mi.create("flat")["value"] == "float32[1000000] (not scanned)"
        assert plain(mi.create("act")["value"]) == expected["act"]
        mi.console("set tensor column long")
        assert mi.create("act")["value"] == "Tensor(shape=[8, 64, 64], dtype=float32)"


def test_the_tree_leads_to_the_nan(each_gdb):
    with Mi(each_gdb, GLANCE) as mi:
        mi.go("glance")
        top = mi.children(mi.create("act"))
        assert list(top)[:9] == [*(f"[{i}]" for i in range(8)), "shape"]
        assert list(values(top).items())[-5:-2] == [
            ("nan", "1 (first at [5, 20, 33])"),
            ("min", "0"),
            ("max", "32767"),
        ]
        assert values(top)["[0]"] == "[64, 64] 0..4095"
        assert in_trouble(top) == ["[5]"]
        rows = mi.children(top["[5]"])
        assert in_trouble(rows) == ["[20]"]
        assert values(rows)["[20]"] == "1 NaN: [64] 21760..21823"
        assert "nan" in mi.children(rows["[20]"])["[33]"]["value"]
        node, path = mi.create("flat"), []
        while trouble := in_trouble(children := mi.children(node)):
            path += trouble
            node = children[trouble[0]]
        assert path == ["[650000..659999]", "[654000..654999]"]
        assert children["[654321]"]["value"] == "inf"


def test_a_change_is_reported_even_within_the_range(each_gdb):
    def changed():
        changes = mi.ask("-var-update --all-values *")["changelist"]
        return {names[each["name"]]: plain(each["value"]) for each in changes}

    with Mi(each_gdb, GLANCE) as mi:
        mi.go("glance")
        names = {mi.create(name)["name"]: name for name in ("bad", "act", "flat")}
        mi.go("added")
        assert changed() == {"bad": "1 NaN: float32[4] [10., 11., nan, 13.]"}
        mi.console("set var flat[7] = 8")
        assert changed() == {"flat": "1 Inf: float32[1000000] 0..999999"}


def test_a_change_that_gdb_does_not_announce_is_seen_after_a_pause(gdb):
    with Mi(gdb, GLANCE) as mi:
        mi.go("glance")
        mi.console("set tensor scan-budget 4")
        before = [mi.create(name)["value"] for name in ("bad", "flat")]
        mi.console("dump binary memory two weights.data_ptr() weights.data_ptr()+8")
        mi.console("restore two binary bad.data_ptr()")
        time.sleep(1.1)
        assert mi.create("bad")["value"] == "1 NaN: float32[4] [0.5000, 1.5000, nan, 3.0000]"
        assert mi.create("flat")["value"] == before[1]
        assert before[1].startswith("1 Inf: ")


COLUMNS = """
from tensorpeek_gdb import glance, handles, nodes
for each in json.load(open("job.objects")):
    node = nodes.Node(nodes.ADDRESS, each["object"])
    first = handles.child_entry(node, nodes.children(node, 0, 1)[0][1:])
    below = glance.at(first, True).text if isinstance(first, nodes.Node) else first
    print(glance.at(node, False).text, below, sep="\\t")
"""


def columns(gdb, python, expressions):
    """For each tensor, its own column and that of its first child."""
    (gdb.home / "columns.py").write_text(COLUMNS)
    shown = exhibit(
        gdb, python, [ask(""), "source columns.py"], expressions=expressions, options=[]
    )
    assert shown.sources == expressions
    return [line.split("\t") for line in shown.transcript["source columns.py"].splitlines()]


def test_the_column_of_a_tensor_that_is_made_of_others(gdb, python):
    expected = {
        "torch.nested.nested_tensor([torch.tensor([NAN]), torch.arange(3.0)])": (
            "1 NaN: float32<nested> 0..2 nested"
        ),
        "functorch._add_batch_dim(torch.tensor([[INF, 1], [2, 3]]), 1, 1)": (
            "1 Inf: float32[2] 1..3 batched"
        ),
        "torch.sparse_coo_tensor([[0]], torch.ones(1).expand(1, 2**24))": (
            "float32[1, 16777216] (not scanned) sparse_coo"
        ),
        "torch.zeros(0, 2).to_sparse()": "float32[0, 2] [] sparse_coo",
        "torch.nested.nested_tensor([torch.ones(0), torch.ones(0)])": "float32<nested> [] nested",
        "torch.nested.nested_tensor([torch.tensor([NAN]), *torch.ones(1500, 1)])": (
            "1 NaN: float32<nested> 1..1 nested"
        ),
    }
    shown = columns(gdb, python, list(expected))
    assert [plain(text) for text, _ in shown] == list(expected.values())
    assert plain(shown[-1][1]) == "1 NaN: 1000 items"


def test_the_checksum_changes_when_the_same_bytes_mean_other_values(gdb, python):
    square = "(torch.arange(16.0).view(4, 4) * 1j)"
    sparse = "torch.sparse_coo_tensor([[{}]], [1.0], (20,))"
    expressions = [square, f"{square}.t()", f"{square}.conj()", f"torch._neg_view({square})"]
    expressions += [sparse.format(3), sparse.format(4)]
    assert len({text for text, _ in columns(gdb, python, expressions)}) == len(expressions)


def test_a_local_keeps_its_text_in_the_second_call(each_gdb):
    with Mi(each_gdb, GLANCE) as mi:
        mi.go("glance")
        name = mi.ask("-var-create - @ later")["name"]
        for _ in range(2):
            mi.go("summed")
            (change,) = mi.ask("-var-update --all-values *")["changelist"]
            assert change["value"] == "float32[2] [-4.5000, -13.5000]"
            mi.go("glance")
            mi.ask("-var-update --all-values *")
        mi.go("summed")
        mi.ask("-var-update --all-values *")
        assert mi.descend({"name": name}, 1)["value"] == "-13.5"


def test_watches(each_gdb):
    expected = {
        r"$tensor_slice(y, \"1, 0\")": "-3.5",
        r"$tensor_slice(y, \"[:, dims[0]]\")": "float32[2] [-1.5000, -4.5000]",
        r"$tensor_slice(y[1], \"::-2\")": "float32[2] [-5.5000, -3.5000]",
        "y[1, 0]": "[0] = float32[3] [-0.5000, -1.5000, -2.5000]",
        r"$tensor_slice(self, \"2:3\")": "float64[1] [3.]",
        "y.item()": "<item() needs one element, and it has 6>",
        "loss.item() != loss.item()": "true",
    }
    with Mi(each_gdb, GLANCE) as mi:
        mi.go("glance")
        assert {watch: mi.create(watch)["value"] for watch in expected} == expected
        block = mi.create(r"$tensor_slice(act, \"5, 20:22, 32:34\")")
        assert mi.descend(mi.descend(block, 1), 0)["value"] == str(5 * 4096 + 21 * 64 + 32)
        assert "out of range" in mi.ask_raw(r'-var-create - * "$tensor_slice(y, \"2\")"')
        mi.go("summed")
        mi.ask("-var-update --all-values *")
        assert mi.descend(mi.descend(block, 1), 0)["value"] == str(2 * (5 * 4096 + 21 * 64 + 32))


def test_item_and_a_comma_at_the_prompt(gdb, companions):
    typed = [*start("explore"), "p scalar.item()", "p scalar.item<int>()", "p cube[1, 0]"]
    typed += [
        "p cube[1][0][2]",
        "p cube[cube.size(0) - 1, 0]",
        "p cube[$tensor_size(cube, 0) - 1][0][2]",
        "",
    ]
    gdb.settings += ["interactive-mode on", "editing off"]
    text = run(*gdb.command_line(companions), env=gdb.env, input="\n".join(typed)).stdout
    assert re.findall(r"\$\d+ = (.*)", text) == [
        "2.5",
        "2",
        "<gdb drops all but the last index of [1, 0]; use `tensor print`>",
        "14",
        "<gdb drops all but the last index of [cube.size(0) - 1, 0]; use `tensor print`>",
        "14",
    ]


def test_item_converts_as_pytorch_does(each_gdb):
    told = re.findall(r"PyTorch: (.*) = (.*)", run(GLANCE, "items").stdout)
    assert len(told) > 50
    commands = [*start("items"), *(f"p {call}" for call, _ in told)]
    commands += ["p turned.item<float>()", "p real.item<c10::Half>()"]
    out = each_gdb.run(commands, "--args", GLANCE, "items")
    for call, expected in told:
        shown = out[f"p {call}"]
        if expected == "refused":
            assert shown.endswith("without overflow>"), call
        else:
            number = {"true": "1", "false": "0"}.get(shown, re.split(r"[ (]", shown)[0])
            assert repr(float(number)) == repr(float(expected)), call
    assert out["p turned.item<float>()"] == "<it has an imaginary part: use item()>"
    assert out["p real.item<c10::Half>()"] == "<c10::Half is not one of C's numbers: use item()>"


@pytest.mark.library_symbols(True)
def test_dap_takes_pythons_slices_and_leaves_have_no_arrow(newest_gdb):
    with Dap(newest_gdb, GLANCE, "glance") as dap:

        def watch(expression):
            return dap.ask("evaluate", expression=expression, frameId=dap.frame, context="watch")

        assert watch("y[1, 0]")["result"] == "-3.5"
        assert watch("y[1, 0] + y[0, -1]")["result"] == "-6"
        assert watch("y[:, 0]")["result"] == "float32[2] [-0.5000, -3.5000]"
        for expression in (
            "y[dims[0], 0]",
            "y[y.size(0) - 1, (0)]",
            "(*&y)[1, 0]",
            "y[1:][0][0]",
            "y[:, 0][1]",
            "y[None][0, 1, 0]",
            "y[(int) c10::kCUDA][0]",
            "y[(int) act[0, 0, 1], 0]",
            "y[1 ? 1 : 0][0]",
            "0 + (y[1][::-1][2])",
        ):
            assert watch(expression)["result"] == "-3.5", expression
        # An operand with a side effect is not evaluated twice, so it cannot be sliced.
        assert "drops all but the last index" in watch("(&y)[$i = 0][1, 0]")["result"]
        assert watch("dims.Data[5, 0]")["result"] == "1"
        assert dap.children(watch("batch"))["[1]"]["variablesReference"] == 0
        assert watch("later")["variablesReference"] == 0


def test_smart_pointers_and_structs_around_one(gdb):
    printed = ["unique", "shared", "custom", "impl", "shared_impl"]
    accepted = [*printed, "opaque", "binding", "layer", "many[1]", "pooled[1]"]
    commands = [*start("handles"), "p empty", "tensor print pair", "tensor stats many"]
    commands += [f"p {name}" for name in printed]
    commands += [f"tensor print {name}{slice_}" for name in accepted for slice_ in ("", "[1:]")]
    out = gdb.run(commands, GLANCE)
    assert {out[f"p {name}"] for name in printed} == {ARANGE}
    assert {out[f"tensor print {name}"] for name in accepted} == {ARANGE}
    sliced = {out[f"tensor print {name}[1:]"] for name in accepted}
    assert sliced == {"Tensor(shape=[2], dtype=int64) [1, 2]"}
    assert out["p empty"] == "nullptr"
    assert out["tensor print pair"] == "a value of type Pair is not a tensor"
    assert "[1]" in out["tensor stats many"]
    with Mi(gdb, GLANCE) as mi:
        mi.go("handles")
        assert mi.create("custom")["value"] == "int64[3] [0, 1, 2]"
        assert mi.descend(mi.create("shared"), 2)["value"] == "2"
        assert plain(mi.create("pooled")["value"]) == "vector(length=2)"


def test_the_handles_of_aotinductor(gdb, recent_python):
    names = ["owner", "owner.handle_", "constant", "handle"]
    commands = [f"tensor print {name}[1:]" for name in names]
    out = gdb.run(
        [*start("handles"), *commands, "p owner", "p constant"], FIXTURES / "glance-recent"
    )
    assert {out[each] for each in commands} == {"Tensor(shape=[2], dtype=int64) [1, 2]"}
    assert out["p owner"] == out["p constant"] == ARANGE


def test_other_vectors_that_hold_tensors_are_checked_too(gdb):
    names = ["many", "stack", "optionals"]
    with Mi(gdb, GLANCE) as mi:
        mi.go("handles")
        for name in names:
            vector = mi.create(name)
            assert plain(vector["value"]) == "vector(length=2)"
            assert values(mi.children(vector))["[0]"] == "int64[3] [0, 1, 2]"
            mi.console(f"set var ((long *) &{name})[1] = 8")
            assert mi.console(f"output {name}").startswith("<not constructed, or damaged: no vec")


def test_a_vector_that_makes_no_sense_has_no_length(each_gdb):
    garbage = "set var ((long *) &batch)[1] = 8"
    out = each_gdb.run([*start("glance"), garbage, "p batch"], GLANCE)
    assert out["p batch"].startswith("<not constructed, or damaged: no vector at 0x")
