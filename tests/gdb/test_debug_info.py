"""Making the operators' debug info: how much it covers, and what happens when it cannot be made."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest
from harness import DEBIAN_PYTHON, run
from operators import (
    PROGRAM,
    defined_functions,
    described_functions,
    include_folder,
    libtorch_cpu,
    write_debug_info,
)

NEGATIVE = "_ZN2at6native8negativeERKNS_6TensorE"
CALL = "_ZN2at4_ops8negative4callERKNS_6TensorE"
PRINT_SELF = ["break at::native::negative", "run", "p self"]
SCRIPT = ("--args", DEBIAN_PYTHON, "-c", "import torch; torch.ones(2).negative()")


def native_name(symbol):
    found = re.match(r"_ZN2at6native(\d+)(.*)", symbol)
    length = int(found[1]) if found else 0
    return found[2][:length] if found and found[2][length] == "E" else None


def share(described, symbols):
    return sum(each in described for each in symbols) / len(symbols)


def check_coverage(gdb, library):
    described = described_functions(write_debug_info(gdb, library)["path"])
    defined = defined_functions(library)
    headers = "".join(
        path.read_text() for path in include_folder(library).glob("ATen/ops/*_native.h")
    )
    declared = Counter(re.findall(r"^TORCH_\w*API .*? (\w+)\(", headers, re.MULTILINE))
    # The library may have private overloads beside those that the headers declare.
    in_library = Counter(map(native_name, defined)) & declared
    native = sum((Counter(map(native_name, described.keys() & defined)) & in_library).values())
    shares = {"at::native": native / sum(in_library.values())}
    for kind, pattern in (
        ("at::_ops", "_ZN2at4_ops.*(4call|10redispatch)E"),
        ("kernels", r"_ZN2at(6native|4meta)\d+structured_\w+?(4impl|4meta)E"),
        ("nodes", r"_ZN5torch8autograd9generated\d+\w+?5applyEO"),
    ):
        if symbols := [each for each in defined if re.match(pattern, each)]:
            shares[kind] = share(described, symbols)
    print(
        f"compared {library.name} with its symbols:", *(f"{k} {v:.1%}" for k, v in shares.items())
    )
    assert shares.pop("at::native") >= 0.9
    assert min(shares.values()) >= 0.98


def test_coverage(gdb, python):
    library = libtorch_cpu(python)
    for each in (library, *library.parent.glob("libtorch_cuda.so")):
        check_coverage(gdb, each)


@pytest.fixture
def installation(gdb):
    """Debian's libtorch_cpu in a folder of its own, with no headers. The tests may add some."""
    (gdb.home / "torch/lib").mkdir(parents=True)
    shutil.copy(libtorch_cpu(DEBIAN_PYTHON), gdb.home / "torch/lib/libtorch_cpu.so")
    gdb.forget_debug_info()
    yield gdb.home / "torch"
    shutil.rmtree(gdb.home / "torch")


def add_headers(installation, source):
    for folder in ("ATen/ops", "c10/core"):
        shutil.copytree(source / folder, installation / "include" / folder)


def declarations(path):
    """The functions of at::_ops in a written file, with their results' types."""
    dump = run("gdb", "-nx", "-batch", "-ex", "info functions at::_ops::", path).stdout
    return {line for line in dump.splitlines() if "at::_ops::" in line and line.endswith(";")}


def test_without_headers_the_schemas_say_the_same(gdb, installation):
    with_headers = write_debug_info(gdb, libtorch_cpu(DEBIAN_PYTHON))
    without = write_debug_info(gdb, installation / "lib/libtorch_cpu.so")
    assert with_headers["remark"] is None
    assert without["remark"].endswith("because its headers are not installed")
    every, some = (described_functions(each["path"]) for each in (with_headers, without))
    assert some.items() <= every.items()
    assert all(name.startswith("_ZN2at4_ops") for name in some)
    assert len(some) > 0.9 * sum(name.startswith("_ZN2at4_ops") for name in every)
    declared = declarations(without["path"])
    assert len(declared) == len(some)
    assert declared - declarations(with_headers["path"]) == set()


def test_headers_of_another_release_are_not_used(gdb, installation, recent_python):
    add_headers(installation, include_folder(libtorch_cpu(recent_python)))
    answer = write_debug_info(gdb, installation / "lib/libtorch_cpu.so")
    assert "are of another build" in answer["remark"]
    described = described_functions(answer["path"])
    assert described[CALL] == ["self"]
    assert NEGATIVE not in described


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_declaration_that_disagrees_is_left_out(gdb, installation):
    library = installation / "lib/libtorch_cpu.so"
    add_headers(installation, include_folder(libtorch_cpu(DEBIAN_PYTHON)))
    headers = installation / "include/ATen/ops"
    edit(headers / "negative_native.h", "negative(const at::Tensor & self", "negative(int64_t self")
    described = described_functions(write_debug_info(gdb, library)["path"])
    assert NEGATIVE not in described
    assert described["_ZN2at6native6matmulERKNS_6TensorES3_"] == ["self", "other"]
    # Names that have changed places leave the mangled name as it is.
    edit(headers / "matmul_ops.h", "Tensor self, Tensor other", "Tensor other, Tensor self")
    (headers / "new.h").touch()
    assert "no such aten::matmul" in write_debug_info(gdb, library)["remark"]


def test_a_damaged_cache_is_made_again(gdb):
    path = write_debug_info(gdb.forget_debug_info(), libtorch_cpu(DEBIAN_PYTHON))["path"]
    made = os.stat(path)
    assert write_debug_info(gdb, libtorch_cpu(DEBIAN_PYTHON))["remark"] is None
    assert os.stat(path).st_ino == made.st_ino
    with open(path, "r+b") as file:
        file.seek(made.st_size // 2)
        file.write(b"damage")
    out = gdb.run(PRINT_SELF, *SCRIPT)
    assert re.findall("tensorpeek: .*", out.text) == [
        "tensorpeek: the cached debug info for PyTorch was damaged, and has been made again"
    ]
    assert out["p self"] == "Tensor(shape=[2], dtype=float32) [1., 1.]"


def test_a_cache_that_cannot_be_written(gdb):
    gdb.forget_debug_info().debug_info.touch()  # Even root cannot write below a file.
    out = gdb.run([*PRINT_SELF, "tensor args", "tensor doctor"], *SCRIPT)
    (line,) = re.findall("tensorpeek: .*", out.text)
    assert line.startswith("tensorpeek: no debug info for PyTorch's operators: cannot write in ")
    assert out["p self"] == 'No symbol "self" in current context.'
    assert "arg0 (rsi): Tensor(shape=[2]" in out["tensor args"]
    assert re.search("warn +operators +their parameters get no names: cannot", out["tensor doctor"])


def test_doctor_writes_nothing(gdb):
    out = run(PROGRAM, "doctor", DEBIAN_PYTHON, env=gdb.forget_debug_info().env, check=False).stdout
    assert re.search(r"ok +operators +9\d\d\d functions get names", out)
    assert not gdb.debug_info.exists()


def test_ctrl_c_while_it_is_written(gdb):
    """The program is replaced by one that waits, so that the signal surely comes in time."""
    gdb.hide_layouts("nothing")
    gdb.settings.remove("tensor debug-info off")
    os.mkfifo(gdb.home / "started")
    (gdb.prefix / "bin/tensorpeek").write_text("#!/bin/sh\necho >started; exec sleep 300\n")
    commands = [word for command in [*PRINT_SELF, "tensor args"] for word in ("-ex", command)]
    line = gdb.command_line("-batch", *commands, *SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(line, env=gdb.env, cwd=gdb.home, text=True, **pipes) as child:
        (gdb.home / "started").read_text()
        child.send_signal(signal.SIGINT)
        text = child.communicate(timeout=200)[0]
    assert re.findall("tensorpeek: .*", text) == [
        "tensorpeek: no debug info for PyTorch's operators: writing it was interrupted"
    ]
    assert "arg0 (rsi): Tensor(shape=[2]" in text
    assert "Python Exception" not in text


LIBRARY = """
namespace at {
struct Tensor { void *impl; ~Tensor() {} };
namespace _ops { struct NAME { static long call(const Tensor &real); }; }
long _ops::NAME::call(const Tensor &real) { return real.impl != "NAME(Tensor self) -> int"; }
}
"""


def test_real_debug_info_is_never_overridden(each_gdb):
    """A library of which one file was compiled with -g, and then with a separate debug file."""
    home = each_gdb.forget_debug_info().home
    for name, flags in (("first", []), ("middle", ["-g"]), ("last", [])):
        run(
            "g++",
            "-c",
            "-fPIC",
            *flags,
            "-xc++",
            "-",
            "-o",
            home / f"{name}.o",
            input=LIBRARY.replace("NAME", name),
        )
    run("g++", "-shared", "first.o", "middle.o", "last.o", "-o", "libtorch_cpu.so", cwd=home)
    questions = [f"info scope at::_ops::{name}::call" for name in ("first", "middle", "last")]
    out = each_gdb.run(questions, "libtorch_cpu.so")
    names = [re.findall(r"Symbol (self|real) is", out[each]) for each in questions]
    assert names == [["self"], ["real"], ["self"]]
    run("objcopy", "--only-keep-debug", "libtorch_cpu.so", "real.debug", cwd=home)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=real.debug", "libtorch_cpu.so", cwd=home)
    out = each_gdb.run(questions, "libtorch_cpu.so")
    assert "Symbol real" in out[questions[1]]
    assert "self" not in out.text
