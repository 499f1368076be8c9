"""One library session per process or core, kept in step with gdb."""

from __future__ import annotations

import os

import gdb

from . import binding, lent
from .binding import lib
from .target import Target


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
        state = binding.State(
            pid, not target.pid, target.is_remote, is_replaying, self.threads_are_running
        )
        binding.call(lib.tpk_private_set_state, self.handle, state)
        self.has_run, self._is_replaying = False, is_replaying


_sessions: dict[int, Session] = {}
# Grows when a session is asked for or the debuggee runs, to tell whether some step did either.
activity = 0


def current() -> Session:
    global activity
    activity += 1
    inferior = gdb.selected_inferior()
    session = _sessions.get(inferior.num)
    if session is not None and session.target.pid != inferior.pid:
        _sessions.pop(inferior.num).close()
        session = None
    if session is None:
        session = _sessions[inferior.num] = Session(inferior)
    session.catch_up()
    return session


def _on_modules_changed(_event: object) -> None:
    for session in _sessions.values():
        session.stale = True


def _on_unloaded(_event: object) -> None:
    lent.forget()


def _on_running(_event: object) -> None:
    global activity
    activity += 1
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
