"""Plain `p self` inside released PyTorch, through the debug info that tensorpeek writes."""

import re

import pytest
from clients import Dap, Mi
from harness import DEBIAN_PYTHON, FIXTURES, SOURCES, start
from postmortem import crash

CALLS = """
import torch
torch.negative(torch.tensor([1.0, 2.0, 3.0, 4.0]))
torch.matmul(torch.ones(2, 3), torch.ones(3, 5))
torch.matmul(torch.ones(1, 2, 3), torch.ones(3, 5))
torch.max(torch.arange(6.0).view(2, 3), 1, True)
torch.max(torch.arange(6.0).view(2, 3), 1)
torch.conv2d(torch.ones(1, 2, 4, 4), torch.ones(3, 2, 1, 1), None, (2, 1))
torch.cat([torch.ones(2, 1), torch.ones(2, 2)], -1)
torch.ones(2).nan_to_num(2.0)
"""
SELF = "Tensor(shape=[4], dtype=float32) [1., 2., 3., 4.]"
THROW = ("run", "catch throw", "continue", "bt", "frame function at::_ops::embedding::call")


def check_the_founding_example(gdb, python):
    commands = ["break at::native::negative", "break at::native::matmul if self.dim() == 3"]
    commands += ["break at::_ops::max_dim::call if keepdim == false", "run", "p self", "finish"]
    commands += ["continue", "p self.size(0) * 10 + other.size(1)", "continue", "info args"]
    commands += ["finish", "continue"]
    out = gdb.run(commands, "--args", python, "-c", CALLS)
    assert not re.search("tensorpeek:|Error|validate|warning: .*(section|debug)", out["run"])
    assert out["p self"] == SELF
    assert "Tensor(shape=[4], dtype=float32) [-1., -2., -3., -4.]" in out["finish"]
    assert out["p self.size(0) * 10 + other.size(1)"] == "15"
    assert out["info args"].endswith("\ndim = 1\nkeepdim = false")
    assert re.search(r"float32\) \[2., 5.\].*int64\) \[2, 2\]", out.all("finish")[1], re.DOTALL)
    # Each call has stopped once, and not at a stub as well.
    assert "exited normally" in out.all("continue")[-1]


def check_the_backtrace(gdb, python):
    commands = [*THROW, "p indices", "tensor stats weight", "frame 0", "tensor args"]
    out = gdb.run(commands, "--args", python, SOURCES / "bad_index.py", "throw")
    arguments = r"weight=Tensor\(shape=\[5, 2\].*, indices=Tensor\(shape=\[2\]"
    assert re.search(r"at::_ops::embedding::call \(" + arguments, out["bt"])
    assert out["p indices"] == "Tensor(shape=[2], dtype=int64) [ 1, 77]"
    assert "numel: 10\n" in out["tensor stats weight"]
    called = out["tensor args"].partition("::embedding::call\n  weight: Tensor(shape=[5, 2]")[2]
    assert "\n  indices: Tensor(shape=[2], dtype=int64) [ 1, 77]\n  padding_idx: " in called


def test_the_founding_example(gdb, python):
    check_the_founding_example(gdb, python)


def test_the_backtrace_after_an_error(gdb, python):
    check_the_backtrace(gdb, python)


@pytest.mark.parametrize("each_gdb", ["oldest-gdb", "newest-gdb"], indirect=True)
def test_both_on_the_other_gdbs(each_gdb):
    check_the_founding_example(each_gdb, DEBIAN_PYTHON)
    check_the_backtrace(each_gdb, DEBIAN_PYTHON)


def test_optionals_lists_kernels_and_a_second_run(gdb):
    questions = {
        "p bias": "Tensor(undefined)",
        "p bias.has_value() && !bias->defined()": "true",
        "p stride": "[2, 1]",
        "p stride.Data[0] * 10 + stride.Length": "22",
        "p padding[1]": "0",
        "p input[0][1][2][3]": "1",
    }
    commands = ["break at::_ops::convolution::call", "run", *questions]
    commands += ["tbreak at::meta::structured_cat::meta", "continue", "p dim", "tensor args"]
    commands += [
        "finish",
        "tbreak at::_ops::nan_to_num::call",
        "continue",
        "p nan.held + 1",
        "p posinf",
    ]
    commands += ["run", "p weight.dim()", "continue"]
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", CALLS)
    assert {question: out[question] for question in questions} == questions
    assert out["p dim"] == "-1"
    assert "\n  tensors (rdx): TensorList(length=2)\n" in out["tensor args"]
    assert "{dim = 1, valid = 0, all_contiguous = true, all_same_dtype = true," in out["finish"]
    assert (out["p nan.held + 1"], out["p posinf"]) == ("3", "nullopt")
    assert out["p weight.dim()"] == "4"
    assert "exited normally" in out.all("continue")[-1]


def test_a_core_after_a_segfault(gdb):
    core = crash(gdb, DEBIAN_PYTHON, "-X", "faulthandler", SOURCES / "bad_index.py", "crash")
    function = "at::_ops::embedding::call"
    out = gdb.run(["bt", f"frame function {function}", "p indices"], DEBIAN_PYTHON, core)
    assert "<signal handler called>" in out["bt"]
    assert re.search(rf"{function} \(weight=Tensor\(shape=\[5, 2\].*, padding_idx=-1, ", out["bt"])
    assert out["p indices"] == "Tensor(shape=[2], dtype=int64) [1, 3]"


def test_the_users_own_types_and_conditions(each_gdb):
    script = f"""import torch; torch.ops.load_library("{FIXTURES}/own_extension.so")
for rows in (1, 2, 3): torch.ops.mine.tripled(torch.ones(rows, 2))"""
    is_float = "input.scalar_type() == c10::ScalarType::Float"
    commands = ["break tripled if input.size(0) == 2"]
    commands += [f"break tripled if {is_float} && input.numel() == 6"]
    commands += ["run", "p input.size(0)", "continue", "p input.size(0)"]
    commands += ["tbreak at::_ops::clone::call", "continue", "p self.size(0)", "ptype at::Tensor"]
    out = each_gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", script)
    assert "Error" not in out["run"] + out["continue"]
    assert out.all("p input.size(0)") == ["2", "3"]
    assert out["p self.size(0)"] == "3"
    assert "class at::Tensor : public at::TensorBase" in out["ptype at::Tensor"]


def test_a_condition_in_cxx_is_left_as_typed(gdb, scenes):
    commands = [*start("arguments"), "break arguments if self.dim() == 1", "info breakpoints"]
    assert "stop only if self.dim() == 1" in gdb.run(commands, scenes)["info breakpoints"]


def test_it_can_be_turned_off_and_on(gdb):
    commands = ["set tensor debug-info off", "tbreak at::_ops::neg::call", "run", "p self"]
    commands += ["tensor doctor", "set tensor debug-info on", "p self", "tensor doctor"]
    out = gdb.run(commands, "--args", DEBIAN_PYTHON, "-c", CALLS)
    assert out.all("p self") == ['No symbol "self" in current context.', SELF]
    assert "cure: set tensor debug-info on" in out["tensor doctor"]
    assert re.search(r"ok +operators +9\d\d\d functions get names", out.all("tensor doctor")[1])


def test_the_variables_view_over_mi(each_gdb):
    with Mi(each_gdb, DEBIAN_PYTHON, "-c", CALLS) as mi:
        mi.ask('-break-insert -f -c "self.dim() == 3" at::native::matmul')
        mi.resume("-exec-run")
        variables = mi.ask("-stack-list-variables --no-values")["variables"]
        assert [each["name"] for each in variables] == ["self", "other"]
        assert "[1, 2, 3]" in mi.create("self")["value"]
        assert mi.descend(mi.descend(mi.create("other"), 2), 4)["value"] == "1"


def test_the_variables_view_over_dap(newest_gdb):
    with Dap(
        newest_gdb, DEBIAN_PYTHON, function="at::native::negative", arguments=["-c", CALLS]
    ) as dap:
        scope = dap.ask("scopes", frameId=dap.frame)["scopes"][0]
        ((name, variable),) = dap.children(scope).items()
        assert name == "self"
        assert dap.children(variable)["[3]"]["value"] == "4"


def test_what_would_go_wrong_is_refused(each_gdb):
    commands = [
        "break at::_ops::convolution::call",
        "run",
        "p stride",
        "until",
        "save breakpoints saved",
    ]
    commands += [
        "tbreak at::_ops::clamp_Tensor::call",
        "continue",
        "p $1",
        "p min->dim()",
        "p max->dim()",
    ]
    commands += ["continue"]
    script = CALLS + "torch.clamp(torch.ones(2), max=torch.ones(2))\n"
    script += "torch.conv2d(torch.ones(1, 1, 1, 1), torch.ones(1, 1, 1, 1))"
    out = each_gdb.run([*commands, "continue"], "--args", DEBIAN_PYTHON, "-c", script)
    assert out["until"].startswith("An operator has no source lines.")
    assert "disable" not in (each_gdb.home / "saved").read_text()
    assert out["p stride"] == "[2, 1]"
    assert "its call has returned" in out["p $1"]
    assert (out["p min->dim()"], out["p max->dim()"]) == ("<it is nullopt>", "1")
    assert "exited normally" in out.all("continue")[-1]
