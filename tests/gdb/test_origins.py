"""Each origin of layouts on its own, and what happens with none."""

import os
import shutil
import signal
import subprocess
import time

import pytest
from exhibition import ask, exhibit, mismatches
from harness import FIXTURES, ROOT, run, start

pytestmark = pytest.mark.library_symbols(False)

SELF = "Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]"
NOTICE = "tensorpeek: probing"
SHOW = [*start("arguments"), "p self", "tensor info -json self"]


def origin(out):
    assert out["p self"] == SELF
    return out.json("tensor info -json self")["layout_origin"]


def fake_compiler(gdb, script):
    path = gdb.home / "compiler"
    path.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\n{script}\n')
    path.chmod(0o755)
    gdb.env["CXX"] = str(path)


def test_the_probe_and_its_cache(gdb, scenes):
    gdb.hide_layouts()
    first = gdb.run(SHOW, scenes)
    assert origin(first) == "probe"
    assert first.text.count(NOTICE) == 1

    (entry,) = gdb.cache.glob("tensorpeek/v1/*")
    assert sorted(path.name for path in entry.iterdir()) == ["autograd.layout", "core.layout"]
    again = gdb.run(SHOW, scenes)
    assert origin(again) == "probe"
    assert NOTICE not in again.text

    good = (entry / "core.layout").read_text()
    (entry / "core.layout").write_text(good.replace("storage_offset_ 160", "storage_offset_ 168"))
    rebuilt = gdb.run(SHOW, scenes)
    assert origin(rebuilt) == "probe"
    assert rebuilt.text.count(NOTICE) == 1
    assert (entry / "core.layout").read_text() == good


@pytest.mark.slow
def test_a_probed_layout_serves_every_case(gdb, recent_python):
    gdb.hide_layouts()
    commands = ["set tensor probe off", "tensor probe", ask("torch-tensor-repr {object}")]
    shown = exhibit(gdb, recent_python, commands, groups=["dense", "autograd"])
    assert "core       ready" in shown.transcript["tensor probe"]
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []


@pytest.mark.slow
def test_the_shipped_layout_is_what_the_probe_gives(gdb):
    def members(text):
        return [line for line in text.splitlines() if not line.startswith(("property", "crc32"))]

    probed = run(gdb.prefix / "bin/tensorpeek", "layout", "-o", "-", "/usr", env=gdb.env).stdout
    assert members(probed)
    assert members(probed) == members((ROOT / "layouts/torch-1.13-cxx11.layout").read_text())


def test_every_release_is_shipped_in_both_abis():
    releases = run("bash", "-c", f". {ROOT}/tools/releases.sh; echo $PYPI_RELEASES").stdout.split()
    minors = [release.rpartition(".")[0] for release in releases]
    assert minors == ["1.13", *(f"2.{minor}" for minor in range(len(minors) - 1))]
    assert {path.name for path in (ROOT / "layouts").glob("torch-*")} == {
        f"torch-{minor}-{abi}.layout" for minor in minors for abi in ("cxx11", "precxx11")
    } | {f"torch-{minor}-cxx11-aarch64.layout" for minor in minors[minors.index("2.11") :]}


def test_the_programs_own_dwarf(gdb):
    program = FIXTURES / "scenes-clang-O2-full"
    assert origin(gdb.run(SHOW, program)) == "DWARF"
    gdb.hide_layouts()
    gdb.hide_compilers()
    assert origin(gdb.run(["set tensor probe off", *SHOW], program)) == "DWARF"


@pytest.mark.slow_variants
def test_a_release_never_borrows_another_layout(gdb, python):
    """`make matrix` runs this too, which tries 2.9 beside 2.10."""
    release = run(python, "-c", "import torch; print(torch.__version__)").stdout.split()[-1]
    gdb.hide_layouts("torch-{}.{}-*".format(*release.split(".")))
    commands = ["set tensor probe off", ask("tensor print {impl}")]
    shown = exhibit(gdb, python, commands, expressions=["torch.ones(2)"])
    assert shown.answers[0][0].startswith("error: no layout for this PyTorch build (none is inst")


def test_a_library_that_lies_about_its_release(gdb, scenes):
    """Debian's 1.13 beside a version.py of 2.0, whose TensorImpl has the same size."""
    folder = gdb.home / "torch/lib"
    folder.mkdir(parents=True)
    library = run("g++", "-print-file-name=libc10.so").stdout.strip()
    shutil.copy(library, folder / "libc10.so")
    commands = [f"set environment LD_PRELOAD {folder}/libc10.so", *start("arguments"), "p self"]
    for version, outcome in [
        ("1.13.1", SELF),
        ("2.0.1", "disagrees with the process about dispatch keys"),
        ("1.13.0.dev20220801", "pre-release of 1.13"),
        ("unknown", "no file installed with it names the release"),
    ]:
        (folder.parent / "version.py").write_text(f"__version__ = '{version}'\n")
        assert outcome in gdb.run(commands, scenes)["p self"], version


def test_an_unknown_build_with_no_compiler(gdb, scenes):
    gdb.hide_layouts()
    gdb.hide_compilers()
    out = gdb.run([*start("arguments"), "p self", "p matrix", "tensor probe"], scenes)
    assert out.text.count(NOTICE) == 1
    assert out["p self"].startswith("Tensor(<no layout for this PyTorch build")
    assert "C++ compiler" in out["p self"]
    assert "no C++ compiler on PATH" in out["tensor probe"]


def test_a_failed_probe_is_remembered(gdb, scenes):
    gdb.hide_layouts()
    fake_compiler(gdb, "echo 'x.h:1: error: out of cheese'; exit 1")
    first, second = (gdb.run(SHOW[:3], scenes) for _ in range(2))
    assert NOTICE in first.text
    assert NOTICE not in second.text
    assert "its probe failed: out of cheese" in second["p self"]


def test_no_probe_when_off_or_for_a_core(gdb, scenes):
    gdb.hide_layouts()
    fake_compiler(gdb, f"touch {gdb.home}/ran; exit 1")
    live = gdb.run(["set tensor probe off", *SHOW[:3], "gcore core"], scenes)
    dead = gdb.run(["p self"], scenes, "core")
    (gdb.home / "core").unlink()
    assert "`tensor probe`" in live["p self"]
    assert "`tensor probe`" in dead["p self"]
    assert not (gdb.home / "ran").exists()


def test_ctrl_c_cancels_the_probe(each_gdb, scenes):
    each_gdb.hide_layouts()
    started = each_gdb.home / "started"
    fake_compiler(each_gdb, f"echo $$ >{started}.new; mv {started}.new {started}; exec sleep 300")
    commands = ["set print frame-arguments none", *start("arguments"), "p self", "p dim"]
    line = each_gdb.command_line("-batch", *(f"-ex={command}" for command in commands), scenes)
    with subprocess.Popen(
        line, env=each_gdb.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=60)[0]
    assert output.endswith("Quit\n$2 = 1\n"), output
    assert not os.path.exists(f"/proc/{started.read_text().strip()}")
    assert list(each_gdb.cache.glob("tensorpeek/v1/*/*")) == []
