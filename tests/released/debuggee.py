"""The process that test_released.py examines. It prints its addresses as JSON, and waits."""

import json
import os
import sys

import numpy as np
import torch

net = torch.nn.Module()
net.fc = torch.nn.Linear(3, 2, bias=False)
net.fc.weight.data.copy_(torch.arange(6.0).view(2, 3))
net.fc.weight.grad = torch.full([2, 3], 0.5)
tensors = {
    "weight": net.fc.weight,
    "grad": net.fc.weight.grad,
    "cube": torch.arange(24.0).view(2, 3, 4).clone(),
    "spoilt": torch.tensor([1, float("nan"), float("inf"), -3, 0], dtype=torch.float64),
    "longs": torch.tensor([2**62 + 1, -7]),
    "flags": torch.tensor([True, False, True]),
    "complex": torch.tensor([1 + 2j]),
    "meta": torch.empty(100, device="meta"),
    "sparse": torch.eye(7, dtype=torch.float64).to_sparse(),
}
tensors["column"] = tensors["cube"][1, :, 2]
# Two tensors at a known distance, for pointers that fall between them.
pool = bytearray(256)
tensors["low"] = torch.frombuffer(pool, dtype=torch.uint8, count=9)
tensors["high"] = torch.frombuffer(pool, dtype=torch.uint8, count=10, offset=64)
array = np.arange(4, dtype=np.int16)

addresses = {name: tensor._cdata for name, tensor in tensors.items()}
addresses["after_low"] = tensors["low"].data_ptr() + 16
addresses["before_high"] = tensors["high"].data_ptr() - 4
addresses.update(
    array=id(array), cube_object=id(tensors["cube"]), cube_data=tensors["cube"].data_ptr()
)
print(json.dumps({"pid": os.getpid(), "addresses": addresses}), flush=True)
sys.stdin.read()
