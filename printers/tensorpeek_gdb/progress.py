"""Says on stderr how far long work has come."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Iterator

_INTERVAL_SECONDS = 1.0
_next_report: list[float] = []


@contextlib.contextmanager
def shown() -> Iterator[None]:
    _next_report.append(time.monotonic() + _INTERVAL_SECONDS)
    try:
        yield
    finally:
        _next_report.pop()


def report(done: int, total: int) -> None:
    if total and _next_report and time.monotonic() >= _next_report[-1]:
        _next_report[-1] = time.monotonic() + _INTERVAL_SECONDS
        # Past gdb's own streams, which a script may be capturing for the JSON in them.
        if os.isatty(2):
            os.write(2, f"tensorpeek: {100 * done // total}% (Ctrl-C stops)\n".encode())
