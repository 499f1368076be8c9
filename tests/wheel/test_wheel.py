"""make check-wheel: the wheel of `make wheel` ($TENSORPEEK_WHEEL), as a user would get it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest
from harness import DEBIAN_PYTHON, ROOT, Transcript, env_prefix, run

WHEEL = ROOT / os.environ["TENSORPEEK_WHEEL"]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.getuid() == 0 else {}
TOOLCHAIN = env_prefix("manylinux")
SCRIPT = """
import numpy, torch
numpy.savez_compressed("saved.npz", x=numpy.float32([[1, 4], [9, 17]]))
torch.tensor([[1.0, 4.0], [9.0, 16.0]]).sqrt()
"""


class User:
    """Someone who is not root, and has a home outside the checkout."""

    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.home.mkdir()
        if NOBODY:
            os.chown(self.home, NOBODY["user"], NOBODY["group"])
        # There is no compiler on this PATH.
        self.env = {"HOME": str(self.home), "PATH": f"{self.home}/venv/bin", "LC_ALL": "C.UTF-8"}

    def run(self, *command, **env):
        return run(*command, env={**self.env, **env}, cwd=self.home, **NOBODY).stdout

    def borrow(self, name):
        """An environment of tools/make-env, whose own place may be closed to other users."""
        if not NOBODY:
            return env_prefix(name)
        copy = self.folder / name
        if not copy.exists():
            same_disk = self.folder.stat().st_dev == env_prefix(name).stat().st_dev
            run("cp", "-al" if same_disk else "-a", env_prefix(name), copy)
        return copy

    @property
    def site(self):
        return next(self.home.glob("venv/lib/python3*/site-packages"))


@pytest.fixture(scope="module")
def user():
    with tempfile.TemporaryDirectory(prefix="check-wheel-") as folder:
        os.chmod(folder, 0o755)
        user = User(Path(folder))
        for path in (WHEEL, ROOT / "tests/gdb/guard.py"):
            Path(shutil.copy(path, folder)).chmod(0o644)
        user.run(DEBIAN_PYTHON, "-m", "venv", "venv")
        user.run("pip", "install", "--no-index", "--no-deps", user.folder / WHEEL.name)
        assert (user.site / "tensorpeek").stat().st_uid != 0
        yield user


def bindings(log):
    """(from, to) for each symbol in the output of LD_DEBUG=bindings."""
    return set(re.findall(r"binding file (\S+) \[\d+\] to (\S+) \[", log))


@pytest.mark.parametrize("which", ["system-gdb", "newest-gdb"])
def test_p_self_on_pypis_pytorch(user, which):
    gdb = shutil.which("gdb") if which == "system-gdb" else user.borrow(which) / "bin/gdb"
    python = user.borrow("recent-wheel") / "bin/python"
    maps = "python print(open('/proc/self/maps').read())"
    diff = "tensor diff self saved.npz"
    commands = ["unset environment LD_DEBUG", "set breakpoint pending on"]
    commands += ["break at::_ops::sqrt::call", "run", "p self", diff, maps]
    line = ["tensorpeek", "gdb", "-nx", "-batch", "-iex", f"source {user.folder}/guard.py"]
    for index, command in enumerate([*commands, ""]):
        line += ["-ex", f"echo \\n@@{index}@@\\n", "-ex", command]
    (user.folder / "script.py").write_text(SCRIPT)
    env = {"TENSORPEEK_GDB": str(gdb), "TENSORPEEK_GUARD": str(user.home)}
    env |= {"LD_DEBUG": "bindings", "LD_DEBUG_OUTPUT": f"{user.home}/{which}"}
    out = Transcript(commands, user.run(*line, "--args", python, "../script.py", **env))
    assert out["p self"] == "Tensor(shape=[2, 2], dtype=float32)\n[[ 1.,  4.],\n [ 9., 16.]]"
    assert "1 of 4" in out[diff]

    # Debian's gdb has a libdw of its own; conda-forge's has none.
    folders = {Path(each).parent.name for each in re.findall(r"/\S*/libdw[.-]\S*", out[maps])}
    assert "tensorpeek.libs" in folders
    assert len(folders) == (2 if which == "system-gdb" else 1)

    def is_ours(path):
        # The loader calls a program by its argv[0].
        return path == "tensorpeek" or path.startswith(str(user.site))

    bound = bindings("".join(log.read_text() for log in user.home.glob(f"{which}.*")))
    assert any("libtensorpeek" in a and is_ours(b) and "/libdw" in b for a, b in bound)
    bundled = {re.split("[-.]", each.name)[0] for each in user.site.glob("tensorpeek.libs/*")}
    for source, target in bound:
        if re.split("[-.]", Path(target).name)[0] in bundled:
            assert is_ours(source) == is_ours(target), f"{source} calls {target}"


def test_the_program_runs_on_the_oldest_glibc(user, tmp_path):
    """That of the toolchain's sysroot, with its own loader, and none of this system's libraries."""
    for folder in ("tensorpeek", "tensorpeek.libs"):
        shutil.copytree(user.site / folder, tmp_path / folder)
    libraries = tmp_path / "system"
    (loader,) = TOOLCHAIN.glob("*/sysroot/lib64/ld-linux*")
    libraries.mkdir()
    for name in ("libz.so.1", "libstdc++.so.6", "libgcc_s.so.1"):
        shutil.copy(TOOLCHAIN / "lib" / name, libraries)
    program = tmp_path / "tensorpeek/prefix/bin/tensorpeek"
    run(TOOLCHAIN / "bin/patchelf", "--set-interpreter", loader, program)
    env = {"LD_LIBRARY_PATH": f"{loader.parent}:{libraries}", "LD_BIND_NOW": "1"}
    env |= {"HOME": str(tmp_path), "LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{tmp_path}/log"}

    line = [env_prefix("recent-wheel") / "bin/python", ROOT / "tests/cuda/training.py", "cpu"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path) as job:
        assert job.stdout.readline() == b"ready\n"
        answer = json.loads(run(program, "list", "--json", "--pid", job.pid, env=env).stdout)
    assert [2, 3] in [row["shape"] for row in answer["tensors"]]
    log = "".join(each.read_text() for each in tmp_path.glob("log.*"))
    loaded = re.findall(r"calling init: (\S+)", log)
    assert f"{loader.parent}/libc.so.6" in loaded
    assert [each for each in loaded if not each.startswith((str(tmp_path), str(TOOLCHAIN)))] == []


def test_each_library_has_its_licence():
    with zipfile.ZipFile(WHEEL) as wheel:
        paths = [Path(name) for name in wheel.namelist() if not name.endswith("/")]
        notice = wheel.read(str(next(path for path in paths if path.name == "NOTICE"))).decode()
    bundled = {re.split("[-.]", p.name)[0] for p in paths if p.parent.name == "tensorpeek.libs"}
    assert {"libdw", "libelf", "libZydis"} <= bundled
    assert not any("curl" in name or "debuginfod" in name for name in bundled)
    assert {path.parent.name for path in paths if path.parent.parent.name == "licenses"} == bundled
    assert set(re.findall(r"^(lib\w+)\S*: ", notice, re.MULTILINE)) == bundled


@pytest.fixture
def check_cuda(tmp_path):
    """Runs it from a copy of the sources with nothing built, and no compiler, gdb or pytest."""
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("bash", "dirname", "find", "make", "realpath", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".*", "build", "dist"))
    (checkout / "dist").mkdir()
    shutil.copy(WHEEL, checkout / "dist")
    path = f"{tools}:{env_prefix('recent-wheel')}/bin"
    env = {"PATH": path, "HOME": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""}
    line = ["make", "check-cuda", f"CUDA_GDB={env_prefix('cuda-gdb')}/bin/cuda-gdb"]
    return lambda *settings: run(*line, *settings, env=env, cwd=checkout, check=False)


def test_check_cuda_rehearses_on_the_cpu(check_cuda):
    done = check_cuda("CUDA_DEVICE=cpu")
    assert done.returncode == 0, done.stdout
    assert "Ran 4 tests" in done.stdout and "OK (skipped=1)" in done.stdout
    assert "NOT RUN on a GPU" in done.stdout


def test_check_cuda_fails_and_names_all_that_it_lacks(check_cuda):
    done = check_cuda("WHEEL=none.whl", "CUDA_GDB=no-gdb")
    assert done.returncode != 0
    assert re.findall(r"NOT RUN: needs (none.whl|no-gdb|a GPU)", done.stdout) == [
        "none.whl",
        "no-gdb",
        "a GPU",
    ]
