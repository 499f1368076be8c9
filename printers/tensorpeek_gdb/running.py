"""Has the library parse and run a command, and answers its questions on the way."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import tempfile
from typing import Any

import gdb

from . import (
    binding,
    budget,
    doctor,
    expressions,
    frames,
    handles,
    options,
    probe,
    progress,
    python_selection,
    routes,
    settings,
    watches,
)
from .binding import Error, encode, lib
from .value_types import plain_type


@functools.lru_cache(maxsize=None)
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="tensorpeek-")


class Invocation:
    """A parsed command, for a `with` block. It turns gdb's errors into ones with no traceback."""

    def __init__(self, arguments: dict[str, gdb.Value]) -> None:
        """`arguments` are values that gdb has already, by the names that stand for them."""
        self.arguments = arguments
        self.answers: list[object] = []  # The library points into these until the block ends.
        self.routes: list[routes.Route] = []
        self.handle = ctypes.c_void_p()

    def __enter__(self) -> Invocation:
        _invocations.append(self)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        _invocations.pop()
        lib.tpk_private_free_invocation(self.handle)
        if isinstance(error, (gdb.error, KeyboardInterrupt)):
            raise Error(str(error) or "Quit") from None

    def parse(self, name: str, line: str, second: bytes | None = None) -> None:
        texts = encode(name), encode(line), second
        binding.call(lib.tpk_private_parse, _FRONT_END, *texts, ctypes.byref(self.handle))

    def run(self, chosen: binding.Settings) -> tuple[binding.Outcome, str]:
        chosen.selected_thread, chosen.selected_sp = frames.selection()

        def attempt(session: ctypes.c_void_p) -> tuple[binding.Outcome, str]:
            outcome = binding.Outcome()
            binding.call(lib.tpk_private_run, session, self.handle, chosen, outcome)
            return outcome, binding.take_text(outcome.text) if outcome.text else ""

        return probe.with_layouts(attempt)


# The innermost is last. They nest when an operand calls a function such as $tensor_size.
_invocations: list[Invocation] = []


def _give(pointer: Any, answer: object) -> bool:
    _invocations[-1].answers.append(answer)
    pointer[0] = answer
    return True


class FrontEnd:
    """The callbacks of struct tpk_front_end."""

    def evaluate(self, expression: bytes, value: Any) -> bool:
        arguments, followed = _invocations[-1].arguments, _invocations[-1].routes
        return _give(value, expressions.evaluate(os.fsdecode(expression), arguments, followed))

    def has_moved(self) -> bool:
        return any(route.has_moved() for route in _invocations[-1].routes)

    def list_frames(self, query: Any, stop: Any) -> bool:
        found = frames.list_frames(query[0])
        if not query[0].arguments_only:
            python_selection.add_to(found)
        return _give(stop, found)

    def temporary_folder(self, path: Any) -> bool:
        return _give(path, os.fsencode(_temporary_folder().name))


_FRONT_END = binding.front_end_of(FrontEnd())


@functools.lru_cache(maxsize=1)
def _own_settings(_changes: int) -> binding.Settings:
    """Those that come from `set tensor` alone. They are shared: only a run may change them."""
    return binding.Settings(
        repr=options.for_repr(),
        page=options.for_print({"max_elements": options.DEFAULT_PRINT_ELEMENTS}),
        threads=settings.threads.number,
    )


def _all_settings() -> binding.Settings:
    """With gdb's, which take longer to fetch than a small tensor does to print."""
    chosen = binding.Settings.from_buffer_copy(_own_settings(settings.Setting.changes))
    width = gdb.parameter("width")
    is_terminal = os.isatty(1) and os.environ.get("TERM", "dumb") != "dumb"
    chosen.print = options.for_print(options.of_gdb())
    chosen.width = width if isinstance(width, int) else 80
    chosen.colour = is_terminal and bool(gdb.parameter("style enabled"))
    budget.grant(chosen.print, None)
    return chosen


def _in_selected_python_frame(name: str, line: str) -> str:
    """Adds the options that choose that frame, unless the line has made a choice of its own."""
    selection = python_selection.current()
    if selection is None or re.search(r"(^|\s)--?(fr|t)[a-z]*[\s=]", line):
        return line
    if not {"-frame", "-thread"} <= set(options_like(name, "-")):
        return line
    return f"-frame {selection.frame.number} -thread {selection.thread_number} {line}"


def command(name: str, line: str) -> str:
    with progress.shown(), Invocation({}) as invocation:
        invocation.parse(name, _in_selected_python_frame(name, line))
        if name == "tensor doctor":
            return doctor.run(lib.tpk_private_has_option(invocation.handle, b"json"))
        if name == "tensor catch":
            from . import catching

            return catching.command(invocation.handle)
        if name == "tensor probe":
            return probe.run_asked(lib.tpk_private_has_option(invocation.handle, b"types"))
        # PyTorch's own commands imitate repr(), so gdb's settings do not bear on them.
        is_repr = name.startswith("torch-")
        chosen = _own_settings(settings.Setting.changes) if is_repr else _all_settings()
        return invocation.run(chosen)[1]


def _is_string(value: gdb.Value) -> bool:
    type_ = plain_type(value)
    return type_.code == gdb.TYPE_CODE_ARRAY and type_.target().sizeof == 1


def function(name: str, values: tuple[gdb.Value, ...]) -> gdb.Value:
    """The value of a convenience function."""
    try:
        return _evaluate(name, values)
    except Error as error:
        # Under MI, a watch that fails is left blank. A slice is no number, so it can be its cause.
        if name != "$tensor_slice" or handles.type_named("at::Tensor") is None:
            raise
        return handles.value_for(f"<{error}>")


def _evaluate(name: str, values: tuple[gdb.Value, ...]) -> gdb.Value:
    """A string as first argument is an operand's text."""
    arguments = {f"$arg{index}": value for index, value in enumerate(values)}
    first = "$arg0" if 1 <= len(values) <= 2 else ""
    second = b"$arg1" if len(values) > 1 else None
    is_slice = name == "$tensor_slice"
    if is_slice and len(values) == 2:
        if _is_string(values[0]) or not _is_string(values[1]):
            raise Error('It takes a tensor, and a slice in quotes: $tensor_slice(x, "0, 2:5").')
        second = encode(values[1].string())
    elif first and _is_string(values[0]):
        first = values[0].string()
    with Invocation(arguments) as invocation:
        invocation.parse(name, first, second)
        outcome, text = invocation.run(_own_settings(settings.Setting.changes))
        if is_slice:
            return watches.slice_of(values[0], text, outcome.word)
    if outcome.kind == binding.REAL:
        return gdb.Value(outcome.real)
    is_signed = outcome.kind == binding.SIGNED
    return gdb.Value(ctypes.c_int64(outcome.word).value if is_signed else outcome.word)


def options_like(name: str, word: str) -> list[str]:
    found = binding.call_for_pointer(lib.tpk_private_complete, encode(name), encode(word))
    return binding.take_text(found).splitlines()
