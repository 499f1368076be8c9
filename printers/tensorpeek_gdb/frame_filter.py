"""Our frame filters. Any filter changes the look of `bt`, so each is on only while it is needed."""

from __future__ import annotations

import sys
from typing import Any, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator, FrameVars  # type: ignore[attr-defined]

from . import settings
from .value_types import is_operator


class Filter:
    name: str

    def __init__(self) -> None:
        self._is_wanted = True
        gdb.frame_filters[self.name] = self  # type: ignore[assignment]

    def is_needed(self) -> bool:
        raise NotImplementedError

    @property
    def enabled(self) -> bool:
        return self._is_wanted and self.is_needed()

    @enabled.setter
    def enabled(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted


def _is_foreign_filter_on() -> bool:
    owners: list[Any] = [gdb, gdb.current_progspace(), *gdb.objfiles()]
    every = (each for owner in owners for each in owner.frame_filters.values())
    return any(not isinstance(each, Filter) and getattr(each, "enabled", False) for each in every)


class OperatorFrame(FrameDecorator):
    def frame_args(self) -> Any:
        return FrameVars(self.inferior_frame()).fetch_frame_args()


class OperatorFilter(Filter):
    """Gives an operator's frame its arguments, where gdb goes through frame decorators.

    It does so for DAP, and for `bt` once another filter is on. gdb's own decorator withholds the
    arguments of a frame that has no source line.
    """

    name = "tensorpeek"
    priority = 1000  # Before the others, so that they see the arguments.

    def is_needed(self) -> bool:
        return "gdb.dap" in sys.modules or _is_foreign_filter_on() or PYTHON.enabled

    def filter(self, frames: Iterator[FrameDecorator]) -> Iterator[FrameDecorator]:
        for frame in frames:
            yield OperatorFrame(frame) if is_operator(frame.inferior_frame().function()) else frame


class PythonFilter(Filter):
    """Adds the frames of a thread that runs Python code."""

    name = "tensorpeek-python"
    priority = 999  # It counts the frames, so it comes before any filter that leaves some out.

    def __init__(self) -> None:
        super().__init__()
        self.has_met_python = False  # In the name of a file that gdb has loaded.

    def is_needed(self) -> bool:
        if not (self.has_met_python and settings.python_frames.number and gdb.selected_thread()):
            return False
        from . import python_filter

        return python_filter.has_frames()

    def filter(self, frames: Iterator[FrameDecorator]) -> Iterator[FrameDecorator]:
        from . import python_filter

        return python_filter.decorate(frames, is_last=not _is_foreign_filter_on())


OperatorFilter()
PYTHON = PythonFilter()
