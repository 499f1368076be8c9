"""Shows our printers' trees in Qt Creator, which does not use gdb's variable objects.

Qt Creator loads a Python module into gdb, its bridge, whose dumper writes each variable with
`putItem`. The dumper can import gdb's printers, but that is off by default, and it finds them only
by the exact name of a type. So we wrap `putItem`, and pass on every value that is not ours.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import gdb

from . import lookup
from .value_types import address_in_memory

_AUTOMATIC_FORMAT = 0
_TEXT = "utf8:1:0"  # In hex, and shown without quotes.
_INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL)
_NUMBERS = (*_INTEGERS, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_COMPLEX)


@functools.lru_cache(maxsize=None)
def _type_named(name: str) -> gdb.Type | None:
    try:
        return gdb.lookup_type(name)
    except gdb.error:
        return None


def _gdb_value(item: Any) -> gdb.Value | None:
    """Returns gdb's value for one of the dumper's, or None if it cannot be ours."""
    if not item.lIsInScope:
        return None
    if item.nativeValue is not None:
        native: gdb.Value = item.nativeValue
        return native
    # The items of a container that the dumper has read by itself have only an address.
    if item.laddress and item.type.code == sys.modules["gdbbridge"].TypeCode.Struct:
        type_ = _type_named(item.type.name)
        if type_ is not None:
            return gdb.Value(item.laddress).cast(type_.pointer()).dereference()
    return None


def _own_printer(value: gdb.Value) -> Any:
    """Returns our printer for a value, or None. It is found though Qt Creator has disabled it."""
    was_enabled, lookup.PRINTERS.enabled = lookup.PRINTERS.enabled, True
    try:
        for find in (lookup.Containers(), lookup.PRINTERS):
            found = find(value)
            if found is not None:
                from . import printer

                if isinstance(found, (printer.Printer, printer.TextPrinter, printer.Failure)):
                    return found
        return None
    finally:
        lookup.PRINTERS.enabled = was_enabled


def _put_tree(dumper: Any, printer: Any) -> None:
    """Writes the value column, and the children if the user has unfolded the item."""
    text = printer.to_string()
    if isinstance(text, gdb.Value):  # Such as the number in an optional.
        _put_value(dumper, text)
        return
    dumper.putValue(text.encode(errors="replace").hex(), _TEXT)
    count = printer.num_children() if hasattr(printer, "num_children") else 0
    dumper.putNumChild(count)
    if not (count and dumper.isExpanded()):
        return
    helpers = sys.modules["dumper"]
    with helpers.Children(dumper, count):
        for index in range(count):
            # Qt Creator joins names with dots to make an item's path, and does not escape them.
            # So a child is known by its index, and is labelled as the key of a map would be.
            with helpers.SubItem(dumper, index):
                name, child = printer.child(index)
                dumper.putField("key", name.encode(errors="replace").hex())
                dumper.putField("keyencoded", _TEXT)
                _put_value(dumper, child)


def _put_value(dumper: Any, value: gdb.Value) -> None:
    """Writes a value that one of our printers has given."""
    printer = _own_printer(value)
    code = value.type.strip_typedefs().code
    if printer is not None:
        dumper.putField("editable", "false")
        _put_tree(dumper, printer)
    elif code in _NUMBERS:  # The dumper cannot read every kind, such as _Float16.
        address = address_in_memory(value)
        if address is None:
            dumper.putField("editable", "false")
        else:
            dumper.putAddress(int(address))
        dumper.putType(value.type.name or "")
        dumper.putValue(int(value) if code in _INTEGERS else value.format_string())
        dumper.putNumChild(0)
    else:
        dumper.putItem(dumper.fromNativeValue(value))


def _is_ours(plain_dumper: object) -> bool:
    return isinstance(getattr(plain_dumper, "printer", None), lookup.Subprinter)


def _wrap(dumper: Any) -> None:
    put_other_item = dumper.putItem
    import_other_printer = dumper.importPlainDumper

    def put_item(item: Any) -> None:
        # A format that the user has chosen, such as Raw or an image, is Qt Creator's to show.
        is_wanted = (
            dumper.useFancy and dumper.currentItemFormat(item.type.name) == _AUTOMATIC_FORMAT
        )
        value = _gdb_value(item) if is_wanted else None
        printer = None if value is None else _own_printer(value)
        if printer is None:
            put_other_item(item)
            return
        dumper.putAddress(item.laddress)
        dumper.putField("editable", "false")
        _put_tree(dumper, printer)
        dumper.putType(item.type.name)

    def import_printer(subprinter: object) -> None:
        # The dumper would take a subprinter called `values` for that of a type called `values`.
        if not isinstance(subprinter, lookup.Subprinter):
            import_other_printer(subprinter)

    dumper.putItem = put_item
    dumper.importPlainDumper = import_printer
    for name in [name for name, each in dumper.qqDumpers.items() if _is_ours(each)]:
        del dumper.qqDumpers[name]


def join() -> None:
    """Wraps the bridge's dumper, unless that is done already."""
    dumper = getattr(sys.modules["gdbbridge"], "theDumper", None)
    if dumper is not None and "putItem" not in vars(dumper):
        _wrap(dumper)


gdb.events.new_objfile.connect(lambda _event: _type_named.cache_clear())
