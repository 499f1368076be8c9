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
        self.has_run = True  # Since the library was last told the debuggee's state.
        self.threads_are_running = False
        self._is_replaying = False

    def close(self) -> None:
        lib.tpk_session_destroy(self.handle)

    def _set_path(self, which: int, path: object) -> None:
        encoded = os.fsencode(path) if isinstance(path, str) else None
        binding.call(lib.tpk_session_set_path, self.handle, which, encoded)

    def note_running(self) -> None:
        self.has_run = True
        # Without that setting, gdb does not announce a library that is loaded.
        self.may_be_stale |= not gdb.parameter("auto-solib-add")

    def catch_up(self) -> None:
        if self.threads_are_running:
            self.note_running()
        if self.stale or self.may_be_stale:
            self.stale |= self.target.survey()
            self.may_be_stale = False
        if self.stale:
            self._set_path(binding.PATH_DEBUG, gdb.parameter("debug-file-directory"))
            self._set_path(binding.PATH_CORE, self.target.core)
            self._set_path(binding.PATH_SYSROOT, self.target.sysroot)
            self.stale, self.has_run = False, True
        is_replaying = gdb.current_recording() is not None
        if self.has_run or is_replaying != self._is_replaying:
            self._tell_state(is_replaying)

    def _tell_state(self, is_replaying: bool) -> None:
        target = self.target
        target.forget_mappings()
        self.threads_are_running = target.threads_are_running()
        pid = target.pid if target.is_native else 0
        state = binding.State(pid, target.is_remote, is_replaying, self.threads_are_running)
        binding.call(lib.tpk_private_set_state, self.handle, state)
        self.has_run, self._is_replaying = False, is_replaying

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
        session.note_running()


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
