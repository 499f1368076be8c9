"""The Python frame that the notebook has selected. gdb itself can select only a C frame."""

from __future__ import annotations

import ctypes
import itertools
import os
from typing import NamedTuple

import gdb

from . import binding, frames, python_frames, settings

_MOST_C_FRAMES = 5000


class Selection(NamedTuple):
    thread: gdb.InferiorThread
    host: gdb.Frame  # gdb has this selected meanwhile.
    thread_number: int  # As in `tensor stack`.
    frame: python_frames.Frame


_selections: list[Selection] = []  # At most one.


def forget(_event: object = None) -> None:
    _selections.clear()


def current() -> Selection | None:
    for each in _selections:
        if each.thread == gdb.selected_thread() and each.host == gdb.selected_frame():
            return each
    forget()
    return None


def _c_frames() -> list[gdb.Frame]:
    """None of them, if there are no Python frames to place among them."""
    try:
        if not settings.python_frames.number or not python_frames.listing([], False).thread:
            return []
    except binding.Error:
        pass  # It comes again when they are placed, and is shown then.
    return list(itertools.islice(frames.outwards(gdb.newest_frame()), _MOST_C_FRAMES))


def add_to(stop: binding.Stop) -> None:
    """Lets a report show Python's frames."""
    selection = current()
    stop.selected_python_frame = selection.frame.number if selection else -1
    if c_frames := _c_frames():
        stop.outline = ctypes.pointer(frames.outline(c_frames, len(c_frames) < _MOST_C_FRAMES))


def move(count: int) -> str:
    """Goes up by that many frames of either kind. Gives the command that is left for gdb to run,
    which is empty if a Python frame is now selected."""
    c_frames, start = _c_frames(), frames.level_of(gdb.selected_frame())
    if start >= len(c_frames):
        return f"up {count}"
    found = python_frames.listing(c_frames, len(c_frames) < _MOST_C_FRAMES)
    # A place is the level of a C frame, and the number of a Python frame under it or -1.
    last, selection = len(c_frames) - 1, current()
    places = [(level, -1) for level in range(len(c_frames))]
    places += [(last if each.level is None else each.level, each.number) for each in found.frames]
    places.sort()
    here = (start, selection.frame.number if selection else -1)
    at = places.index(here if here in places else (start, -1))
    level, number = places[min(max(at + count, 0), len(places) - 1)]
    forget()
    if number < 0:
        return f"frame {level}"
    c_frames[level].select()
    thread = gdb.selected_thread()
    _selections.append(Selection(thread, c_frames[level], found.thread, found.frames[number]))
    return ""


def caption() -> str:
    """The selected frame of either kind, in a line."""
    selection = current()
    if selection is None:
        return frames.caption()
    frame = selection.frame
    line = f":{frame.line}" if frame.line else ""
    return f"py{frame.number}  {frame.function} at {os.path.basename(frame.file)}{line}"


for _name in ("cont", "exited", "inferior_call", "clear_objfiles"):
    getattr(gdb.events, _name).connect(forget)
