"""Slices and single elements in gdb's own expressions.

In C the comma is an operator, so gdb reads `y[1, 0]` as `y[0]`, and an xmethod is given only the 0.
Where the expression's text can be seen, it is mended or refused. Under MI it cannot be, and the
printer says which row it shows.
"""

from __future__ import annotations

import re
import sys
from typing import Any, Iterator

import gdb

from . import console, handles, issued, nodes, subjects
from .binding import Error
from .nodes import Node

_LITERAL = re.compile(r"""(["'])(?:\\.|(?!\1)[^\\])*\1""")
# In an outline: a variable or parentheses, with any members, indices and grad(), up to the end.
_OPERAND = re.compile(
    r"(?<![\w.:$\])])(?<!->)(?:\$\w*|(?:\w+::)*[A-Za-z_]\w*|\( *\))"
    r"(?:\.grad\(\)|(?:\.|->)\w+|\[ *\])*$"
)
SIDE_EFFECT = re.compile(
    r"\+\+|--|<<=|>>=|(?<![=!<>])=(?!=)|(?<!\.grad)(?<=[\w>])\s*\(|\$\w+[\s)]+\("
)

# The debug adapter's expressions, with the innermost last.
_being_evaluated: list[str] = []


def _outline(text: str) -> str:
    """The text with blanks for its strings, and for whatever is inside its closed brackets."""
    letters = list(_LITERAL.sub(lambda found: " " * len(found[0]), text))
    opened = []
    for at, letter in enumerate(letters):
        if letter in "([{":
            opened.append(at + 1)
        elif letter in ")]}" and opened:
            first = opened.pop()
            letters[first:at] = " " * (at - first)
    return "".join(letters)


def _subscripts(text: str) -> Iterator[tuple[int, int]]:
    """The places of each pair of square brackets, in the order in which they close."""
    opened = []
    for at, letter in enumerate(_LITERAL.sub(lambda found: " " * len(found[0]), text)):
        if letter == "[":
            opened.append(at)
        elif letter == "]" and opened:
            yield opened.pop(), at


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


def _typed_expression() -> str:
    """At the prompt, the command that is running is the last in gdb's history."""
    typed = console.output_of("show commands").rstrip().rpartition("\n")[2]
    return typed if re.match(r"\s*\d+\s+(p|print|output|call|set|display)\b", typed) else ""


def refuse_typed_comma() -> None:
    """For an xmethod that is asked for an index: raises if gdb may have dropped others."""
    typed = _being_evaluated[-1] if _being_evaluated else _typed_expression()
    for first, last in _subscripts(typed):
        index = typed[first + 1 : last]
        if "," in _outline(index):
            raise Error(f"gdb drops all but the last index of [{index}]; use `tensor print`")


def _value_of(expression: str) -> gdb.Value | None:
    """Returns None if it fails, or if it could do harm to evaluate it once more than was asked."""
    try:
        return None if SIDE_EFFECT.search(expression) else _parse_and_eval(expression)
    except gdb.error:
        return None


def _is_pythons(index: str) -> bool:
    """Whether an index is a slice or a tuple. In C++ a colon may belong to `?:` or to a scope."""
    outline = re.sub(
        r"\b([A-Za-z_]\w*)::(?=[A-Za-z_])",
        lambda found: "" if _value_of(found[1]) is None else found[0],
        _outline(index),
    )
    is_word = outline.strip() in ("...", "None")
    return is_word or "," in outline or outline.count(":") > outline.count("?")


def _mended(expression: str, done: int = 0, slices: tuple[str, ...] = ()) -> str:
    """Turns Python's subscripts into $tensor_slice, from the place `done` on."""
    for first, last in _subscripts(expression):
        before, index = expression[:first], expression[first + 1 : last]
        if last < done:
            continue
        # The result of $tensor_slice cannot be indexed, so any index after it is a slice too.
        operand = next((each for each in slices if before.endswith(each)), "")
        if not operand and _is_pythons(index):
            found = _OPERAND.search(_outline(before))
            value = _value_of(before[found.start() :]) if found else None
            if found and value is not None and subjects.known_type(value.type) is not None:
                operand = before[found.start() :]
        if operand:
            quoted = re.sub(r'["\\]', r"\\\g<0>", index)
            call = f'$tensor_slice({operand}, "{quoted}")'
            head = before[: -len(operand)] + call
            return _mended(head + expression[last + 1 :], len(head), (call, *slices))
    return expression


def _parse_with_slices(expression: str, *others: Any, **named: Any) -> gdb.Value:
    _being_evaluated.append(_mended(expression))
    try:
        return _parse_and_eval(_being_evaluated[-1], *others, **named)
    finally:
        _being_evaluated.pop()


_parse_and_eval = gdb.parse_and_eval
if "gdb.dap" in sys.modules:  # Which evaluates a watch through this function.
    gdb.parse_and_eval = _parse_with_slices
gdb.events.exited.connect(lambda _event: issued.watched_slices.clear())
