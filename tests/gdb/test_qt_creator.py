"""Qt Creator's real bridge, given the commands that Qt Creator sends."""

import pytest
import qt_client
from harness import DEBIAN_PYTHON, FIXTURES, go, run, start
from qt_client import fetch, view

pytestmark = pytest.mark.library_symbols(False)

GLANCE = FIXTURES / "glance-gcc-O0"
# Without this, Qt Creator 9 finds none of its own dumpers under Python 3.11. See docs/ides.md.
REPAIR = "python import inspect; inspect.getargspec = inspect.getfullargspec"
RAW_FORMAT = 1


def session(gdb, bridge, program, name, *commands, plain="off"):
    """As when gdb's init file loads us: before the bridge, which is loaded before the program."""
    before = [REPAIR, *qt_client.load(bridge), f"file {program}", *start(name)]
    return gdb.run([*before, f"importPlainDumpers {plain}", *commands])


def values(items):
    return {label: item["value"] for label, item in items.items()}


@pytest.mark.parametrize("plain", ["off", "on"])
def test_the_tree_leads_to_the_nan(gdb, qt_bridge, plain):
    refresh = fetch("local.act.5.20", "local.half", "local.batch", "local.flat")
    items = view(session(gdb, qt_bridge, GLANCE, "glance", refresh, plain=plain)[refresh])
    assert items["act"]["value"].startswith("1 NaN: float32[8, 64, 64] 0..32767")
    assert items["act"]["type"] == "at::Tensor"
    assert items["self"]["value"] == "float64[4] [1., 2., 3., 4.]"
    assert items["dims"]["value"] == "[1]"
    assert "not initialized yet" in items["later"]["value"]
    plane = items["act"]["children"]["[5]"]
    assert plane["value"].startswith("1 NaN: [64, 64] 20480..24575")
    elements = plane["children"]["[20]"]["children"]
    assert (elements["[32]"]["value"], elements["[33]"]["value"][:3]) == ("21792", "nan")
    # Qt Creator edits an item through its address and type. A bfloat16 is shown as a float.
    assert int(elements["[33]"]["address"], 16) - int(elements["[32]"]["address"], 16) == 4
    assert (elements["[33]"]["type"], elements["[33]"]["numchild"]) == ("float", "0")
    half = items["half"]["children"]["[1]"]
    assert (half["value"], half["editable"], "address" in half) == ("1", "false", False)
    assert "[0..9999]" in items["flat"]["children"]
    first, second = values(items["batch"]["children"]).values()
    assert (first, "undefined" in second) == ("float64[4] [2., 4., 6., 8.]", True)


@pytest.mark.parametrize("plain", ["off", "on"])
def test_we_can_be_loaded_last(gdb, qt_bridge, plain):
    gdb.startup += [REPAIR, *qt_client.load(qt_bridge)]
    line = gdb.command_line("-batch", GLANCE)
    loader = line.pop(line.index("-ix") + 1)
    line.remove("-ix")
    commands = [*start("glance"), f"importPlainDumpers {plain}", f"source {loader}", fetch()]
    for command in commands:
        line += ["-ex", command]
    answer = run(*line, env=gdb.env).stdout.splitlines()[-1]
    assert view(answer)["bad"]["value"].startswith("1 NaN: float32[4]")


def test_its_own_dumpers_and_formats_still_work(gdb, qt_bridge):
    refresh = fetch()
    raw = fetch("local.y", formats={"local.y": RAW_FORMAT})
    plain = fetch(fancy=0)
    names = "python print(sorted(set(theDumper.qqDumpers) & {'values', 'lists', 'std__vector'}))"
    commands = [refresh, raw, plain, "importPlainDumpers on", names]
    out = session(gdb, qt_bridge, GLANCE, "glance", *commands)
    assert view(out[refresh])["batch"]["value"] == "<2 items>"
    assert list(view(out[raw])["y"]["children"]) == ["[at::TensorBase]"]
    assert view(out[raw])["act"]["value"].startswith("1 NaN")
    assert view(out[plain])["act"]["value"] == ""
    assert out[names] == "['std__vector']"


def test_a_stale_vector_is_not_followed(gdb, qt_bridge):
    commands = ["tbreak step", "continue", fetch("local.batch")]
    batch = view(session(gdb, qt_bridge, GLANCE, "summed", *commands)[commands[-1]])["batch"]
    assert ("not initialized yet" in batch["value"], batch["children"]) == (True, {})


def test_watches(gdb, qt_bridge):
    watches = ["y[1]", "y[1][2]", "y.sizes()", '$tensor_slice(y, "1, :2")']
    refresh = fetch("watch.3", watches=watches)
    items = view(session(gdb, qt_bridge, GLANCE, "glance", refresh)[refresh])
    assert items["watch.0"]["value"].endswith("[-3.5000, -4.5000, -5.5000]")
    assert (items["watch.1"]["value"], items["watch.2"]["value"]) == ("-5.5", "[2, 3]")
    assert items["watch.3"]["children"]["[1]"]["value"] == "-4.5"


def test_companions(gdb, qt_bridge, companions):
    refresh = fetch("local.dict.0")
    items = view(session(gdb, qt_bridge, companions, "values", refresh)[refresh])
    assert values(items).items() >= {"real": "Scalar(2.5)", "pair": "(1, 0.5)"}.items()
    assert list(items["dict"]["children"]) == ['"b"', '"a"']
    assert items["dict"]["children"]['"b"']["children"]["shape"]["value"] == "[1]"
    assert (items["real"]["numchild"], items["half"]["value"]) == ("0", "1.5")


def test_eigen_and_opencv(gdb, qt_bridge):
    eigen, opencv = fetch("local.fixed.0", "local.several"), fetch("local.plane.0")
    disable = "disable pretty-printer global tensorpeek;eigen"
    its_own = fetch(passexceptions=0)  # Its dumper divides by the size of an empty matrix.
    commands = [eigen, disable, its_own, *go("opencv"), opencv]
    out = session(gdb, qt_bridge, FIXTURES / "matrices-gcc-O0", "assigned", *commands)
    items = view(out[eigen])
    assert items["fixed"]["children"]["[0]"]["children"]["[0]"]["value"] == "9"
    assert "int32[3, 1]" in items["several"]["children"]["[1]"]["value"]
    assert view(out[its_own])["fixed"]["value"] == "(2 x 3), ColumnMajor"
    assert "[3]" in view(out[opencv])["plane"]["children"]["[0]"]["children"]


def test_an_operators_parameters(gdb, qt_bridge):
    gdb.settings = [each for each in gdb.settings if "auto-solib-add" not in each]
    script = "import torch; torch.ones(2, 3).permute(1, 0)"
    refresh = fetch("local.self.1")
    commands = ["break at::native::permute", f"run -c '{script}'", "importPlainDumpers off"]
    out = gdb.run([*qt_client.load(qt_bridge), f"file {DEBIAN_PYTHON}", *commands, refresh])
    items = view(out[refresh])
    assert items["dims"]["value"] == "[1, 0]"
    assert items["self"]["children"]["[1]"]["children"]["[2]"]["value"] == "1"


def test_other_front_ends_do_not_pay_for_it(gdb):
    loaded = "python print('tensorpeek_gdb.qt_creator' in sys.modules)"
    assert gdb.run([*start("glance"), "p y", loaded], GLANCE)[loaded] == "False"
