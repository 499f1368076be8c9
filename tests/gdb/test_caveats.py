"""A caveat reaches every form of output, and nothing is decided by the words in a text."""

import numpy
import pytest
from harness import FIXTURES, start

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "callers"
STALE = "may not be initialized yet"
AT_THE_SECOND_CALL = ["break remake", "ignore 1 1", "run"]


def test_every_text_marks_a_stale_local(gdb):
    commands = ["p made", "tensor print made", "tensor info made", "tensor stats made"]
    commands += ["tensor diff made, kept", "tensor plot made", "tensor save made a.npy"]
    commands += ["tensor snapshot made s", "tensor diff kept, @s", "torch-tensor-repr made"]
    out = gdb.run([*AT_THE_SECOND_CALL, *commands, "tensor stats kept"], PROGRAM)
    assert [each for each in commands if STALE not in out[each]] == []
    assert STALE not in out["tensor stats kept"]


def test_json_carries_the_caveat(gdb):
    operands = {"print": "", "info": "", "stats": "", "save": " a.npy", "diff": ", kept"}
    commands = [f"tensor {name} -json made{rest}" for name, rest in operands.items()]
    out = gdb.run([*AT_THE_SECOND_CALL, *commands, "tensor stats -json kept"], PROGRAM)
    assert [out.json(each)["caveats"][0].startswith(STALE) for each in commands] == [True] * 5
    assert out.json("tensor stats -json kept")["caveats"] == []


def test_a_function_or_a_method_refuses_a_stale_local(gdb):
    commands = ["p $tensor_max(made)", 'p $tensor_max("made[0]")', "p $tensor_size(made, 0)"]
    commands += ["p $tensor_numel(made)", "p made.numel()"]
    out = gdb.run([*AT_THE_SECOND_CALL, *commands, "p $tensor_max(kept)"], PROGRAM)
    assert [each for each in commands if STALE not in out[each]] == []
    assert out["p $tensor_max(kept)"] == "7"


@pytest.mark.parametrize(
    ("function", "value"),
    [
        ("by_matrix", "[[1., 1.],"),
        ("by_pointer", "[[7., 7., 7.],"),
        ("with_text", "[[7., 7., 7.],"),
    ],
)
def test_arguments_that_are_all_there_need_no_candidates(gdb, function, value):
    out = gdb.run([f"break {function}", "run", "tensor args", "tensor args -json"], PROGRAM)
    assert value in out["tensor args"]
    assert "Candidates" not in out["tensor args"]
    assert out.json("tensor args -json")["candidates"] == []


def test_which_says_what_it_searched_when_the_memory_is_another_librarys(gdb):
    command = "tensor which matrix.m_storage.m_data"
    out = gdb.run([*start("callers"), command], PROGRAM)
    assert "were searched" in out[command]


def test_a_module_may_have_any_number_of_children(gdb):
    command = 'tensor print tower["1249.weight"]'
    out = gdb.run([*start("callers"), command, "tensor save both[-1] last.npy"], PROGRAM)
    assert out[command].endswith("[1249., 1249.]")
    assert numpy.load(gdb.home / "last.npy").tolist() == [8]


def test_the_first_use_may_be_in_a_condition(each_gdb):
    condition = "break remake if round == 2 && $tensor_nans(kept) == 0"
    out = each_gdb.run([condition, "run", "p round"], PROGRAM)
    assert out["p round"] == "2"
