"""The selected thread's stack, as a struct tpk_stop."""

from __future__ import annotations

import ctypes
import itertools
import os
import re
import signal
from typing import Iterator, Sequence

import gdb

from . import binding, console, session, variables
from .binding import encode
from .value_types import is_operator

_SYMBOL = re.compile(r"(.*?)(?: \+ (\d+))? in section \S+")


def _symbol_at(frame: gdb.Frame) -> tuple[str, int]:
    """The function's demangled name, and its address."""
    pc = frame.pc() - (frame.newer() is not None)  # A return address may be past the end.
    found = _SYMBOL.match(console.output_of(f"info symbol {pc:#x}"))
    return (found[1], pc - int(found[2] or 0)) if found else ("??", pc)


def _register(frame: gdb.Frame, name: str) -> int:
    """Its first eight bytes, or 0 if they are not known."""
    try:
        value = frame.read_register(name)
        if value.type.strip_typedefs().code == gdb.TYPE_CODE_UNION:  # One that holds floats.
            value = value["v2_int64"][0] if name.startswith("xmm") else value["u"]
        return int(value.cast(gdb.lookup_type("unsigned long")))
    except (gdb.error, ValueError):
        return 0


def selection() -> tuple[int, int]:
    """See selected_thread and selected_sp in struct tpk_settings."""
    thread = gdb.selected_thread()
    if thread is None:
        return 0, 0
    try:
        frame = gdb.selected_frame()
        return thread.ptid[1], _register(frame, "sp") if frame.newer() else 0
    except gdb.error:  # The thread is running.
        return thread.ptid[1], 0


def level_of(frame: gdb.Frame) -> int:
    level, newer = 0, frame.newer()
    while newer is not None:
        level, newer = level + 1, newer.newer()
    return level


def outwards(frame: gdb.Frame | None) -> Iterator[gdb.Frame]:
    while frame is not None:
        yield frame
        try:
            frame = frame.older()
        except gdb.error:  # A damaged stack ends here.
            return


def outline(innermost: Sequence[gdb.Frame], is_whole: bool) -> binding.Outline:
    described = [
        binding.OutlineFrame(_register(frame, "sp"), encode(frame.name() or ""))
        for frame in innermost
    ]
    return binding.Outline(
        thread=gdb.selected_thread().ptid[1],
        thread_pointer=_register(gdb.newest_frame(), "fs_base"),
        frames=(binding.OutlineFrame * len(described))(*described),
        frame_count=len(described),
        is_whole=is_whole,
    )


def _was_edited(symtab: gdb.Symtab) -> bool:
    try:
        return os.path.getmtime(symtab.fullname()) > os.path.getmtime(symtab.objfile.filename or "")
    except OSError:
        return False


def _has_debug_info(frame: gdb.Frame) -> bool:
    try:
        frame.block()
    except RuntimeError:
        return False
    return frame.function() is not None


def _library_without_file() -> str:
    """The first library whose file gdb has not found, and whose addresses it so does not know."""
    found = re.search(r"^ +No +(/.*)", console.output_of("info sharedlibrary"), re.MULTILINE)
    return found[1] if found else ""


def _unread_library(frame: gdb.Frame, without_file: str) -> str:
    """See unread_library in struct tpk_frame."""
    library = gdb.solib_name(frame.pc())
    if library:
        return "" if any(each.username == library for each in gdb.objfiles()) else library
    if without_file and "No symbol matches" in console.output_of(f"info symbol {frame.pc():#x}"):
        return without_file
    return ""


def _has_register(frame: gdb.Frame, name: str) -> bool:
    try:
        frame.read_register(name)
    except (gdb.error, ValueError):
        return False
    return True


def _describe(
    frame: gdb.Frame, level: int, register_names: Sequence[str | None] = (), without_file: str = ""
) -> binding.Frame:
    """All but its variables. A register that is named None is left 0."""
    position, sp = frame.find_sal(), _register(frame, "sp")
    has_source = position.symtab is not None and position.line > 0
    library = gdb.solib_name(frame.pc()) or gdb.selected_inferior().progspace.filename
    symbol, entry = _symbol_at(frame)
    # An inlined function has the same stack pointer as its caller.
    outer_sps = (_register(outer, "sp") for outer in outwards(frame))
    registers = [_register(frame, name) if name else 0 for name in register_names]
    function = frame.function()
    result = (
        function.type.target() if function and function.type and is_operator(function) else None
    )
    return binding.Frame(
        level=level,
        line=position.line,
        function=encode(frame.name() or f"{frame.pc():#x}"),
        symbol=encode(symbol),
        library=encode(library or ""),
        source=encode(position.symtab.fullname() if has_source else ""),
        architecture=encode(frame.architecture().name()),
        unread_library=encode(_unread_library(frame, without_file) if symbol == "??" else ""),
        is_operator=result is not None,
        result_type=encode("" if result is None else result.name or "void*"),
        result_size=0 if result is None else result.sizeof,
        has_debug_info=_has_debug_info(frame),
        source_is_newer=has_source and _was_edited(position.symtab),
        entry=entry,
        pc=frame.pc(),
        sp=sp,
        end=next((outer for outer in outer_sps if outer != sp), 0),
        registers=(ctypes.c_uint64 * len(registers))(*registers),
    )


def _add_variables(frame: gdb.Frame, query: binding.FrameQuery, described: binding.Frame) -> None:
    frame.select()
    every = (
        variables.of_operator(frame)
        if described.is_operator and query.arguments_only
        else variables.of_frame(frame, query.arguments_only)
    )
    found = list(itertools.islice(every, query.most_variables))
    described.variables = (binding.Variable * len(found))(*found)
    described.variable_count = len(found)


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


def list_frames(query: binding.FrameQuery) -> binding.Stop:
    selected = gdb.selected_frame()
    level = level_of(selected)
    first = max(0, level - query.most_callees)
    window = list(itertools.islice(outwards(gdb.newest_frame()), first, first + query.most_frames))
    # The query names the registers of every processor.
    asked = (name.decode() for name in query.register_names[: query.register_count])
    names = [name if _has_register(gdb.newest_frame(), name) else None for name in asked]
    without_file = _library_without_file()
    frames = [_describe(frame, at, names, without_file) for at, frame in enumerate(window, first)]
    try:
        for frame, described in zip(window, frames):
            is_wanted = described.level == level or described.is_operator or not query.selected_only
            if described.has_debug_info and is_wanted:
                _add_variables(frame, query, described)
    finally:
        selected.select()
    return binding.Stop(
        program=encode(gdb.selected_inferior().progspace.filename or ""),
        reason=b"" if query.arguments_only else encode(_reason()),
        frames=(binding.Frame * len(frames))(*frames),
        frame_count=len(frames),
        selected=level - first,
    )


def caption() -> str:
    """The selected frame in a line."""
    frame = _describe(gdb.selected_frame(), level_of(gdb.selected_frame()))
    place = os.path.basename(binding.decode(frame.source or frame.library))
    line = f":{frame.line}" if frame.source else ""
    return f"#{frame.level}  {binding.decode(frame.function)} at {place}{line}"
