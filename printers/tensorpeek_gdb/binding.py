"""libtensorpeek through ctypes. The names follow tensorpeek.h."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any, Callable

import gdb

from . import installed

YES, NO = 1, 2
SPACE_CUDA = 1
FROM_PROCESS, FROM_CORE = 1, 2
PATH_DEBUG, PATH_CORE, PATH_SYSROOT = 2, 3, 4
SAVED_SUMMARY, SAVED_SENTENCE, SAVED_JSON = range(3)
BRIEF, SUMMARY, FULL, REPR, INFO, JSON = range(6)
UNLIMITED = 2**63 - 1

Function = Callable[..., Any]


class Error(gdb.GdbError):
    """Why a tensor cannot be shown. gdb prints it without a traceback."""


class Module(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("debug_path", c_char_p), ("text_address", c_uint64))


class Mapping(ctypes.Structure):
    _fields_ = (
        ("start", c_uint64),
        ("end", c_uint64),
        ("readable", c_int),
        ("no_heap", c_int),
        ("path", c_char_p),
    )


class Member(ctypes.Structure):
    _fields_ = (
        ("bit_offset", c_uint64),
        ("bit_size", c_uint64),
        ("type", c_uint64),
        ("type_name", c_char_p),
    )


class PrintOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("precision", c_int64),
        ("threshold", c_int64),
        ("edgeitems", c_int64),
        ("linewidth", c_int64),
        ("sci_mode", c_int64),
        ("max_elements", c_int64),
        ("bits_format", c_int64),
        ("scan_budget", POINTER(c_int64)),
    )


class Node(ctypes.Structure):
    _fields_ = (
        ("root", c_int64),
        ("address", c_uint64),
        ("detail", c_uint64),
        ("steps", POINTER(c_int64)),
        ("depth", c_size_t),
        ("range_first", c_int64),
        ("range_count", c_int64),
        ("text", c_char_p),
        ("slice", c_char_p),
    )


class Shown(ctypes.Structure):
    _fields_ = (
        ("text", c_void_p),
        ("first_child", c_void_p),
        ("children", c_int64),
        ("foreign_items", c_int64),
        ("type", c_uint64),
        ("address", c_uint64),
        ("lacks_values", ctypes.c_bool),
    )


class Call(ctypes.Structure):
    _fields_ = (
        ("signature", c_char_p),
        ("entry", c_uint64),
        ("pc", c_uint64),
        ("sp", c_uint64),
        ("registers", c_uint64 * 6),
        ("floats", c_uint64 * 8),
    )


class State(ctypes.Structure):
    _fields_ = (
        ("pid", c_int),
        ("is_distant", ctypes.c_bool),
        ("is_replaying", ctypes.c_bool),
        ("threads_are_running", ctypes.c_bool),
    )


class Scan(ctypes.Structure):
    _fields_ = (("threads", c_int64), ("portable", c_int64), ("json", c_int64))


class Filter(ctypes.Structure):
    _fields_ = (
        ("min_size", c_char_p),
        ("max_size", c_char_p),
        ("dtype", c_char_p),
        ("device", c_char_p),
        ("nan", c_int64),
        ("limit", c_int64),
    )


class Variable(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("text", c_char_p), ("node", POINTER(Node)))


class Frame(ctypes.Structure):
    _fields_ = (
        ("level", c_int64),
        ("line", c_int64),
        ("function", c_char_p),
        ("place", c_char_p),
        ("source", c_char_p),
        ("remark", c_char_p),
        ("variables", POINTER(Variable)),
        ("variable_count", c_size_t),
    )


class Stop(ctypes.Structure):
    _fields_ = (
        ("title", c_char_p),
        ("reason", c_char_p),
        ("remark", c_char_p),
        ("frames", POINTER(Frame)),
        ("frame_count", c_size_t),
        ("selected", c_size_t),
        ("selected_only", c_int64),
    )


def _callback(*arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(None, c_void_p, *arguments, POINTER(c_int))


_CALLBACK_TYPES = {
    "read": _callback(c_int, c_uint64, c_void_p, c_size_t, POINTER(c_int)),
    "module": _callback(c_size_t, POINTER(Module)),
    "mapping": _callback(c_uint64, POINTER(Mapping)),
    "symbol": _callback(c_char_p, c_size_t, c_void_p),
    "poll": _callback(c_uint64, c_uint64),
    "member": _callback(c_uint64, c_char_p, POINTER(Member)),
    "bulk_read": _callback(c_uint64, c_void_p, c_size_t, POINTER(c_int)),
    "has_space": _callback(c_int),
}


class Callbacks(ctypes.Structure):
    _fields_ = (("size", c_size_t), *_CALLBACK_TYPES.items())


def installed_path(relative: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(__file__), "..", relative))


_NODE, _OPTIONS = POINTER(Node), POINTER(PrintOptions)
_FALLIBLE = {
    "tpk_session_create": (POINTER(Callbacks), c_void_p, c_void_p),
    "tpk_session_set_path": (c_void_p, c_int, c_char_p),
    "tpk_private_set_state": (c_void_p, POINTER(State)),
    "tpk_private_show": (c_void_p, _NODE, c_int, _OPTIONS, c_int, POINTER(Shown)),
    "tpk_private_children": (c_void_p, _NODE, c_int64, c_int64, c_int, c_void_p),
    "tpk_private_index": (c_void_p, _NODE, c_int64, c_void_p),
    "tpk_private_method": (c_void_p, _NODE, c_char_p, c_void_p, c_void_p),
    "tpk_private_printer_at": (c_void_p, c_uint64, c_void_p),
    "tpk_private_candidate": (c_void_p, c_uint64, c_void_p),
    "tpk_private_arguments": (c_void_p, POINTER(Call), c_int, _OPTIONS, c_void_p),
    "tpk_private_stats": (c_void_p, _NODE, POINTER(Scan), c_void_p),
    "tpk_private_diff": (c_void_p, _NODE, _NODE, c_double, c_double, c_int, c_void_p),
    "tpk_private_save": (c_void_p, _NODE, c_char_p, c_int, c_void_p),
    "tpk_private_values": (c_void_p, _NODE, POINTER(c_int), c_void_p),
    "tpk_private_list": (c_void_p, POINTER(Filter), POINTER(Scan), POINTER(c_int), c_void_p),
    "tpk_private_which": (c_void_p, c_uint64, POINTER(Scan), POINTER(c_int), c_void_p),
    "tpk_private_named": (c_void_p, c_char_p, POINTER(c_uint64)),
    "tpk_private_plot": (c_void_p, _NODE, POINTER(Scan), c_char_p, c_int64, c_int, c_void_p),
    "tpk_private_report": (c_void_p, POINTER(Stop), _OPTIONS, POINTER(Scan), c_char_p),
    "tpk_private_torch_library": (c_void_p, c_void_p),
}
_INFALLIBLE = {
    "tpk_error_message": (c_char_p, c_void_p),
    "tpk_error_free": (None, c_void_p),
    "tpk_session_destroy": (None, c_void_p),
    "tpk_session_refresh": (None, c_void_p),
    "tpk_private_printer_of": (c_char_p, c_char_p),
    "tpk_text_free": (None, c_void_p),
    "tpk_private_missed_part": (c_char_p, c_void_p, c_size_t),
}


def _load() -> ctypes.PyDLL:
    try:
        # PyDLL keeps the GIL, which the callbacks need at once anyway.
        library = ctypes.PyDLL(installed_path(installed.LIBRARY))
    except OSError as error:
        raise Error(f"tensorpeek cannot load its library: {error}") from None
    signatures = {name: (c_void_p, *arguments) for name, arguments in _FALLIBLE.items()}
    for name, (result, *arguments) in {**signatures, **_INFALLIBLE}.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


lib = _load()

# ctypes swallows what a callback raises. It waits here until the library has returned.
_raised: list[BaseException] = []


def _guard(method: Callable[..., bool]) -> Callable[..., None]:
    def callback(_context: int, *arguments: Any) -> None:
        try:
            arguments[-1][0] = YES if method(*arguments[:-1]) else NO
        except BaseException as exception:
            _raised.append(exception)

    return callback


def callbacks_of(target: object) -> Callbacks:
    """Lends the library each method of the target that is named as a callback is."""
    lent = {
        name: type_(_guard(getattr(target, name)))
        for name, type_ in _CALLBACK_TYPES.items()
        if hasattr(target, name)
    }
    return Callbacks(size=ctypes.sizeof(Callbacks), **lent)


def _keep_unraisable(report: Any) -> None:
    _raised.append(report.exc_value or report.exc_type())


def decode(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def call(function: Function, *arguments: Any) -> None:
    """Calls a function that returns an error, and raises that."""
    # A Ctrl-C that comes while C runs is raised on entry to a callback, outside its `try`.
    hook, sys.unraisablehook = sys.unraisablehook, _keep_unraisable
    try:
        error = function(*arguments)
    finally:
        sys.unraisablehook = hook
        raised = _raised[:]
        _raised.clear()
    if not error and not raised:
        return
    message = decode(lib.tpk_error_message(error)) if error else ""
    lib.tpk_error_free(error)
    raise raised[0] if raised else Error(message)


def call_for_pointer(function: Function, *arguments: Any) -> c_void_p:
    result = c_void_p()
    call(function, *arguments, ctypes.byref(result))
    return result


def take_text(text: c_void_p | int) -> str:
    try:
        return decode(ctypes.string_at(text))
    finally:
        lib.tpk_text_free(text)
