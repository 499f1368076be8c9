"""Gives an operator's frame its arguments where gdb goes through frame decorators.

It does so for DAP, and for `bt` once any script has a frame filter. gdb's own decorator withholds
the arguments of a frame that has no source line.
"""

from __future__ import annotations

import sys
from typing import Any, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator, FrameVars  # type: ignore[attr-defined]

from .value_types import is_operator


class OperatorFrame(FrameDecorator):
    def frame_args(self) -> Any:
        return FrameVars(self.inferior_frame()).fetch_frame_args()


class Filter:
    name = "tensorpeek"
    priority = 1000  # Before the others, so that they see the arguments.

    def __init__(self) -> None:
        self._is_wanted = True

    @property
    def enabled(self) -> bool:
        """A filter changes the look of `bt`, so this is on only where decorators are in use."""
        owners: list[Any] = [gdb, gdb.current_progspace(), *gdb.objfiles()]
        others = (
            each for owner in owners for each in owner.frame_filters.values() if each is not self
        )
        is_needed = "gdb.dap" in sys.modules or any(
            getattr(each, "enabled", False) for each in others
        )
        return self._is_wanted and is_needed

    @enabled.setter
    def enabled(self, is_wanted: bool) -> None:
        self._is_wanted = is_wanted

    def filter(self, frames: Iterator[FrameDecorator]) -> Iterator[FrameDecorator]:
        for frame in frames:
            yield OperatorFrame(frame) if is_operator(frame.inferior_frame().function()) else frame


gdb.frame_filters[Filter.name] = Filter()  # type: ignore[assignment]
