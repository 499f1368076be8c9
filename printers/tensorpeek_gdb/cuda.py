"""What cuda-gdb adds: device memory, and frames that run on a device."""

from __future__ import annotations

import functools
import struct
import sys

import gdb

from . import console


@functools.lru_cache(maxsize=None)
def is_cuda_gdb() -> bool:
    try:
        console.output_of("help info cuda")
    except gdb.error:
        return False
    return True


@functools.lru_cache(maxsize=None)
def has_context() -> bool:
    """Without one, cuda-gdb answers any read of device memory with zeros."""
    try:
        return is_cuda_gdb() and "0x" in console.output_of("info cuda contexts")
    except gdb.error:
        return False


def in_kernel() -> bool:
    try:
        return is_cuda_gdb() and not (
            gdb.selected_frame().architecture().name().startswith(("i386", "aarch64"))
        )
    except gdb.error:
        return False


def read(address: int, length: int) -> bytes:
    # In a kernel a pointer may also lead to shared or local memory.
    space = "@generic" if in_kernel() else "@global"
    limit = gdb.parameter("max-value-size")
    # A larger value would abort the script, past any `except`.
    must_lift = isinstance(limit, int) and 0 <= limit < length
    if must_lift:
        gdb.execute("set max-value-size unlimited")
    try:
        value = gdb.parse_and_eval(f"*({space} unsigned char *) {address:#x}@{length}")
        value.fetch_lazy()
        return value.string("latin-1", length=length).encode("latin-1")
    finally:
        if must_lift:
            gdb.execute(f"set max-value-size {limit}")


def bytes_of(value: gdb.Value) -> bytes:
    """Member by member, since only gdb knows in which of a kernel's memories each one is."""
    type_ = value.type.strip_typedefs()
    if type_.code == gdb.TYPE_CODE_ARRAY:
        return b"".join(bytes_of(value[index]) for index in range(type_.range()[1] + 1))
    if type_.code == gdb.TYPE_CODE_FLT:
        return struct.pack({2: "e", 4: "f", 8: "d"}[type_.sizeof], float(value))
    if type_.code not in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return (int(value) % 256**type_.sizeof).to_bytes(type_.sizeof, sys.byteorder)
    whole = bytearray(type_.sizeof)
    for field in type_.fields():
        position = getattr(field, "bitpos", None)  # A static member has none.
        if position is not None and field.type is not None and not _is_empty(field.type):
            whole[position // 8 : position // 8 + field.type.sizeof] = bytes_of(value[field])
    return bytes(whole)


def _is_empty(type_: gdb.Type) -> bool:
    """Such a base shares its place with a member."""
    type_ = type_.strip_typedefs()
    return type_.code == gdb.TYPE_CODE_STRUCT and all(
        each.type is None or not hasattr(each, "bitpos") or _is_empty(each.type)
        for each in type_.fields()
    )


for _event in (gdb.events.cont, gdb.events.stop, gdb.events.exited, gdb.events.new_objfile):
    _event.connect(lambda _: has_context.cache_clear())
