"""Has the tensorpeek program work out the layouts that the library lacks."""

from __future__ import annotations

import ctypes
import os
from typing import Callable, TypeVar

import gdb

from . import binding, program, settings
from .binding import lib
from .session import Session, current

T = TypeVar("T")

# Whatever the outcome, no part of a library is probed unasked twice in one gdb.
_tried: set[tuple[str, str]] = set()


def torch_library(session: Session) -> str:
    path = binding.call_for_pointer(lib.tpk_private_torch_library, session.handle)
    return os.fsdecode(ctypes.string_at(path))


def _missed_parts(session: Session) -> list[str]:
    parts: list[str] = []
    while name := lib.tpk_private_missed_part(session.handle, len(parts)):
        parts.append(name.decode())
    return parts


def _layout(session: Session, options: list[str]) -> tuple[bool, str]:
    executable = session.target.inferior.progspace.filename or ""
    if os.path.basename(executable).startswith("python"):
        options = [*options, "--python", executable]
    try:
        return program.run(["layout", *options, "--", torch_library(session)])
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


def _run_unasked(session: Session) -> bool:
    """Returns whether anything was tried."""
    parts = _missed_parts(session)
    if not parts or not settings.probe.number:
        return False
    library = torch_library(session)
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


def with_layouts(attempt: Callable[[ctypes.c_void_p], T]) -> T:
    """Calls `attempt` with the library's session. Does so again after a probe, if the attempt has
    missed a layout that one can supply."""
    session = current()
    while True:
        try:
            result = attempt(session.handle)
        except binding.Error:
            if not _run_unasked(session):
                raise
        else:
            if not _run_unasked(session):
                return result


def run_asked(types: bool) -> str:
    """`tensor probe`."""
    from . import stand_in

    session = current()
    _notify(f"Probing the headers of {torch_library(session)}; Ctrl-C cancels.\n")
    succeeded, output = _layout(session, ["--types"] if types else [])
    if not succeeded:
        raise binding.Error(output.strip().rpartition("tensorpeek: ")[2])
    if not types:
        return output.rstrip("\n")
    stand_in.replace_with(output.rstrip("\n"))
    return "PyTorch's types are loaded."
