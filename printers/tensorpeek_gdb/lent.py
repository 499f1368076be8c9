"""What the library borrows from gdb: types, and the bytes of values that are not in memory."""

from __future__ import annotations

import gdb

from .table import Table

_VALUE_TAG = 0x7E58  # DEBUGGER_VALUES in src/target/target.h
_OFFSET_BITS = 16

_types: Table[gdb.Type] = Table(1 << 12)
_values: Table[gdb.Value] = Table(1 << 12)
_members: dict[tuple[int, str], tuple[int, int, int, bytes] | None] = {}


def handle_of(type_: gdb.Type) -> int:
    type_ = type_.strip_typedefs().unqualified()
    return _types.number((str(type_), type_.sizeof), type_)


def type_of(handle: int) -> gdb.Type:
    type_ = _types.get(handle)
    if type_ is None:
        raise gdb.error("its type is no longer loaded")
    return type_


def _field(type_: gdb.Type, name: str) -> tuple[int, gdb.Type] | None:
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
    if name == "*":
        return 0, type_.target()
    if name == "<0>":
        argument = type_.template_argument(0)
        return (0, argument) if isinstance(argument, gdb.Type) else None
    return _field(type_, name)


def member(handle: int, name: str) -> tuple[int, int, int, bytes] | None:
    """The fields of struct tpk_member."""
    if (handle, name) not in _members:
        try:
            found = _find(type_of(handle), name)
        except RuntimeError:
            found = None
        answer = None
        if found is not None:
            inner = handle_of(found[1])
            type_ = type_of(inner)
            answer = found[0], 8 * type_.sizeof, inner, (type_.tag or str(type_)).encode()
        _members[handle, name] = answer
    return _members[handle, name]


def address_of(value: gdb.Value) -> int:
    """Its own, or one that `read` serves."""
    if value.address is not None:
        return int(value.address)
    number = _values.number(object(), value)
    return _VALUE_TAG << 48 | number << _OFFSET_BITS


def is_lent(address: int) -> bool:
    return address >> 48 == _VALUE_TAG


def read(address: int, length: int) -> bytes:
    value = _values.get(address % 2**48 >> _OFFSET_BITS)
    offset = address % 2**_OFFSET_BITS
    if value is None or offset + length > value.type.sizeof:
        raise gdb.error("no such value")
    # Byte by byte, since its padding may be optimized out.
    array = value.cast(gdb.lookup_type("unsigned char").array(value.type.sizeof - 1))
    return bytes(int(array[index]) for index in range(offset, offset + length))


def value_at(type_: gdb.Type, address: int) -> gdb.Value:
    if is_lent(address):
        return gdb.Value(read(address, type_.sizeof), type_)
    return gdb.Value(address).cast(type_.pointer()).dereference()


def forget() -> None:
    _types.clear()
    _members.clear()
