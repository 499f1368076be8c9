"""libtensorpeek through ctypes. The names follow tensorpeek.h and src/private.h."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any, Callable

import gdb

from . import installed

YES, NO = 1, 2
SPACE_CUDA = 1
FROM_PROCESS, FROM_CORE = 1, 2
PATH_DEBUG, PATH_CORE, PATH_SYSROOT = 2, 3, 4
BRIEF, SUMMARY, FULL = range(3)
COLUMN, ROW = 100, 101
OTHER, SIGNED, UNSIGNED, REAL, POINTER_VALUE = range(5)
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
        ("class_name", c_char_p),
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
    )


class State(ctypes.Structure):
    _fields_ = (
        ("pid", c_int),
        ("is_absent", c_bool),
        ("is_distant", c_bool),
        ("is_replaying", c_bool),
        ("threads_are_running", c_bool),
    )


class OutlineFrame(ctypes.Structure):
    _fields_ = (("sp", c_uint64), ("function", c_char_p))


class Outline(ctypes.Structure):
    _fields_ = (
        ("thread", c_uint64),
        ("thread_pointer", c_uint64),
        ("frames", POINTER(OutlineFrame)),
        ("frame_count", c_size_t),
        ("is_whole", c_bool),
    )


class Value(ctypes.Structure):
    _fields_ = (
        ("error", c_char_p),
        ("may_be_a_name", c_bool),
        ("kind", c_int64),
        ("word", c_uint64),
        ("real", c_double),
        ("type", c_char_p),
        ("element_type", c_char_p),
        ("is_known_type", c_bool),
        ("indexes_as_in_c", c_bool),
        ("node", POINTER(Node)),
        ("why_no_node", c_char_p),
        ("caveat", c_char_p),
    )


class Variable(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_char_p),
        ("text", c_char_p),
        ("node", POINTER(Node)),
        ("caveat", c_char_p),
        ("is_pointer", c_bool),
        ("is_unread", c_bool),
        ("is_optimized_out", c_bool),
    )


class Frame(ctypes.Structure):
    _fields_ = (
        ("level", c_int64),
        ("line", c_int64),
        ("function", c_char_p),
        ("symbol", c_char_p),
        ("library", c_char_p),
        ("source", c_char_p),
        ("architecture", c_char_p),
        ("unread_library", c_char_p),
        ("has_debug_info", c_bool),
        ("source_is_newer", c_bool),
        ("is_operator", c_bool),
        ("result_type", c_char_p),
        ("result_size", c_uint64),
        ("entry", c_uint64),
        ("pc", c_uint64),
        ("sp", c_uint64),
        ("end", c_uint64),
        ("registers", POINTER(c_uint64)),
        ("variables", POINTER(Variable)),
        ("variable_count", c_size_t),
    )


class FrameQuery(ctypes.Structure):
    _fields_ = (
        ("most_callees", c_int64),
        ("most_frames", c_int64),
        ("most_variables", c_int64),
        ("arguments_only", c_bool),
        ("selected_only", c_bool),
        ("register_names", POINTER(c_char_p)),
        ("register_count", c_size_t),
    )


class Stop(ctypes.Structure):
    _fields_ = (
        ("program", c_char_p),
        ("reason", c_char_p),
        ("frames", POINTER(Frame)),
        ("frame_count", c_size_t),
        ("selected", c_size_t),
        ("outline", POINTER(Outline)),
        ("selected_python_frame", c_int64),
    )


class Settings(ctypes.Structure):
    _fields_ = (
        ("print", PrintOptions),
        ("repr", PrintOptions),
        ("page", PrintOptions),
        ("threads", c_int64),
        ("width", c_int64),
        ("colour", c_bool),
        ("selected_thread", c_uint64),
        ("selected_sp", c_uint64),
    )


class Outcome(ctypes.Structure):
    _fields_ = (
        ("text", c_void_p),
        ("is_partial", c_bool),
        ("kind", c_int64),
        ("word", c_uint64),
        ("real", c_double),
    )


class Trap(ctypes.Structure):
    _fields_ = (
        ("thread", c_uint64),
        ("pc", c_uint64),
        ("sp", c_uint64),
        ("integers", c_uint64 * 6),
        ("floats", c_uint64 * 8),
    )


class Catch(ctypes.Structure):
    _fields_ = (("awaited", c_uint64), ("text", c_void_p), ("arguments", c_void_p))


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


_FRONT_END_TYPES = {
    "evaluate": _callback(c_char_p, POINTER(Value)),
    "list_frames": _callback(POINTER(FrameQuery), POINTER(Stop)),
    "temporary_folder": _callback(POINTER(c_char_p)),
    "has_moved": _callback(),
}


class FrontEnd(ctypes.Structure):
    _fields_ = (("context", c_void_p), *_FRONT_END_TYPES.items())


def installed_path(relative: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(__file__), "..", relative))


_NODE, _OPTIONS = POINTER(Node), POINTER(PrintOptions)
_FALLIBLE = {
    "tpk_session_create": (POINTER(Callbacks), c_void_p, c_void_p),
    "tpk_session_set_path": (c_void_p, c_int, c_char_p),
    "tpk_private_set_state": (c_void_p, POINTER(State)),
    "tpk_private_show": (c_void_p, _NODE, c_int, _OPTIONS, POINTER(Shown)),
    "tpk_private_children": (c_void_p, _NODE, c_int64, c_int64, c_int, c_void_p, c_void_p),
    "tpk_private_index": (c_void_p, _NODE, c_int64, c_void_p),
    "tpk_private_method": (c_void_p, _NODE, c_char_p, c_void_p, c_void_p),
    "tpk_private_printer_at": (c_void_p, c_uint64, c_void_p),
    "tpk_private_python_frames": (c_void_p, POINTER(Outline), c_void_p),
    "tpk_private_python_variables": (c_void_p, c_uint64, c_int, _OPTIONS, c_void_p),
    "tpk_private_parse": (POINTER(FrontEnd), c_char_p, c_char_p, c_char_p, c_void_p),
    "tpk_private_complete": (c_char_p, c_char_p, c_void_p),
    "tpk_private_run": (c_void_p, c_void_p, POINTER(Settings), POINTER(Outcome)),
    "tpk_private_catcher_create": (c_void_p, c_void_p),
    "tpk_private_catcher_arm": (c_void_p, c_void_p, c_void_p),
    "tpk_private_catcher_stop": (c_void_p, c_void_p, POINTER(Trap), POINTER(Catch)),
    "tpk_private_catcher_summary": (c_void_p, c_void_p),
    "tpk_private_loaded_library": (c_void_p, c_char_p, c_void_p),
    "tpk_private_check_library": (c_void_p, c_char_p),
}
_INFALLIBLE = {
    "tpk_error_message": (c_char_p, c_void_p),
    "tpk_error_free": (None, c_void_p),
    "tpk_session_destroy": (None, c_void_p),
    "tpk_session_refresh": (None, c_void_p),
    "tpk_private_printer_of": (c_char_p, c_char_p),
    "tpk_private_has_option": (c_bool, c_void_p, c_char_p),
    "tpk_private_free_invocation": (None, c_void_p),
    "tpk_private_catcher_free": (None, c_void_p),
    "tpk_private_catcher_interest": (c_int, c_void_p, POINTER(Trap)),
    "tpk_private_call_site": (c_size_t, c_void_p),
    "tpk_text_free": (None, c_void_p),
    "tpk_private_missed_part": (c_char_p, c_void_p, c_size_t, c_void_p),
    "tpk_private_probed_framework": (c_char_p, c_size_t, c_void_p, c_void_p),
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


def _methods(owner: object, types: dict[str, Any]) -> dict[str, Any]:
    """Each method of the owner that is named as a callback is, made callable from C."""
    return {
        name: type_(_guard(getattr(owner, name)))
        for name, type_ in types.items()
        if hasattr(owner, name)
    }


def callbacks_of(target: object) -> Callbacks:
    return Callbacks(size=ctypes.sizeof(Callbacks), **_methods(target, _CALLBACK_TYPES))


def front_end_of(owner: object) -> FrontEnd:
    return FrontEnd(**_methods(owner, _FRONT_END_TYPES))


def _keep_unraisable(report: Any) -> None:
    _raised.append(report.exc_value or report.exc_type())


def decode(text: bytes) -> str:
    return text.decode("utf-8", "backslashreplace")


def encode(text: object) -> bytes:
    return str(text).encode("utf-8", "surrogateescape")


def call(function: Function, *arguments: Any) -> None:
    """Calls a function that returns an error, and raises that."""
    # A Ctrl-C that comes while C runs is raised on entry to a callback, outside its `try`.
    hook, sys.unraisablehook = sys.unraisablehook, _keep_unraisable
    earlier = len(_raised)  # A callback may call the library in its turn.
    try:
        error = function(*arguments)
    finally:
        sys.unraisablehook = hook
        raised = _raised[earlier:]
        del _raised[earlier:]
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
