"""Has the tensorpeek program work out the layouts that the library lacks."""

from __future__ import annotations

import ctypes
import os
from typing import Callable, NamedTuple, TypeVar

import gdb

from . import binding, program, settings
from .binding import lib
from .session import Session, current

T = TypeVar("T")

# Whatever the outcome, no part of a library is probed unasked twice in one gdb.
_tried: set[tuple[str, str]] = set()


class Framework(NamedTuple):
    name: str
    title: str
    makes_types: bool


def _frameworks() -> list[Framework]:
    """The frameworks that can be probed."""
    found: list[Framework] = []
    title, makes_types = ctypes.c_char_p(), ctypes.c_bool()
    results = ctypes.byref(title), ctypes.byref(makes_types)
    while name := lib.tpk_private_probed_framework(len(found), *results):
        found.append(Framework(name.decode(), (title.value or name).decode(), makes_types.value))
    return found


def loaded_library(session: Session, framework: str) -> str | None:
    """The path of the file to probe, or None if the debuggee has not loaded the framework."""
    path = binding.call_for_pointer(
        lib.tpk_private_loaded_library, session.handle, framework.encode()
    )
    try:
        return os.fsdecode(ctypes.string_at(path)) if path else None
    finally:
        lib.tpk_text_free(path)


def _missed_parts(session: Session) -> list[tuple[str, str]]:
    """The framework and the name of each part that is worth probing unasked."""
    parts: list[tuple[str, str]] = []
    owner = ctypes.c_char_p()
    while name := lib.tpk_private_missed_part(session.handle, len(parts), ctypes.byref(owner)):
        parts.append(((owner.value or b"").decode(), name.decode()))
    return parts


def _layout(
    session: Session, framework: Framework, library: str, options: list[str]
) -> tuple[bool, str]:
    """Runs `tensorpeek layout`. Gives whether it succeeded, and what it printed."""
    executable = session.target.inferior.progspace.filename or ""
    if os.path.basename(executable).startswith("python"):
        options = [*options, "--python", executable]
    try:
        return program.run(["layout", "--library", framework.name, *options, "--", library])
    finally:
        lib.tpk_session_refresh(session.handle)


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
    """Probes the missed parts of one framework. Returns whether anything was tried."""
    missed = _missed_parts(session)
    if not missed or not settings.probe.number or not _is_own_process(session):
        return False
    for framework in _frameworks():
        parts = [part for owner, part in missed if owner == framework.name]
        library = loaded_library(session, framework.name) if parts else None
        parts = [part for part in parts if (library, part) not in _tried]
        if library is None or not parts:
            continue
        _tried.update((library, part) for part in parts)
        _notify(
            f"tensorpeek: probing the headers of this {framework.title} build"
            f" ({', '.join(parts)}), once; Ctrl-C cancels\n"
        )
        _notify(_layout(session, framework, library, ["--quiet", "--parts", ",".join(parts)])[1])
        return True
    return False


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


def _probe_if_loaded(session: Session, framework: Framework, types: bool) -> str | None:
    """Gives the report of a probe, or None if the framework is not loaded."""
    from . import stand_in

    library = loaded_library(session, framework.name)
    if library is None:
        return None
    _notify(f"Probing the headers of {library}; Ctrl-C cancels.\n")
    succeeded, output = _layout(session, framework, library, ["--types"] if types else [])
    if not succeeded:
        raise binding.Error(output.strip().rpartition("tensorpeek: ")[2])
    if not types:
        return output.rstrip("\n")
    stand_in.replace_with(output.rstrip("\n"))
    return f"{framework.title}'s types are loaded."


def run_asked(types: bool) -> str:
    """`tensor probe` probes every framework that is loaded, even after one has failed. The command
    fails only if the first does, since the others are often loaded merely as its dependencies."""
    session = current()
    frameworks = [each for each in _frameworks() if each.makes_types or not types]
    reports: list[str] = []
    failure = None
    for framework in frameworks:
        try:
            report = _probe_if_loaded(session, framework, types)
        except binding.Error as error:
            if not reports and failure is None:
                failure = error
                continue
            report = f"{framework.title} was not probed: {error}"
        if report is not None:
            reports.append(report)
    if failure is not None:
        _notify("".join(f"{report}\n" for report in reports))
        raise failure
    if not reports:
        titles = ", ".join(each.title for each in frameworks)
        raise binding.Error(f"what can be probed ({titles}) is not among the loaded libraries")
    return "\n".join(reports)
