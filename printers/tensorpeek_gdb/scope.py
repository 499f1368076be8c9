"""Tells whether a value is a local that the program has not initialized yet.

Its stack slot often still points at another, healthy tensor, which no check of memory can catch.
"""

from __future__ import annotations

import functools
import re
from typing import Any, Iterator, NamedTuple

import gdb

from . import console
from .value_types import REFERENCES, address_in_memory

_MAX_STATEMENT_LINES = 40
_OBJECTS = (
    gdb.TYPE_CODE_STRUCT,
    gdb.TYPE_CODE_UNION,
    gdb.TYPE_CODE_ARRAY,
    gdb.TYPE_CODE_PTR,
    *REFERENCES,
)
_COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'""")
_CONTROL = re.compile(r"\W*(else\s+)?(for|if|while|switch)\b")


class Pending(NamedTuple):
    """A variable at the addresses [start, end) that is not initialized yet, or may not be."""

    start: int
    end: int
    line: int
    certain: bool
    is_argument: bool = False

    @property
    def cause(self) -> str:
        if self.is_argument:
            return "not initialized yet: the function's prologue has not run"
        return f"not initialized yet: declared at line {self.line}"


@functools.lru_cache(maxsize=16)
def _source_lines(path: str) -> list[str]:
    try:
        with open(path, encoding="latin-1") as file:
            return file.readlines()
    except OSError:
        return []


@functools.lru_cache(maxsize=4096)
def _declaration(path: str, line: int, name: str) -> tuple[int, bool]:
    """Returns the last line of a declaration, and whether those lines hold nothing else."""
    lines = _source_lines(path)[line - 1 : line + _MAX_STATEMENT_LINES]
    text = _COMMENT_OR_LITERAL.sub(lambda match: "\n" * match[0].count("\n"), "".join(lines))
    first = text.partition("\n")[0]
    found = re.search(rf"\b{re.escape(name)}\b", first)
    # A loop's variable is alive on its own line, and GCC puts a macro's whole body on one line.
    if not found or _CONTROL.match(first):
        return line, False
    depth = 0
    for index in range(found.end(), len(text)):
        depth += (text[index] in "([{") - (text[index] in ")]}")
        if text[index] == ";" and depth <= 0:
            alone = not text[index + 1 :].partition("\n")[0].strip()
            return line + text.count("\n", 0, index), alone
    return line, False


def _slot(value: gdb.Value) -> int | None:
    """Returns the address of a value. For a reference, that is where the reference is kept."""
    try:
        address = address_in_memory(value)
        if address is not None and value.type.strip_typedefs().code in REFERENCES:
            address = address.address
        return None if address is None else int(address)
    except gdb.error:
        return None


def symbols_in(block: gdb.Block | None) -> Iterator[gdb.Symbol]:
    """Yields the symbols of a block and of those around it, out to its function's."""
    while block is not None and not block.is_static:
        yield from block
        block = None if block.function else block.superblock


def _is_local_object(symbol: gdb.Symbol) -> bool:
    is_object = symbol.type is not None and symbol.type.strip_typedefs().code in _OBJECTS
    return is_object and symbol.needs_frame


def _awaits_prologue(symbol: gdb.Symbol) -> bool:
    """Whether an argument is in its slot only after the function's prologue has run.

    The debug info of unoptimized code gives that slot as its place from the first instruction on.
    """
    place = console.output_of(f"info address {symbol.name}")
    return "multi-location" not in place and ("DW_OP_fbreg" in place or "frame base" in place)


def _find_pending(frame: gdb.Frame, position: gdb.Symtab_and_line) -> Iterator[Pending]:
    function = frame.function()
    if position.symtab is None or function is None:
        return
    path = position.symtab.fullname()
    in_prologue = frame.newer() is None and position.pc == int(function.value().address or 0)
    for symbol in filter(_is_local_object, symbols_in(frame.block())):
        last, certain = symbol.line, True
        if symbol.is_argument:
            if not (in_prologue and _awaits_prologue(symbol)):
                continue
        elif symbol.line < position.line - _MAX_STATEMENT_LINES or symbol.symtab.fullname() != path:
            continue
        elif symbol.line <= position.line:
            last, certain = _declaration(path, symbol.line, symbol.name)
            if last < position.line:
                continue
        try:
            start = _slot(symbol.value(frame))
        except gdb.error:
            continue
        if start is not None and symbol.type is not None:
            end = start + max(symbol.type.sizeof, 1)
            yield Pending(start, end, symbol.line, certain, symbol.is_argument)


_cache: dict[str, Any] = {}


def pending(value: gdb.Value) -> Pending | None:
    """Returns the selected frame's uninitialized local that holds the value, if there is one."""
    try:
        frame = gdb.selected_frame()
        # A caller's pc is the same during a call as just after it, but its line is not.
        place = (frame, frame.pc(), frame.newer() is None)
        if _cache.get("place") != place:
            _cache.update(place=place, locals=[])
            try:
                _cache["locals"] = list(_find_pending(frame, frame.find_sal()))
            except KeyboardInterrupt:
                _cache.clear()
                raise
    except (gdb.error, RuntimeError):  # No frame, or one without debug info.
        return None
    candidates: list[Pending] = _cache["locals"]
    address = _slot(value) if candidates else None
    if address is None:
        return None
    return next((local for local in candidates if local.start <= address < local.end), None)


def _forget(_event: object) -> None:
    _cache.clear()
    _source_lines.cache_clear()
    _declaration.cache_clear()


gdb.events.new_objfile.connect(_forget)
gdb.events.cont.connect(lambda _event: _cache.clear())
