"""Mends two things that go wrong with the user's breakpoints once PyTorch is loaded.

gdb parses a condition, again after each library that is loaded, in the language that was current
when the breakpoint was made. Under Python that is C, which has no `self.dim()`. No API changes that
language, so such a condition is wrapped in a function that evaluates it when the breakpoint is hit.

gdb also breaks at the PLT stubs through which other libraries call an operator, so that one call
would stop twice. Those locations are disabled.
"""

from __future__ import annotations

import re

import gdb

from . import console, hooks, issued
from .value_types import is_operator

_WRAPPER = "tensor_condition"
_CALLS_METHOD = re.compile(r"(\.|->)\s*\w+\s*\(")
_IS_NOT_C = re.compile(r"::|\b(true|false|nullptr)\b")
_STRING = re.compile(r'"(\\.|[^"\\])*"')
# Older gdbs keep a pending breakpoint's condition as part of what was typed.
_PENDING = re.compile(r"<PENDING> +(?!.* (?:thread|task) \d)(.*?) if\b(.*)")
_LOCATION = re.compile(r"^(\d+\.\d+) +[yn]-? +(0x[0-9a-f]+) ", re.MULTILINE)

_TYPES = (gdb.BP_BREAKPOINT, getattr(gdb, "BP_HARDWARE_BREAKPOINT", None))

_has_begun = False
_is_mending = False
_made_in_cxx: set[int] = set()
# The breakpoints whose locations have been looked at since the last library was loaded.
_surveyed: set[int] = set()
# If the user enables one of these again, it stays so.
_disabled_stubs: set[tuple[int, str]] = set()


class Condition(gdb.Function):
    """Evaluate a breakpoint's condition in the language of the frame that has hit it.
    Usage: $tensor_condition("self.dim() == 3")
    tensorpeek wraps a condition in this if gdb would otherwise parse it as C."""

    def __init__(self) -> None:
        super().__init__(_WRAPPER)

    def invoke(self, condition: gdb.Value) -> gdb.Value:  # type: ignore[override]
        try:
            gdb.selected_frame().select()  # Which makes its language the current one.
            return gdb.parse_and_eval(condition.string())
        except gdb.error as error:
            raise gdb.GdbError(str(error)) from None


def _wrap(breakpoint_: gdb.Breakpoint, condition: str) -> None:
    breakpoint_.condition = f"${_WRAPPER}({console.quote(condition.strip())})"


def _wrap_if_resolved(breakpoint_: gdb.Breakpoint) -> None:
    code = _STRING.sub("", breakpoint_.condition or "")
    if not breakpoint_.pending and (_CALLS_METHOD.search(code) or _IS_NOT_C.search(code)):
        _wrap(breakpoint_, breakpoint_.condition or "")


def _wrap_if_about_to_resolve(breakpoint_: gdb.Breakpoint) -> None:
    """A condition that does not even parse as C would keep its breakpoint pending. It cannot be
    wrapped any sooner, since gdb disables a pending breakpoint whose condition is changed."""
    typed = _PENDING.search(console.output_of(f"info breakpoints {breakpoint_.number}"))
    location, condition = typed.groups() if typed else (breakpoint_.location, breakpoint_.condition)
    if location and condition and _IS_NOT_C.search(_STRING.sub("", condition)):
        gdb.decode_line(location)  # Which raises an error if that is not loaded yet.
        _wrap(breakpoint_, condition)


def _is_stub(address: str) -> bool:
    return " in section .plt" in console.output_of(f"info symbol {address}")


def _is_in_operator(address: str) -> bool:
    block = gdb.block_for_pc(int(address, 16))
    return block is not None and is_operator(block.function)


def _disable_stubs(breakpoint_: gdb.Breakpoint) -> None:
    locations = _LOCATION.findall(console.output_of(f"info breakpoints {breakpoint_.number}"))
    stubs = [(name, address) for name, address in locations if _is_stub(address)]
    if stubs and any(_is_in_operator(each[1]) for each in locations if each not in stubs):
        for name, address in stubs:
            if (breakpoint_.number, address) not in _disabled_stubs:
                _disabled_stubs.add((breakpoint_.number, address))
                gdb.execute(f"disable {name}")
        # `save breakpoints` would record these by their numbers, which mean nothing in another gdb.
        hooks.add("save hook-breakpoints", lambda: _switch_stubs("enable"))
        hooks.add("save hookpost-breakpoints", lambda: _switch_stubs("disable"))


def _switch_stubs(command: str) -> None:
    for name, address in _LOCATION.findall(console.output_of("info breakpoints")):
        if (int(name.partition(".")[0]), address) in _disabled_stubs:
            gdb.execute(f"{command} {name}")


def _mend(breakpoint_: gdb.Breakpoint, has_new_library: bool = False) -> None:
    """gdb reports every hit as a change too, so this must be quick when there is nothing to do."""
    global _is_mending
    is_ordinary = breakpoint_.visible and breakpoint_.type in _TYPES
    if not (_has_begun and is_ordinary) or _is_mending:
        return
    _is_mending = True
    try:
        if breakpoint_.number not in _made_in_cxx:
            _wrap_if_resolved(breakpoint_)
            if has_new_library and breakpoint_.pending:
                _wrap_if_about_to_resolve(breakpoint_)
        if has_new_library:
            _surveyed.discard(breakpoint_.number)
        elif issued.debug_files and not breakpoint_.pending and breakpoint_.number not in _surveyed:
            _surveyed.add(breakpoint_.number)
            _disable_stubs(breakpoint_)
    except (gdb.error, RuntimeError):  # The breakpoint stays as the user made it.
        pass
    finally:
        _is_mending = False


def _on_new_library(_event: object = None) -> None:
    """gdb announces a library before it looks for the breakpoints' locations in it."""
    for breakpoint_ in gdb.breakpoints():
        _mend(breakpoint_, has_new_library=True)


def on_created(breakpoint_: gdb.Breakpoint) -> None:
    if breakpoint_.visible and "c++" in console.output_of("show language"):
        _made_in_cxx.add(breakpoint_.number)
    _mend(breakpoint_)


def begin() -> None:
    """Call when PyTorch is loaded. Until then, breakpoints are left alone."""
    global _has_begun
    _has_begun = True
    _on_new_library()


Condition()
gdb.events.breakpoint_modified.connect(_mend)
gdb.events.new_objfile.connect(_on_new_library)
gdb.events.exited.connect(lambda _event: _disabled_stubs.clear())
