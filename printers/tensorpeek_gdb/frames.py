"""`tensor args`: the tensors of a frame, with or without debug info."""

from __future__ import annotations

import ctypes
import json
import os
import re
from typing import Any, Iterator, NamedTuple

import gdb

from . import binding, console, nodes, options, session, subjects
from .binding import Error, lib

_ARGUMENT_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
_SCRATCH = ("rax", "r10", "r11")
_RED_ZONE = 128
_MAX_STACK_BYTES = 1 << 16
_MAX_FRAMES = 16
_LOWEST_POINTER = 1 << 16
_SYMBOL = re.compile(r"(.*?)(?: \+ (\d+))? in section \S+")
_TORCH_LIBRARY = re.compile(r"lib(torch|c10|stdc\+\+|c\.so|gomp|python)")


class Candidate(NamedTuple):
    level: int
    function: str
    place: str
    impl: int


def _symbol_at(frame: gdb.Frame) -> tuple[str, int]:
    """The function's demangled name, and the offset in it."""
    pc = frame.pc() - (frame.newer() is not None)  # A return address may be past the end.
    found = _SYMBOL.match(console.output_of(f"info symbol {pc:#x}"))
    return (found[1], int(found[2] or 0)) if found else ("??", 0)


def _register(frame: gdb.Frame, name: str) -> int:
    try:
        return int(frame.read_register(name).cast(gdb.lookup_type("unsigned long")))
    except (gdb.error, ValueError):
        return 0


def _level(frame: gdb.Frame) -> int:
    newer = frame.newer()
    return 0 if newer is None else 1 + _level(newer)


def _words(frame: gdb.Frame) -> Iterator[tuple[str, int]]:
    innermost = frame.newer() is None
    names = (*_ARGUMENT_REGISTERS, *_SCRATCH, *_CALLEE_SAVED) if innermost else _CALLEE_SAVED
    for name in names:
        yield name, _register(frame, name)
    sp, caller = _register(frame, "sp"), frame.older()
    while caller is not None and _register(caller, "sp") == sp:  # Inlined into it.
        caller = caller.older()
    start = sp - (_RED_ZONE if innermost else 0)
    length = min(_register(caller, "sp") - start if caller else 0, _MAX_STACK_BYTES) // 8 * 8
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


def _candidates(frame: gdb.Frame) -> list[Candidate]:
    """From `catch throw` or an abort, goes outwards to the first function that takes a tensor."""
    found: dict[int, Candidate] = {}
    tried = set()
    current: gdb.Frame | None = frame
    for level in range(_level(frame), _level(frame) + _MAX_FRAMES):
        if current is None:
            break
        function = _symbol_at(current)[0]
        for place, word in _words(current):
            if word >= _LOWEST_POINTER and word % 8 == 0 and word not in tried:
                tried.add(word)
                impl = _impl_behind(word)
                if impl:
                    found.setdefault(impl, Candidate(level, function, place, impl))
        if found and re.search(r"at::Tensor(Base)?\b", function):
            break
        current = current.older()
    return list(found.values())


def _from_registers(frame: gdb.Frame, style: int, settings: binding.PrintOptions) -> str:
    signature, offset = _symbol_at(frame)
    if frame.newer() is not None:
        raise Error("their places are known only at the function's entry")
    if frame.architecture().name() != "i386:x86-64":
        raise Error("only the calling convention of x86-64 is known")
    call = binding.Call(signature.encode(), frame.pc() - offset, frame.pc(), _register(frame, "sp"))
    call.registers[:] = [_register(frame, name) for name in _ARGUMENT_REGISTERS]
    call.floats[:] = [int(frame.read_register(f"xmm{n}")["v2_int64"][0]) % 2**64 for n in range(8)]
    return session.current().text_of(lib.tpk_private_arguments, call, style, settings)


def _declared_arguments(frame: gdb.Frame) -> list[gdb.Symbol] | None:
    try:
        block: gdb.Block | None = frame.block()
    except RuntimeError:
        return None
    while block is not None and block.function is None:
        block = block.superblock
    return None if block is None else [symbol for symbol in block if symbol.is_argument]


def _as_json(value: gdb.Value) -> Any:
    if subjects.known_type(value.type) is None:
        return str(value)
    return json.loads(nodes.show(subjects.of_any(value).node, binding.JSON).text)


def _from_debug_info(
    frame: gdb.Frame, symbols: list[gdb.Symbol], as_json: bool
) -> tuple[str, bool]:
    """The text, and whether anything is missing from it."""
    texts, records = [], []
    for symbol in symbols:
        record = {"name": symbol.name, "type": str(symbol.type), "value": None}
        try:
            value = symbol.value(frame)
            text = str(value)
            if as_json and not value.is_optimized_out:
                record["value"] = _as_json(value)
        except (gdb.error, Error) as error:
            text = f"<{error}>"
        texts.append(f"  {symbol.name}: " + text.replace("\n", "\n  "))
        records.append(record)
    lacking = any("optimized out" in text for text in texts)
    return json.dumps([{"arguments": records}]) if as_json else "\n".join(texts), lacking


def _cure(frame: gdb.Frame) -> list[str]:
    name = os.path.basename(
        gdb.solib_name(frame.pc()) or gdb.selected_inferior().progspace.filename or ""
    )
    if _TORCH_LIBRARY.match(name) or name.startswith("python"):
        return []
    return [
        f"{name} has no debug info here. For names and lines, compile it with -g: for an extension,"
        ' extra_compile_args=["-g"], or extra_cflags=["-g"] in load().'
    ]


def _describe_candidates(
    found: list[Candidate], why: str, settings: binding.PrintOptions
) -> Iterator[str]:
    yield f"{why}."
    if not found:
        yield "No register or stack slot here points to a live tensor."
        return
    yield "Candidates (live tensors that registers and the stack point to; some may be left over):"
    level = None
    for candidate in found:
        if candidate.level != level:
            level = candidate.level
            yield f"#{level} {candidate.function}"
        text = nodes.show(nodes.Node(nodes.IMPL, candidate.impl), binding.FULL, settings).text
        yield f"  {candidate.impl:#x} ({candidate.place}): " + text.replace("\n", "\n  ")


def describe(as_json: bool) -> str:
    frame = gdb.selected_frame()
    settings = options.for_print(options.of_gdb())
    symbols = _declared_arguments(frame)
    text, why = "", ""
    if symbols is not None:
        text, lacking = _from_debug_info(frame, symbols, as_json)
        why = "Some arguments are optimized out" if lacking else ""
        if not why and "Tensor" not in text and "numel" not in text:
            why = "No argument is a tensor"
    else:
        try:
            text = _from_registers(frame, binding.JSON if as_json else binding.FULL, settings)
        except Error as error:
            why = f"The arguments cannot be read: {error}"
    function = _symbol_at(frame)[0] if symbols is None else frame.name() or "??"
    found = _candidates(frame) if why else []
    if as_json:
        candidates = [
            {
                "frame": each.level,
                "place": each.place,
                "tensor": json.loads(
                    nodes.show(nodes.Node(nodes.IMPL, each.impl), binding.JSON).text
                ),
            }
            for each in found
        ]
        readings = json.loads(text or "[]")
        return json.dumps({"function": function, "readings": readings, "candidates": candidates})
    lines = [function, text, *(_describe_candidates(found, why, settings) if why else ())]
    return "\n".join(line for line in lines + (_cure(frame) if symbols is None else []) if line)
