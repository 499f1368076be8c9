"""From a gdb value to the library's text for it."""

from __future__ import annotations

import ctypes
import sys
from typing import NamedTuple

import gdb

from . import binding, scope, session, settings
from .binding import Error, lib
from .lookup import REFERENCES, TENSOR_TYPES, plain_type

_WORD = 8
_DEFAULT_PRINT_ELEMENTS = 200
_INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR)


class Subject(NamedTuple):
    """A tensor to be shown."""

    address: int
    is_impl: bool  # Otherwise the library must find out what the address points to.
    caveat: str = ""


def referent(value: gdb.Value) -> gdb.Value:
    if not value.is_optimized_out and value.type.strip_typedefs().code in REFERENCES:
        value = value.referenced_value()
    if value.is_optimized_out:
        raise Error("optimized out")
    return value


def _handle_word(handle: gdb.Value) -> int:
    if handle.type.strip_typedefs().sizeof == _WORD:
        # From the contents: a value in a register has no address.
        return int(handle.cast(gdb.lookup_type("unsigned long")))
    if handle.address is None:
        raise Error("its type is incomplete and it is not in memory")
    memory = gdb.selected_inferior().read_memory(int(handle.address), _WORD)
    return int.from_bytes(bytes(memory), sys.byteorder)


def from_handle(value: gdb.Value) -> Subject:
    """For an at::Tensor or a reference to one."""
    local = scope.pending(value)
    if local is not None and local.certain:
        raise Error(f"not initialized yet: declared at line {local.line}")
    caveat = "" if local is None else f"<may not be initialized yet: line {local.line}> "
    try:
        return Subject(_handle_word(referent(value)), True, caveat)
    except gdb.error as error:
        raise Error(str(error)) from None


def _is_handle(type_: gdb.Type) -> bool:
    name = type_.tag or ""
    if name in TENSOR_TYPES or name.startswith("c10::intrusive_ptr<c10::TensorImpl,"):
        return True
    if type_.code != gdb.TYPE_CODE_STRUCT or type_.sizeof != _WORD:
        return False
    bases = [field.type for field in type_.fields() if field.is_base_class and field.type]
    return any(_is_handle(base.strip_typedefs()) for base in bases)


def from_value(value: gdb.Value) -> Subject:
    """For whatever a command accepts as EXP."""
    type_ = plain_type(value)
    if _is_handle(type_):
        return from_handle(value)
    value = referent(value)
    if type_.code == gdb.TYPE_CODE_PTR and _is_handle(type_.target().strip_typedefs()):
        return Subject(_handle_word(value.dereference()), True)
    if type_.code in _INTEGERS:
        return Subject(int(value) % 2**64, False)
    if (type_.tag or "").endswith(("TensorImpl", "THPVariable", "_object")) and value.address:
        return Subject(int(value.address), False)
    raise Error(f"a value of type {value.type} is not a tensor")


def repr_options() -> binding.PrintOptions:
    threshold = settings.threshold.number
    return binding.PrintOptions(
        ctypes.sizeof(binding.PrintOptions),
        settings.precision.number,
        binding.UNLIMITED if threshold < 0 else threshold,
        settings.edgeitems.number,
        settings.linewidth.number,
        settings.sci_mode.number,
        binding.UNLIMITED,
    )


def gdb_print_options() -> dict[str, object]:
    if hasattr(gdb, "print_options"):
        return dict(gdb.print_options())
    return {"max_elements": gdb.parameter("print elements")}


def print_options(given: dict[str, object]) -> binding.PrintOptions:
    """Our settings and gdb's together. Of two limits, the one that the user has changed wins."""
    options = repr_options()
    limit = given["max_elements"]
    if not isinstance(limit, int) or not 0 < limit < 2**32 - 1:
        limit = binding.UNLIMITED
    if limit != _DEFAULT_PRINT_ELEMENTS:
        options.max_elements = limit
        if settings.threshold.is_default:
            options.threshold = limit
    elif settings.threshold.is_default and settings.edgeitems.is_default:
        options.max_elements = limit
    letter = given.get("format")
    if letter in ("x", "z", "o", "t", "d", "u"):
        options.bits_format = ord(str(letter))
    return options


def describe(subject: Subject, style: int, options: binding.PrintOptions | None = None) -> str:
    current = session.current()
    opener = lib.tpk_private_open_impl if subject.is_impl else lib.tpk_tensor_open
    pointer = None if options is None else ctypes.byref(options)

    def attempt() -> str:
        tensor = binding.call_for_pointer(opener, current.handle, subject.address)
        try:
            return binding.call_for_text(lib.tpk_tensor_format, tensor, style, pointer)
        finally:
            lib.tpk_tensor_close(tensor)

    text = current.with_layouts(attempt)
    return text if style == binding.JSON else subject.caveat + text
