"""What can be learnt of a frame that has no debug info."""

from __future__ import annotations

import ctypes
import re
from typing import Iterator

import gdb

from . import binding, console, session
from .binding import lib

ARGUMENT_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
_SCRATCH = ("rax", "r10", "r11")
_RED_ZONE = 128
_MAX_STACK_BYTES = 1 << 16
_LOWEST_POINTER = 1 << 16
_SYMBOL = re.compile(r"(.*?)(?: \+ (\d+))? in section \S+")


def symbol_at(frame: gdb.Frame) -> tuple[str, int]:
    """The function's demangled name, and the offset in it."""
    pc = frame.pc() - (frame.newer() is not None)  # A return address may be past the end.
    found = _SYMBOL.match(console.output_of(f"info symbol {pc:#x}"))
    return (found[1], int(found[2] or 0)) if found else ("??", 0)


def register(frame: gdb.Frame, name: str) -> int:
    try:
        return int(frame.read_register(name).cast(gdb.lookup_type("unsigned long")))
    except (gdb.error, ValueError):
        return 0


def level_of(frame: gdb.Frame) -> int:
    level, newer = 0, frame.newer()
    while newer is not None:
        level, newer = level + 1, newer.newer()
    return level


def _words(frame: gdb.Frame) -> Iterator[tuple[str, int]]:
    innermost = frame.newer() is None
    names = (*ARGUMENT_REGISTERS, *_SCRATCH, *_CALLEE_SAVED) if innermost else _CALLEE_SAVED
    for name in names:
        yield name, register(frame, name)
    sp, caller = register(frame, "sp"), frame.older()
    while caller is not None and register(caller, "sp") == sp:  # Inlined into it.
        caller = caller.older()
    start = sp - (_RED_ZONE if innermost else 0)
    length = min(register(caller, "sp") - start if caller else 0, _MAX_STACK_BYTES) // 8 * 8
    try:
        stack = memoryview(bytes(gdb.selected_inferior().read_memory(start, max(length, 8))))
    except gdb.error:
        return
    for index, word in enumerate(stack.cast("Q")):
        yield f"sp{start + 8 * index - sp:+#x}", word


def _impl_behind(word: int) -> int:
    impl = ctypes.c_uint64()
    session.current().with_layouts(
        lambda handle: binding.call(lib.tpk_private_candidate, handle, word, ctypes.byref(impl))
    )
    return impl.value


def tensors_in(frame: gdb.Frame, tried: set[int]) -> Iterator[tuple[str, int]]:
    """The places that point to a live TensorImpl, and that; but not by words that were tried."""
    for place, word in _words(frame):
        if word >= _LOWEST_POINTER and word % 8 == 0 and word not in tried:
            tried.add(word)
            impl = _impl_behind(word)
            if impl:
                yield place, impl
