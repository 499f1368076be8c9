"""What gdb lends to the library: types, and the bytes of values that are not in memory.

The library knows a type by a number, its handle, and asks about its members with `member`. A value
that has no address, as in a register, gets a made-up address, which `read` serves.
"""

from __future__ import annotations

import re

import gdb

from . import contents, cuda
from .table import Table
from .value_types import REFERENCES, name_of

_VALUE_TAG = 0x7E58  # DEBUGGER_VALUES in src/target/target.h
_OFFSET_BITS = 16

_types: Table[gdb.Type] = Table(1 << 12)
_values: Table[gdb.Value | bytes] = Table(1 << 12)
_members: dict[tuple[int, str], tuple[int, int, int, bytes] | None] = {}


def _full_name(type_: gdb.Type) -> str:
    """Returns a type's name without cuda-gdb's address-space qualifiers, such as @generic."""
    return (
        name_of(type_) or re.sub(r"@\w+ ?", "", str(type_.strip_typedefs().unqualified())).strip()
    )


def handle_of(type_: gdb.Type) -> int:
    # A reference has the name of what it refers to, and may have its size too.
    is_reference = type_.strip_typedefs().code in REFERENCES
    return _types.number((_full_name(type_), type_.sizeof, is_reference), type_)


def type_of(handle: int) -> gdb.Type:
    type_ = _types.get(handle)
    if type_ is None:
        raise gdb.error("its type is no longer loaded")
    return type_


def _field(type_: gdb.Type, name: str) -> tuple[int, gdb.Type] | None:
    """Finds a member, also in bases and anonymous unions. Returns its bit offset and its type."""
    if type_.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return None
    # A static member has no position.
    fields = [each for each in type_.fields() if getattr(each, "bitpos", None) is not None]
    for field in fields:
        if field.name == name and field.type is not None:
            return field.bitpos or 0, field.type
    for field in fields:
        if field.type is not None and (field.is_base_class or not field.name):
            found = _field(field.type.strip_typedefs(), name)
            if found is not None:
                return (field.bitpos or 0) + found[0], found[1]
    return None


def _find(type_: gdb.Type, name: str) -> tuple[int, gdb.Type] | None:
    if name == "":
        return 0, type_
    type_ = type_.strip_typedefs()
    if name == "*":
        return 0, type_.target()
    if name == "<0>":
        argument = type_.template_argument(0)
        return (0, argument) if isinstance(argument, gdb.Type) else None
    return _field(type_, name)


def _describe(handle: int, name: str) -> tuple[int, int, int, bytes] | None:
    if name.startswith("="):
        values = type_of(handle).strip_typedefs().fields()
        names = [
            each.name or "" for each in values if getattr(each, "enumval", None) == int(name[1:])
        ]
        return (0, 0, handle, names[0].encode()) if names else None
    found = _find(type_of(handle), name)
    if found is None:
        return None
    offset, type_ = found
    return offset, 8 * type_.strip_typedefs().sizeof, handle_of(type_), _full_name(type_).encode()


def member(handle: int, name: str) -> tuple[int, int, int, bytes] | None:
    """Answers the `member` callback of tensorpeek.h, with the fields of a struct tpk_member."""
    if (handle, name) not in _members:
        try:
            _members[handle, name] = _describe(handle, name)
        except (RuntimeError, TypeError):
            _members[handle, name] = None
    return _members[handle, name]


def holds_a_pointer(type_: gdb.Type) -> bool:
    type_ = type_.strip_typedefs()
    if type_.code == gdb.TYPE_CODE_ARRAY:
        return holds_a_pointer(type_.target())
    if type_.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return type_.code in (gdb.TYPE_CODE_PTR, *REFERENCES)
    fields = [each.type for each in type_.fields() if hasattr(each, "bitpos")]
    return not type_.sizeof or any(each is None or holds_a_pointer(each) for each in fields)


def kept_bytes(value: gdb.Value) -> bytes:
    value.fetch_lazy()
    return _as_array(value).string("latin-1", length=value.type.sizeof).encode("latin-1")


def _earlier_bytes(value: gdb.Value) -> bytes | None:
    """Returns the bytes that gdb kept of a value, if its memory has changed since; else None.

    That happens to a value from the history, such as $1, and to a watchpoint's old value.
    """
    size = value.type.sizeof
    if value.is_lazy or value.is_optimized_out or size <= 1:
        return None
    kept = kept_bytes(value)
    if kept == bytes(gdb.selected_inferior().read_memory(int(value.address or 0), size)):
        return None
    if holds_a_pointer(value.type):
        raise gdb.error("it has changed since, and what it pointed to was not kept")
    return kept


def _as_array(value: gdb.Value) -> gdb.Value:
    return value.cast(gdb.lookup_type("unsigned char").array(value.type.sizeof - 1))


def address_of(value: gdb.Value) -> int:
    """Returns an address at which the library can read a value: its own, or a made-up one."""
    served: gdb.Value | bytes | None = value
    if cuda.in_kernel():
        served = contents.bytes_of(value)
    elif value.address is not None:
        served = _earlier_bytes(value)
    if served is None:
        return int(value.address or 0)
    return _VALUE_TAG << 48 | _values.number(object(), served) << _OFFSET_BITS


def is_lent(address: int) -> bool:
    return address >> 48 == _VALUE_TAG


def read(address: int, length: int) -> bytes:
    """Reads from a made-up address that `address_of` gave out."""
    value = _values.get(address % 2**48 >> _OFFSET_BITS)
    offset = address % 2**_OFFSET_BITS
    size = len(value) if isinstance(value, bytes) else 0 if value is None else value.type.sizeof
    if value is None or offset + length > size:
        raise gdb.error("no such value")
    if isinstance(value, bytes):
        return value[offset : offset + length]
    # Byte by byte, since its padding may be optimized out.
    array = _as_array(value)
    return bytes(contents.integer(array[index]) for index in range(offset, offset + length))


def value_at(type_: gdb.Type, address: int) -> gdb.Value:
    if is_lent(address):
        return gdb.Value(read(address, type_.sizeof), type_)
    return gdb.Value(address).cast(type_.pointer()).dereference()


def forget() -> None:
    _types.clear()
    _members.clear()
