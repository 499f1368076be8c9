"""Makes handles: gdb values that stand for a row, a range or a line of text.

A printer's child must be a gdb value, but a tensor's row does not exist in the debuggee. So we make
up an at::Tensor whose one word is not a pointer, but the number of an entry in a table. When gdb
asks us to print it, we look the entry up.

An xmethod must return a reference, so that further methods can be called on it, and gdb aborts if
an IDE's watch refers to memory that it cannot read. So for a reference the number is coded as an
odd address in PyTorch's machine code, which is readable and where no tensor can be.
"""

from __future__ import annotations

import functools
import sys
from typing import Union

import gdb

from . import issued, lent, session
from .issued import HANDLE_TAG
from .nodes import Node, tensor_at
from .table import Table

Entry = Union[Node, str]
STALE = "<stale row: expand its parent again>"
_CHANGED = (
    "<threads are running, and the tensor changed while it was read; `interrupt -a` stops them>"
)
_LARGEST_REFERENT = 4096

table: Table[Entry] = Table(1 << 16)


@functools.lru_cache(maxsize=None)
def type_named(name: str) -> gdb.Type | None:
    """Looks up a type. Returns None if gdb lacks it, or has only a declaration of it."""
    try:
        if name in ("int8_t", "uint8_t"):  # These print as numbers, unlike char.
            architecture = gdb.selected_inferior().architecture()
            if hasattr(architecture, "integer_type"):
                return architecture.integer_type(8, name == "int8_t")
            name = "signed char" if name == "int8_t" else "unsigned char"
        if name.startswith("_Complex"):
            return gdb.parse_and_eval(f"({name}) 0").type
        type_ = gdb.Value(True).type if name == "bool" else gdb.lookup_type(name)
    except gdb.error:
        return None
    if name == "bool" and type_.sizeof != 1:  # In a C frame, gdb's truth values are ints.
        return type_named("uint8_t")
    return type_ if type_.strip_typedefs().sizeof else None


def _number(entry: Entry) -> int:
    issued.has_handles = True
    return table.number(entry, entry)


def value_for(entry: Entry) -> gdb.Value:
    """Makes a handle for a printer to give as a child."""
    word = (HANDLE_TAG << 48 | _number(entry)).to_bytes(8, sys.byteorder)
    return gdb.Value(word, type_named("at::Tensor") or gdb.lookup_type("unsigned long long"))


def _odd_code_addresses() -> range:
    code = session.current().target.code
    return range(code.start | 1, code.stop - _LARGEST_REFERENT, 2)


def reference_for(entry: Entry, type_: gdb.Type) -> gdb.Value:
    """Makes a handle for an xmethod to return."""
    number, addresses = _number(entry), _odd_code_addresses()
    address = addresses[number] if number < len(addresses) else HANDLE_TAG << 48 | number
    return gdb.Value(address.to_bytes(8, sys.byteorder), type_.reference())


def entry_of(word: int) -> Entry | None:
    """Returns what a handle stands for, or None if the word or address is not a handle."""
    if word >> 48 == HANDLE_TAG:
        return table.get(word % 2**48) or STALE
    if word % 2 and word in _odd_code_addresses():
        return table.get(_odd_code_addresses().index(word)) or STALE
    return None


def _value_in_place(type_: gdb.Type, address: str, confirmed: str = "") -> Entry | gdb.Value:
    """A value that can be assigned. gdb reads it later than the library did, and only once."""
    value = lent.value_at(type_, int(address))
    try:
        is_same = not confirmed or lent.kept_bytes(value).hex() == confirmed
    except gdb.MemoryError:
        is_same = False
    return value if is_same else _CHANGED


def child_entry(parent: Node, fields: list[str]) -> Entry | gdb.Value:
    """Turns the library's description of a child into an entry, or into a real gdb value.

    `fields` is a line in the format of src/object/tree.h, without the child's name.
    """
    kind, first, *rest = fields
    if kind == "text":
        return first
    if kind == "step":
        return parent.child(int(first))
    if kind == "range":
        return parent._replace(range=(int(first), int(rest[0])))
    if kind == "impl":
        return tensor_at(int(first, 16))
    if kind == "foreign":
        return lent.value_at(lent.type_of(int(first)), int(rest[0]))
    better = type_named(rest[1]) if len(rest) > 1 else None
    if better is not None:
        return _value_in_place(better, *rest[2:])
    type_ = type_named(first)
    if type_ is None:
        return f"<gdb has no type {first}>"
    if kind == "lvalue":
        return _value_in_place(type_, *rest)
    return gdb.Value(bytes.fromhex(rest[0]), type_)


gdb.events.new_objfile.connect(lambda _event: type_named.cache_clear())
# The addresses in the table mean nothing in the next process.
gdb.events.exited.connect(lambda _event: table.clear())
