"""Debug native code from Jupyter.

from tensorpeek import notebook

gdb = notebook.start("./model", breakpoints=["model.cpp:32"])
gdb.up()
gdb("tensor stats weights")
weights = gdb.array("weights")
gdb.quit()
"""

from __future__ import annotations

import contextlib
import os
import re
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Union

from ._gdb import Answer, Gdb, GdbError
from ._view import View

if TYPE_CHECKING:
    import numpy as np

__all__ = ["Debugger", "GdbError", "attach", "open_core", "start"]

Path = Union[str, "os.PathLike[str]"]

_SETTINGS = (
    "confirm off",
    "pagination off",
    "width 0",
    "breakpoint pending on",
    "style enabled off",
)
_SELECTION = """python
from tensorpeek_gdb import python_selection
print(python_selection.{})
end"""
# Not `frame`, which would make `list` start again.
_CAPTION = _SELECTION.format("caption()")
_MOVES = re.compile(r"\s*(up|down?)(?:\s+(-?\d+))?\s*$")
_SELECTS = re.compile(r"\s*(f|fr|fra|fram|frame|select-frame|t|thread)\s+(?!apply)\S")
_PRINTS = re.compile(r"\s*(?:p|print)(/\w+)?\s+([A-Za-z_].*)")
# These change nothing that the view shows, and drawing it can take a while.
_ONLY_LOOKS = re.compile(
    r"\s*(p|print|tensor|where|bt|info|ptype|help|break)\b(?!.*(=|\+\+|--|\w\())"
)


class Debugger:
    """One gdb. Make it with `start`, `attach` or `open_core`; `with` ends it."""

    def __init__(
        self,
        arguments: Iterable[Path] = (),
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        height: int = 520,
    ) -> None:
        settings = [word for each in _SETTINGS for word in ("-iex", f"set {each}")]
        words = [*settings, *(os.fspath(each) for each in arguments)]
        self._gdb = Gdb(words, os.fspath(cwd) if cwd else None, env or {})
        self._view = View(height)
        self._position = self._page = ""
        greeting = self._gdb.run("")
        if greeting.interrupted:
            self.quit()
            raise KeyboardInterrupt
        if greeting.error:
            raise GdbError(f"{greeting.error}: {greeting.text.strip()}")
        self._view.log(greeting.text, at_once=True)

    def __enter__(self) -> Debugger:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.quit()

    def __repr__(self) -> str:
        return (
            f"<tensorpeek gdb: {(self._position or 'no frame') if self._gdb.is_alive else 'ended'}>"
        )

    def execute(self, command: str) -> str:
        """Runs any gdb command and returns its text, showing nothing. Raises GdbError."""
        answer = self._gdb.run(command)
        if answer.interrupted:
            raise KeyboardInterrupt
        if answer.error:
            raise GdbError(answer.error)
        return answer.text

    def _draw(self, even_if_unchanged: bool) -> bool:
        """Returns whether it was interrupted."""
        where = drawn = self._gdb.run(_CAPTION)
        self._position, page = "" if where.error else where.text.strip(), ""
        if self._position and self._view.is_graphical:
            path = self._gdb.folder / "frame.html"
            drawn = self._gdb.run(f'tensor report -frame "{path}"')
            page = "" if drawn.error else path.read_text("utf-8")
            if drawn.error and not drawn.interrupted:
                self._view.log(f"The frame cannot be shown: {drawn.error}\n", at_once=True)
        if self._view.is_graphical and (even_if_unchanged or page != self._page):
            self._view.show_frame(page, self._position)
        self._page = page
        return where.interrupted or drawn.interrupted

    def _show(self, even_if_unchanged: bool) -> bool:
        """An interrupt is meant for the cell, which should still end on a view of the stop."""
        interrupted = self._draw(even_if_unchanged)
        if interrupted:
            self._draw(even_if_unchanged)
        return interrupted

    def _with_python_frames(self, command: str) -> str:
        """Gives what gdb must run for a command, since gdb knows of no Python frame."""
        if move := _MOVES.match(command):
            count = int(move[2] or 1) * (1 if move[1] == "up" else -1)
            answer = self._gdb.run(_SELECTION.format(f"move({count})"))
            if answer.interrupted:
                raise KeyboardInterrupt
            rest = answer.text.strip()
            if not answer.error and not _MOVES.match(rest):
                return rest or _CAPTION
        elif _SELECTS.match(command):
            self._gdb.run(_SELECTION.format("forget()"))
        elif (printing := _PRINTS.match(command)) and self._position.startswith("py"):
            return f"tensor print {printing[1] or ''} {printing[2]}"
        return command

    def _logged(self, command: str) -> Answer:
        self._view.log(f"(gdb) {command}\n", at_once=True)
        answer = self._gdb.run(self._with_python_frames(command), self._view.log)
        self._view.log(f"{answer.error}\n" if answer.error else "", at_once=True)
        if self._gdb.is_alive and not _ONLY_LOOKS.match(command):
            lists = command.split()[:1] in (["l"], ["list"])
            interrupted = self._show(even_if_unchanged=answer.stopped or lists)
            return answer._replace(interrupted=answer.interrupted or interrupted)
        return answer

    def __call__(self, command: str) -> None:
        """Runs any gdb command. Its text or its error goes to the log, and the view follows."""
        if command.strip() in ("q", "quit", "exit"):
            self.quit()
        elif self._logged(command).interrupted:
            raise KeyboardInterrupt  # The program has stopped; now the rest of the cell must.

    def up(self, count: int = 1) -> None:
        self(f"up {count}")

    def down(self, count: int = 1) -> None:
        self(f"down {count}")

    def list(self, where: str = "") -> None:
        """Shows the frame again, and lists source in the log."""
        self(f"list {where}".strip())

    def where(self) -> None:
        self("where")

    def p(self, expression: str) -> None:
        self(f"p {expression}")

    def continue_(self) -> None:
        """Runs on to the next stop. Interrupting the cell stops the program where it is."""
        self("continue")

    def quit(self) -> None:
        """Ends gdb. A program that it started is killed; one that it attached to goes on."""
        self._gdb.close()

    def array(self, expression: str) -> np.ndarray[Any, Any]:
        """A copy of a tensor, or of a slice of one, as `tensor save` takes it."""
        import numpy as np

        path = self._gdb.folder / "array.npy"
        summary, _, notes = self.execute(f'tensor save -- {expression} "{path}"').partition("\n")
        caveats = (
            notes if "<" not in summary and "values_from" not in summary else f"{summary}\n{notes}"
        )
        if caveats:
            self._view.log(caveats, at_once=True)
        try:
            array: np.ndarray[Any, Any] = np.load(path)
        finally:
            path.unlink()
        return array

    def interact(self) -> None:
        """Asks for commands until `quit`; an empty line gives the cell back and keeps gdb."""
        self._show(even_if_unchanged=True)
        while self._gdb.is_alive and (command := input("(gdb) ")).strip():
            with contextlib.suppress(KeyboardInterrupt):
                self(command)


def _opened(debugger: Debugger, commands: Iterable[str]) -> Debugger:
    try:
        for command in commands:
            if error := debugger._logged(command).error:
                raise GdbError(error)
    except BaseException:
        debugger.quit()
        raise
    return debugger


def _several(items: Iterable[str]) -> list[str]:
    return [items] if isinstance(items, str) else list(items)


def _breaks(places: Iterable[str]) -> list[str]:
    return [f"break {place}" for place in _several(places)]


def start(
    program: Path,
    *arguments: Path,
    breakpoints: Iterable[str] = (),
    commands: Iterable[str] = (),
    **options: Any,
) -> Debugger:
    """Runs a program to its first stop. `commands`, such as "catch throw", come before it starts.

    The options are `cwd`, `env` (added to the environment) and `height` (of the view, in pixels).
    """
    debugger = Debugger(["--args", program, *arguments], **options)
    return _opened(debugger, [*_several(commands), *_breaks(breakpoints), "run"])


def attach(
    pid: int, *, breakpoints: Iterable[str] = (), commands: Iterable[str] = (), **options: Any
) -> Debugger:
    """Stops another process, until `continue_` or `quit`."""
    if pid == os.getpid():
        raise ValueError("a kernel that is stopped could not drive its debugger")
    return _opened(
        Debugger(**options), [*_several(commands), f"attach {pid:d}", *_breaks(breakpoints)]
    )


def open_core(
    program: Path, core: Path, *, commands: Iterable[str] = (), **options: Any
) -> Debugger:
    """Opens a core. `commands`, such as "set sysroot DIR", come first."""
    os.stat(os.path.join(options.get("cwd") or "", core))
    settings = [word for each in _several(commands) for word in ("-iex", each)]
    return _opened(Debugger([*settings, program, "--core", core], **options), ["frame"])
