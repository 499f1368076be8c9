"""The variables of a frame, each as a struct tpk_variable."""

from __future__ import annotations

import ctypes
from typing import Any, Iterator

import gdb

from . import binding, scope, subjects
from .binding import Error, encode
from .value_types import plain_type


def _may_hold_tensors(value: gdb.Value) -> bool:
    type_ = plain_type(value)
    if type_.code != gdb.TYPE_CODE_PTR:
        return subjects.known_type(value.type) is not None
    return bool(subjects.known_type(type_.target()) or subjects.printer_at(value))


def _brief(value: gdb.Value) -> str:
    """As in `bt`: one line, and no scan."""
    if plain_type(value).code == gdb.TYPE_CODE_STRUCT and not gdb.default_visualizer(value):
        return "{...}"
    summary: dict[str, Any] = {"summary": True} if hasattr(gdb, "print_options") else {}
    return value.format_string(max_elements=60, max_depth=1, deref_refs=True, **summary)


def _members(name: str, value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    """Those of a struct, or of `this`, that may hold tensors."""
    separator = "."
    if name == "this":
        value, separator = value.dereference(), "->"
    if plain_type(value).code == gdb.TYPE_CODE_STRUCT and not gdb.default_visualizer(value):
        for field in plain_type(value).fields():
            is_data = field.name and hasattr(field, "bitpos") and not field.is_base_class
            if is_data and field.type is not None and subjects.known_type(field.type):
                yield f"{name}{separator}{field.name}", subjects.referent(value)[field]


def _describe(name: str, value: gdb.Value, in_full: bool) -> Iterator[binding.Variable]:
    variable = binding.Variable(
        name=encode(name),
        type=encode(value.type),
        is_pointer=plain_type(value).code == gdb.TYPE_CODE_PTR,
        is_optimized_out=value.is_optimized_out,
    )
    try:
        caveat = subjects.caveat_of(value)
        variable.caveat = encode(caveat) or None
        if _may_hold_tensors(value):
            variable.node = ctypes.pointer(subjects.of_any(value).node.to_c())
        variable.text = encode(value if in_full else _brief(value))
        variable.is_unread = value.is_optimized_out and not variable.node
    except (gdb.error, Error) as error:
        variable.text, variable.is_unread = encode(f"<{error}>"), True
        variable.is_optimized_out |= isinstance(error, subjects.OptimizedOutError)
    yield variable
    if not (in_full or variable.node or variable.is_unread):
        for path, member in _members(name, value):
            yield from _describe(path, member, in_full)


def _is_wanted(symbol: gdb.Symbol, arguments_only: bool) -> bool:
    if arguments_only:
        return symbol.is_argument
    return (symbol.is_argument or symbol.is_variable) and not symbol.name.startswith("__")


def of_frame(frame: gdb.Frame, arguments_only: bool) -> Iterator[binding.Variable]:
    """The frame must have debug info, and be the selected one, since `scope` looks at that."""
    for symbol in scope.symbols_in(frame.block()):
        if not _is_wanted(symbol, arguments_only):
            continue
        try:
            yield from _describe(symbol.name, symbol.value(frame), in_full=arguments_only)
        except (gdb.error, Error) as error:
            texts = encode(symbol.name), encode(symbol.type), encode(f"<{error}>")
            yield binding.Variable(*texts, is_unread=True)


def of_operator(frame: gdb.Frame) -> Iterator[binding.Variable]:
    """The arguments of a frame whose debug info we have written, for the library to read itself."""
    for symbol in scope.symbols_in(frame.block()):
        if not symbol.is_argument:
            continue
        variable = binding.Variable(encode(symbol.name), encode(symbol.type), b"")
        try:
            value = subjects.referent(symbol.value(frame))
            if value.is_optimized_out:
                raise subjects.OptimizedOutError
            if symbol.name == "this":
                variable.text, variable.is_pointer = encode(f"{int(value):#x}"), True
            else:
                variable.node = ctypes.pointer(subjects.as_parameter(value).to_c())
        except (gdb.error, Error) as error:
            variable.text, variable.is_unread = encode(f"<{error}>"), True
            variable.is_optimized_out = isinstance(error, subjects.OptimizedOutError)
        yield variable
