"""The pointers that gdb follows in a command's expression, checked while threads are running.

The library confirms its own reads, which begin at the tensor's handle. In `tensor save job->loss` a
thread may replace `job`, and leave that handle in memory that is freed and used again. So such an
expression is evaluated again at each of the library's checks.
"""

from __future__ import annotations

import re
from typing import Callable, NamedTuple

import gdb

from . import session, subjects, watches
from .value_types import plain_type

_FOLLOWS_A_POINTER = re.compile(r"->|[*[]")
# With these, a second evaluation could take a branch that the first did not, and call a function.
_BRANCHES = re.compile(r"\?|&&|\|\|")


def _place_of(value: gdb.Value) -> int:
    value = subjects.referent(value)
    return int(value if plain_type(value).code == gdb.TYPE_CODE_PTR else value.address or 0)


class Route(NamedTuple):
    evaluate: Callable[[], gdb.Value]
    place: int  # Where it led the first time.

    def has_moved(self) -> bool:
        try:
            return _place_of(self.evaluate()) != self.place
        except gdb.error:
            return True


def _keep(routes: list[Route], value: gdb.Value, evaluate: Callable[[], gdb.Value]) -> None:
    try:
        if session.current().threads_are_running:
            routes.append(Route(evaluate, _place_of(value)))
    except (gdb.error, subjects.OptimizedOutError):
        pass  # Whoever uses the value meets the same error, and reports it.


def follow(expression: str, routes: list[Route]) -> gdb.Value:
    """Evaluates an expression. Adds its route, if to evaluate it again would only read memory."""
    before = session.activity
    value = gdb.parse_and_eval(expression)
    if (
        (plain_type(value).code == gdb.TYPE_CODE_PTR or _FOLLOWS_A_POINTER.search(expression))
        and session.activity == before
        and not watches.SIDE_EFFECT.search(expression)
        and not _BRANCHES.search(expression)
    ):
        _keep(routes, value, lambda: gdb.parse_and_eval(expression))
    return value


def follow_argument(value: gdb.Value, routes: list[Route]) -> gdb.Value:
    """The same for a function's argument, of whose route only the last pointer can be known."""
    # A value that gdb has read already, such as $1, stands for what its variable held then.
    if value.type.strip_typedefs().code == gdb.TYPE_CODE_PTR and value.is_lazy:
        address = value.address
        if address is not None:
            _keep(routes, value, address.dereference)
    return value
