"""`tensor list` and `tensor which`."""

from __future__ import annotations

import ctypes

import gdb

from . import binding, session, subjects
from .analysis import scan_settings
from .binding import Error, lib
from .lookup import plain_type
from .request import Request


def _ask(function: binding.Function, what: object, request: Request) -> str:
    scan = scan_settings("-json" in request.flags)
    return session.current().text_of(function, what, scan, ctypes.c_int())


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
    code = plain_type(value).code
    if code == gdb.TYPE_CODE_ARRAY and value.address is not None:
        value = value.address
    elif code not in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_INT):
        raise Error(f"{request.operand} is a {value.type}, not a pointer or an address")
    return _ask(lib.tpk_private_which, int(value) % 2**64, request)
