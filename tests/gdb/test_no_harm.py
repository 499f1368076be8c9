"""No command makes the debuggee, its parent or its children use more memory."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from harness import run
from postmortem import PROGRAM, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

MIB = 1 << 20

FORKED = """
import json, os, numpy, torch
data, other = torch.arange(1 << 25, dtype=torch.int32), numpy.ones(1 << 23)
child = os.fork()
if child:
    data.view(-1, 4096)[::3, 0] = -1  # The parent now has its own copy of some pages.
    print(json.dumps([child, data._cdata]), flush=True)
input()
"""

UNTOUCHED = """
import json, mmap, os, torch
size = 1 << 28
def over(file, flags):
    return torch.frombuffer(mmap.mmap(file, size, flags), dtype=torch.uint8)
def sized(file):
    os.ftruncate(file, size)
    os.pwrite(file, b"\\7", size // 2)
    return file
tensors = [over(-1, mmap.MAP_PRIVATE), over(sized(os.memfd_create("pool")), mmap.MAP_SHARED)]
tensors.append(over(sized(os.open("weights", os.O_RDWR | os.O_CREAT)), mmap.MAP_PRIVATE))
tensors[0][size // 2] = 7
for each in tensors:
    each[5] = 1
print(json.dumps([each._cdata for each in tensors]), flush=True)
input()
"""


def kibibytes(pid, file, name):
    return int(re.search(rf"^{name}:\s+(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[1])


def private_memory(pids):
    return sum(kibibytes(pid, "smaps_rollup", "Private_Dirty") << 10 for pid in pids)


@pytest.mark.parametrize("front_end", ["program", "gdb"])
def test_a_forked_process_keeps_sharing_its_pages(gdb, front_end):
    with running(gdb, "-c", FORKED) as (parent, line):
        child, tensor = json.loads(line)
        before = private_memory([parent.pid, child])
        for pid in (child, parent.pid):
            commands = ["list -nan", f"stats {tensor}", f"save {tensor} {pid}.npy"]
            if front_end == "gdb":
                gdb.run([f"tensor {command}" for command in commands], "-p", pid)
            else:
                for command in commands:
                    peek(gdb, *command.split(), "--pid", pid)
        assert private_memory([parent.pid, child]) - before < MIB
    expected = np.arange(1 << 25, dtype=np.int32)
    assert np.array_equal(np.load(gdb.home / f"{child}.npy"), expected)
    expected.reshape(-1, 4096)[::3, 0] = -1
    assert np.array_equal(np.load(gdb.home / f"{parent.pid}.npy"), expected)


def test_pages_that_were_never_touched_stay_untouched(gdb):
    with running(gdb, "-W", "ignore", "-c", UNTOUCHED) as (process, line):
        names = ("VmRSS", "VmPTE")
        peek(gdb, "list", "--pid", process.pid)
        before = [kibibytes(process.pid, "status", name) for name in names]
        for tensor in json.loads(line):
            stats = peek_json(gdb, "stats", "--pid", process.pid, tensor)
            assert (stats["max"], stats["zeros"]) == (7, (1 << 28) - 2)
        after = [kibibytes(process.pid, "status", name) for name in names]
    assert after[0] - before[0] < 1024
    assert after[1] - before[1] < 64


def test_list_passes_over_a_sanitizers_shadow(gdb):
    """The shadow is 14 TiB of mappings. The processor time is a guard, and no benchmark."""
    runtime = run("gcc", "-print-file-name=libasan.so").stdout.strip()
    gdb.env["LD_PRELOAD"], gdb.env["ASAN_OPTIONS"] = runtime, "detect_leaks=0"
    code = "import torch; kept = torch.ones(77); print(flush=True); input()"
    with running(gdb, "-c", code) as (process, _):
        listed = run("prlimit", "--cpu=20", PROGRAM, "list", "--json", "--pid", process.pid)
    answer = json.loads(listed.stdout)
    assert [77] in [each["shape"] for each in answer["tensors"]]
    assert answer["incomplete"] is None
