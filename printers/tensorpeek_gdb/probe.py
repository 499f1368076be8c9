"""Runs the tensorpeek program, as for a probe of the debuggee's PyTorch."""

from __future__ import annotations

import os
import subprocess
from typing import TYPE_CHECKING

import gdb

from . import binding, installed, stand_in

if TYPE_CHECKING:
    from .session import Session

# Whatever the outcome, no part of a library is probed unasked twice in one gdb.
_tried: set[tuple[str, str]] = set()


def run_program(arguments: list[str], with_errors: bool = True) -> tuple[bool, str]:
    """Whether it succeeded, and what it printed."""
    try:
        child = subprocess.Popen(
            [binding.installed_path(installed.PROGRAM), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
        )
    except OSError as error:
        return False, f"tensorpeek: {error}\n"
    try:
        while True:
            try:
                # In short waits, since gdb's own signal handler does not end a long one.
                output = child.communicate(timeout=0.1)[0]
                return child.returncode == 0, binding.decode(output)
            except subprocess.TimeoutExpired:
                continue
    finally:
        child.terminate()
        child.wait()


def _layout(session: Session, options: list[str]) -> tuple[bool, str]:
    executable = session.target.inferior.progspace.filename or ""
    if os.path.basename(executable).startswith("python"):
        options = [*options, "--python", executable]
    try:
        return run_program(["layout", *options, "--", session.torch_library()])
    finally:
        binding.lib.tpk_session_refresh(session.handle)


def _is_own_process(session: Session) -> bool:
    """A core or another user's process chooses the paths that the compiler would be given."""
    try:
        owner = os.stat(f"/proc/{session.target.pid}").st_uid
    except OSError:
        return False
    return session.target.is_native and owner == os.getuid()


def _notify(text: str) -> None:
    gdb.write(text, gdb.STDERR)
    gdb.flush(gdb.STDERR)


def run_unasked(session: Session, parts: list[str]) -> bool:
    """Returns whether anything was tried."""
    library = session.torch_library()
    if "core" in parts and "autograd" not in parts:
        parts = [*parts, "autograd"]  # Wanted soon, and compiled with the same headers.
    parts = [part for part in parts if (library, part) not in _tried]
    if not parts or not _is_own_process(session):
        return False
    _tried.update((library, part) for part in parts)
    _notify(
        f"tensorpeek: probing the headers of this PyTorch build ({', '.join(parts)}), once;"
        " Ctrl-C cancels\n"
    )
    _notify(_layout(session, ["--quiet", "--parts", ",".join(parts)])[1])
    return True


def run_asked(session: Session, types: bool) -> str:
    _notify(f"Probing the headers of {session.torch_library()}; Ctrl-C cancels.\n")
    succeeded, output = _layout(session, ["--types"] if types else [])
    if not succeeded:
        raise binding.Error(output.strip().rpartition("tensorpeek: ")[2])
    if not types:
        return output.rstrip("\n")
    stand_in.replace_with(output.rstrip("\n"))
    return "PyTorch's types are loaded."
