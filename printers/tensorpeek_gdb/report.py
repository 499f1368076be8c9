"""`tensor report`: gathers the stack and its variables, of which the library makes the page."""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import signal
from typing import Any, Iterator

import gdb

from . import binding, console, nodes, options, session, stack, subjects
from .analysis import scan_settings
from .binding import Error, lib
from .lookup import plain_type
from .request import Request

_MAX_FRAMES = 100
_MAX_CALLEES = 40
_MAX_VARIABLES = 100


def _encode(text: str | None) -> bytes:
    return (text or "").encode("utf-8", "replace")


def _variable(name: str, text: str, node: nodes.Node | None = None) -> binding.Variable:
    return binding.Variable(_encode(name), _encode(text), node and ctypes.pointer(node.to_c()))


def _may_hold_tensors(value: gdb.Value) -> bool:
    type_ = plain_type(value)
    if type_.code != gdb.TYPE_CODE_PTR:
        return subjects.known_type(value.type) is not None
    return bool(subjects.known_type(type_.target()) or subjects.printer_at(value))


def _brief(value: gdb.Value) -> str:
    """As in `bt`: one line, and no scan."""
    if plain_type(value).code == gdb.TYPE_CODE_STRUCT and not gdb.default_visualizer(value):
        return "{...}"
    summary: dict[str, Any] = {"summary": True} if hasattr(gdb, "print_options") else {}
    return value.format_string(max_elements=60, max_depth=1, deref_refs=True, **summary)


def _members(name: str, value: gdb.Value) -> Iterator[tuple[str, gdb.Value]]:
    """Those of a struct, or of `this`, that may hold tensors."""
    separator = "."
    if name == "this":
        value, separator = value.dereference(), "->"
    if plain_type(value).code == gdb.TYPE_CODE_STRUCT and not gdb.default_visualizer(value):
        for field in plain_type(value).fields():
            is_data = field.name and hasattr(field, "bitpos") and not field.is_base_class
            if is_data and field.type is not None and subjects.known_type(field.type):
                yield f"{name}{separator}{field.name}", subjects.referent(value)[field]


def _describe(name: str, value: gdb.Value) -> Iterator[binding.Variable]:
    if _may_hold_tensors(value):
        subject = subjects.of_any(value)
        yield _variable(f"{name} {subject.caveat}".strip(), _brief(value), subject.node)
        return
    caveat = subjects.caveat_of(value)
    yield _variable(name, caveat + _brief(value))
    for path, member in _members(name, value):
        yield from _describe(path, member)


def _declared(frame: gdb.Frame, block: gdb.Block | None) -> Iterator[binding.Variable]:
    while block is not None and not block.is_static:
        for symbol in block:
            if not (symbol.is_argument or symbol.is_variable) or symbol.name.startswith("__"):
                continue
            try:
                yield from _describe(symbol.name, symbol.value(frame))
            except (gdb.error, Error) as error:
                yield _variable(symbol.name, f"<{error}>")
        block = None if block.function else block.superblock


def _pointed_to(frame: gdb.Frame) -> Iterator[binding.Variable]:
    places: dict[int, str] = {}
    try:
        for place, impl in stack.tensors_in(frame, set()):
            places.setdefault(impl, place)
    except Error as error:
        yield _variable("tensors", f"<{error}>")
    for impl, place in places.items():
        yield _variable(place, f"{impl:#x}", nodes.Node(nodes.IMPL, impl))


def _variables(frame: gdb.Frame) -> tuple[list[binding.Variable], str]:
    frame.select()  # Which locals are initialized is asked of the selected frame.
    try:
        found, remark = _declared(frame, frame.block()), ""
    except RuntimeError:
        found = _pointed_to(frame)
        remark = "Live tensors that registers and the stack point to; some may be left over."
    variables = list(itertools.islice(found, _MAX_VARIABLES + 1))
    if len(variables) > _MAX_VARIABLES:
        remark = f"Only the first {_MAX_VARIABLES} variables are shown."
    return variables[:_MAX_VARIABLES], remark if variables else "No tensor was found in this frame."


def _was_edited(symtab: gdb.Symtab) -> bool:
    try:
        return os.path.getmtime(symtab.fullname()) > os.path.getmtime(symtab.objfile.filename or "")
    except OSError:
        return False


def _frame(frame: gdb.Frame, level: int, in_detail: bool) -> binding.Frame:
    position = frame.find_sal()
    source = position.symtab.fullname() if position.symtab and position.line else ""
    library = gdb.solib_name(frame.pc()) or gdb.selected_inferior().progspace.filename or ""
    place = f"{os.path.basename(source)}:{position.line}" if source else os.path.basename(library)
    if source and _was_edited(position.symtab):
        place += " (the source is newer than the program)"
    variables, remark = _variables(frame) if in_detail else ([], "")
    return binding.Frame(
        *(level, position.line, _encode(frame.name() or f"{frame.pc():#x}"), _encode(place)),
        *(os.fsencode(source), _encode(remark)),
        *((binding.Variable * len(variables))(*variables), len(variables)),
    )


def _fatal_signal() -> str:
    """A core's first thread is the one that got it."""
    shown, frame = gdb.selected_thread(), gdb.selected_frame()
    try:
        min(gdb.selected_inferior().threads(), key=lambda thread: thread.num).switch()
        return f" after {signal.Signals(int(gdb.parse_and_eval('$_siginfo.si_signo'))).name}"
    except (gdb.error, ValueError):
        return ""
    finally:
        shown.switch()
        frame.select()


def _reason() -> str:
    """The thread that is shown need not be the one that stopped the process."""
    core, inferior = session.current().target.core, gdb.selected_inferior()
    several = len(inferior.threads()) > 1
    shown = f" Shown: thread {gdb.selected_thread().num} of {len(inferior.threads())}." * several
    if core:
        return f"{os.path.basename(core)}, written{_fatal_signal()}.{shown}"
    how = re.search(r"^It stopped( .*)\.$", console.output_of("info program"), re.MULTILINE)
    cause = how[1].replace(" that has since been deleted", "") if how else ""
    return f"Process {inferior.pid} stopped{cause}.{shown}"


def _outwards(frame: gdb.Frame | None) -> Iterator[gdb.Frame]:
    while frame is not None:
        yield frame
        try:
            frame = frame.older()
        except gdb.error:  # A damaged stack ends here.
            return


def _stop(selected_only: bool) -> binding.Stop:
    selected = gdb.selected_frame()
    level = stack.level_of(selected)
    first = max(0, level - _MAX_CALLEES)
    window = list(itertools.islice(_outwards(gdb.newest_frame()), first, first + _MAX_FRAMES + 1))
    try:
        frames = [
            _frame(frame, at, at == level or not selected_only)
            for at, frame in enumerate(window[:_MAX_FRAMES], first)
        ]
    finally:
        selected.select()
    is_part = first or len(window) > _MAX_FRAMES
    remark = f"Only frames {first} to {first + len(frames) - 1} are shown." if is_part else ""
    program = os.path.basename(gdb.selected_inferior().progspace.filename or "")
    return binding.Stop(
        *(_encode(program), _encode(_reason()), _encode(remark)),
        *((binding.Frame * len(frames))(*frames), len(frames), level - first, selected_only),
    )


def write(request: Request) -> str:
    path = os.path.expanduser(request.operand.strip("\"'"))
    if not path.endswith((".html", ".htm")):
        raise request.usage_error("[-frame] FILE.html")
    stop = _stop("-frame" in request.flags)
    settings = options.for_print({"max_elements": options.DEFAULT_PRINT_ELEMENTS})
    settings.max_elements = min(settings.max_elements, 1000)
    arguments = stop, settings, scan_settings(), os.fsencode(path)
    session.current().with_layouts(
        lambda handle: binding.call(lib.tpk_private_report, handle, *arguments)
    )
    return f"Wrote {path}."


def caption() -> str:
    """The selected frame in a line, for the notebook module."""
    frame = gdb.selected_frame()
    named = _frame(frame, stack.level_of(frame), in_detail=False)
    return f"#{named.level}  {named.function.decode()} at {named.place.decode()}"
