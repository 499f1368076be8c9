"""The texts in an IDE's value column, and the budgets for the scans behind them.

An IDE asks for each variable several times at a stop, so the texts are kept until the debuggee runs
or is changed. The variables in view share one scan budget. The children of each unfolded node share
another, so that the rows of a tensor can be scanned if the tensor itself was.

gdb does not announce every change: not that of `restore`, nor another process's in shared memory.
So after a pause in the IDE's questions a text is made again, with the budget that it had at first.
"""

from __future__ import annotations

import ctypes
import time

import gdb

from . import binding, nodes, options, session, settings
from .nodes import Node, Shown

_MOST_KEPT = 1 << 14
_PAUSE_SECONDS = 1

_shown: dict[tuple[Node, int, int, int], Shown] = {}
_granted: dict[tuple[Node, int, int, int], int] = {}
_last_answered = 0.0
_budgets: dict[object, ctypes.c_int64] = {}


def budget_of(owner: object) -> ctypes.c_int64:
    """What is left of the budget that `owner` stands for, at this stop."""
    key = owner, settings.Setting.changes
    if key not in _budgets:
        target, mebibytes = session.current().target, settings.scan_budget.number
        whole = binding.UNLIMITED if mebibytes < 0 else mebibytes << 20
        _budgets[key] = ctypes.c_int64(whole if target.is_native or target.core else -1)
    return _budgets[key]


def _parent_of(node: Node) -> object:
    if node.range[1]:  # The ranges at one level are equally long, but for the last.
        return node._replace(range=(0, node.range[1]))
    if node.slice:
        return node._replace(slice=node.slice.rpartition(b";")[0])
    return node._replace(steps=node.steps[:-1])


def at(node: Node, is_child: bool) -> Shown:
    """`is_child` says that the node is listed under another of ours."""
    global _last_answered
    if settings.column.value == "long":
        return nodes.show(node, binding.SUMMARY, options.for_tree())
    style = binding.ROW if is_child else binding.COLUMN
    key = node, style, settings.Setting.changes, gdb.selected_inferior().num
    if time.monotonic() - _last_answered > _PAUSE_SECONDS:
        _shown.clear()
    shown = _shown.get(key)
    if shown is None:
        if key in _granted:
            budget = ctypes.c_int64(_granted[key])
        else:
            budget = budget_of(_parent_of(node) if is_child else None)
        granted = budget.value
        chosen = options.for_tree()
        chosen.scan_budget = ctypes.pointer(budget)
        shown = nodes.show(node, style, chosen)
        if len(_granted) >= _MOST_KEPT or session.current().threads_are_running:
            _forget()
        else:
            _shown[key], _granted[key] = shown, granted
    _last_answered = time.monotonic()
    return shown


def _forget(_event: object = None) -> None:
    _shown.clear()
    _granted.clear()
    _budgets.clear()


for _name in (
    "cont",
    "stop",
    "exited",
    "memory_changed",
    "inferior_call",
    "new_objfile",
    "before_prompt",
):
    getattr(gdb.events, _name).connect(_forget)
