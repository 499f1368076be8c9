"""The types that travel with tensors, and xmethods."""

import re

import pytest
from exhibition import ask, exhibit
from harness import DEBIAN_PYTHON, go, start, stop

pytestmark = pytest.mark.library_symbols(False)

ONE = "Tensor(shape=[1], dtype=float64) [1.]"
TWO = "Tensor(shape=[2], dtype=float64) [1., 2.]"
CONTEXT = """AutogradContext(saved_tensors=1, saved_data=1)
  saved_tensors: TensorList(length=1)
    [0]: Tensor(shape=[2], dtype=float64, requires_grad=True) [1., 2.]
  saved_data: Dict(length=1)
    factor: 3"""

STOPS = {
    "lists": {
        "p sizes": "[4]",
        "torch-int-array-ref-repr sizes": "[4]",
        "p tensors": f"TensorList(length=2)\n  [0]: {ONE}\n  [1]: {TWO}",
        "p some": "[1, 2]",
        "p none": "nullopt",
        "p dims": "[5, 6, 7]",
        "p symint": "9",
        "p symsizes": "[2, 8]",
        "p doubles": "ArrayRef(length=2) = {0.5, 2}",
        "p list": f"List(length=1)\n  [0]: {ONE}",
        "p integers": "[3, 1]",
        "tensor print present": TWO,
        "tensor print absent": "nullopt",
        "tensor info absent": "nullopt is not a tensor",
        "p borrowed": TWO,
        "p ref": TWO,
    },
    "values": {
        "p real": "Scalar(2.5)",
        "p integer": "Scalar(-3)",
        "p truth": "Scalar(True)",
        "p complex": "Scalar(1.0-2.0j)",
        "p none": "IValue(None)",
        "p flag": "IValue(False)",
        "p boxed": "Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]",
        "p text": r'IValue("a\"\033b")',
        "p pair": "(1, 0.5)",
        "p dict": f'Dict(length=2)\n  "b": {ONE}\n  "a": {TWO}',
        "p loop": "List(length=2)\n  [0]: <itself>\n  [1]: <itself>",
        "p options": "TensorOptions(dtype=float16, device='cuda:1', requires_grad=True)",
        "p device": "Device(cuda:1)",
        "p meta": "TypeMeta(float64)",
        "p half": "1.5",
        "p brain": "-0.25",
        "torch-int-array-ref-repr half": "half is not an IntArrayRef",
    },
    "kernel": {
        "p accessor[2]": "TensorAccessor(shape=[2], dtype=float32, strides=[3]) [2., 5.]",
        "p packed": "TensorAccessor(shape=[2, 3], dtype=float32)\n[[0., 1., 2.],\n [3., 4., 5.]]",
        "p accessor[2][1]": "5",
        "p packed.size(1)": "3",
        "p packed[1][2]": "5",
    },
    "forward": {"p *ctx": CONTEXT},
    "backward": {"tensor print ctx": CONTEXT},
    "explore": {"p saved": "Tensor(shape=[1], dtype=float64, changed_since_saved=True) [2.]"},
}
EXTRAS = {
    "values": ["torch-dispatch-keyset-repr keys", "p storage"],
    "kernel": ["p iterator", "p stable"],
}


def test_each_type(gdb, each_companions):
    commands = []
    for name, expected in STOPS.items():
        commands += [*(go if commands else start)(name), *expected, *EXTRAS.get(name, [])]
    out = gdb.run(commands, each_companions)
    for expected in STOPS.values():
        for command, text in expected.items():
            assert text in out.all(command), command
    printed = dict(re.findall(r"^(keys|data)=(.*)$", out.text, re.MULTILINE))
    assert out["torch-dispatch-keyset-repr keys"] == printed["keys"]
    assert out["p storage"] == f"Storage(nbytes=32, device='cpu', data={printed['data']})"
    assert out["p iterator"].startswith(
        "TensorIterator(shape=[3, 2], outputs=1, inputs=2)\n  shape: [3, 2]\n"
        "  byte_strides: [[4, 12], [4, 12], [4, 0]]\n  output0: Tensor(shape=[2, 3], dtype=float32)"
    )
    assert out["p iterator"].endswith("input1: Tensor(shape=[3], dtype=float32) [1., 1., 1.]")
    assert each_companions.name != "companions-recent" or out["p stable"] == TWO


def test_a_value_that_is_not_in_memory(gdb, companions):
    copies = ["set $sizes = sizes", "set $number = number"]
    out = gdb.run([*start("lists"), *copies, "p $sizes", "p $number"], companions)
    assert (out["p $sizes"], out["p $number"]) == ("[4]", "4")


XMETHODS = {
    "cube.sizes()": "[2, 3, 4]",
    "cube.strides()": "[12, 4, 1]",
    "cube.sizes()[1] + cube.sizes().size()": "6",
    "cube.size(-1)": "4",
    "billion.stride(0)": "0",
    "cube.dim()": "3",
    "(&billion)->numel()": "1000000000",
    "halves.scalar_type()": "c10::ScalarType::BFloat16",
    "cube.key_set()": "DispatchKeySet(CPU, ADInplaceOrView, AutogradCPU, AutocastCPU)",
    "cube.defined() && !undefined.defined()": "true",
    "cube.is_contiguous() && !billion.is_contiguous()": "true",
    "((float *) cube.data_ptr())[5]": "5",
    "*(float *) cube[1].data_ptr()": "12",
    "leaf.requires_grad() && !cube.requires_grad()": "true",
    "leaf.grad()": "Tensor(shape=[2], dtype=float64) [3., 3.]",
    "cube.grad()": "Tensor(undefined)",
    "cube[1][2]": "Tensor(shape=[4], dtype=float32) [20., 21., 22., 23.]",
    "cube[-1][0][1] * 2": "26",
    "cube[1].sizes()": "[3, 4]",
    "cube.dim() && cube.sizes()[0] == 2 && leaf.grad().dim() == 1": "true",
    "undefined.numel()": "0",
    "negated[1]": "-2",
    "cube[2][0]": "<index 2 is out of range for size 2>",
    "cube.size(3)": "<dimension 3 is out of range for rank 3>",
    "undefined.dim()": "<dim() is not known from memory: the tensor is undefined>",
    "sparse[0]": "<it cannot be indexed: its values are in its parts>",
}


def test_xmethods_live_in_conditions_and_in_a_core(each_gdb, companions):
    prints = [f"p {expression}" for expression in XMETHODS]
    condition = f"break {stop('changing')} if cube.dim() == 3 && cube[0][0][1] == 102"
    live = each_gdb.run(
        [*start("explore"), *prints, "gcore core", condition, "continue", "p i"], companions
    )
    dead = each_gdb.run(prints, companions, "core")
    (each_gdb.home / "core").unlink()
    for expression, text in XMETHODS.items():
        assert live[f"p {expression}"] == dead[f"p {expression}"] == text, expression
    assert live["p i"] == "2"


def test_wrappers_in_a_cycle(gdb):
    layout = (gdb.layouts / "torch-1.13-cxx11.layout").read_text()
    offset = re.search(r"BatchedTensorImpl\n  bytes value_\S+ (\d+)", layout)[1]
    slot = f"*(long *) ({{impl}} + {offset})"
    commands = [
        f"set $old = {slot}",
        f"set {slot} = {{impl}}",
        "tensor print {impl}",
        f"set {slot} = $old",
    ]
    wrapper = "functorch._add_batch_dim(torch.ones(2), 0, 1)"
    shown = exhibit(gdb, DEBIAN_PYTHON, list(map(ask, commands)), expressions=[wrapper])
    assert shown.answers[2][0].endswith("bdim=0) <its wrappers form a cycle, or nest too deep>")


@pytest.mark.slow
def test_probe_types(gdb, scenes):
    member = "p self.impl_.target_->numel_"
    commands = [member, "tensor probe -types", member, "ptype torch::nn::LinearImpl", "p self"]
    out = gdb.run([*start("arguments"), *commands, *go("containers"), "p layer"], scenes)
    assert out.all(member)[0] != "4"
    assert out.all(member)[1] == "4"
    assert "at::Tensor weight;" in out["ptype torch::nn::LinearImpl"]
    assert out["p self"].endswith("[1., 2., 3., 4.]")
    assert out["p layer"].endswith("[1., 2.]}")
