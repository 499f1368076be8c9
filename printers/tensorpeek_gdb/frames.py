"""`tensor args`: the tensors of a frame, with or without debug info."""

from __future__ import annotations

import json
import os
import re
from typing import Any, Iterator, NamedTuple

import gdb

from . import binding, nodes, options, session, stack, subjects
from .binding import Error, lib

_MAX_FRAMES = 16
_TORCH_LIBRARY = re.compile(r"lib(torch|c10|stdc\+\+|c\.so|gomp|python)")


class Candidate(NamedTuple):
    level: int
    function: str
    place: str
    impl: int


def _candidates(frame: gdb.Frame) -> list[Candidate]:
    """From `catch throw` or an abort, goes outwards to the first function that takes a tensor."""
    found: dict[int, Candidate] = {}
    tried: set[int] = set()
    current: gdb.Frame | None = frame
    for level in range(stack.level_of(frame), stack.level_of(frame) + _MAX_FRAMES):
        if current is None:
            break
        function = stack.symbol_at(current)[0]
        for place, impl in stack.tensors_in(current, tried):
            found.setdefault(impl, Candidate(level, function, place, impl))
        if found and re.search(r"at::Tensor(Base)?\b", function):
            break
        current = current.older()
    return list(found.values())


def _from_registers(frame: gdb.Frame, style: int, settings: binding.PrintOptions) -> str:
    signature, offset = stack.symbol_at(frame)
    if frame.newer() is not None:
        raise Error("their places are known only at the function's entry")
    if frame.architecture().name() != "i386:x86-64":
        raise Error("only the calling convention of x86-64 is known")
    call = binding.Call(
        signature.encode(), frame.pc() - offset, frame.pc(), stack.register(frame, "sp")
    )
    call.registers[:] = [stack.register(frame, name) for name in stack.ARGUMENT_REGISTERS]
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
    function = stack.symbol_at(frame)[0] if symbols is None else frame.name() or "??"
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
