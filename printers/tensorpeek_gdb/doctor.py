"""`tensor doctor`: what only this gdb knows, handed to `tensorpeek doctor` to check the rest."""

from __future__ import annotations

import re
import sys
from typing import Iterator

import gdb

from . import console, probe, program, session, settings
from .binding import Error
from .lookup import PRINTERS


def _findings() -> Iterator[tuple[str, ...]]:
    """A status, a subject, a finding and perhaps a cure."""
    yield "ok", "gdb", f"this one: release {gdb.VERSION}, with Python {sys.version.split()[0]}"
    off = [each.name for each in PRINTERS.subprinters if not each.enabled]
    off = off if PRINTERS.enabled else [PRINTERS.name]
    if off:
        cure = "enable pretty-printer global tensorpeek" + (";.*" if PRINTERS.enabled else "")
        yield "warn", "printers", f"loaded, but disabled: {', '.join(off)}", cure
    else:
        yield "ok", "printers", "loaded"
    if not settings.debug_info.number:
        yield "warn", "operators", "their debug info is turned off", "set tensor debug-info on"
    scripts = console.output_of("info auto-load")
    declined = re.findall(r"^(?:\S+:\s+)?No +(/.*?) *$", scripts, re.MULTILINE)
    for path in declined + re.findall(r'gdbinit file "(.*)" has not been loaded', scripts):
        cure = f"add `add-auto-load-safe-path {path}` to your gdb init file, if you trust it"
        yield "warn", "printers", f"the safe path declined {path}", cure


def run(as_json: bool) -> str:
    current = session.current()
    arguments = ["doctor", *(["--json"] if as_json else [])]
    arguments += ["--from-gdb=" + "\t".join(finding) for finding in _findings()]
    if current.target.is_native:
        arguments += ["--pid", str(current.target.pid)]
    if current.target.pid:
        try:
            library = probe.loaded_library(current, "torch")
            if library is None:
                raise Error("PyTorch (libc10.so) is not among the loaded libraries")
            arguments += ["--", library]
        except Error as error:
            cure = "run until PyTorch is loaded; for a core, `set sysroot` to its libraries"
            arguments.append(f"--from-gdb=warn\tpytorch\t{error}\t{cure}")
    return program.run(arguments, with_errors=False)[1].rstrip("\n")
