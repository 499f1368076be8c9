"""Tells whether a value is a local that the program has not initialized yet.

Its stack slot often still points at another, healthy tensor, which no check of memory can catch.
"""

from __future__ import annotations

import functools
import re
from typing import Iterator, NamedTuple

import gdb

from .lookup import REFERENCES

_MAX_STATEMENT_LINES = 40
_OBJECTS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ARRAY, *REFERENCES)
_COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'""")
_CONTROL = re.compile(r"\W*(else\s+)?(for|if|while|switch)\b")


class Pending(NamedTuple):
    start: int
    end: int
    line: int
    certain: bool


@functools.lru_cache(maxsize=16)
def _source_lines(path: str) -> list[str]:
    try:
        with open(path, encoding="latin-1") as file:
            return file.readlines()
    except OSError:
        return []


@functools.lru_cache(maxsize=4096)
def _declaration(path: str, line: int, name: str) -> tuple[int, bool]:
    """The last line of a declaration, and whether those lines hold nothing else."""
    lines = _source_lines(path)[line - 1 : line + _MAX_STATEMENT_LINES]
    if not lines:
        return line, True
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
    """Where the value itself is kept; for a reference, not what it refers to."""
    try:
        address = value.address
        if address is not None and value.type.strip_typedefs().code in REFERENCES:
            address = address.address
        return None if address is None else int(address)
    except gdb.error:
        return None


def _locals(block: gdb.Block | None) -> Iterator[gdb.Symbol]:
    while block is not None and not block.is_static:
        for symbol in block:
            if symbol.is_variable and symbol.needs_frame:
                yield symbol
        block = None if block.function else block.superblock


def _find_pending(frame: gdb.Frame) -> Iterator[Pending]:
    position = frame.find_sal()
    if position.symtab is None:
        return
    path = position.symtab.fullname()
    for symbol in _locals(frame.block()):
        if symbol.line < position.line - _MAX_STATEMENT_LINES or symbol.type is None:
            continue
        if symbol.type.strip_typedefs().code not in _OBJECTS or symbol.symtab.fullname() != path:
            continue
        last, certain = symbol.line, True
        if symbol.line <= position.line:
            last, certain = _declaration(path, symbol.line, symbol.name)
        if last < position.line:
            continue
        try:
            start = _slot(symbol.value(frame))
        except gdb.error:
            continue
        if start is not None:
            yield Pending(start, start + max(symbol.type.sizeof, 1), symbol.line, certain)


_cache: list[tuple[gdb.Frame, int, list[Pending]]] = []


def pending(value: gdb.Value) -> Pending | None:
    """The selected frame's uninitialized local that holds the value, if there is one."""
    try:
        frame = gdb.selected_frame()
        if not _cache or _cache[0][:2] != (frame, frame.pc()):
            _cache[:] = [(frame, frame.pc(), [])]
            _cache[0][2].extend(_find_pending(frame))
    except (gdb.error, RuntimeError):  # No frame, or one without debug info.
        return None
    candidates = _cache[0][2]
    address = _slot(value) if candidates else None
    if address is None:
        return None
    return next((local for local in candidates if local.start <= address < local.end), None)


def _forget(_event: object) -> None:
    _cache.clear()
    _source_lines.cache_clear()
    _declaration.cache_clear()


gdb.events.new_objfile.connect(_forget)
