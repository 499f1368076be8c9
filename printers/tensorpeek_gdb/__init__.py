"""The gdb side of tensorpeek: what only gdb's Python API can do. libtensorpeek does the rest.

Importing this registers everything. It happens at gdb's start, so what is imported here imports the
other modules only when they are needed.
"""

import sys

import gdb

from . import commands, lookup, settings


def _join_qt_creator() -> None:
    """Qt Creator loads its bridge after gdb's init file, but before the program."""
    if "gdbbridge" in sys.modules:
        from . import qt_creator

        qt_creator.join()


def _on_objfile(objfile: gdb.Objfile) -> None:
    _join_qt_creator()
    lookup.guard_containers()
    if "gdb.dap" in sys.modules:
        from . import watches  # noqa: F401  (it lets a watch have Python's slices)
    name = (objfile.filename or "").rpartition("/")[2]
    if "python" in name:
        from . import frame_filter

        frame_filter.PYTHON.has_met_python = True
    if name.startswith(("libc10", "libtorch")):
        from . import breakpoints, interrupts, stand_in  # noqa: F401  (they listen for events)

        breakpoints.begin()
    if name.startswith(("libtorch_cpu", "libtorch_cuda.", "libtorch_cuda-", "libtorch_python")):
        from . import debug_info

        debug_info.add_to(objfile)


def _on_new_breakpoint(breakpoint_: gdb.Breakpoint) -> None:
    from . import breakpoints

    breakpoints.on_created(breakpoint_)


def _on_all_objfiles() -> None:
    for objfile in gdb.objfiles():
        _on_objfile(objfile)


gdb.pretty_printers.insert(0, lookup.PRINTERS)
gdb.xmethods.insert(0, lookup.Matcher())  # type: ignore[attr-defined]
gdb.events.new_objfile.connect(lambda event: _on_objfile(event.new_objfile))
gdb.events.breakpoint_created.connect(_on_new_breakpoint)
settings.debug_info.on_change = _on_all_objfiles
_on_all_objfiles()
if gdb.selected_inferior().pid:  # PyTorch may be there, though gdb has not read its symbols.
    from . import interrupts, stand_in  # noqa: F401
commands.register()
