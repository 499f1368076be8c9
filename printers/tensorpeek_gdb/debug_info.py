"""Hands gdb the debug info that the tensorpeek program writes for PyTorch's operators."""

from __future__ import annotations

import json
import os

import gdb

from . import binding, frame_filter, hooks, issued, program, session, settings  # noqa: F401
from .binding import Error, lib
from .value_types import is_operator

_said: set[str] = set()
# After a failure the other libraries of the same PyTorch are left alone, so that one line says why.
_failed_folders: set[str] = set()


def _say_once(text: str) -> None:
    if text not in _said:
        _said.add(text)
        gdb.write(f"tensorpeek: {text}\n", gdb.STDERR)


def separate_files_of(objfile: gdb.Objfile) -> list[str]:
    """The paths of its separate debug files. A table of symbols, as Fedora adds, is not one."""
    names = [each.filename or "" for each in gdb.objfiles() if each.owner == objfile]
    return [name for name in names if not name.startswith(".gnu_debugdata")]


def _file_for(library: str) -> str:
    """Has the file made or found in the cache, and gives its path."""
    if library.startswith("target:"):
        raise Error("its libraries are on the remote machine; `set sysroot` to a copy of them")
    if gdb.selected_inferior().pid:
        binding.call(lib.tpk_private_check_library, session.current().handle, os.fsencode(library))
    succeeded, output = program.run(["debug-info", "--json", "--", library])
    if not succeeded:
        raise Error(output.strip().rpartition("tensorpeek: ")[2] or "writing it was interrupted")
    answer = json.loads(output)
    if answer["remark"]:
        _say_once(answer["remark"])
    return str(answer["path"])


def _refuse_until() -> None:
    """In a function with no lines, `until` hangs gdb 13, and never stops in the others."""
    if gdb.selected_thread() and is_operator(gdb.selected_frame().function()):
        raise gdb.GdbError('An operator has no source lines.  Use "finish", "advance" or "nexti".')


def add_to(objfile: gdb.Objfile) -> None:
    library = objfile.filename or ""
    folder = os.path.dirname(library)
    if not settings.debug_info.number or folder in _failed_folders:
        return
    if objfile.owner is not None or separate_files_of(objfile):
        return
    try:
        path = _file_for(library)
        issued.debug_files.update((path, os.path.realpath(path)))
        objfile.add_separate_debug_file(path)
        hooks.add("hook-until", _refuse_until)
    except (Error, gdb.error, KeyboardInterrupt) as error:
        _failed_folders.add(folder)
        _say_once(
            f"no debug info for PyTorch's operators: {str(error) or 'writing it was interrupted'}"
        )


gdb.events.exited.connect(lambda _event: _failed_folders.clear())
