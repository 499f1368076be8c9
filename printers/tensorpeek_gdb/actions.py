"""What the commands do."""

from __future__ import annotations

import ctypes
from typing import Callable

import gdb

from . import (
    analysis,
    binding,
    budget,
    doctor,
    finding,
    frames,
    nodes,
    options,
    probe,
    progress,
    report,
    session,
)
from .binding import Error
from .request import Request, parse


def _show(request: Request, style: int, settings: binding.PrintOptions | None = None) -> str:
    subject = request.subject()
    if settings is not None and style == binding.FULL:
        budget.grant(settings, None)
    text = nodes.show(subject.node, style, settings, tensor_only=style != binding.FULL).text
    return text if style == binding.JSON else subject.caveat + text


def _repr(request: Request) -> str:
    text = _show(request, binding.REPR, options.for_repr())
    return f"Python-level repr of {request.operand}:\n{text}"


def _companion_repr(request: Request, what: str, beginning: str) -> str:
    subject = request.subject()
    text = nodes.show(subject.node, binding.FULL).text
    if not text.startswith(beginning):
        raise Error(f"{request.operand} is not {what}")
    return subject.caveat + text


def _print(request: Request) -> str:
    if "-json" in request.flags:
        node = request.subject().node.to_c()
        return session.current().text_of(binding.lib.tpk_private_values, node, ctypes.c_int())
    given = options.of_gdb()
    given["format"] = "z" if "-bits" in request.flags else request.flags.get("/")
    if given["format"] not in (None, *options.BITS_FORMATS):
        raise Error(f'Unknown format /{given["format"]}.  Try "help {request.command}".')
    settings = options.for_print(given)
    if "-full" in request.flags:
        settings.threshold = settings.max_elements = binding.UNLIMITED
    if "-precision" in request.flags:
        settings.precision = int(gdb.parse_and_eval(request.flags["-precision"]))
    return _show(request, binding.FULL, settings)


def _info(request: Request) -> str:
    return _show(request, binding.JSON if "-json" in request.flags else binding.INFO)


def _args(request: Request) -> str:
    if request.operand:
        raise Error("Usage: tensor args [-json]")
    return frames.describe("-json" in request.flags)


def _probe(request: Request) -> str:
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
    "tensor stats": analysis.stats,
    "tensor diff": analysis.diff,
    "tensor snapshot": analysis.snapshot,
    "tensor save": analysis.save,
    "tensor plot": analysis.plot,
    "tensor args": _args,
    "tensor list": finding.list_tensors,
    "tensor which": finding.which,
    "tensor probe": _probe,
    "tensor report": report.write,
    "tensor doctor": doctor.run,
}


def run(command: str, known_options: tuple[str, ...], argument: str) -> None:
    try:
        with progress.shown():
            text = _ACTIONS[command](parse(command, known_options, argument))
        gdb.write(text + "\n")
    except gdb.error as error:
        raise Error(str(error)) from None
    except KeyboardInterrupt:
        raise Error("Quit") from None
