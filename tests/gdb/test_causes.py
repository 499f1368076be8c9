"""A cause is stated only when it is known, and an index means what it does in Python."""

import os
import re
import shutil
import struct
import subprocess

import pytest
from harness import DEBIAN_PYTHON, FIXTURES, go, run, start
from postmortem import PROGRAM, peek, peek_json, running

pytestmark = pytest.mark.library_symbols(False)

WAITING = "import torch; kept = torch.arange(3.0); print(kept._cdata, flush=True); input()"
KEPT = "Tensor(shape=[3], dtype=float32) [0., 1., 2.]"


def test_a_live_thing_that_is_no_tensor_is_not_called_freed(gdb, scenes):
    wanted = {
        "(long) &vector": "but a pointer to the Tensor at 0x",
        "(long) layer.weight.data_ptr()": "`which` finds that tensor",
        "((long *) layer.weight.impl_.target_)[3]": "but a c10::StorageImpl",
        "(long *) layer.weight.impl_.target_ + 3": "but a pointer to a c10::StorageImpl",
        "(long) &map": "no Tensor, TensorImpl or PyObject at",
        "0x1000": "cannot read memory at 0x1000",
    }
    out = gdb.run([*start("containers"), *(f"tensor print {each}" for each in wanted)], scenes)
    for operand, words in wanted.items():
        assert words in out[f"tensor print {operand}"]
    assert not re.search("freed|wild", out.text)


def test_indices_follow_python_or_are_refused(gdb, scenes):
    same = {"(0, 1)": "0, 1", "((1, 2))": "1, 2", "(1,)": "1", "(dim)": "1", "(1), (0)": "1, 0"}
    refused = ["", "(0, 1), 2", "[0, 1]", "(0, 1) + 0", "(0, 1):", "010", "'\\0'", "true", "0.0"]
    commands = [f"tensor print matrix[{each}]" for each in (*same, *same.values(), *refused)]
    of_vector = [f"tensor print vector[{each}]" for each in ("", " ", "(0, 1)", "(0, 1) * 1", "01")]
    out = gdb.run(
        [
            *start("arguments"),
            "tensor print (matrix[0, 1])",
            *commands,
            *go("containers"),
            *of_vector,
        ],
        scenes,
    )
    assert out["tensor print (matrix[0, 1])"] == out["tensor print matrix[0, 1]"]
    for typed, plain in same.items():
        assert out[f"tensor print matrix[{typed}]"] == out[f"tensor print matrix[{plain}]"]
    assert out["tensor print matrix[(0, 1)]"] == "Tensor(shape=[], dtype=float32) 1."
    for command in (*commands[-len(refused) :], *of_vector):
        assert re.search("index|integer|sliced|octal", out[command]), command


def test_which_knows_the_addresses_that_list_prints(gdb):
    with running(gdb, "-c", WAITING) as (process, _):
        pid = ("--pid", process.pid)
        (kept,) = peek_json(gdb, "list", *pid)["tensors"]
        assert "but the address of:\n" in peek(gdb, "which", *pid, kept["address"])
        assert peek_json(gdb, "which", *pid, kept["address"])["address_of"] == [kept]
        assert peek_json(gdb, "which", *pid, kept["storage"])["storage_of"] == [kept]
        far = hex(int(kept["storage_data"], 16) + (1 << 40))
        assert peek(gdb, "which", *pid, far).startswith(f"{far} is in no live tensor's storage.")
        answer = peek_json(gdb, "which", *pid, far)
        assert (answer["past_end"], answer["before_start"]) == (None, None)


@pytest.mark.parametrize("fate", ["deleted", "rebuilt"])
def test_an_executable_that_is_gone(gdb, fate):
    program = shutil.copy(FIXTURES / "racing", gdb.home / "program")
    with running(gdb, "wait", python=program) as (process, _):
        pid = process.pid
        os.unlink(program)
        if fate == "rebuilt":
            shutil.copy(FIXTURES / "demo", program)
        listed = peek(gdb, "list", "--limit", "1", "--pid", pid)
        assert "[1000]" in listed
        for named in ([], [program]) if fate == "rebuilt" else ([],):
            out = gdb.run(["tensor list -limit 1"], *named, "-p", pid)
            assert out["tensor list -limit 1"] == listed


def test_a_core_whose_executable_is_gone_names_it(gdb, scenes):
    program = shutil.copy(scenes, gdb.home / "program")
    gdb.run([*start("arguments"), "gcore core"], program)
    os.unlink(program)
    assert f"{program}: No such file" in peek(gdb, "list", "--core", "core", status=1)


def test_a_pytorch_that_was_upgraded_under_a_running_job(gdb):
    folder = gdb.home / "torch/lib"
    folder.mkdir(parents=True)
    library = shutil.copy("/usr/lib/x86_64-linux-gnu/libc10.so.1.13", folder)
    gdb.env["LD_LIBRARY_PATH"] = str(folder)
    with running(gdb, "-c", WAITING) as (process, address):
        del gdb.env["LD_LIBRARY_PATH"]
        os.unlink(library)
        shutil.copy("/usr/lib/x86_64-linux-gnu/libz.so.1", library)
        (folder.parent / "version.py").write_text("__version__ = '2.16.0'\n")
        command = f"tensor print {address}"
        answers = [gdb.run([command], "-p", process.pid)[command]]
        done = run(PROGRAM, "print", "--pid", process.pid, address, check=False)
        answers.append(done.stdout.rstrip("\n"))
        # Following the links in map_files takes a capability.
        links = f"/proc/{process.pid}/map_files"
        may_follow = os.path.exists(f"{links}/{os.listdir(links)[0]}")
    for answer in answers:
        assert answer == KEPT if may_follow else "deleted or replaced" in answer


def move_program_headers(source, target):
    """Copies a program with its headers in a segment of their own at the end, as BOLT puts them."""
    with open(source, "rb") as file:
        image = bytearray(file.read())
    layout, load, note, own = struct.Struct("<IIQQQQQQ"), 1, 4, 6
    table, count = struct.unpack_from("<Q", image, 32)[0], struct.unpack_from("<H", image, 56)[0]
    headers = [list(layout.unpack_from(image, table + layout.size * i)) for i in range(count)]
    loads = [each for each in headers if each[0] == load]
    base, size = loads[0][3] - loads[0][2], layout.size * count
    offset = max(len(image), loads[-1][3] + loads[-1][6] - base) // 4096 * 4096 + 4096
    place = [offset, base + offset, base + offset, size, size]
    headers.remove(next(each for each in headers if each[0] == note))
    headers.insert(headers.index(loads[-1]) + 1, [load, 4, *place, 4096])
    next(each for each in headers if each[0] == own)[2:7] = place
    image = image.ljust(offset, b"\0") + b"".join(layout.pack(*each) for each in headers)
    struct.pack_into("<Q", image, 32, offset)
    target.write_bytes(image)
    target.chmod(0o755)


def test_a_python_whose_program_headers_were_moved(gdb):
    python = gdb.home / os.path.basename(os.path.realpath(DEBIAN_PYTHON))
    move_program_headers(DEBIAN_PYTHON, python)
    code = "import torch; net = torch.nn.PReLU(); print(flush=True); input()"
    with running(gdb, "-c", code, python=python) as (process, _):
        assert peek(gdb, "print", "--pid", process.pid, "weight").endswith("[0.2500]")
        gdb.run(["gcore core"], "-p", process.pid)
    assert peek(gdb, "print", "--core", "core", "weight").endswith("[0.2500]")


@pytest.mark.library_symbols(True)
def test_list_under_valgrind_does_not_ask_for_another_gdb(gdb):
    (gdb.home / "tiny.c").write_text("int main(void) { return 0; }")
    run("gcc", "-g", "tiny.c", "-Wl,--no-as-needed", "-lc10", "-o", "tiny", cwd=gdb.home)
    line = ["valgrind", "--tool=none", "--vgdb-error=0", "--vgdb=yes", gdb.home / "tiny"]
    with subprocess.Popen(line, env=gdb.env, stderr=subprocess.PIPE, text=True) as valgrind:
        try:
            connect = next(line for line in valgrind.stderr if "target remote" in line)
            commands = [connect[connect.index("target") :].strip(), "break main", "continue"]
            out = gdb.run(["set sysroot /", *commands, "tensor list"], "tiny")
        finally:
            valgrind.kill()
    assert out["tensor list"].startswith("this target does not tell what memory is mapped")


def test_a_rocm_user_is_not_sent_to_cuda_gdb(gdb, scenes):
    runtime = shutil.copy(FIXTURES / "libcuda.so", gdb.home / "libamdhip64.so.6")
    commands = ["p on_device", "p device_pointer"]
    out = gdb.run([f"set environment LD_PRELOAD={runtime}", *start("damage"), *commands], scenes)
    assert "an AMD GPU, which tensorpeek cannot read" in out["p on_device"]
    assert out["p device_pointer"].endswith("itself: a device pointer?>")
    assert "cuda-gdb" not in out.text
