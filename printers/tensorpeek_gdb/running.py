"""Has the library parse and run a command, and answers its questions on the way."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import tempfile
from typing import Any, Iterator

import gdb

from . import binding, budget, doctor, expressions, frames, options, probe, progress, settings
from .binding import Error, encode, lib
from .value_types import plain_type


@functools.lru_cache(maxsize=None)
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tensorpeek-")


class FrontEnd:
    """Its public methods are the callbacks of struct tpk_front_end."""

    def __init__(self, arguments: dict[str, gdb.Value]) -> None:
        """`arguments` are values that gdb has already, by the names that stand for them."""
        self._arguments = arguments
        self._given: list[Any] = []  # The library points into these until the command is over.

    def _give(self, pointer: Any, answer: object) -> bool:
        self._given.append(answer)
        pointer[0] = answer
        return True

    def evaluate(self, expression: bytes, value: Any) -> bool:
        return self._give(value, expressions.evaluate(os.fsdecode(expression), self._arguments))

    def list_frames(self, query: Any, stop: Any) -> bool:
        return self._give(stop, frames.list_frames(query[0]))

    def temporary_folder(self, path: Any) -> bool:
        return self._give(path, os.fsencode(_temporary_folder().name))


@contextlib.contextmanager
def _parsed(
    name: str, line: str, second: str | None, arguments: dict[str, gdb.Value]
) -> Iterator[ctypes.c_void_p]:
    front_end = binding.front_end_of(FrontEnd(arguments))
    invocation = ctypes.c_void_p()
    try:
        texts = encode(name), encode(line), second and encode(second)
        binding.call(lib.tpk_private_parse, front_end, *texts, ctypes.byref(invocation))
        yield invocation
    except gdb.error as error:
        raise Error(str(error)) from None
    except KeyboardInterrupt:
        raise Error("Quit") from None
    finally:
        lib.tpk_private_free_invocation(invocation)


def _settings_for_text() -> binding.Settings:
    width = gdb.parameter("width")
    is_terminal = os.isatty(1) and os.environ.get("TERM", "dumb") != "dumb"
    chosen = binding.Settings(
        print=options.for_print(options.of_gdb()),
        repr=options.for_repr(),
        page=options.for_print({"max_elements": options.DEFAULT_PRINT_ELEMENTS}),
        threads=settings.threads.number,
        width=width if isinstance(width, int) else 80,
        colour=is_terminal and bool(gdb.parameter("style enabled")),
    )
    budget.grant(chosen.print, None)
    return chosen


def _run(invocation: ctypes.c_void_p, chosen: binding.Settings) -> tuple[binding.Outcome, str]:
    def attempt(handle: ctypes.c_void_p) -> tuple[binding.Outcome, str]:
        outcome = binding.Outcome()
        binding.call(lib.tpk_private_run, handle, invocation, chosen, outcome)
        return outcome, binding.take_text(outcome.text) if outcome.text else ""

    return probe.with_layouts(attempt)


def command(name: str, line: str) -> str:
    with progress.shown(), _parsed(name, line, None, {}) as invocation:
        if name == "tensor doctor":
            return doctor.run(lib.tpk_private_has_option(invocation, b"json"))
        if name == "tensor probe":
            return probe.run_asked(lib.tpk_private_has_option(invocation, b"types"))
        return _run(invocation, _settings_for_text())[1]


def function(name: str, values: tuple[gdb.Value, ...]) -> gdb.Value:
    """The value of a convenience function. A string as first argument is an operand's text."""
    arguments = {f"$arg{index}": value for index, value in enumerate(values)}
    first = "$arg0" if 1 <= len(values) <= 2 else ""
    type_ = plain_type(values[0]) if first else None
    if type_ is not None and type_.code == gdb.TYPE_CODE_ARRAY and type_.target().sizeof == 1:
        first = values[0].string()
    with _parsed(name, first, "$arg1" if len(values) > 1 else None, arguments) as invocation:
        outcome = _run(invocation, binding.Settings(threads=settings.threads.number))[0]
    if outcome.kind == binding.REAL:
        return gdb.Value(outcome.real)
    is_signed = outcome.kind == binding.SIGNED
    return gdb.Value(ctypes.c_int64(outcome.word).value if is_signed else outcome.word)


def options_like(name: str, word: str) -> list[str]:
    found = binding.call_for_pointer(lib.tpk_private_complete, encode(name), encode(word))
    return binding.take_text(found).splitlines()
