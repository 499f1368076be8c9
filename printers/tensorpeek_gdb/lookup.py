"""Decides which values and methods are ours. gdb asks about every one, so this must be quick."""

from __future__ import annotations

import gdb

from . import issued
from .installed import SUBPRINTERS, TYPE_PREFIXES
from .value_types import (
    NAMESPACES,
    TENSOR_TYPES,
    is_python_object,
    is_written,
    module_access,
    name_of,
    plain_type,
)

TYPE_CHECKING = False  # Importing typing would slow gdb's start.
if TYPE_CHECKING:
    from typing import Any

_PREFIXES = tuple(TYPE_PREFIXES)
_CHECKED_VECTORS = tuple(
    f"std::vector<{item}"
    for item in (
        "at::Tensor,",
        "c10::IValue,",
        "c10::optional<at::Tensor>",
        "std::optional<at::Tensor>",
        "std::shared_ptr<at::Tensor>",
        "std::unique_ptr<at::Tensor,",
        "std::vector<at::Tensor,",
    )
)


def _interrupted() -> object:
    """Returns the printer for a value whose lookup was cut short by Ctrl-C."""
    from . import interrupts, printer

    interrupts.hand_back()
    return printer.TextPrinter("<interrupted>")


class Subprinter:
    """A group of types that the user can disable. It is one line of `info pretty-printer`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = True

    def invoke(self, value: gdb.Value) -> Any:
        from . import printer

        return printer.for_value(value)


class Printers:
    """The object that gdb calls with each value, to ask whether we have a printer for it."""

    def __init__(self) -> None:
        self.name = "tensorpeek"
        self.enabled = True
        self.subprinters = [Subprinter(name) for name in SUBPRINTERS]
        self._by_name = {each.name: each for each in self.subprinters}
        self._met_std = False

    def _is_handle(self, value: gdb.Value) -> bool:
        """Whether a value is one of handles.py's. They are integers if there is no at::Tensor."""
        return (
            issued.has_handles
            and value.type.name == "unsigned long long"
            and value.address is None
            and not value.is_optimized_out
            and int(value) >> 48 == issued.HANDLE_TAG
        )

    def for_group(self, name: str | None, value: gdb.Value) -> Any:
        """The printer from one of the subprinters, unless that is disabled or there is none."""
        subprinter = self._by_name.get(name or "")
        return subprinter.invoke(value) if subprinter and subprinter.enabled else None

    def __call__(self, value: gdb.Value) -> Any:
        try:
            return self._printer_for(value)
        except KeyboardInterrupt:
            return _interrupted()

    def _printer_for(self, value: gdb.Value) -> Any:
        type_ = plain_type(value)
        if type_.tag in TENSOR_TYPES:
            return self.subprinters[0].invoke(value) if self.subprinters[0].enabled else None
        if is_written(type_):
            return self.for_group("values", value)
        is_pointer = type_.code == gdb.TYPE_CODE_PTR
        if is_python_object(type_.target().strip_typedefs() if is_pointer else type_):
            from . import printer, subjects

            subprinter = self._by_name.get(subjects.printer_at(value) or "")
            if subprinter and subprinter.enabled:
                return subprinter.invoke(value)
            return printer.PlainObject(value) if issued.has_python_tree else None
        name = type_.tag or (name_of(value.type) if type_.code == gdb.TYPE_CODE_STRUCT else None)
        if name is None:
            return self.subprinters[0].invoke(value) if self._is_handle(value) else None
        if self._by_name["modules"].enabled and module_access(type_):
            return self._by_name["modules"].invoke(value)
        if name.startswith(_PREFIXES):
            from . import subjects

            return self.for_group(subjects.printer_of(name), value)
        if not self._met_std and name.startswith("std::"):
            from . import libstdcxx

            self._met_std = True
            return libstdcxx.adopt(value)
        return None


PRINTERS = Printers()


class Containers:
    """Wraps libstdc++'s printers for a container of tensors.

    It keeps them from following the stale pointers of a local that is not initialized yet, from
    showing an absurd length, from losing a Ctrl-C, and from failing on the types in the debug info
    that we have written. It shows a smart pointer as its tensor. gdb asks libstdc++'s printers
    before any global one, but the executable's first of all. So this is registered with that.
    """

    name = "tensorpeek-locals"
    enabled = True
    subprinters = ()  # Qt Creator fails on a printer that lacks these.
    _is_asking_others = False

    def __call__(self, value: gdb.Value) -> Any:
        name = plain_type(value).tag or ""
        if name.startswith("std::") and is_written(plain_type(value)):
            from . import printer

            return (PRINTERS.enabled and PRINTERS(value)) or printer.TextPrinter("{...}")
        holds_tensors = name.startswith("std::") and ("Tensor" in name or "c10::IValue" in name)
        if not (holds_tensors and PRINTERS.enabled) or self._is_asking_others:
            return None
        try:
            from . import printer, scope, subjects

            if subjects.printer_of(name) == "wrappers":  # A smart pointer.
                return PRINTERS.for_group("wrappers", value)
            local = scope.pending(value)
            if local and local.certain:
                return printer.TextPrinter(f"<{local.cause}>")
            self._is_asking_others = True
            standard = printer.made_interruptible(gdb.default_visualizer(value))
            is_checked = name.startswith(_CHECKED_VECTORS)
            return printer.for_vector(value, standard) if is_checked else standard
        except KeyboardInterrupt:
            return _interrupted()
        finally:
            self._is_asking_others = False


def guard_containers() -> None:
    for first in gdb.objfiles()[:1]:
        if not any(isinstance(each, Containers) for each in first.pretty_printers):
            first.pretty_printers.insert(0, Containers())


class Method:
    """A method that the user can disable. It is one line of `info xmethod`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = True


class Matcher:
    """Decides which method calls are answered from memory, by `xmethods`."""

    def __init__(self) -> None:
        self.name = "tensorpeek"
        self.enabled = True
        names = (
            "sizes strides size stride dim numel scalar_type key_set defined is_contiguous data_ptr"
            " requires_grad grad item operator[] operator-> operator* has_value value"
        )
        self.methods = [Method(name) for name in names.split(" ")]

    def match(self, class_type: gdb.Type, method_name: str) -> object:
        if not ((class_type.tag or "").startswith(NAMESPACES) or is_written(class_type)):
            return None
        plain_name = (
            method_name.partition("<")[0] if method_name.startswith("item<") else method_name
        )
        if not any(each.name == plain_name and each.enabled for each in self.methods):
            return None
        from . import xmethods

        return xmethods.workers_for(class_type, method_name)
