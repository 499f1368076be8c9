"""Makes `p self` work where `catch` has stopped, which is just after the operator has returned.

The operator's frame is gone by then, so each of its tensors gets a macro until the program goes on.
"""

from __future__ import annotations

import gdb

from . import handles, nodes, stand_in

_addresses: dict[str, int] = {}
_undoings: list[str] = []  # Commands to run when the program goes on.


def _tensor(name: str) -> gdb.Value:
    return handles.reference_for(nodes.tensor_at(_addresses[name]), gdb.lookup_type("at::Tensor"))


class Caught(gdb.Function):
    """$tensor_caught(NAME) - The frame's variable, or else the caught operator's argument."""

    def __init__(self) -> None:
        super().__init__("tensor_caught")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        name = arguments[0].string()
        try:
            symbol = gdb.lookup_symbol(name)[0]
        except (gdb.error, RuntimeError):
            symbol = None
        if symbol is not None and (symbol.needs_frame or name not in _addresses):
            return symbol.value(gdb.selected_frame())
        if name not in _addresses:
            raise gdb.GdbError(f'No symbol "{name}" in current context.')
        return _tensor(name)


def offer(arguments: str) -> None:
    """`arguments` is such as "self=0x1234 result=0x5678"."""
    stand_in.require()
    for argument in arguments.split():
        name, _, address = argument.partition("=")
        _addresses.setdefault(name, int(address, 16))
    # In a frame with no debug info the language is C, which has no methods.
    if gdb.parameter("language") == "auto":
        gdb.execute("set language c++", to_string=True)
        _undoings.append("set language auto")
    for name in _addresses:
        gdb.execute(f'macro define {name} $tensor_caught("{name}")')
        _undoings.append(f"macro undef {name}")
        gdb.set_convenience_variable(name, _tensor(name))


def take_over(thread: int, arguments: str) -> None:
    """For `tensorpeek catch --gdb`, which has left the process stopped by SIGSTOP."""
    for candidate in gdb.selected_inferior().threads():
        if candidate.ptid[1] == thread:
            candidate.switch()
    gdb.execute("handle SIGSTOP nostop noprint nopass", to_string=True)
    offer(arguments)
    gdb.write(f"The operator has just returned. You can print {', '.join(_addresses)}.\n")


def _withdraw(_event: object) -> None:
    while _addresses:
        gdb.set_convenience_variable(_addresses.popitem()[0], None)
    while _undoings:
        gdb.execute(_undoings.pop(), to_string=True)


Caught()
gdb.events.cont.connect(_withdraw)
gdb.events.exited.connect(_withdraw)
