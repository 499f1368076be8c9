"""The gdb side of tensorpeek: what only gdb's Python API can do. libtensorpeek does the rest.

Importing this registers everything. It happens at gdb's start, so what is imported here imports the
other modules only when they are needed.
"""

import gdb

from . import commands, lookup


def _on_new_objfile(event: object = None) -> None:
    lookup.guard_containers()
    name = getattr(getattr(event, "new_objfile", None), "filename", None) or ""
    if "/libc10" in name or (event is None and gdb.selected_inferior().pid):
        from . import interrupts, stand_in  # noqa: F401  (they listen for Ctrl-C and for stops)


gdb.pretty_printers.insert(0, lookup.PRINTERS)
gdb.xmethods.insert(0, lookup.Matcher())  # type: ignore[attr-defined]
gdb.events.new_objfile.connect(_on_new_objfile)
_on_new_objfile()
commands.register()
