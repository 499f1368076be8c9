"""Tensors that PyTorch itself refuses to print, and memory that a tensor does not own."""

import json
import re

import pytest
from harness import start
from postmortem import peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

# Prints the address of each tensor that this release can make and that its own repr() refuses.
REFUSED = """
import json, torch
class Opaque(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        raise NotImplementedError
def storage_invalidated():
    tensor = torch.arange(4.0)
    view = tensor[1:]
    torch._C._set_storage_data_ptr_access_error_msg(tensor.untyped_storage()._cdata, "overwritten")
    return view
def tensor_invalidated():
    tensor = torch.arange(4.0)
    torch._C._set_storage_access_error_msg(tensor, "overwritten")
    return tensor
def opaque(tensor):
    return torch.Tensor._make_subclass(Opaque, tensor)
makers = {
    "storage": storage_invalidated,
    "tensor": tensor_invalidated,
    "coo": lambda: opaque(torch.sparse_coo_tensor([[0]], [3.0], (2,))),
    "csr": lambda: opaque(torch.eye(2).to_sparse_csr()),
    "quantized": lambda: opaque(torch.quantize_per_tensor(torch.ones(2), 1.0, 0, torch.qint8)),
}
refused = {}
for name, make in makers.items():
    try:
        tensor = make()
    except (AttributeError, RuntimeError):
        continue
    try:
        repr(tensor)
    except Exception:
        refused[name] = tensor
with torch._C.DisableTorchFunction():
    print(json.dumps({name: tensor._cdata for name, tensor in refused.items()}), flush=True)
input()
"""

RENAMED = """
import torch
rename = getattr(torch.utils, "rename_privateuse1_backend", None)
if rename:
    rename("npu")
tensor = torch.ones(2)
device = torch.device("npu:1" if rename else "privateuseone:1")
print(tensor._cdata, device, torch.__version__, flush=True)
input()
"""


def test_what_pytorch_refuses_has_a_cause_and_no_values(gdb, python):
    causes = {"storage": "invalidated its storage: overwritten", "tensor": "has invalidated it"}
    with running(gdb, "-W", "ignore", "-c", REFUSED, python=python) as (process, line):
        assert "coo" in json.loads(line)
        for name, address in json.loads(line).items():
            cause, pid = causes.get(name, "__torch_dispatch__ decides"), ("--pid", process.pid)
            answer = peek_json(gdb, "print", *pid, address, status=3)
            assert (answer["values"], "parts" in answer) == (None, False), name
            assert cause in answer["no_values"], name
            assert cause in peek(gdb, "stats", *pid, address, status=1)


def test_a_tensor_over_borrowed_memory_says_so(gdb, scenes):
    commands = ["p not_dumped", "tensor print not_dumped[1:]", "tensor info not_dumped"]
    json_of = ["tensor info -json not_dumped", "tensor info -json moved_to"]
    out = gdb.run([*start("damage"), *commands, *json_of], scenes)
    assert out[commands[0]] == "Tensor(shape=[2], dtype=float32, owns_memory=False) [7., 7.]"
    assert out[commands[1]] == "Tensor(shape=[1], dtype=float32, owns_memory=False) [7.]"
    assert "owns_memory:    False" in out[commands[2]]
    assert [out.json(command).get("owns_memory") for command in json_of] == [False, None]


def test_a_renamed_device_has_its_new_name(gdb, python):
    """No such device is at hand, so a CPU tensor's device is overwritten in memory."""
    with running(gdb, "-c", RENAMED, python=python) as (process, line):
        address, device, version = line.split()
        release = ".".join(version.split(".")[:2])
        layout = (gdb.layouts / f"torch-{release}-cxx11.layout").read_text()
        with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
            private_use = int(re.search(r"DeviceType\n.*?PrivateUse1=(\d+)", layout, re.S)[1])
            for member, value in (("type_", private_use), ("index_", 1)):
                memory.seek(int(address) + int(re.search(rf"opt_\S*{member} (\d+)", layout)[1]))
                memory.write(bytes([value]))
        assert f"device='{device}'" in peek(gdb, "print", "--pid", process.pid, address, status=3)
        listed = peek_json(gdb, "list", "--pid", process.pid, "--device", device)
        assert [each["device"] for each in listed["tensors"]] == [device]
