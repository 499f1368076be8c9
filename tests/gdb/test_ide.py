"""Trees over gdb/MI and DAP."""

import shlex
from pathlib import Path

import pytest
from clients import Dap, Mi
from harness import run, start, stop

pytestmark = pytest.mark.library_symbols(False)

CUBE = "float32[2, 3, 4] 0..23 #"


def values(children):
    return {name: child["value"] for name, child in children.items()}


def test_a_tensor_unfolds_to_its_elements(each_gdb, companions):
    with Mi(each_gdb, companions) as mi:
        mi.go("explore")
        names = [each["name"] for each in mi.ask("-stack-list-variables 0")["variables"]]
        variables = {name: mi.create(name) for name in names}
        assert variables["cube"]["value"].startswith(CUBE)
        assert variables["undefined"]["value"] == "undefined"
        top = mi.children(variables["cube"])
        assert top["[1]"]["value"].startswith("[3, 4] 12..23 #")
        assert list(values(top).items())[2:] == [
            ("shape", "[2, 3, 4]"),
            ("dtype", "float32"),
            ("strides", "[12, 4, 1]"),
            ("device", "cpu"),
            ("requires_grad", "False"),
            ("nan", "0"),
            ("min", "0"),
            ("max", "23"),
            ("mean", "11.5"),
            ("std", "7.07107"),
        ]
        row = mi.children(top["[1]"])["[2]"]
        assert row["value"] == "[20., 21., 22., 23.]"
        assert values(mi.children(row)) == {"[0]": "20", "[1]": "21", "[2]": "22", "[3]": "23"}
        assert mi.create("((cube)[1])[2]")["value"] == "[2] = float32[4] " + row["value"]

        assert mi.descend(mi.children(variables["leaf"])["grad"], 1)["value"] == "3"
        assert mi.descend(mi.children(variables["sparse"])["values"], 1)["value"] == "1"
        assert mi.descend(variables["halves"], 1)["value"] == "2"
        assert mi.descend(variables["negated"], 1)["value"] == "-2"
        assert mi.children(variables["scalar"])["value"]["value"] == "2.5"
        assert mi.children(variables["undefined"]) == {}
        (pointee,) = mi.children(mi.create("&cube")).values()
        assert pointee["value"].startswith(CUBE)

        shown = mi.ask("-data-evaluate-expression cube")["value"]
        assert "[20., 21., 22., 23.]]]" in shown

        mi.ask("-gdb-set tensor sci-mode on")
        assert "[2.0000e+01, " in mi.create("((cube)[1])[2]")["value"]


def test_any_of_a_billion_elements_is_within_reach(each_gdb, companions):
    with Mi(each_gdb, companions) as mi:
        mi.go("explore")
        assert mi.descend(mi.create("endless"), 987_654_321)["value"] == "7"
        assert mi.descend(mi.create("long_row"), 1_999_999)["value"] == "1999999"
        node = mi.create("billion")
        assert list(mi.children(node))[:2] == ["[0..99]", "[100..199]"]
        for index in (999, 998, 997):
            node = mi.descend(node, index)
        assert node["value"] == "997"


def test_elements_are_assigned_and_updated(each_gdb, companions):
    with Mi(each_gdb, companions) as mi:
        mi.go("changing")
        elements = mi.children(mi.descend(mi.descend(mi.create("cube"), 0), 0))
        assert elements["[1]"]["value"] == "100"
        mi.ask(f'-var-assign "{elements["[3]"]["name"]}" 0.5')
        assert mi.ask("-data-evaluate-expression cube[0][0][3]")["value"] == "0.5"
        for name in ("negated", "halves"):
            element = mi.descend(mi.create(name), 0)
            assert mi.ask_raw(f'-var-assign "{element["name"]}" 1').startswith("^error")
        mi.ask("-var-update *")
        mi.go("changing")
        changes = mi.ask("-var-update --all-values *")["changelist"]
        changed = {change["name"]: change["value"] for change in changes}
        assert changed[elements["[1]"]["name"]] == "101"
        assert elements["[2]"]["name"] not in changed


def test_a_watch_on_a_method_survives_a_step(each_gdb, companions):
    with Mi(each_gdb, companions) as mi:
        mi.go("changing")
        row, sizes = mi.create("cube[0][0]"), mi.create("cube.sizes()")
        element = mi.children(row)["[1]"]
        mi.children(mi.create("cube[0]"))
        mi.go("changing")
        mi.ask("-var-update --all-values *")
        assert mi.ask(f'-var-evaluate-expression "{element["name"]}"')["value"] == "101"
        assert values(mi.children(sizes)) == {"[0]": "2", "[1]": "3", "[2]": "4"}


def test_companions_unfold(each_gdb, companions):
    with Mi(each_gdb, companions) as mi:
        mi.go("lists")
        assert mi.create("sizes")["value"] == "[4]"
        assert values(mi.children(mi.create("dims"))) == {"[0]": "5", "[1]": "6", "[2]": "7"}
        assert mi.descend(mi.descend(mi.create("tensors"), 1), 1)["value"] == "2"
        assert mi.descend(mi.create("doubles"), 0)["value"] == "0.5"
        assert mi.descend(mi.create("present"), 1)["value"] == "2"
        assert mi.create("number")["value"] == "4"
        mi.go("kernel")
        assert mi.descend(mi.descend(mi.create("accessor"), 2), 1)["value"] == "5"
        assert mi.descend(mi.children(mi.create("iterator"))["input1"], 2)["value"] == "1"


def test_handles_are_bounded_and_a_stale_one_says_so(gdb, companions):
    small = "from tensorpeek_gdb import handles; handles.table._capacity = 50"
    with Mi(gdb, companions) as mi:
        mi.go("explore")
        mi.ask(f'-interpreter-exec console "python {small}"')
        mi.ask('-interpreter-exec console "set $row = &cube[1]"')
        assert mi.create("*$row")["value"].startswith("[1] = float32[3, 4] 12..23")
        assert len(mi.children(mi.children(mi.create("billion"))["[0..99]"])) == 100
        mi.ask('-interpreter-exec console "python assert len(handles.table) == 50"')
        assert mi.create("*$row")["value"].startswith("<stale row")
        assert mi.create("cube")["value"].startswith(CUBE)


def test_damage_leaves_the_other_variables_alone(each_gdb, scenes):
    with Mi(each_gdb, scenes) as mi:
        mi.go("damage")
        names = [each["name"] for each in mi.ask("-stack-list-variables 0")["variables"]]
        variables = {name: mi.create(name) for name in names}
        trees = {
            name: mi.children(variables[name]) for name in ("freed", "emptied", "device_pointer")
        }
        assert "freed" in variables["freed"]["value"]
        assert trees["freed"] == {}
        assert "emptied" in trees["emptied"]["values"]["value"]
        assert "process cannot read" in trees["device_pointer"]["[0]"]["value"]
        assert mi.descend(variables["moved_to"], 1)["value"] == "2"


def test_the_text_before_the_first_tensor_is_kept(each_gdb, scenes):
    commands = ["set height 0", *start("containers"), "set width 40", "p layer", "quit"]
    # Not with -batch, which never wraps.
    line = each_gdb.command_line(*(f"-ex={each}" for each in commands), scenes)
    assert "$1 = {id = 5, weight = Tensor(" in " ".join(run(*line, env=each_gdb.env).stdout.split())
    with Mi(each_gdb, scenes) as mi:
        mi.go("containers")
        weight = "Tensor(shape=[2], dtype=float64) [1., 2.]"
        assert mi.console("print layer") == f"$1 = {{id = 5, weight = {weight}}}"


@pytest.mark.library_symbols(True)
def test_dap(newest_gdb, companions):
    with Dap(newest_gdb, companions, "explore") as dap:
        variables = {}
        for scope in dap.ask("scopes", frameId=dap.frame)["scopes"]:
            if scope["name"] in ("Arguments", "Locals"):
                variables.update(dap.children(scope))
        assert variables["cube"]["value"].startswith(CUBE)
        top = dap.children(variables["cube"])
        assert top["shape"]["value"] == "[2, 3, 4]"
        assert top["shape"]["variablesReference"] == 0
        row = dap.children(top["[1]"])["[2]"]
        assert list(values(dap.children(row)).values()) == ["20", "21", "22", "23"]
        dap.ask("setVariable", variablesReference=row["variablesReference"], name="[3]", value="9")
        watch = {"frameId": dap.frame, "context": "watch"}
        assert dap.ask("evaluate", expression="cube[1][2][3]", **watch)["result"] == "9"
        assert dap.ask("evaluate", expression="cube", **watch)["result"].startswith(
            "float32[2, 3, 4] 0..22"
        )
        node = variables["endless"]
        while node["variablesReference"]:
            node = [each for name, each in dap.children(node).items() if name[0] == "["][-1]
        assert (node["name"], node["value"]) == ("[999999999]", "7")


@pytest.mark.library_symbols(True)
def test_emacs(gdb, emacs, companions):
    gdb.env["GDB_COMMAND"] = shlex.join(gdb.command_line("-i=mi", companions)).replace("'", '"')
    gdb.env["STOP"] = stop("explore")
    script = Path(__file__).with_name("watch.el")
    shown = run(emacs, "--batch", "-Q", "-l", script, env=gdb.env, cwd=gdb.home).stdout.splitlines()
    assert any(line.startswith(f"var1 = {CUBE}") for line in shown)
    assert "var1.shape = [2, 3, 4]" in shown
    assert "var1.[1].[2].[3] = 23" in shown
