"""What the commands do."""

from __future__ import annotations

import re
from typing import Callable, NamedTuple

import gdb

from . import binding, session, tensors
from .binding import Error


class Request(NamedTuple):
    command: str
    options: set[str]
    operand: str

    def subject(self) -> tensors.Subject:
        if not self.operand:
            raise Error(f'Usage: {self.command} EXP.  Try "help {self.command}".')
        return tensors.from_value(gdb.parse_and_eval(self.operand))


def _parse(command: str, known: tuple[str, ...], argument: str) -> Request:
    options: set[str] = set()
    rest = argument.strip()
    while rest.startswith("-"):
        word, _, after = rest.partition(" ")
        matches = [option for option in known if len(word) > 1 and option.startswith(word)]
        if word != "--" and len(matches) != 1:
            if re.fullmatch(r"--?[a-z-]+", word) and after:
                raise Error(f'Unknown option {word}.  Try "help {command}".')
            break
        rest = after.lstrip()
        if word == "--":
            break
        options.add(matches[0])
    return Request(command, options, rest)


def _repr(request: Request) -> str:
    text = tensors.describe(request.subject(), binding.REPR, tensors.repr_options())
    return f"Python-level repr of {request.operand}:\n{text}"


def _print(request: Request) -> str:
    given = tensors.gdb_print_options()
    if request.operand.startswith("/"):
        letter, _, rest = request.operand[1:].partition(" ")
        if len(letter) != 1 or letter not in "xzotdu":
            raise Error(f'Unknown format /{letter}.  Try "help {request.command}".')
        given["format"] = letter
        request = _parse(request.command, (), rest)
    return tensors.describe(request.subject(), binding.FULL, tensors.print_options(given))


def _info(request: Request) -> str:
    style = binding.JSON if "-json" in request.options else binding.INFO
    return tensors.describe(request.subject(), style)


def _probe(request: Request) -> None:
    from . import probe

    if request.operand:
        raise Error("Usage: tensor probe")
    probe.run_asked(session.current())


_ACTIONS: dict[str, Callable[[Request], str | None]] = {
    "torch-tensor-repr": _repr,
    "tensor print": _print,
    "tensor info": _info,
    "tensor probe": _probe,
}


def run(command: str, known_options: tuple[str, ...], argument: str) -> None:
    try:
        text = _ACTIONS[command](_parse(command, known_options, argument))
        if text is not None:
            gdb.write(text + "\n")
    except gdb.error as error:
        raise Error(str(error)) from None
    except KeyboardInterrupt:
        raise Error("Quit") from None
