"""`tensor list` and `tensor which`."""

from __future__ import annotations

import ctypes

import gdb

from . import binding, session, subjects
from .analysis import scan_settings
from .binding import Error, lib
from .request import Request


def _ask(function: binding.Function, what: object, request: Request) -> str:
    scan = scan_settings("-json" in request.flags)
    return session.of_process().text_of(function, what, scan, ctypes.c_int())


def list_tensors(request: Request) -> str:
    if request.operand:
        raise request.usage_error("[OPTIONS]")
    flags = request.flags
    names = ("-min-size", "-max-size", "-dtype", "-device")
    limit = int(gdb.parse_and_eval(flags["-limit"])) if "-limit" in flags else -1
    texts = [flags[name].encode() if name in flags else None for name in names]
    return _ask(lib.tpk_private_list, binding.Filter(*texts, "-nan" in flags, limit), request)


def which(request: Request) -> str:
    if not request.operand:
        raise request.usage_error("POINTER")
    value = subjects.referent(gdb.parse_and_eval(request.operand))
    address = subjects.pointer_in(value)
    if address is None:
        raise Error(f"{request.operand} is a {value.type}, not a pointer or an address")
    return _ask(lib.tpk_private_which, address, request)
