"""Gives gdb a definition of at::Tensor when the program has only a declaration.

Clang describes a class only where it emits a constructor. For a local of such a type `info locals`
says "<incomplete type>" before any printer is asked.
"""

from __future__ import annotations

import os

import gdb

_FILE = os.path.join(os.path.dirname(__file__), "handles.o")
_FRAMES = 8
_checked: list[object] = []


def _change_symbols(command: str, path: str) -> None:
    """Adds or removes a file of types, keeping the selected frame."""
    from .console import quote

    level = 0
    frame = gdb.selected_frame().newer()
    while frame is not None:
        level, frame = level + 1, frame.newer()
    gdb.execute(f"with confirm off -- {command} {quote(path)}", to_string=True)
    frame = gdb.newest_frame()
    for _ in range(level):
        frame = frame.older() or frame
    frame.select()


def replace_with(path: str) -> None:
    """Unloads the stand-in, and loads the real definitions from a file instead."""
    loaded = [objfile.filename for objfile in gdb.objfiles()]
    if _FILE in loaded:
        _change_symbols("remove-symbol-file", _FILE)
    if path not in loaded:
        _change_symbols("add-symbol-file", path)


def _near_clang_code() -> bool:
    frame: gdb.Frame | None = gdb.selected_frame()
    for _ in range(_FRAMES):
        if frame is None:
            break
        symtab = frame.find_sal().symtab
        if symtab is not None and "clang" in (symtab.producer or ""):
            return True
        frame = frame.older()
    return False


def _is_defined() -> bool:
    try:
        return gdb.lookup_type("at::Tensor").strip_typedefs().sizeof > 1
    except gdb.error:
        return False


def require() -> None:
    """Makes sure that gdb has the type. The selected thread must be stopped."""
    if not _is_defined():
        _change_symbols("add-symbol-file", _FILE)


def _check(_event: object = None) -> None:
    progspace = gdb.current_progspace()
    if progspace in _checked:
        return
    try:
        has_torch = any("/libc10" in (objfile.filename or "") for objfile in gdb.objfiles())
        if has_torch and not _near_clang_code():
            return
        if has_torch:
            require()
    except gdb.error:  # No frame, or a running thread.
        return
    _checked.append(progspace)


gdb.events.stop.connect(_check)
gdb.events.before_prompt.connect(_check)  # Loading a core sends no stop event.
gdb.events.new_objfile.connect(lambda _event: _checked.clear())
