"""The commands and functions that read all of a tensor's values."""

from __future__ import annotations

import functools
import json
import os
import re
import tempfile

import gdb

from . import binding, nodes, session, settings, subjects
from .binding import Error, lib
from .lookup import plain_type
from .nodes import Node
from .request import Request, split, subject_named, subject_of
from .subjects import Subject


def scan_settings(as_json: bool = False) -> binding.Scan:
    portable = os.environ.get("TENSORPEEK_KERNELS") == "portable"
    return binding.Scan(min(settings.threads.number, 1024), portable, as_json)


def _stats(node: Node, as_json: bool) -> str:
    return session.current().text_of(lib.tpk_private_stats, node.to_c(), scan_settings(as_json))


def stats(request: Request) -> str:
    subject, as_json = request.subject(), "-json" in request.flags
    return ("" if as_json else subject.caveat) + _stats(subject.node, as_json)


@functools.lru_cache(maxsize=None)
def _snapshots() -> tempfile.TemporaryDirectory[str]:
    """On disk, so that a large tensor costs gdb no memory."""
    return tempfile.TemporaryDirectory(prefix="tensorpeek-")


def _snapshot_path(name: str) -> str:
    if not re.fullmatch(r"@?\w+", name):
        raise Error(f"A snapshot's name is letters, digits and underscores, not {name}.")
    return os.path.join(_snapshots().name, name.lstrip("@") + ".npy")


def _save(subject: Subject, path: str, wording: int) -> str:
    return session.current().text_of(
        lib.tpk_private_save, subject.node.to_c(), os.fsencode(path), wording
    )


def save(request: Request) -> str:
    request, path = request.with_last_word("FILE")
    subject = request.subject()
    if "-json" in request.flags:
        return _save(subject, path, binding.SAVED_JSON)
    return subject.caveat + _save(subject, path, binding.SAVED_SENTENCE)


def snapshot(request: Request) -> str:
    request, name = request.with_last_word("NAME")
    subject = request.subject()
    summary = _save(subject, _snapshot_path(name), binding.SAVED_SUMMARY)
    return f"{subject.caveat}Kept {summary} as @{name.lstrip('@')}."


def _diff_operand(request: Request, text: str) -> Subject:
    path = text.strip("\"'")
    if text.startswith("@"):
        path = _snapshot_path(text)
        if not os.path.exists(path):
            raise Error(f'No snapshot {text}.  Try "help tensor snapshot".')
    elif path.endswith(".safetensors"):
        raise Error("Only .npy files can be compared.")
    elif not path.endswith(".npy"):
        return request._replace(operand=text).subject()
    return Subject(Node(nodes.NPY, 0, text=os.fsencode(os.path.expanduser(path))))


def _real(expression: str) -> float:
    value = subjects.referent(gdb.parse_and_eval(expression))
    return float(value if plain_type(value).code == gdb.TYPE_CODE_FLT else int(value))


def diff(request: Request) -> str:
    operands = split(request.operand, ",")
    if len(operands) != 2 or not all(operands):
        raise request.usage_error("EXP, EXP")
    a, b = (_diff_operand(request, text) for text in operands)
    rtol = _real(request.flags.get("-rtol", "1e-5"))
    atol = _real(request.flags.get("-atol", "1e-8"))
    as_json = "-json" in request.flags
    text = session.current().text_of(
        lib.tpk_private_diff, a.node.to_c(), b.node.to_c(), rtol, atol, as_json
    )
    return text if as_json else a.caveat + b.caveat + text


def plot(request: Request) -> str:
    path = None
    if request.operand.rstrip("\"'").endswith(".png"):
        request, path = request.with_last_word("FILE.png")
    elif re.search(r"\s\S+\.(jpe?g|svg|pdf|gif)$", request.operand):
        raise Error("Only .png files can be written.")
    subject, width = request.subject(), gdb.parameter("width")
    colour = (
        bool(gdb.parameter("style enabled"))
        and os.isatty(1)
        and os.environ.get("TERM", "dumb") != "dumb"
    )
    text = session.current().text_of(
        lib.tpk_private_plot,
        *(subject.node.to_c(), scan_settings(), path and os.fsencode(path)),
        *(width if isinstance(width, int) else 80, colour),
    )
    return subject.caveat + (f"Plotted {text} in {path}." if path else text)


def _quoted(text: str) -> Subject:
    """An EXP, or if gdb cannot evaluate it, a name from `tensor list`."""
    try:
        return subject_of(text)
    except gdb.error as error:
        try:
            return subject_named(text)
        except Error as second:
            raise Error(f"{error} And {second}.") from None


def _figure(name: str, arguments: tuple[gdb.Value, ...]) -> float:
    if len(arguments) != (2 if name == "size" else 1):
        raise Error(f'Wrong number of arguments.  Try "help function tensor_{name}".')
    type_ = plain_type(arguments[0])
    is_string = type_.code == gdb.TYPE_CODE_ARRAY and type_.target().sizeof == 1
    node = (_quoted(arguments[0].string()) if is_string else subjects.of_any(arguments[0])).node
    if name == "size":
        if plain_type(arguments[1]).code != gdb.TYPE_CODE_INT:
            raise Error("The dimension must be an integer.")
        return nodes.call_method(node, "size", int(arguments[1]))[0]
    if name == "numel":
        try:
            return nodes.call_method(node, "numel")[0]
        except Error:  # A module or a list.
            pass
    figures = json.loads(_stats(node, as_json=True))
    figures.update(nans=figures["nan"], isfinite=int(figures["nan"] + figures["inf"] == 0))
    figure: float | None = figures[name]
    return float("nan") if figure is None else figure


def figure(name: str, *arguments: gdb.Value) -> gdb.Value:
    """The value of $tensor_NAME(...)."""
    try:
        return gdb.Value(_figure(name, arguments))
    except gdb.error as error:
        raise Error(str(error)) from None
    except KeyboardInterrupt:
        raise Error("Quit") from None
