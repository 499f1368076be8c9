"""The bytes that one command may scan for NaNs, however many tensors it prints.

gdb has no event for a command in a script. There a new one shows by a new entry in the value
history, or by a tensor that is printed again.
"""

from __future__ import annotations

import ctypes

import gdb

from . import binding, session, settings
from .nodes import Node

_left = ctypes.c_int64()
_printed: set[Node] = set()
_marks: list[object] = []


def _renew(_event: object = None) -> None:
    _marks.clear()


def grant(options: binding.PrintOptions, node: Node | None, may_scan: bool = True) -> None:
    """`node` is None for a command of our own."""
    mebibytes = settings.scan_budget.number
    marks: list[object] = [mebibytes, getattr(gdb, "history_count", int)()]
    target = session.current().target
    if not (target.is_native or target.core):
        options.scan_budget = ctypes.pointer(ctypes.c_int64(-1))
    elif not may_scan:
        options.scan_budget = ctypes.pointer(ctypes.c_int64(0))
    else:
        if node is None or marks != _marks or node in _printed:
            _left.value = binding.UNLIMITED if mebibytes < 0 else mebibytes << 20
            _printed.clear()
        _marks[:] = [] if node is None else marks
        if node is not None:
            _printed.add(node)
        options.scan_budget = ctypes.pointer(_left)


gdb.events.before_prompt.connect(_renew)
gdb.events.stop.connect(_renew)
