"""Runs Python before or after one of gdb's own commands, which only a user-defined hook can do."""

from __future__ import annotations

from typing import Callable

import gdb

from . import console

_COMMAND = "maintenance tensor-hook"
_actions: dict[str, Callable[[], None]] = {}


class Runner(gdb.Command):
    """Run one of tensorpeek's hooks. Those call this; it is not meant to be typed."""

    def __init__(self) -> None:
        super().__init__(_COMMAND, gdb.COMMAND_MAINTENANCE)

    def invoke(self, argument: str, from_tty: bool) -> None:
        _actions.get(argument, lambda: None)()


def add(hook: str, action: Callable[[], None]) -> None:
    """`hook` is such as "hook-until". If the user has defined it, theirs stays."""
    if hook in _actions:
        return
    _actions[hook] = action
    # Not `show user HOOK`: a command that fails during a run puts that run in the background.
    if f'"{hook}"' not in console.output_of("show user"):
        gdb.execute(f"define {hook}\n{_COMMAND} {hook}\nend")


Runner()
