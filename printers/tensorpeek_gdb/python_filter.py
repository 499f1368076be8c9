"""Python's frames as frame decorators.

Each hangs under the C frame that runs it, as what gdb calls an elided frame. gdb indents those and
gives them no number, so that `bt N`, `frame N` and MI's levels count C frames as ever.
"""

from __future__ import annotations

import itertools
import sys
from typing import Any, Iterator

import gdb
from gdb.FrameDecorator import FrameDecorator

from . import binding, frames, interrupts, python_frames

_FIRST_BATCH = 32  # Of C frames. `bt 3` must not unwind all of an overflowed stack.
_NORMAL_ENDS = (gdb.FRAME_UNWIND_NO_REASON, gdb.FRAME_UNWIND_NULL_ID, gdb.FRAME_UNWIND_OUTERMOST)
_UNPLACED = "<Python frames, whose place among the others is unknown:>"

# gdb takes a variable only as a value. Ours is the object's address, with a type that no program is
# likely to have, and a pretty-printer gives its text.
_ADDRESS = gdb.Value(0).type.const().volatile().pointer()
_texts: dict[int, str] = {}
_said: set[str] = set()


def _encodable(text: str) -> str:
    """gdb would drop the rest of a frame at a character that its locale lacks."""
    if not text.isascii():
        for charset in (gdb.target_charset(), getattr(gdb, "host_charset", gdb.target_charset)()):
            try:
                text = text.encode(charset, "backslashreplace").decode(charset)
            except LookupError:
                text = text.encode("ascii", "backslashreplace").decode()
    return text


class _Printer:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def python_variables(value: gdb.Value) -> _Printer | None:
    if _texts and value.type.code == gdb.TYPE_CODE_PTR and str(value.type) == str(_ADDRESS):
        text = None if value.is_lazy or value.is_optimized_out else _texts.get(int(value))
        return None if text is None else _Printer(text)
    return None


class _Name(str):
    """DAP takes a variable's name for a gdb.Symbol."""

    @property
    def print_name(self) -> str:
        return self


class _Variable:
    def __init__(self, variable: python_frames.Variable) -> None:
        self._variable = variable

    def symbol(self) -> str:
        return _Name(_encodable(self._variable.name))

    def value(self) -> gdb.Value:
        _texts[self._variable.address] = _encodable(self._variable.text)
        return gdb.Value(self._variable.address).cast(_ADDRESS)


def _is_dap() -> bool:
    """DAP fails on a frame that has no address."""
    return "gdb.dap" in sys.modules


class _Line(FrameDecorator):
    """A line of text under a C frame."""

    def __init__(self, host: gdb.Frame, text: str) -> None:
        super().__init__(host)
        self._text = text

    def function(self) -> str:
        return _encodable(self._text)

    def address(self) -> int | None:
        return self.inferior_frame().pc() if _is_dap() else None

    def filename(self) -> str | None:
        return None

    def line(self) -> int | None:
        return None

    def frame_args(self) -> Any:
        return None

    def frame_locals(self) -> Any:
        return None


class _PythonFrame(_Line):
    def __init__(
        self, host: gdb.Frame, frame: python_frames.Frame, chosen: binding.PrintOptions
    ) -> None:
        super().__init__(host, frame.function)
        self._frame = frame
        self._options = chosen

    def filename(self) -> str:
        return _encodable(self._frame.file)

    def line(self) -> int | None:
        return self._frame.line or None

    def _variables(self, arguments: bool) -> list[_Variable]:
        try:
            found = python_frames.variables(self._frame, arguments, self._options)
        except KeyboardInterrupt:
            interrupts.hand_back()
            found = [python_frames.Variable("...", 0, "<interrupted>")]
        return list(map(_Variable, found))

    def frame_args(self) -> Any:
        return self._variables(arguments=True)

    def frame_locals(self) -> Any:
        return self._variables(arguments=False)


class _Stack:
    """Unwinds only about as far as it is asked about."""

    def __init__(self) -> None:
        self._further = frames.outwards(gdb.newest_frame())
        self._known: list[gdb.Frame] = []
        self._settled = 0
        self._is_whole = False
        self._under: dict[int, list[_Line]] = {}
        self._options = python_frames.options_for_stack()

    def _unwind_further(self) -> None:
        count = 3 * len(self._known) or _FIRST_BATCH
        batch = list(itertools.islice(self._further, count))
        self._known += batch
        self._is_whole = len(batch) < count
        try:
            found = python_frames.listing(self._known, self._is_whole)
        except binding.Error as error:
            found = python_frames.Listing(0, len(self._known) - 1, str(error), [])
        self._settled, self._under = found.settled, {}
        for frame in found.frames:
            if frame.level is not None:
                line = _PythonFrame(self._known[frame.level], frame, self._options)
                self._under.setdefault(frame.level, []).append(line)
        if self._is_whole:
            self._under.setdefault(len(self._known) - 1, []).extend(self._ending(found))

    def _ending(self, found: python_frames.Listing) -> Iterator[_Line]:
        last = self._known[-1]
        # gdb says this by itself only when no filter is on.
        if (reason := last.unwind_stop_reason()) not in _NORMAL_ENDS:
            yield _Line(last, f"<Backtrace stopped: {gdb.frame_stop_reason_string(reason)}>")
        if unplaced := [frame for frame in found.frames if frame.level is None]:
            yield _Line(last, _UNPLACED)
            yield from (_PythonFrame(last, frame, self._options) for frame in unplaced)
        if found.problem:
            yield _Line(last, f"<{found.problem}>")

    def under(self, level: int) -> list[_Line]:
        while level >= self._settled and not self._is_whole:
            self._unwind_further()
        return self._under.get(level, [])


class _CFrame(FrameDecorator):
    """It looks as much as it can like the line that gdb prints with no filter."""

    def __init__(self, base: FrameDecorator, stack: _Stack, level: int, is_last: bool) -> None:
        """`is_last` says that no other filter will wrap it, so that only gdb calls its methods."""
        super().__init__(base)
        self._stack = stack
        self._level = level
        self._is_last = is_last
        self._has_given_arguments = False

    def _is_marker(self) -> bool:
        return self.inferior_frame().type() in (gdb.SIGTRAMP_FRAME, gdb.DUMMY_FRAME)

    def function(self) -> Any:
        return super().function() if self._is_marker() else self.inferior_frame().name() or "??"

    def address(self) -> int | None:
        return None if self._is_marker() and not _is_dap() else super().address()

    def filename(self) -> str | None:
        """gdb would put " at" before a library's name, where scripts expect " from".

        So this writes those words itself while a line of text is being printed. That is so if gdb
        has just asked for the arguments, since no MI command asks for both.
        """
        try:
            name = None if self._is_marker() else super().filename()
        except UnicodeError:  # gdb's locale cannot spell the path.
            return None
        is_text = self._is_last and self._has_given_arguments and not _is_dap()
        if name and is_text and self.inferior_frame().find_sal().symtab is None:
            gdb.write(f" from {name}")
            return None
        return name

    def frame_args(self) -> Any:
        self._has_given_arguments = True
        return super().frame_args()

    def frame_locals(self) -> Any:
        """Before gdb 14, those of an inlined function would go on with its caller's."""
        variables = super().frame_locals()
        if not variables or self.inferior_frame().type() != gdb.INLINE_FRAME or _is_dap():
            return variables
        block: gdb.Block | None = self.inferior_frame().block()
        own: list[gdb.Symbol] = []
        while block is not None:
            own += list(block)
            block = None if block.function else block.superblock
        return list(itertools.takewhile(lambda each: each.symbol() in own, variables))

    def elided(self) -> Any:
        return [*(super().elided() or ()), *self._stack.under(self._level)] or None


def has_frames() -> bool:
    """Whether the selected thread runs Python code."""
    try:
        return python_frames.listing([], False).thread != 0
    except binding.Error as error:
        if str(error) not in _said:
            _said.add(str(error))
            gdb.write(f"tensorpeek: Python's frames are left out: {error}\n", gdb.STDERR)
    except gdb.error:  # The thread is running.
        pass
    return False


def decorate(c_frames: Iterator[FrameDecorator], is_last: bool) -> Iterator[FrameDecorator]:
    stack, level = _Stack(), None
    _texts.clear()
    for frame in c_frames:
        # MI may ask for one frame in the middle.
        level = frames.level_of(frame.inferior_frame()) if level is None else level + 1
        yield _CFrame(frame, stack, level, is_last)


gdb.pretty_printers.insert(0, python_variables)
