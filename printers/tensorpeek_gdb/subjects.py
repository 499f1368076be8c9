"""Turns a gdb value into a node, which is how the library is told what to show."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import NamedTuple

import gdb

from . import binding, handles, issued, lent, nodes, scope, session
from .binding import Error, lib
from .nodes import Node
from .value_types import (
    REFERENCES,
    TENSOR_TYPES,
    is_found_by_address,
    is_operator,
    is_python_object,
    is_written,
    module_access,
    name_of,
    plain_type,
)

_WORD = 8


class OptimizedOutError(Error):
    def __init__(self) -> None:
        super().__init__("optimized out")


class Subject(NamedTuple):
    """What to show for a gdb value: a node or a line of text, with its caveat."""

    entry: handles.Entry
    caveat: str = ""  # Why its value may be wrong.

    @property
    def node(self) -> Node:
        if isinstance(self.entry, str):
            raise Error(self.entry[1:-1] if self.entry.startswith("<") else self.entry)
        return self.entry


@functools.lru_cache(maxsize=4096)
def printer_of(type_name: str) -> str | None:
    group = lib.tpk_private_printer_of(type_name.encode())
    return str(group.decode()) if group else None


def _object_address(value: gdb.Value) -> int:
    value = referent(value)
    return int(value if plain_type(value).code == gdb.TYPE_CODE_PTR else value.address or 0)


def printer_at(value: gdb.Value) -> str | None:
    """Returns the subprinter for a Python object or a pointer to one, or None.

    Its C type does not tell whether it is an array, so the library looks at the object itself.
    """
    try:
        address = _object_address(value)
        if not address or not gdb.selected_inferior().pid:
            return None
        found = binding.call_for_pointer(
            lib.tpk_private_printer_at, session.current().handle, address
        )
    except (gdb.error, Error):
        return None
    return ctypes.string_at(found).decode() if found else None


def referent(value: gdb.Value) -> gdb.Value:
    if value.type.strip_typedefs().code not in REFERENCES:
        return value
    if value.is_optimized_out:
        raise OptimizedOutError
    return value.referenced_value()


def _own_entry(value: gdb.Value) -> handles.Entry | None:
    address = value.address if issued.has_handles else None
    return None if address is None else handles.entry_of(int(address))


def _first_word(value: gdb.Value) -> int:
    if value.type.strip_typedefs().sizeof == _WORD:
        if value.is_optimized_out:
            raise OptimizedOutError
        # From the contents: a value in a register has no address.
        return int(value.cast(handles.type_named("unsigned long") or value.type))
    if value.address is None:
        raise Error("its type is incomplete and it is not in memory")
    memory = gdb.selected_inferior().read_memory(int(value.address), _WORD)
    return int.from_bytes(bytes(memory), sys.byteorder)


def caveat_of(value: gdb.Value) -> str:
    """Returns the caveat of a local that may not be initialized yet, and "" for any other value.

    Raises an error for a local that is certainly not initialized yet.
    """
    local = scope.pending(value)
    if local is not None and local.certain:
        raise Error(local.cause)
    return "" if local is None else f"may not be initialized yet: line {local.line}"


def _points_to_module(type_: gdb.Type) -> bool:
    if not (type_.tag or "").startswith(("std::shared_ptr<", "std::unique_ptr<")):
        return False
    if printer_of(type_.tag or ""):  # It points to a tensor.
        return False
    pointee = type_.template_argument(0)
    if not isinstance(pointee, gdb.Type):
        return False
    pointee = pointee.strip_typedefs()
    # One that is only declared may be a module too; the library will see by its RTTI.
    return module_access(pointee) == "module" or (
        pointee.code == gdb.TYPE_CODE_STRUCT and not pointee.sizeof
    )


def _address_to_watch(handle: gdb.Value) -> int:
    """Returns the address of a tensor's or module's handle if a thread could assign to it; or 0."""
    return int(handle.address or 0) if session.current().threads_are_running else 0


def marks(caveat: str) -> str:
    """Returns the caveats to put before a printer's text. For a command, the library adds them."""
    running = "<threads are running> " if session.current().threads_are_running else ""
    return running + (f"<{caveat}> " if caveat else "")


def _is_live_argument(value: gdb.Value) -> bool:
    """Whether an operator on the stack has an argument with just these bytes."""
    frame: gdb.Frame | None = gdb.newest_frame()
    while frame is not None:
        for symbol in frame.block() if is_operator(frame.function()) else ():
            if (
                symbol.is_argument
                and symbol.type is not None
                and symbol.type.name == value.type.name
            ):
                argument = symbol.value(frame)
                if not argument.is_optimized_out and lent.kept_bytes(argument) == lent.kept_bytes(
                    value
                ):
                    return True
        frame = frame.older()
    return False


def _is_fresh_result(value: gdb.Value) -> bool:
    """Whether a function has just returned these bytes, so that rax still points to them."""
    try:
        slot = int(gdb.newest_frame().read_register("rax"))
        returned = gdb.selected_inferior().read_memory(slot, value.type.sizeof)
    except (gdb.error, OverflowError, ValueError):
        return False
    return bytes(returned) == lent.kept_bytes(value)


def as_parameter(value: gdb.Value) -> Node:
    """Returns the node for a value whose type is from the debug info that we have written."""
    if value.is_optimized_out:
        raise OptimizedOutError
    # A copy in gdb's history, such as $1, may have outlived the list or string that it points to.
    is_copy = value.address is None and lent.holds_a_pointer(value.type)
    if is_copy and not _is_fresh_result(value) and not _is_live_argument(value):
        raise Error("its call has returned, and what it pointed to was not kept")
    name = value.type.strip_typedefs().name or ""
    return Node(nodes.PARAMETER, lent.address_of(value), class_name=name.encode())


def _entry(value: gdb.Value, named: gdb.Type) -> handles.Entry:
    type_ = named.strip_typedefs()
    if type_.code == gdb.TYPE_CODE_PTR or is_python_object(type_):
        return Node(nodes.ADDRESS, _object_address(value))
    own = _own_entry(value)
    if own is not None:
        return own
    if is_written(type_):
        return as_parameter(value)
    if type_.tag in TENSOR_TYPES or type_.code == gdb.TYPE_CODE_INT:
        word = _first_word(value)
        return handles.entry_of(word) or nodes.tensor_at(word, _address_to_watch(value))
    if module_access(type_) == "module":
        return nodes.module_at(int(value.address or 0))
    if module_access(type_) or _points_to_module(type_):
        return nodes.module_at(_first_word(value), _address_to_watch(value))
    return Node(nodes.TYPED, lent.address_of(value), lent.handle_of(named))


def of_known(value: gdb.Value, type_: gdb.Type | None = None) -> Subject:
    """Returns the subject for a value whose type has a printer, or for a reference to one.

    If `type_` is given, the value is read as that base class.
    """
    try:
        caveat = caveat_of(value)
        value = referent(value)
        return Subject(_entry(value, type_ or value.type), caveat)
    except gdb.error as error:
        raise Error(str(error)) from None


def known_type(named: gdb.Type) -> gdb.Type | None:
    """Returns the type if the library can show it, or else a base at offset 0 that it can show."""
    if named.strip_typedefs().code in REFERENCES:
        named = named.strip_typedefs().target()
    type_ = named.strip_typedefs()
    if is_written(type_):
        return named
    if type_.code != gdb.TYPE_CODE_STRUCT:
        return None
    if printer_of(name_of(named) or "") or module_access(type_) or _points_to_module(type_):
        return named
    for field in type_.fields():
        if field.is_base_class and field.bitpos == 0 and field.type is not None:
            return known_type(field.type)
    return None


def only_member(type_: gdb.Type) -> gdb.Field | None:
    """Returns a struct's one member or base that holds anything, if that may lead to a tensor."""
    fields = type_.fields() if type_.code == gdb.TYPE_CODE_STRUCT else []
    # A static member has no position, and Rust's markers have no size.
    data = [each for each in fields if hasattr(each, "bitpos") and each.type and each.type.sizeof]
    if len(data) != 1 or data[0].type is None:
        return None
    inner = data[0].type.strip_typedefs()
    if inner.code == gdb.TYPE_CODE_PTR:
        target = inner.target().strip_typedefs()
        leads_on = is_found_by_address(target) or known_type(target) is not None
    else:
        leads_on = known_type(inner) is not None or only_member(inner) is not None
    return data[0] if leads_on else None


def at_address(number: int, caveat: str = "") -> Subject:
    word = number % 2**64
    own = handles.entry_of(word) if issued.has_handles else None
    return Subject(own or Node(nodes.ADDRESS, word), caveat)


def of_any(value: gdb.Value) -> Subject:
    """Returns the subject for any value that a command accepts as EXP, or raises an error."""
    type_ = plain_type(value)
    known = known_type(value.type)
    if known is not None:
        return of_known(value, known)
    caveat = caveat_of(value)
    value = referent(value)
    if value.is_optimized_out:
        raise OptimizedOutError
    known = known_type(type_.target()) if type_.code == gdb.TYPE_CODE_PTR else None
    if known is not None:
        return Subject(_entry(value.dereference(), known), caveat)
    if type_.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR):
        return at_address(int(value), caveat)
    if is_found_by_address(type_) and type_.code != gdb.TYPE_CODE_VOID and value.address:
        return Subject(Node(nodes.ADDRESS, int(value.address)), caveat)
    member = only_member(type_)
    if member is not None:
        return Subject(of_any(value[member]).entry, caveat)
    raise Error(f"a value of type {value.type} is not a tensor")
