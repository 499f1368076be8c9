"""The pointers and indices that gdb reads for a command, checked while threads are running.

The library confirms its own reads, which begin at the tensor's handle. In `tensor save job->loss` a
thread may replace `job`, and leave that handle in memory that is freed and used again. So such an
expression is evaluated again at each of the library's checks.
"""

from __future__ import annotations

import contextlib
import re
from typing import Callable, NamedTuple

import gdb

from . import console, session, subjects, watches
from .value_types import INTEGERS, plain_type

_FOLLOWS_A_POINTER = re.compile(r"->|[*[]")
# With these, a second evaluation could take a branch that the first did not, and call a function.
_BRANCHES = re.compile(r"\?|&&|\|\|")


def _place_of(value: gdb.Value) -> int:
    """What a pointer or an integer holds, also inside a wrapper. For the rest, where it is."""
    value = subjects.referent(value)
    type_ = plain_type(value)
    if type_.code in (gdb.TYPE_CODE_PTR, *INTEGERS):
        return int(value)
    member = None if subjects.known_type(value.type) else subjects.only_member(type_)
    return int(value.address or 0) if member is None else _place_of(value[member])


class Route(NamedTuple):
    evaluate: Callable[[], gdb.Value]
    place: int  # Where it led the first time.

    def has_moved(self) -> bool:
        try:
            return _place_of(self.evaluate()) != self.place
        except gdb.error:
            return True


def _keep(routes: list[Route], value: gdb.Value, evaluate: Callable[[], gdb.Value]) -> None:
    # Whoever uses the value meets the same error, and reports it.
    with contextlib.suppress(gdb.error, subjects.OptimizedOutError):
        routes.append(Route(evaluate, _place_of(value)))


def _only_reads(expression: str) -> bool:
    """Judges by the text, with that of the program's macros."""
    one_line = " ".join(expression.split())
    text = f"{one_line} {console.output_of(f'macro expand {one_line}')}"
    return not watches.SIDE_EFFECT.search(text) and not _BRANCHES.search(text)


def _evaluate_afresh(expression: str) -> gdb.Value:
    # gdb caches the stack, where a running thread can still assign to a local. This empties the
    # cache on every release, and changes no setting. The size is in hex, since gdb would read a
    # number without `0x` in the radix that the user has set.
    gdb.execute(f"set dcache size {gdb.parameter('dcache size'):#x}", to_string=True)
    return gdb.parse_and_eval(expression)


def follow(expression: str, routes: list[Route]) -> gdb.Value:
    """Evaluates an expression. Adds its route, if to evaluate it again would only read memory."""
    before = session.activity
    value = gdb.parse_and_eval(expression)
    if (
        session.activity == before
        and (_FOLLOWS_A_POINTER.search(expression) or subjects.known_type(value.type) is None)
        and session.current().threads_are_running
        and _only_reads(expression)
    ):
        _keep(routes, value, lambda: _evaluate_afresh(expression))
    return value


def follow_argument(value: gdb.Value, routes: list[Route]) -> gdb.Value:
    """The same for a function's argument, of whose route only the last pointer can be known."""
    # A value that gdb has read already, such as $1, stands for what its variable held then.
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR and value.is_lazy:
        address = value.address
        if address is not None and session.current().threads_are_running:
            _keep(routes, value, address.dereference)
    return value
