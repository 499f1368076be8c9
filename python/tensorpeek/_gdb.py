"""A gdb with the printers, driven over its machine interface."""

from __future__ import annotations

import codecs
import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import tty
import weakref
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, NamedTuple

from pygdbmi.gdbmiparser import parse_response

from . import program

_SET_PARENT_DEATH_SIGNAL = 1
_EXIT_SECONDS = 10
_SCRIPT_ERROR = re.compile(r"^.*: Error in sourced command file:\n", re.MULTILINE)


class GdbError(RuntimeError):
    """gdb refused a command, or has ended."""


class Answer(NamedTuple):
    text: str
    error: str | None
    stopped: bool  # The program ran, and stopped again.
    interrupted: bool = False


def _end(process: subprocess.Popen[bytes], descriptors: tuple[int, ...], folder: Path) -> None:
    # On this signal gdb kills what it started, and lets go of what it attached to.
    process.terminate()
    try:
        process.communicate(timeout=_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    for descriptor in descriptors:
        os.close(descriptor)
    shutil.rmtree(folder, ignore_errors=True)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _dying_with_us() -> Callable[[], object] | None:
    """A gdb that is running a program does not notice that its input has closed."""
    prctl = ctypes.CDLL(None).prctl
    # The signal comes when the thread that started gdb ends.
    return (lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)) if _is_main_thread() else None


class Gdb:
    def __init__(self, arguments: list[str], cwd: str | None, env: Mapping[str, str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="tensorpeek-"))
        self._terminal, far_end = os.openpty()
        tty.setraw(far_end)
        self._process = subprocess.Popen(
            [
                program(),
                "gdb",
                "--quiet",
                "--interpreter=mi",
                f"--tty={os.ttyname(far_end)}",
                *arguments,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env={**os.environ, **env},
            start_new_session=True,  # Jupyter interrupts the kernel's whole group.
            preexec_fn=_dying_with_us(),
        )
        self.close = weakref.finalize(
            self, _end, self._process, (self._terminal, far_end), self.folder
        )
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unparsed = b""
        self._token = self._interrupts = 0

    @property
    def is_alive(self) -> bool:
        return self.close.alive and self._process.poll() is None

    @contextlib.contextmanager
    def _passing_on_interrupts(self) -> Iterator[None]:
        """An interrupt goes to gdb, which stops the program. If gdb hangs, a third ends it."""
        self._interrupts = 0

        def on_interrupt(_signal: int, _frame: object) -> None:
            self._interrupts += 1
            if self._interrupts == 3:
                self.close()
                raise KeyboardInterrupt
            self._process.send_signal(signal.SIGINT)

        before = signal.signal(signal.SIGINT, on_interrupt) if _is_main_thread() else None
        try:
            yield
        finally:
            if before is not None:
                signal.signal(signal.SIGINT, before)

    def _records(self) -> Iterator[dict[str, Any]]:
        """Those of gdb, and between them what the program prints; a tick when there is nothing."""
        assert self._process.stdout is not None
        output = self._process.stdout.fileno()
        while True:
            while b"\n" in self._unparsed:
                line, self._unparsed = self._unparsed.split(b"\n", 1)
                yield parse_response(line.decode("utf-8", "replace"))
            ready = select.select([output, self._terminal], [], [], 0.2)[0]
            text = (
                self._decoder.decode(os.read(self._terminal, 1 << 16))
                if self._terminal in ready
                else ""
            )
            yield {"type": "target", "payload": text}
            if output in ready:
                piece = os.read(output, 1 << 16)
                if not piece:
                    return
                self._unparsed += piece

    def _send(self, command: str) -> int:
        """Through a script, where a block that lacks its `end` cannot swallow what follows."""
        if not self.is_alive:
            raise GdbError("gdb has ended")
        assert self._process.stdin is not None
        script = self.folder / "command"
        # A shell would read the commands that are meant for gdb.
        command = re.sub(r"^\s*(shell\b|!)", "shell exec </dev/null; ", command)
        script.write_text(command + "\n", encoding="utf-8")
        self._token += 1
        # gdb answers the second only once the program has stopped again.
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(
                os.fsencode(
                    f'-interpreter-exec console "source {script}"\n{self._token}-list-features\n'
                )
            )
            self._process.stdin.flush()
        return self._token

    def _ask(self, command: str, on_text: Callable[[str], None] | None) -> Answer:
        texts: list[str] = []
        emit = on_text or texts.append
        error, logged, stopped = None, "", False
        token = self._send(command)
        for record in self._records():
            kind, payload = record["type"], record["payload"]
            if kind == "result" and record["token"] == token:
                emit(logged)
                return Answer("".join(texts), error, stopped)
            stopped |= kind == "notify" and record["message"] == "stopped"
            if kind == "result" and record["message"] == "error":
                error = _SCRIPT_ERROR.sub("", (payload or {}).get("msg", "error"))
            # gdb logs an error in pieces, and then gives it as the result too.
            if kind == "log":
                logged += payload
            elif kind != "target" or payload or not logged:
                before, *_ = _SCRIPT_ERROR.split(logged)
                logged = ""
                emit(before)
                if kind in ("console", "target", "output"):
                    emit(payload + ("\n" if kind == "output" else ""))
        emit(logged)
        self.close()
        return Answer("".join(texts), "gdb has ended", stopped)

    def run(self, command: str, on_text: Callable[[str], None] | None = None) -> Answer:
        with self._passing_on_interrupts():
            answer = self._ask(command, on_text)
        # Only now is the count final.
        answer = answer._replace(interrupted=self._interrupts > 0)
        # An interrupt that came too late for the command would put "Quit" in the next one's text.
        while self._interrupts and self.is_alive:
            with self._passing_on_interrupts():
                self._ask("", on_text)
        return answer
