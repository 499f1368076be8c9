"""What cuda-gdb adds: device memory, and frames that run on a device."""

from __future__ import annotations

import functools

import gdb

from . import console


@functools.lru_cache(maxsize=None)
def is_cuda_gdb() -> bool:
    # This must not be a command that fails. If one does within a breakpoint's condition, gdb up to
    # 13 goes back to its prompt while the program runs on.
    return "info cuda" in console.output_of("complete info cud")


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
    # Not @generic, although that would also reach a kernel's shared and local memory: where such a
    # read fails, cuda-gdb reads the host at that address instead, and gets zeros.
    limit = gdb.parameter("max-value-size")
    # A larger value would abort the script, past any `except`.
    must_lift = isinstance(limit, int) and 0 <= limit < length
    if must_lift:
        gdb.execute("set max-value-size unlimited")
    try:
        value = gdb.parse_and_eval(f"*(@global unsigned char *) {address:#x}@{length:#x}")
        value.fetch_lazy()
        return value.string("latin-1", length=length).encode("latin-1")
    finally:
        if must_lift:
            gdb.execute(f"set max-value-size {limit:#x}")


for _event in (gdb.events.cont, gdb.events.stop, gdb.events.exited, gdb.events.new_objfile):
    _event.connect(lambda _: has_context.cache_clear())
