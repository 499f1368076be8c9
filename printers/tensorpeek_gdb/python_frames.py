"""The selected thread's Python frames, which the library reads and places among gdb's."""

from __future__ import annotations

import ctypes
import json
from typing import NamedTuple, Sequence

import gdb

from . import binding, budget, frames, options, probe, session
from .binding import lib


class Frame(NamedTuple):
    number: int  # As in `tensor stack`.
    level: int | None  # Of the C frame that runs it, if that is known.
    function: str
    file: str
    line: int
    address: int


class Listing(NamedTuple):
    """See tpk_private_python_frames."""

    thread: int
    settled: int
    problem: str | None
    frames: list[Frame]


class Variable(NamedTuple):
    name: str
    address: int
    text: str


def listing(innermost: Sequence[gdb.Frame], is_whole: bool) -> Listing:
    outline = frames.outline(innermost, is_whole)
    text = binding.call_for_pointer(
        lib.tpk_private_python_frames, session.current().handle, outline
    )
    found = json.loads(binding.take_text(text))
    return Listing(**{**found, "frames": [Frame(**each) for each in found["frames"]]})


def options_for_stack() -> binding.PrintOptions:
    """All the frames that are shown with these share one scan budget."""
    chosen = options.for_repr()
    budget.grant(chosen, None)
    return chosen


def variables(frame: Frame, arguments: bool, chosen: binding.PrintOptions) -> list[Variable]:
    """Its arguments, or else the others."""

    def attempt(handle: ctypes.c_void_p) -> str:
        function = lib.tpk_private_python_variables
        return binding.take_text(
            binding.call_for_pointer(function, handle, frame.address, arguments, chosen)
        )

    try:
        return [Variable(**each) for each in json.loads(probe.with_layouts(attempt))]
    except binding.Error as error:
        return [Variable("...", 0, f"<{error}>")]
