"""Memory that changes while it is read: non-stop mode, and `continue &`."""

import json

import numpy
import pytest
from harness import FIXTURES, start, stop

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "racing"
CHANGED = "threads are running, and the tensor changed while it was read"


@pytest.fixture
def non_stop(each_gdb):
    each_gdb.settings += ["non-stop on", "print thread-events off"]
    return each_gdb


def test_a_tensor_that_is_replaced_never_shows_another_ones_values(non_stop):
    commands = ["tensor stats -json replaced", "p $tensor_nans(replaced)", "p replaced"]
    out = non_stop.run([*start("racing"), *commands * 40], PROGRAM)
    answers = [[each for each in out.all(command) if CHANGED not in each] for command in commands]
    assert CHANGED in out.text
    for stats in answers[0]:
        assert (json.loads(stats)["nan"], json.loads(stats)["max"]) == (0, 1)
    assert set(answers[1]) <= {"0"}
    assert not any("nan" in text.lower().replace("no nan", "") for text in answers[2])


ASK_OFTEN = """
import json

def ask(expression):
    try:
        return str(gdb.parse_and_eval(expression))
    except gdb.error as error:
        return str(error)

gdb.execute("set auto-solib-add on")  # Or each question would list the libraries again.
questions = ["$tensor_nans(replaced)", "$tensor_size(replaced, 0)"]
print(json.dumps([list({ask(question) for _ in range(TIMES)}) for question in questions]))
"""


@pytest.mark.parametrize(("length", "times"), [(4, 8000), (1 << 14, 3000), (1 << 20, 500)])
def test_a_tensor_that_is_back_in_its_place_is_not_taken_for_the_same(gdb, length, times):
    """The allocator gives the same addresses to the ones and to the NaNs in turn."""
    gdb.settings += ["non-stop on", "print thread-events off"]
    (gdb.home / "ask.py").write_text(ASK_OFTEN.replace("TIMES", str(times)))
    hurry = f"set *(int *) &hasty_length = {length}"
    wait = "python any(int(gdb.parse_and_eval('*(int *) &is_hasty')) for _ in range(1000000))"
    out = gdb.run([*start("racing"), hurry, wait, "source ask.py"], PROGRAM)
    nans, sizes = out.json("source ask.py")
    assert CHANGED in out.text
    assert {answer for answer in nans if CHANGED not in answer} <= {"0"}
    assert {answer for answer in sizes if CHANGED not in answer} <= {str(length)}


def test_a_save_that_is_refused_writes_no_file(non_stop):
    commands = [f"tensor save replaced {number}.npy" for number in range(12)]
    out = non_stop.run([*start("racing"), *commands], PROGRAM)
    for command in commands:
        file = non_stop.home / command.split()[-1]
        assert file.exists() == ("Saved" in out[command])
        assert not file.exists() or not numpy.isnan(numpy.load(file)).any()


def test_a_tensor_that_stays_is_shown_with_a_caveat(non_stop):
    commands = ["p steady", "tensor stats steady", "tensor save steady s.npy"]
    out = non_stop.run([*start("racing"), *commands, "p $tensor_max(steady)"], PROGRAM)
    for command in commands:
        assert out[command].startswith("<threads are running> "), command
    assert "3., 3., 3." in out["p steady"]
    assert out["p $tensor_max(steady)"] == "3"


def test_each_list_sees_the_mappings_of_its_own_time(non_stop):
    made = "int(gdb.parse_and_eval('*(int *) &late_made'))"
    wait = f"python any({made} == 2000 for _ in range(1000000))"
    listing = "tensor list -json -min-size 64K -max-size 64K"
    grow = "set *(int *) &late_wanted = 2000"
    out = non_stop.run([*start("racing"), listing, grow, wait, listing], PROGRAM)
    before, after = map(json.loads, out.all(listing))
    assert (before["count"], after["count"]) == (0, 2000)
    assert "threads are running" in after["incomplete"]


def test_a_stopped_process_has_no_caveat_after_a_condition(gdb):
    commands = [f"break {stop('racing')} if $tensor_max(steady) == 3", "run", "p steady[0]"]
    out = gdb.run([*commands, "tensor stats replaced", "tensor list"], PROGRAM)
    assert out["p steady[0]"] == "3"
    assert "running" not in out["tensor stats replaced"] + out["tensor list"]
