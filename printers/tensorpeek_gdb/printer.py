"""The pretty-printer of a tensor."""

from __future__ import annotations

from typing import Iterator

import gdb

from . import binding, tensors


class TensorPrinter:
    def __init__(self, value: gdb.Value) -> None:
        self._value = value
        self._for_text: bool | None = None

    def _wants_text(self, if_first_call: bool) -> bool:
        """gdb does not say who is asking, but `print` starts with display_hint and IDEs do not."""
        if self._for_text is None:
            self._for_text = if_first_call
        return self._for_text

    def _describe(self, style: int, options: binding.PrintOptions | None = None) -> str:
        try:
            return tensors.describe(tensors.from_handle(self._value), style, options)
        except (binding.Error, gdb.error) as error:
            return f"Tensor(<{error}>)"
        except KeyboardInterrupt:
            return "Tensor(<interrupted>)"

    def display_hint(self) -> str | None:
        self._wants_text(True)
        return None

    def to_string(self) -> str:
        if not self._wants_text(False):
            return self._describe(binding.SUMMARY)
        given = tensors.gdb_print_options()
        if given.get("summary"):
            return self._describe(binding.BRIEF)
        return self._describe(binding.FULL, tensors.print_options(given))


class OldGdbTensorPrinter(TensorPrinter):
    """Before gdb 13 a printer cannot tell `bt` from `print`, but `bt` leaves out children."""

    _body = ""

    def display_hint(self) -> str:
        super().display_hint()
        return "array"

    def to_string(self) -> str:
        line, _, self._body = super().to_string().partition("\n")
        return line

    def __getattr__(self, name: str) -> object:
        # With this method an IDE would get "{...}" in place of the summary.
        if name == "children" and self._body:
            return self._children
        raise AttributeError(name)

    def _children(self) -> Iterator[tuple[str, str]]:
        yield "values", "\n" + self._body


def for_tensor(value: gdb.Value) -> TensorPrinter:
    return TensorPrinter(value) if hasattr(gdb, "print_options") else OldGdbTensorPrinter(value)
