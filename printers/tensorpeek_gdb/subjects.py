"""From a gdb value to the node that shows it."""

from __future__ import annotations

import functools
import sys
from typing import NamedTuple

import gdb

from . import handles, lent, nodes, scope
from .binding import Error, lib
from .lookup import PRINTERS, REFERENCES, TENSOR_TYPES, module_access, plain_type
from .nodes import Node

_WORD = 8


class Subject(NamedTuple):
    entry: handles.Entry
    caveat: str = ""

    @property
    def node(self) -> Node:
        if isinstance(self.entry, str):
            raise Error(self.entry[1:-1] if self.entry.startswith("<") else self.entry)
        return self.entry


@functools.lru_cache(maxsize=4096)
def printer_of(type_name: str) -> str | None:
    group = lib.tpk_private_printer_of(type_name.encode())
    return str(group.decode()) if group else None


def referent(value: gdb.Value) -> gdb.Value:
    if value.type.strip_typedefs().code not in REFERENCES:
        return value
    if value.is_optimized_out:
        raise Error("optimized out")
    return value.referenced_value()


def _own_entry(value: gdb.Value) -> handles.Entry | None:
    address = value.address if PRINTERS.has_handles else None
    return None if address is None else handles.entry_of(int(address))


def _first_word(value: gdb.Value) -> int:
    if value.type.strip_typedefs().sizeof == _WORD:
        if value.is_optimized_out:
            raise Error("optimized out")
        # From the contents: a value in a register has no address.
        return int(value.cast(handles.type_named("unsigned long") or value.type))
    if value.address is None:
        raise Error("its type is incomplete and it is not in memory")
    memory = gdb.selected_inferior().read_memory(int(value.address), _WORD)
    return int.from_bytes(bytes(memory), sys.byteorder)


def _caveat(value: gdb.Value) -> str:
    local = scope.pending(value)
    if local is not None and local.certain:
        raise Error(local.cause)
    return "" if local is None else f"<may not be initialized yet: line {local.line}> "


def _points_to_module(type_: gdb.Type) -> bool:
    if not (type_.tag or "").startswith(("std::shared_ptr<", "std::unique_ptr<")):
        return False
    pointee = type_.template_argument(0)
    if not isinstance(pointee, gdb.Type):
        return False
    pointee = pointee.strip_typedefs()
    # One that is only declared may be a module too; the library will see by its RTTI.
    return module_access(pointee) == "module" or (
        pointee.code == gdb.TYPE_CODE_STRUCT and not pointee.sizeof
    )


def _entry(value: gdb.Value, type_: gdb.Type) -> handles.Entry:
    own = _own_entry(value)
    if own is not None:
        return own
    if module_access(type_) == "module":
        return Node(nodes.MODULE, int(value.address or 0))
    if module_access(type_) or _points_to_module(type_):
        return Node(nodes.MODULE, _first_word(value))
    if type_.tag in TENSOR_TYPES or type_.code == gdb.TYPE_CODE_INT:
        word = _first_word(value)
        return handles.entry_of(word) or Node(nodes.IMPL, word)
    return Node(nodes.TYPED, lent.address_of(value), lent.handle_of(type_))


def of_known(value: gdb.Value, type_: gdb.Type | None = None) -> Subject:
    """For a type that has a printer, or a reference to one; `type_` may name a base."""
    try:
        caveat = _caveat(value)
        return Subject(_entry(referent(value), type_ or plain_type(value)), caveat)
    except gdb.error as error:
        raise Error(str(error)) from None


def known_type(type_: gdb.Type) -> gdb.Type | None:
    """The type itself, or a base at its start, if the library can show that."""
    type_ = type_.strip_typedefs()
    if type_.code != gdb.TYPE_CODE_STRUCT:
        return None
    if printer_of(type_.tag or "") or module_access(type_) or _points_to_module(type_):
        return type_
    for field in type_.fields():
        if field.is_base_class and field.bitpos == 0 and field.type is not None:
            return known_type(field.type)
    return None


def is_found_by_address(type_: gdb.Type) -> bool:
    """A TensorImpl or a Python object, which the library tells apart by itself."""
    return (type_.tag or "").endswith(("TensorImpl", "THPVariable", "_object"))


def of_any(value: gdb.Value) -> Subject:
    """For whatever a command accepts as EXP."""
    type_ = plain_type(value)
    known = known_type(type_)
    if known is not None:
        return of_known(value, known)
    caveat = _caveat(value)
    value = referent(value)
    if value.is_optimized_out:
        raise Error("optimized out")
    known = known_type(type_.target()) if type_.code == gdb.TYPE_CODE_PTR else None
    if known is not None:
        return Subject(_entry(value.dereference(), known), caveat)
    if type_.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR):
        word = int(value) % 2**64
        return Subject(handles.entry_of(word) or Node(nodes.ADDRESS, word), caveat)
    if is_found_by_address(type_) and value.address:
        return Subject(Node(nodes.ADDRESS, int(value.address)), caveat)
    raise Error(f"a value of type {value.type} is not a tensor")
