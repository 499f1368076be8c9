"""`tensor args`, in frames with no debug info."""

import json

import pytest
from harness import DEBIAN_PYTHON, FIXTURES, SOURCES, run, start

MISMATCH = "import torch; torch.matmul(torch.ones(2, 3), torch.ones(4, 5))"
CALLS = """
import torch
image, weight = torch.ones(1, 2, 4, 4), torch.ones(3, 2, 1, 1)
torch.convolution(image, weight, None, [2, 1], [0, 0], [1, 1], False, [0, 0], 1)
torch.layer_norm(image, [4], torch.ones(4), None, 0.125)
torch.hstack([torch.ones(1), torch.ones(2)])
torch.ones(7).neg()
torch.ops.aten.slice(image, 0, 1, None)
torch.sum(image, [2, 3], dtype=torch.float64)
torch.clamp(image, max=2.5)
torch.einsum("i->", torch.ones(2))
torch.logit(image, eps=0.25)
torch.nan_to_num(image, nan=1.5, neginf=-3.5)
torch.full([2], True, layout=torch.strided, device="cpu")
torch.clamp(image, max=torch.ones(4))
torch.ops.aten.norm(image, 3, [1], True)
torch.cat([torch.ones(3), torch.ones(4)])
torch.ones(5, 6)[torch.tensor([1, 2])]
"""


def summary(value):
    if isinstance(value, dict):
        return tuple(value["shape"]) if value["defined"] else None
    return [summary(item) for item in value] if isinstance(value, list) else value


def readings(answer):
    return [[summary(each["value"]) for each in one["arguments"]] for one in answer["readings"]]


@pytest.mark.slow_variants
def test_mismatched_matrices_without_the_written_debug_info(gdb, python):
    gdb.settings.append("tensor debug-info off")
    out = gdb.run(
        [
            "tbreak at::native::matmul(at::Tensor const&, at::Tensor const&)",
            "run",
            "tensor args",
            "tensor args -json",
            "catch throw",
            "continue",
            "tensor args",
            "tensor args -json",
        ],
        *("--args", python, "-c", MISMATCH),
    )
    entry, thrown = out.all("tensor args")
    assert entry.startswith("at::native::matmul(at::Tensor const&, at::Tensor const&)")
    assert "\n  arg0 (rsi): Tensor(shape=[2, 3], dtype=float32)\n  [[1., 1., 1.]," in entry
    assert "\n  arg1 (rdx): Tensor(shape=[4, 5], dtype=float32)" in entry
    assert [(2, 3), (4, 5)] in readings(out.json("tensor args -json"))
    assert "Candidates" in thrown
    assert "Tensor(shape=[2, 3]" in thrown
    assert "Tensor(shape=[4, 5]" in thrown
    assert '"shape": [4, 5]' in out.all("tensor args -json")[1]


@pytest.mark.slow_variants
def test_optionals_lists_and_the_stack(gdb, python):
    image = (1, 2, 4, 4)
    expected = {
        "native::convolution": [
            image,
            (3, 2, 1, 1),
            None,
            [2, 1],
            [0, 0],
            [1, 1],
            False,
            [0, 0],
            1,
        ],
        "_ops::layer_norm::call": [image, [4], (4,), None, 0.125, True],
        "native::hstack": [[(1,), (2,)]],
        "native::structured_neg_out::impl": [(7,), (7,)],
        "native::slice": [image, 0, 1, None, 1],
        "_ops::sum_dim_IntList::call": [image, [2, 3], False, "float64"],
        "_ops::clamp::call": [image, None, 2.5],
        "native::einsum": ['"i->"', [(2,)], None],
        "_ops::logit::call": [image, 0.25],
        "_ops::nan_to_num::call": [image, 1.5, None, -3.5],
        "_ops::full::call": [[2], True, None, "strided", "Device(cpu)", False],
        # The types of these occur only in kernels, so test_parameter_types.py does not meet them.
        "native::structured_clamp_Tensor_out::impl": [image, None, (4,), image],
        "native::structured_norm_out::impl": [image, 3, [1], True, (1, 1, 4, 4)],
        "native::structured_cat_out_cpu::impl": [
            [(3,), (4,)],
            0,
            0,
            True,
            True,
            False,
            "contiguous",
            (7,),
        ],
        "native::structured_index_out::impl": [(5, 6), [5], [24], (2, 6)],
    }
    commands = []
    for index, name in enumerate(expected):
        commands += [f"tbreak at::{name}", "continue" if index else "run", "tensor args -json"]
    out = gdb.run(commands, "--args", python, "-c", CALLS)
    for arguments, answer in zip(expected.values(), out.all("tensor args -json")):
        assert readings(json.loads(answer)) == [arguments], answer


def test_a_program_built_without_debug_info(gdb, scenes):
    program = gdb.home / "bare"
    run("objcopy", "--strip-debug", scenes, program)
    out = gdb.run(
        [
            "break arguments",
            "break rounds",
            "run",
            "tensor args",
            "continue",
            "set $rsi = $rdi",
            "tensor args",
            "set {long} ($sp - 256) = $sp - 512",
            "set {long} ($sp - 512) = 0",
            "set $rsi = $sp - 256",
            "tensor args",
            "stepi 20",
            "tensor args",
        ],
        program,
    )
    decided, undecided, maybe_freed, later = out.all("tensor args")
    assert "arg0 (rdi): Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]" in decided
    assert "arg1 (rsi): Tensor(shape=[2, 3], dtype=float32)" in decided
    assert "arg3 (rcx): Tensor(shape=[2], dtype=float64) [1., 2.]\n  arg4 (r8): 1\n" in decided
    assert "compile it with -g" in decided
    assert "Undecided" in undecided
    assert "If rdi is a return slot or `this`:\n  arg0 (rsi): Tensor(shape=[4]" in undecided
    assert "Undecided" in maybe_freed
    assert "Candidates" in later
    assert "[1., 2., 3., 4.]" in later


def test_a_frame_with_debug_info(gdb, scenes):
    out = gdb.run([*start("arguments"), "tensor args", "tensor args -json"], scenes)
    assert "\n  self: Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]\n" in out["tensor args"]
    assert readings(out.json("tensor args -json")) == [[(4,), (2, 3), (4,), (2,), "1"]]


def test_hidden_arguments_and_nodes(gdb, recent_python):
    script = "import torch; torch.zeros(2, requires_grad=True).sum().sqrt().backward()"
    commands = ["tbreak torch::autograd::InputBuffer::add", "run", "tensor args"]
    commands += ["tbreak torch::autograd::generated::SqrtBackward0::apply", "c", "tensor args"]
    added, applied = gdb.run(commands, "--args", recent_python, "-c", script).all("tensor args")
    assert "Undecided" not in added + applied
    assert "\n  arg0 (rsi): 0\n  arg1 (rdx): Tensor(shape=[], dtype=float32) 1.\n" in added
    assert "(r9): torch::autograd::generated::SqrtBackward0 at 0x" in added
    assert "\n  this (rsi): torch::autograd::generated::SqrtBackward0 at 0x" in applied
    assert "\n  grads (rdx): TensorList(length=1)\n    [0]: Tensor(shape=[]" in applied


def test_the_search_goes_past_lambdas(gdb, recent_python):
    gdb.settings.append("tensor debug-info off")
    commands = ["run", "catch throw", "continue", "tensor args"]
    out = gdb.run(commands, "--args", recent_python, SOURCES / "bad_index.py", "throw")
    assert "Tensor(shape=[2], dtype=int64) [ 1, 77]" in out["tensor args"]
    assert "Tensor(shape=[5, 2]" in out["tensor args"]


def test_unread_symbols_are_named(gdb):
    commands = ["run", "tbreak __cxa_throw", "sharedlibrary libstdc", "continue", "tensor args"]
    program = ("--args", DEBIAN_PYTHON, SOURCES / "bad_index.py", "throw")
    out = gdb.skip_library_symbols().run(commands, *program)
    assert "gdb has not read the symbols of libtorch_cpu.so" in out["tensor args"]
    assert "No register" not in out["tensor args"]


def test_stable_tensors_pointers_and_compiled_kernels(gdb):
    commands = ["break stable_kernel", "run", "tensor args", "continue", "tensor args -json"]
    out = gdb.run(commands, FIXTURES / "bare_kernels")
    assert "\n  arg0 (rdi): Tensor(shape=[4], dtype=int64) [" in out["tensor args"]
    assert "\n  arg1 (rsi): Tensor(shape=[3], dtype=float32) [0., 1., 2.]" in out["tensor args"]
    assert "\n  arg2 (rdx): 18446744073709551615" in out["tensor args"]
    found = out.json("tensor args -json")["candidates"]
    by_data = [each["tensor"]["shape"] for each in found if each["points_into_data"]]
    assert sorted(by_data) == [[3], [4]]
