"""Brings in the system's libstdc++ printers where gdb has none, as under conda.

Without them a vector<Tensor> is three pointers.
"""

from __future__ import annotations

import glob
import importlib
import sys
import warnings

import gdb

NAME = "libstdc++-v6"


def _registered() -> bool:
    lists = [gdb.pretty_printers] + [objfile.pretty_printers for objfile in gdb.objfiles()]
    lists += [progspace.pretty_printers for progspace in gdb.progspaces()]
    return any(getattr(printer, "name", None) == NAME for each in lists for printer in each)


def adopt(value: gdb.Value) -> object:
    """Registers them if need be, and gives the printer for the value in hand."""
    folders = sorted(glob.glob("/usr/share/gcc*/python"), reverse=True)
    # Qt Creator's bridge has printers of its own for these types.
    if _registered() or not folders or "gdbbridge" in sys.modules:
        return None
    before = list(sys.path)
    sys.path += folders
    try:
        with warnings.catch_warnings():
            # They may be older than gdb's Python, which then warns about their string escapes.
            warnings.simplefilter("ignore")
            importlib.import_module("libstdcxx.v6").register_libstdcxx_printers(None)
    except Exception as error:  # They are not ours, and may not suit this gdb.
        gdb.write(f"tensorpeek: cannot load the libstdc++ printers: {error}\n", gdb.STDERR)
        return None
    finally:
        sys.path[:] = before
    return gdb.default_visualizer(value)
