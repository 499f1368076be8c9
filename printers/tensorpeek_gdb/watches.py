"""Slices and single elements in gdb's own expressions.

In C the comma is an operator, so gdb reads `y[1, 0]` as `y[0]`, and an xmethod is given only the 0.
Where the expression's text can be seen, it is mended or refused. Under MI it cannot be, and the
printer says which row it shows.
"""

from __future__ import annotations

import re
import sys
from typing import Any

import gdb

from . import console, handles, issued, nodes, subjects
from .binding import Error
from .nodes import Node

# A variable with its members and plain indices, and then brackets that hold a comma or a colon.
_PYTHON_SUBSCRIPT = re.compile(
    r"""(?<![\w.>\])"'])(\$?[A-Za-z_]\w*(?:(?:\.|->)\w+|\[[\w +*-]+\])*)"""
    r"""\[([^][()"'?]*[,:][^][()"'?]*)\]"""
)


def element_of(node: Node) -> gdb.Value:
    """The number in a tensor with no dimensions."""
    element = handles.child_entry(node, nodes.children(node, 0, 1, flat=True)[0][1:])
    if not isinstance(element, gdb.Value):
        raise Error(str(element).strip("<>"))
    return element


def slice_of(value: gdb.Value, text: str, rank: int) -> gdb.Value:
    """The value of $tensor_slice. `text` has only plain numbers, and `rank` is the result's."""
    node = subjects.of_any(value).node.sliced(text)
    if rank == 0:
        return element_of(node)
    issued.watched_slices.add(node)
    return handles.value_for(node)


def refuse_typed_comma() -> None:
    """At the prompt, the command that is running is the last in gdb's history."""
    typed = console.output_of("show commands").rstrip().rpartition("\n")[2]
    is_printing = re.match(r"\s*\d+\s+(p|print|output|call|set|display)\b", typed)
    found = _PYTHON_SUBSCRIPT.search(typed) if is_printing else None
    if found and "," in found[2]:
        raise Error(f"gdb drops all but the last index of [{found[2]}]; use `tensor print`")


def _as_slice(found: re.Match[str]) -> str:
    try:
        is_tensor = subjects.known_type(_parse_and_eval(found[1]).type) is not None
    except (gdb.error, Error):
        is_tensor = False
    return f'$tensor_slice({found[1]}, "{found[2]}")' if is_tensor else found[0]


def _parse_with_slices(expression: str, *others: Any, **named: Any) -> gdb.Value:
    return _parse_and_eval(_PYTHON_SUBSCRIPT.sub(_as_slice, expression), *others, **named)


_parse_and_eval = gdb.parse_and_eval
if "gdb.dap" in sys.modules:  # Which evaluates a watch through this function.
    gdb.parse_and_eval = _parse_with_slices
gdb.events.exited.connect(lambda _event: issued.watched_slices.clear())
