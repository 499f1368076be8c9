"""Brings in the system's libstdc++ printers where gdb has none, as under conda.

Without them a vector<Tensor> is three pointers.
"""

from __future__ import annotations

import glob
import importlib
import sys

import gdb

NAME = "libstdc++-v6"


def _registered() -> bool:
    lists = [gdb.pretty_printers] + [objfile.pretty_printers for objfile in gdb.objfiles()]
    lists += [progspace.pretty_printers for progspace in gdb.progspaces()]
    return any(getattr(printer, "name", None) == NAME for each in lists for printer in each)


def adopt(value: gdb.Value) -> object:
    """Registers them if need be, and gives the printer for the value in hand."""
    folders = sorted(glob.glob("/usr/share/gcc*/python"), reverse=True)
    if _registered() or not folders:
        return None
    before = list(sys.path)
    sys.path += folders
    try:
        importlib.import_module("libstdcxx.v6").register_libstdcxx_printers(None)
    except Exception as error:  # They are not ours, and may not suit this gdb.
        gdb.write(f"tensorpeek: cannot load the libstdc++ printers: {error}\n", gdb.STDERR)
        return None
    finally:
        sys.path[:] = before
    return gdb.default_visualizer(value)
