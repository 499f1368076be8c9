"""Cores, and the tensorpeek program on them."""

import contextlib
import json
import resource
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, DEBIAN_PYTHON, run

PROGRAM = BUILD / "bin/tensorpeek"


def need_kernel_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if pattern != "core" or resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        pytest.skip("NOT RUN: this machine does not write cores to ./core")


def crash(gdb, *command):
    """Runs a program that aborts, and gives the kernel's core."""
    need_kernel_cores()
    # Not through pipes, which a helper that outlives the program would hold open.
    with open(gdb.home / "log", "w") as log:
        line = ["prlimit", "--core=unlimited", *map(str, command)]
        subprocess.run(line, env=gdb.env, cwd=gdb.home, stdout=log, stderr=log, timeout=300)
    cores = list(gdb.home.glob("core*"))
    assert cores, (gdb.home / "log").read_text()
    return cores[0].rename(gdb.home / "core")


@contextlib.contextmanager
def running(gdb, *arguments, python=DEBIAN_PYTHON):
    """Starts Python, and gives the process and its first line of output."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, *arguments], env=gdb.env, cwd=gdb.home, **pipes) as child:
        try:
            yield child, child.stdout.readline().strip()
        finally:
            child.kill()


def facts(gdb):
    return json.loads((gdb.home / "facts").read_text())


def peek(gdb, *arguments, status=0):
    done = run(PROGRAM, *arguments, env=gdb.env, cwd=gdb.home, check=False)
    assert done.returncode == status, done.stdout
    return done.stdout.rstrip("\n")


def peek_json(gdb, *arguments, status=0):
    return json.loads(peek(gdb, *arguments, "--json", status=status))
