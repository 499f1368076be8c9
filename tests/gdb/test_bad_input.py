"""Damaged tensors and interruptions give a cause, and never a value."""

import re

import pytest
from harness import go, run, start
from postmortem import need_kernel_cores

pytestmark = pytest.mark.library_symbols(False)

CAUSES = {
    "undefined": r"Tensor\(undefined\)",
    "moved_from": r"Tensor\(undefined\)",
    "emptied": r"Tensor\(shape=\[4\], dtype=float64\) <its storage was emptied.*needs 32>",
    "shortened": r"Tensor\(shape=\[4\], dtype=float64\) <its storage is too short: 24 bytes.*>",
    "on_device": r"Tensor\(.*float32, device='cuda:0', owns_memory=False\) <.* on device cuda:0.*>",
    "device_pointer": r"Tensor\(.*=False\) <.*(cannot read \w+ itself|not in the core[^?]*)>",
    "released": r"Tensor\(<the tensor at 0x\w+ was freed>\)",
    "freed": r"Tensor\(<the tensor at 0x\w+ was freed, or its start was overwritten>\)",
    "garbage": r"Tensor\(<no TensorImpl at 0x\w+>\)",
    "wild": r"Tensor\(<.*memory at 0x1234.*>\)",
    "null": r"Tensor\(<null pointer.*>\)",
}
PRINTS = [f"p {name}" for name in CAUSES]


def check_causes(out):
    for name, cause in CAUSES.items():
        assert re.fullmatch(cause, out[f"p {name}"]), name


def test_each_names_its_cause(each_gdb, scenes):
    reprs = [f"torch-tensor-repr {name}" for name in CAUSES]
    out = each_gdb.run(
        [*start("damage"), *PRINTS, *reprs, "p *(at::Tensor *) 0", "p not_dumped"], scenes
    )
    check_causes(out)
    for command in reprs:
        assert not re.search(r"tensor\(\[", out[command])
    assert out["torch-tensor-repr undefined"].endswith("tensor(<undefined>)")
    assert "Cannot access memory at address 0x0" in out["p *(at::Tensor *) 0"]
    assert out["p not_dumped"].endswith("[7., 7.]")


def test_under_gdbserver(gdb, scenes):
    out = gdb.run(
        ["set sysroot /", f"target remote | gdbserver - {scenes}", *go("damage"), *PRINTS], scenes
    )
    check_causes(out)


def test_an_absurd_rank(gdb, scenes):
    layout = (gdb.layouts / "torch-1.13-cxx11.layout").read_text()
    offset = re.search(r"sizes_and_strides_\.size_ (\d+)", layout)[1]
    commands = start("arguments")
    for rank in (2**40, 4000, 2):
        commands += [f"set *(long *) ((char *) ten.impl_.target_ + {offset}) = {rank}", "p ten"]
    absurd, unbacked, inconsistent = gdb.run(commands, scenes).all("p ten")
    assert absurd == f"Tensor(<absurd rank {2**40}>)"
    assert unbacked.startswith("Tensor(<rank 4000, but no sizes: cannot read memory")
    assert inconsistent.startswith("Tensor(<")


@pytest.mark.parametrize("writer", ["gcore", "kernel"])
def test_what_a_core_lacks_is_not_shown_as_zeros(each_gdb, scenes, writer):
    if writer == "gcore":
        each_gdb.run([*start("damage"), "gcore core"], scenes)
    else:
        need_kernel_cores()
        wrapper = "set exec-wrapper prlimit --core=unlimited"
        each_gdb.run([wrapper, *start("damage"), "signal SIGABRT"], scenes)
    core = next(each_gdb.home.glob("core*"))
    out = each_gdb.run([*PRINTS, "p not_dumped", "p moved_to"], scenes, core)
    core.unlink()
    check_causes(out)
    assert re.fullmatch(
        r"Tensor\(shape=\[2\], dtype=float32, \w+=False\) <memory at 0x\w+ is not in the core.*>",
        out["p not_dumped"],
    )
    assert out["p moved_to"].endswith("[1., 2.]")


@pytest.mark.library_symbols(True)
def test_an_optimized_out_tensor(gdb):
    source = gdb.home / "gone.cpp"
    source.write_text(
        "namespace at { struct Tensor { void *impl; }; }\n"
        "struct Pair { at::Tensor gone; int kept; };\n"
        "void *make(); void use(int);\n"
        "int main(int n, char **) { at::Tensor t{make()}; Pair p{{make()}, n}; use(0);\n"
        "use(p.kept); return 0; }\n"
    )
    (gdb.home / "rest.cpp").write_text("void *make() { return 0; } void use(int) {}")
    run("g++", "-g", "-O2", "gone.cpp", "rest.cpp", "-o", "gone", cwd=gdb.home)
    out = gdb.run(["break use", "run", "up", "p t", "p p", "tensor print t"], "gone")
    assert out["p t"] == "<optimized out>"
    assert re.fullmatch(r"\{gone = (Tensor\()?<optimized out>\)?, kept = 1\}", out["p p"])
    assert out["tensor print t"] == "optimized out"


@pytest.mark.library_symbols(True)
def test_an_optimized_out_array_is_not_copied_into_the_process(each_gdb):
    """gdb does that, with malloc, when it is asked for the address of one."""
    (each_gdb.home / "array.cpp").write_text(
        "namespace at { struct Tensor { void *impl_; }; }\n"
        "__attribute__((noinline)) void use(const void *p)\n"
        '{ asm volatile("" :: "r"(p) : "memory"); }\n'
        "int main(int n, char **) { at::Tensor t{0};\n"
        "use(&t);\n"
        "long later[1] = {n + 1};\n"
        "use((void *) later[0]); return 0; }\n"
    )
    run("g++", "-g", "-O2", "array.cpp", "-o", "array", cwd=each_gdb.home)
    out = each_gdb.run(["break use", "run", "up", "p t", "tensor which later"], "array")
    assert out["p t"].startswith("Tensor(")
    assert "not in memory" in out["tensor which later"]


def test_the_harness_sees_a_call_without_library_symbols(each_gdb, scenes):
    each_gdb.settings.append("debug-file-directory")  # The loader's debug info has a malloc too.
    with pytest.raises(AssertionError, match="InferiorCallPreEvent"):
        each_gdb.run(["start", 'p *("copied" + 1)'], scenes)


# Sends gdb a real SIGINT during the nth read of the debuggee.
INTERRUPT = """
import os, signal
from tensorpeek_gdb import binding, target
set_state = binding.lib.tpk_private_set_state
binding.lib.tpk_private_set_state = lambda session, state: set_state(session, binding.State())
read, countdown = target.Target.read, [0]
def interrupting(self, *arguments):
    countdown[0] -= 1
    result = read(self, *arguments)
    if countdown[0] == 0:
        os.kill(os.getpid(), signal.SIGINT)
    return result
target.Target.read = interrupting
"""


def test_ctrl_c_at_any_read(each_gdb, scenes):
    (each_gdb.home / "interrupt.py").write_text(INTERRUPT)
    commands = ["set print frame-arguments none", "source interrupt.py", *start("arguments")]
    for nth in range(1, 8):
        for command in ("p self", "tensor print self"):
            commands += [f"python countdown[0] = {nth}", command]
    out = each_gdb.run([*commands, "python countdown[0] = 0", "p base"], scenes)
    assert set(out.all("p self")) == {"Quit"}
    assert set(out.all("tensor print self")) == {"Quit"}
    assert out["p base"].endswith("[1., 2., 3., 4.]")
