"""Makes one Ctrl-C stop a `print` or a `bt` that is busy in a pretty-printer.

While Python code runs, gdb passes Ctrl-C on to Python, which raises KeyboardInterrupt. If that
leaves a printer, gdb only reports it and goes on to the next value. But gdb does quit if the signal
is still pending when the printer returns. So inside a printer, our handler raises nothing and makes
the signal pending again.
"""

from __future__ import annotations

import ctypes
import os
import signal
import time
from types import FrameType

import gdb

# gdb calls into these modules while it prints: ours, and libstdc++'s for a container of tensors.
_PRINTER_MODULES = {
    *(f"{__package__}.{name}" for name in ("lookup", "printer", "frame_filter", "python_filter")),
    "libstdcxx.v6.printers",
}
# gdb's own run for each value and frame. They also call other scripts, which we leave alone.
_GDB_MODULES = {"gdb", "gdb.frames", "gdb.printing"}
_NOT_SCRIPTS = (os.path.dirname(gdb.__file__), os.path.dirname(os.__file__), "<frozen")
# A printer that has not returned after this many seconds may be in an endless loop.
_PATIENCE = 3.0
# Calls into the library can take long, and whoever makes one catches KeyboardInterrupt.
_INTERRUPTIBLE_FUNCTION = "with_layouts"

_make_pending = ctypes.pythonapi.PyErr_SetInterrupt
_make_pending.restype = None


class _PendingOnceDropped:
    """The handler's result. If the handler itself made the signal pending, Python would run the
    handler again before it had returned, without end. This has no Python code to run."""

    __del__ = _make_pending


def _is_printing(frame: FrameType | None) -> bool:
    in_a_script = False
    while frame is not None and frame.f_code.co_name != _INTERRUPTIBLE_FUNCTION:
        module = frame.f_globals.get("__name__")
        if module in _PRINTER_MODULES or (module in _GDB_MODULES and not in_a_script):
            return True
        in_a_script |= not frame.f_code.co_filename.startswith(_NOT_SCRIPTS)
        frame = frame.f_back
    return False


_first_and_last_deferral = [0.0, 0.0]


def _may_defer() -> bool:
    """While Python code runs, a deferred signal comes back at once. So a pause means a new one."""
    first, last = _first_and_last_deferral
    now = time.monotonic()
    first = now if now - last > _PATIENCE / 4 else first
    _first_and_last_deferral[:] = first, now
    return now - first < _PATIENCE


def _forget_deferrals(_event: object = None) -> None:
    _first_and_last_deferral[:] = 0.0, 0.0


def _on_interrupt(_number: int, frame: FrameType | None) -> object:
    while frame is not None and frame.f_globals is globals():
        frame = frame.f_back
    if _is_printing(frame) and _may_defer():
        return _PendingOnceDropped()
    raise KeyboardInterrupt


def hand_back() -> None:
    """For a printer that has caught KeyboardInterrupt: lets gdb see that Ctrl-C too."""
    if signal.getsignal(signal.SIGINT) is _on_interrupt:
        _make_pending()


def _install() -> None:
    """Changes Python's handler, but leaves gdb's as the one that the kernel calls."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return  # Another script has a handler of its own.
    sigaction = ctypes.CDLL(None).sigaction
    of_gdb = ctypes.create_string_buffer(512)  # Room for a struct sigaction.
    sigaction(signal.SIGINT, None, of_gdb)
    try:
        signal.signal(signal.SIGINT, _on_interrupt)
    finally:
        sigaction(signal.SIGINT, of_gdb, None)


_install()
gdb.events.before_prompt.connect(_forget_deferrals)
