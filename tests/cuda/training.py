"""A debuggee with tensors on a device. It says what it holds, and waits for a line.

training.py DEVICE
"""

from __future__ import annotations

import ctypes
import json
import sys
from pathlib import Path

import torch

PR_SET_PTRACER, ANYONE = 0x59616D61, -1


def step(batch: torch.Tensor, cache: list[torch.Tensor]) -> None:
    facts = {
        "device": str(batch.device),
        "bytes": {
            "batch in step": batch.numel() * batch.element_size(),
            "cache in step": sum(each.numel() * each.element_size() for each in cache),
        },
    }
    Path("facts").write_text(json.dumps(facts))
    print("ready", flush=True)
    sys.stdin.readline()
    batch.nonzero()


def main(device: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(ANYONE))
    step(
        torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).to(device),
        [torch.ones(256, 1024).to(device) for _ in range(3)],
    )


if __name__ == "__main__":
    main(sys.argv[1])
