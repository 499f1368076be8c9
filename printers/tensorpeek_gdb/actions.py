"""What the commands do."""

from __future__ import annotations

import re
from typing import Callable, NamedTuple

import gdb

from . import binding, frames, nodes, options, session, subjects
from .binding import Error


class Request(NamedTuple):
    command: str
    flags: set[str]
    operand: str

    def value(self) -> gdb.Value:
        if not self.operand:
            raise Error(f'Usage: {self.command} EXP.  Try "help {self.command}".')
        return gdb.parse_and_eval(self.operand)

    def show(self, style: int, settings: binding.PrintOptions | None = None) -> str:
        subject = subjects.of_any(self.value())
        text = nodes.show(subject.node, style, settings, tensor_only=style != binding.FULL).text
        return text if style == binding.JSON else subject.caveat + text


def _parse(command: str, known: tuple[str, ...], argument: str) -> Request:
    flags: set[str] = set()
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
        flags.add(matches[0])
    return Request(command, flags, rest)


def _repr(request: Request) -> str:
    text = request.show(binding.REPR, options.for_repr())
    return f"Python-level repr of {request.operand}:\n{text}"


def _companion_repr(request: Request, what: str, beginning: str) -> str:
    subject = subjects.of_any(request.value())
    text = nodes.show(subject.node, binding.FULL).text
    if not text.startswith(beginning):
        raise Error(f"{request.operand} is not {what}")
    return subject.caveat + text


def _print(request: Request) -> str:
    given = options.of_gdb()
    if request.operand.startswith("/"):
        given["format"], _, rest = request.operand[1:].partition(" ")
        if given["format"] not in options.BITS_FORMATS:
            raise Error(f'Unknown format /{given["format"]}.  Try "help {request.command}".')
        request = _parse(request.command, (), rest)
    return request.show(binding.FULL, options.for_print(given))


def _info(request: Request) -> str:
    return request.show(binding.JSON if "-json" in request.flags else binding.INFO)


def _args(request: Request) -> str:
    if request.operand:
        raise Error("Usage: tensor args [-json]")
    return frames.describe("-json" in request.flags)


def _probe(request: Request) -> str:
    from . import probe

    if request.operand:
        raise Error("Usage: tensor probe [-types]")
    return probe.run_asked(session.current(), "-types" in request.flags)


_ACTIONS: dict[str, Callable[[Request], str]] = {
    "torch-tensor-repr": _repr,
    "torch-int-array-ref-repr": lambda request: _companion_repr(request, "an IntArrayRef", "["),
    "torch-dispatch-keyset-repr": lambda request: _companion_repr(
        request, "a DispatchKeySet", "DispatchKeySet("
    ),
    "tensor print": _print,
    "tensor info": _info,
    "tensor args": _args,
    "tensor probe": _probe,
}


def run(command: str, known_options: tuple[str, ...], argument: str) -> None:
    try:
        gdb.write(_ACTIONS[command](_parse(command, known_options, argument)) + "\n")
    except gdb.error as error:
        raise Error(str(error)) from None
    except KeyboardInterrupt:
        raise Error("Quit") from None
