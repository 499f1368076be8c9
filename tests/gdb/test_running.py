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


# Plays a thread that makes an assignment just before tensorpeek calls one of its own functions.
INTERFERE = """
from tensorpeek_gdb import handles, running

def interfere(owner, name, assignment):
    original = getattr(owner, name)

    def assign_first(*arguments):
        setattr(owner, name, original)
        gdb.execute(f"set var {assignment}")
        return original(*arguments)

    setattr(owner, name, assign_first)
"""


def interfered(gdb, place, rows):
    """For each (command, assignment, undoing): its answers without and with the interference."""
    (gdb.home / "interfere.py").write_text(INTERFERE)
    commands = [*start("racing"), "source interfere.py"]
    for command, assignment, undoing in rows:
        commands += [command, f"python interfere({place}, {assignment!r})", command, undoing]
    out = gdb.run(commands, PROGRAM)
    return [out.all(command) for command, _, _ in rows]


def test_a_pointer_or_index_on_the_way_to_a_tensor_is_checked(non_stop):
    next_job = ("job = jobs + 1", "set var job = jobs")
    next_loss = ("latest = &jobs[1].loss", "set var latest = &jobs[0].loss")
    next_slot = ("slot = 1", "set var slot = 0")
    rows = [
        ("tensor stats job->loss", *next_job),
        ("tensor save (*job).loss j.npy", *next_job),
        ("tensor print job[0].loss[1]", *next_job),
        ('p $tensor_max("job->loss")', *next_job),
        ("tensor print latest", *next_loss),
        ("p $tensor_max(latest)", *next_loss),
        ("tensor print wrapper", "wrapper.only = &jobs[1].loss", "echo"),
        ("tensor print steady[slot]", *next_slot),
        ("tensor print steady[slot:]", *next_slot),
        ('p $tensor_max("job->loss[slot]")', *next_slot),
        ("tensor print steady[cursor->slot]", "cursor->slot = 1", "echo"),
        ("tensor stats net", "net._M_ptr = next_net._M_ptr", "echo"),
    ]
    for calm, raced in interfered(non_stop, "running.Invocation, 'run'", rows):
        assert calm == "1" or calm.startswith("<threads are running> ")
        assert CHANGED in raced


# The same behind gdb's back, which leaves its cache of the stack stale, after the first check.
REPLACE_LOCAL = """
import os
from tensorpeek_gdb import routes

original = routes.Route.has_moved
address, next_job = (int(gdb.parse_and_eval(each)) for each in ("&local_job", "jobs + 1"))
memory = os.open(f"/proc/{gdb.selected_inferior().pid}/mem", os.O_WRONLY)

def assign_after(route):
    answer = original(route)
    os.pwrite(memory, next_job.to_bytes(8, "little"), address)
    return answer

routes.Route.has_moved = assign_after
"""


def test_a_pointer_on_the_stack_is_checked(non_stop):
    (non_stop.home / "replace.py").write_text(REPLACE_LOCAL)
    command = "tensor print local_job->loss"
    out = non_stop.run([*start("racing"), command, "source replace.py", command], PROGRAM)
    calm, raced = out.all(command)
    assert calm.endswith("[1., 1.]")
    assert CHANGED in raced


@pytest.mark.parametrize("radix", [8, 16])
def test_the_checks_hold_in_any_radix(non_stop, radix):
    command, size = "tensor print job->loss", "python print(gdb.parameter('dcache size'))"
    out = non_stop.run([*start("racing"), size, f"set radix {radix}", command, size], PROGRAM)
    assert out[command].endswith("[1., 1.]")
    assert out.all(size) == ["4096", "4096"]


def test_an_element_is_the_one_that_was_confirmed(non_stop):
    rows = [
        ("p steady[0]", "*(float *) steady.data_ptr() = 4", "echo"),
        ("p complexes[1]", "((float *) complexes.data_ptr())[3] = 4", "echo"),
        ("p steady.sizes()[0]", "steady.sizes()[0] = 999", "echo"),
    ]
    answers = interfered(non_stop, "handles, 'child_entry'", rows)
    assert [calm for calm, _ in answers] == ["3", "1 + 2i", "1000"]
    assert all(CHANGED in raced for _, raced in answers)


def test_an_element_can_be_assigned(non_stop):
    commands = ["set var steady[1] = 5", "p steady[1]", "p halves[1]"]
    out = non_stop.run([*start("racing"), *commands], PROGRAM)
    assert (out["p steady[1]"], out["p halves[1]"]) == ("5", "1.5")


COUNT_CALLS = """
class Next(gdb.Function):
    def invoke(self):
        return gdb.parse_and_eval("++slot")

Next("next")
"""


def test_a_convenience_variable_is_incremented_once(non_stop):
    command = "tensor print jobs[$next++].loss"
    out = non_stop.run([*start("racing"), "set $next = 0", command, "p $next"], PROGRAM)
    assert out[command].endswith("[1., 1.]")
    assert out["p $next"] == "1"


def test_an_expression_with_an_effect_is_evaluated_once(non_stop):
    (non_stop.home / "count.py").write_text(COUNT_CALLS)
    indices = ["slot++ - 4", "(slot <<= 1) - 8", "(slot >>= 1) - 2", "NEXT - 4"]
    indices += ["$next () - 5", "($next)() - 5"]
    asked = [form.format(index) for form in ("jobs[{}].loss", "job->loss[{}]") for index in indices]
    commands = [*start("racing"), "source count.py", "macro define NEXT slot++"]
    for expression in asked:
        commands += ["set var slot = 4", f"tensor print {expression}", "p slot"]
    out = non_stop.run(commands, PROGRAM)
    assert out.all("p slot") == ["5", "8", "2", "5", "5", "5"] * 2
    for expression in asked:
        assert out[f"tensor print {expression}"].endswith(("[1., 1.]", "1.")), expression


BUSY_NEIGHBOURS = """
import os, threading, torch

def churn():
    while True:
        ones = torch.ones(64)
        twos = ones + 1
        started.set()

def main():
    for step in range(5):
        batch = {"x": torch.full((2,), float(step))}
        torch.negative(batch["x"])

weights, started = torch.arange(4.0), threading.Event()
for _ in range(2):
    threading.Thread(target=churn, daemon=True).start()
started.wait()
main()
os._exit(0)
"""


@pytest.mark.library_symbols(True)
@pytest.mark.parametrize("mode", ["off", "on"])
def test_python_variables_are_read_beside_busy_python_threads(gdb, python, mode):
    gdb.settings += [f"non-stop {mode}", "print thread-events off", "breakpoint pending on"]
    (gdb.home / "busy.py").write_text(BUSY_NEIGHBOURS)
    condition = """break at::native::negative if $tensor_max("batch['x']") == 3"""
    asked = {"tensor print weights": "[0., 1., 2., 3.]", "tensor print batch['x']": "[3., 3.]"}
    out = gdb.run([condition, "run", *list(asked) * 20], "--args", python, "busy.py")
    assert CHANGED not in out.text
    for command, values in asked.items():
        assert all(answer.endswith(values) for answer in out.all(command))


BUSY_OWNER = """
import os, threading, numpy, torch

def linear(value):
    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight.data.fill_(value)
    return layer

def descend(depth, *shared):
    return descend(depth - 1, *shared) if depth else 0

def generate():
    yield descend(5)

def work():
    net = torch.nn.Module()
    net.fc = linear(1.0)
    while True:
        descend(20, tensor, array)
        list(generate())
        started.set()

def main():
    fc = linear(2.0)
    os.system("true")  # It lets go of the GIL.

tensor, array, started = torch.arange(2.0), numpy.arange(3.0), threading.Event()
both = [tensor, array]
threading.Thread(target=work, daemon=True).start()
started.wait()
main()
os._exit(0)
"""


def beside_a_busy_owner(gdb, python, commands):
    gdb.settings += ["non-stop on", "print thread-events off", "breakpoint pending on"]
    (gdb.home / "owner.py").write_text(BUSY_OWNER)
    return gdb.run(["break system", "run", *commands], "--args", python, "owner.py")


@pytest.mark.library_symbols(True)
def test_a_model_that_a_busy_thread_holds_comes_before_a_variable(gdb, python):
    of_model, of_variable = 'p $tensor_max("fc.weight")', "tensor print -frame main fc.weight"
    out = beside_a_busy_owner(gdb, python, [of_model] * 40 + [of_variable])
    assert {answer for answer in out.all(of_model) if CHANGED not in answer} == {"1"}
    assert out[of_variable].endswith("[[2., 2.]]")


@pytest.mark.library_symbols(True)
def test_an_array_that_another_thread_only_passes_on_has_not_changed(gdb, python):
    asked = {"tensor print tensor": "[0., 1.]", "tensor print array": "[0., 1., 2.]"}
    out = beside_a_busy_owner(gdb, python, [*asked, "tensor print both"] * 10)
    assert CHANGED not in out.text
    for command, values in asked.items():
        assert all(answer.endswith(values) for answer in out.all(command))


SHARED_OBJECTS = """
import os, threading

class Box:
    def __init__(self):
        self.value = 7

def use():
    return [Box() for _ in range(3)], count, config["depth"], box.value, counts[0]

def churn():
    while use():
        started.set()

def main():
    batch = {"x": 5}
    os.system("true")  # It lets go of the GIL.

count, config, box, started = 41, {"depth": 3}, Box(), threading.Event()
counts = [count, 2]
threading.Thread(target=churn, daemon=True).start()
started.wait()
main()
os._exit(0)
"""


@pytest.mark.library_symbols(True)
def test_an_object_that_another_thread_only_uses_has_not_changed(gdb, each_cpython):
    gdb.settings += ["non-stop on", "print thread-events off", "breakpoint pending on"]
    (gdb.home / "shared.py").write_text(SHARED_OBJECTS)
    values = {"count": 41, "batch['x']": 5, "config['depth']": 3, "box.value": 7}
    values["counts"] = [41, 2]
    asked = {f"tensor print {path}": value for path, value in values.items()}
    out = gdb.run(["break system", "run", *list(asked) * 20], "--args", each_cpython, "shared.py")
    for command, value in asked.items():
        assert set(out.all(command)) == {f"<threads are running> {value}"}, command


def test_a_cause_says_that_threads_are_running(non_stop):
    out = non_stop.run([*start("racing"), "tensor print 0x100000"], PROGRAM)
    assert out["tensor print 0x100000"].endswith("(threads are running)")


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
