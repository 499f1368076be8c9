"""Gets the bytes of a value that is not in the host's memory, as in a register or on a GPU."""

from __future__ import annotations

import struct
import sys

import gdb


def integer(value: gdb.Value) -> int:
    """Returns int(value), but fails if the value was optimized out.

    gdb 13 mistakes a piece that the compiler left out for a "synthetic pointer", and converts that
    to 0 without an error.
    """
    number = int(value)
    if number == 0 and value.format_string(raw=True).startswith("<"):
        raise gdb.error("optimized out")
    return number


def bytes_of(value: gdb.Value) -> bytes:
    """Assembles a value's bytes member by member.

    In a CUDA kernel, each member may be in another kind of memory, and only gdb knows which.
    """
    type_ = value.type.strip_typedefs()
    if type_.code == gdb.TYPE_CODE_ARRAY:
        return b"".join(bytes_of(value[index]) for index in range(type_.range()[1] + 1))
    if type_.code == gdb.TYPE_CODE_FLT and type_.sizeof <= 8:
        return struct.pack({2: "e", 4: "f", 8: "d"}[type_.sizeof], float(value))
    if type_.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return (integer(value) % (1 << 8 * type_.sizeof)).to_bytes(type_.sizeof, sys.byteorder)
    whole = bytearray(type_.sizeof)
    for field in type_.fields():
        position = getattr(field, "bitpos", None)  # A static member has none.
        if position is not None and field.type is not None and not _is_empty(field.type):
            whole[position // 8 : position // 8 + field.type.sizeof] = bytes_of(value[field])
    return bytes(whole)


def _is_empty(type_: gdb.Type) -> bool:
    """Whether a class has no data. As a base it overlaps a member, so it must be skipped."""
    type_ = type_.strip_typedefs()
    return type_.code == gdb.TYPE_CODE_STRUCT and all(
        each.type is None or not hasattr(each, "bitpos") or _is_empty(each.type)
        for each in type_.fields()
    )
