"""One library session per process or core, kept in step with gdb."""

from __future__ import annotations

import ctypes
import os
from typing import Callable, TypeVar

import gdb

from . import binding, lent, settings
from .binding import lib
from .target import Target

T = TypeVar("T")


class Session:
    def __init__(self, inferior: gdb.Inferior) -> None:
        self.target = Target(inferior)
        self._callbacks = binding.callbacks_of(self.target)
        self.handle = binding.call_for_pointer(lib.tpk_session_create, self._callbacks, None)
        self.stale = True
        self.may_be_stale = False
        self._reading = (0, False)

    def close(self) -> None:
        lib.tpk_session_destroy(self.handle)

    def _set_path(self, which: int, path: object) -> None:
        encoded = os.fsencode(path) if isinstance(path, str) else None
        binding.call(lib.tpk_session_set_path, self.handle, which, encoded)

    def catch_up(self) -> None:
        if self.stale or self.may_be_stale:
            self.stale |= self.target.survey()
            self.may_be_stale = False
        if self.stale:
            self._set_path(binding.PATH_DEBUG, gdb.parameter("debug-file-directory"))
            self._set_path(binding.PATH_CORE, self.target.core)
            self._set_path(binding.PATH_SYSROOT, self.target.sysroot)
            self.stale = False
        # During a replay the process holds the present, and gdb shows the past.
        direct = self.target.is_native and gdb.current_recording() is None
        reading = (self.target.pid if direct else 0, self.target.is_remote)
        if reading != self._reading:
            lib.tpk_private_read_directly(self.handle, *reading)
            self._reading = reading

    def torch_library(self) -> str:
        path = binding.call_for_pointer(lib.tpk_private_torch_library, self.handle)
        return os.fsdecode(ctypes.string_at(path))

    def _missed_parts(self) -> list[str]:
        parts: list[str] = []
        while name := lib.tpk_private_missed_part(self.handle, len(parts)):
            parts.append(name.decode())
        return parts

    def _probe_if_it_helps(self) -> bool:
        parts = self._missed_parts()
        if not parts or not settings.probe.number:
            return False
        from . import probe

        return probe.run_unasked(self, parts)

    def with_layouts(self, attempt: Callable[[ctypes.c_void_p], T]) -> T:
        """Tries again after a probe, if the attempt has missed a layout that one can supply."""
        while True:
            try:
                result = attempt(self.handle)
            except binding.Error:
                if not self._probe_if_it_helps():
                    raise
            else:
                if not self._probe_if_it_helps():
                    return result

    def text_of(self, function: binding.Function, *arguments: object) -> str:
        """Calls a function whose last parameter receives a text."""
        return self.with_layouts(
            lambda handle: binding.take_text(binding.call_for_pointer(function, handle, *arguments))
        )


_sessions: dict[int, Session] = {}


def current() -> Session:
    inferior = gdb.selected_inferior()
    session = _sessions.get(inferior.num)
    if session is not None and session.target.pid != inferior.pid:
        _sessions.pop(inferior.num).close()
        session = None
    if session is None:
        session = _sessions[inferior.num] = Session(inferior)
    session.catch_up()
    return session


def of_process() -> Session:
    if not gdb.selected_inferior().pid:
        raise binding.Error("There is no process or core.")
    return current()


def _on_modules_changed(_event: object) -> None:
    for session in _sessions.values():
        session.stale = True


def _on_unloaded(_event: object) -> None:
    lent.forget()


def _on_running(_event: object) -> None:
    for session in _sessions.values():
        session.target.forget_mappings()
        # Without that, gdb does not announce a library.
        session.may_be_stale |= not gdb.parameter("auto-solib-add")


def _on_inferior_deleted(event: gdb.InferiorDeletedEvent) -> None:
    if event.inferior.num in _sessions:
        _sessions.pop(event.inferior.num).close()


for _name in ("new_objfile", "free_objfile", "clear_objfiles", "exited"):
    if hasattr(gdb.events, _name):
        getattr(gdb.events, _name).connect(_on_modules_changed)
for _name in ("cont", "stop", "inferior_call"):
    getattr(gdb.events, _name).connect(_on_running)
gdb.events.exited.connect(_on_unloaded)
gdb.events.clear_objfiles.connect(_on_unloaded)
gdb.events.inferior_deleted.connect(_on_inferior_deleted)
