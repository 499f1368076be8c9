"""Registers the commands and functions of the library's table. `running` runs them."""

from __future__ import annotations

import gdb

from .installed import COMMANDS, FUNCTIONS
from .settings import Prefix


class Command(gdb.Command):
    def __init__(self, name: str, doc: str) -> None:
        self.__doc__ = doc
        self._name = name
        super().__init__(name, gdb.COMMAND_DATA)

    def invoke(self, argument: str, from_tty: bool) -> None:
        from . import running

        self.dont_repeat()
        gdb.write(running.command(self._name, argument) + "\n")

    def complete(self, text: str, word: str | None) -> int | list[str]:
        last = text.split(" ")[-1]
        if not last.startswith("-") or "--" in text.split(" ")[:-1]:
            return gdb.COMPLETE_EXPRESSION
        from . import running

        # gdb completes only what follows the last dash.
        typed = len(last) - len(word or "")
        return [option[typed:] for option in running.options_like(self._name, last)]


class Function(gdb.Function):
    def __init__(self, name: str, doc: str) -> None:
        self.__doc__ = doc
        self._name = name
        super().__init__(name.lstrip("$"))

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        from . import running

        return running.function(self._name, arguments)


def register() -> None:
    Prefix("tensor", "Examine tensors, by reading memory alone.")
    for name, doc in COMMANDS.items():
        Command(name, doc)
    for name, doc in FUNCTIONS.items():
        Function(name, doc)
