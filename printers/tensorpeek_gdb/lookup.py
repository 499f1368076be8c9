"""Decides which values are ours. gdb asks about every value it prints, so this must be quick."""

from __future__ import annotations

import gdb

TYPE_CHECKING = False  # Importing typing would slow gdb's start.
if TYPE_CHECKING:
    from typing import Any

TENSOR_TYPES = ("at::Tensor", "at::TensorBase")
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)


def plain_type(value: gdb.Value) -> gdb.Type:
    """The type without typedefs and reference."""
    type_ = value.type.strip_typedefs()
    return type_.target().strip_typedefs() if type_.code in REFERENCES else type_


class Subprinter:
    """One line of `info pretty-printer`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = True

    def invoke(self, value: gdb.Value) -> object:
        from . import printer

        return printer.for_tensor(value)


class Printers:
    def __init__(self) -> None:
        self.name = "tensorpeek"
        self.enabled = True
        tensor = Subprinter(TENSOR_TYPES[0])
        self.subprinters = [tensor]
        self._by_type = dict.fromkeys(TENSOR_TYPES, tensor)
        self._met_std = False

    def __call__(self, value: gdb.Value) -> Any:
        name = plain_type(value).tag
        if name is None:
            return None
        subprinter = self._by_type.get(name)
        if subprinter is not None:
            return subprinter.invoke(value) if subprinter.enabled else None
        if not self._met_std and name.startswith("std::"):
            from . import libstdcxx

            self._met_std = True
            return libstdcxx.adopt(value)
        return None


PRINTERS = Printers()
