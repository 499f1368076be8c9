"""Limits the bytes that one command may scan for NaNs, however many tensors it prints.

The budget is renewed at each prompt and each stop. In a script, gdb has no event between two
commands. There we take it that a new command has begun if the value history has grown, or if a
tensor is printed again.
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
    """Points options.scan_budget at what is left of the budget, renewing that if it is due.

    `node` is what is being printed. It is None for a `tensor` command, which always gets a whole
    budget.
    """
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
