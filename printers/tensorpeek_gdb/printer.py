"""The pretty-printers: text for `print`, and a tree for IDEs."""

from __future__ import annotations

import sys
from typing import Any, Callable, Iterator

import gdb

from . import (
    binding,
    budget,
    glance,
    handles,
    interrupts,
    issued,
    lent,
    nodes,
    old_varobjs,
    options,
    session,
    settings,
    subjects,
)
from .nodes import Node, Shown
from .value_types import NAMESPACES, is_python_object, name_of, plain_type

_BATCH = 250
# gdb 14 brought this class. Older gdbs hide the summary of an IDE's variable that has children.
_Base: Any = getattr(gdb, "ValuePrinter", object)
_HIDES_SUMMARY = _Base is object
_KNOWS_BACKTRACES = hasattr(gdb, "print_options")


class TextPrinter(_Base):  # type: ignore[misc]
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def _interruption() -> gdb.Value:
    """Returns what a printer should give gdb after a Ctrl-C.

    gdb checks for a pending Ctrl-C before it prints a value, so a value makes it quit at once. A
    string would be printed first.
    """
    try:
        mark = handles.value_for("<interrupted>")
    except KeyboardInterrupt:  # Looking up its type took the pending Ctrl-C.
        return _interruption()
    interrupts.hand_back()
    return mark


class PlainObject(_Base):  # type: ignore[misc]
    """Prints a Python object that is not an array, much as gdb itself would.

    gdb aborts if a variable that is unfolded in an IDE loses its printer, as when something else is
    assigned to it. So once an IDE has been shown an array, every Python object gets a printer.
    """

    def __init__(self, value: gdb.Value) -> None:
        self._value = subjects.referent(value)
        self._is_pointer = plain_type(value).code == gdb.TYPE_CODE_PTR
        self._is_text = False

    def display_hint(self) -> None:
        self._is_text = True

    def to_string(self) -> str | None:
        return self._value.format_string(raw=True) if self._is_pointer else None

    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        if self._is_pointer and (self._is_text or not int(self._value)):
            return
        whole = self._value.dereference() if self._is_pointer else self._value
        for field in plain_type(whole).fields():
            yield field.name or "<anonymous>", whole[field]


class Printer(_Base):  # type: ignore[misc]
    """Prints a node, as text for `print` or as a tree for an IDE.

    gdb does not say which of the two is asking. But `print` calls display_hint before anything else
    and an IDE does not, so that tells them apart.
    """

    def __init__(self, node: Node, caveat: str, value: gdb.Value) -> None:
        self._node = node
        self._caveat = caveat
        self._value = value
        self._is_text: bool | None = None
        self._shown: Shown | None = None
        self._body = ""
        self._listed = False
        self._tests_for_children = 0
        self._is_being_listed = False
        self._was_interrupted = False
        self._batch: tuple[int, list[list[str]]] = (0, [])

    def _glance(self) -> Shown:
        node = self._node
        is_derived = bool(node.steps or node.range[1] or node.slice)
        # What `t[i]` gives has an address, unlike a row that is listed under its tensor.
        is_indexed = is_derived and self._value.address is not None
        is_child = is_derived and not is_indexed and node not in issued.watched_slices
        shown = glance.at(node, is_child)
        if is_indexed and node.steps and settings.column.value == "short":
            # gdb takes `t[1, 0]` for `t[0]` and does not tell us. This shows which row it is.
            return shown._replace(text=f"[{node.steps[-1]}] = {shown.text}")
        return shown

    def _show(self) -> Shown:
        if self._shown is not None:
            return self._shown
        self._is_text = bool(self._is_text)
        try:
            if not self._is_text:
                if self._node.root == nodes.ADDRESS:
                    issued.has_python_tree = True
                self._shown = self._glance()
            else:
                given = options.of_gdb()
                style = binding.BRIEF if given.get("summary") else binding.FULL
                chosen = options.for_print(given)
                if style == binding.FULL:
                    budget.grant(chosen, self._node, may_scan=_KNOWS_BACKTRACES or bool(self._body))
                self._shown = nodes.show(self._node, style, chosen)
        except (binding.Error, gdb.error) as error:
            self._shown = Shown(_failed(self._value, error, is_for_ide=not self._is_text))
        except KeyboardInterrupt:
            self._shown = Shown(_failed(self._value, "interrupted"))
            self._was_interrupted = True
            interrupts.hand_back()
        return self._shown

    def display_hint(self) -> str | None:
        if self._is_text is None:
            self._is_text = True
        return "array" if self._is_text else None

    def to_string(self) -> str | gdb.Value:
        shown = self._show()
        if self._was_interrupted and self._is_text:
            return _interruption()
        if shown.type:
            return lent.value_at(lent.type_of(shown.type), shown.address)
        text = self._caveat + shown.text
        if not _KNOWS_BACKTRACES:
            # This gdb does not tell us whether `bt` or `print` is asking. But `bt` leaves out
            # children, so every line after the first is given as a child.
            text, _, self._body = text.partition("\n")
        return text

    def _count(self) -> int:
        return self._show().foreign_items if self._is_text else self._show().children

    def _child(self, index: int) -> tuple[str, gdb.Value]:
        first, lines = self._batch
        if not lines and self._show().first_child:
            lines = [self._show().first_child[:-1].split("\t")]
        try:
            if not first <= index < first + len(lines):
                count = min(_BATCH if index else 1, self._count() - index)
                for_statistics = glance.budget_of("statistics")
                lines = nodes.children(
                    self._node, index, count, bool(self._is_text), for_statistics
                )
                first, self._batch = index, (index, lines)
            name, *fields = lines[index - first]
            child = handles.child_entry(self._node, fields)
        except (binding.Error, gdb.error, IndexError) as error:
            name, child = f"[{index}]", f"<{error}>"
        except KeyboardInterrupt:
            name, child = f"[{index}]", "<interrupted>"
            interrupts.hand_back()
        return name, child if isinstance(child, gdb.Value) else handles.value_for(child)

    def _children(self) -> Iterator[tuple[str, gdb.Value | str]]:
        count = self._count()
        self._listed = not self._is_text
        if self._body:
            # Only now do we know that this is not `bt`. Show it again, this time with a scan.
            self._shown = None
            self.to_string()
            return iter([("values", "\n" + self._body)])
        return (self._child(index) for index in range(count))

    def _admits_children(self) -> bool:
        if self._is_text:
            return True
        if "gdb.dap" in sys.modules:  # There the attribute alone gives a variable its arrow.
            return self._count() > 0
        if not _HIDES_SUMMARY or (self._is_being_listed and not self._listed):
            return True
        # A caller in Python, such as Qt Creator's bridge, is not gdb asking for the text.
        if sys._getframe(1).f_back is not None:
            return True
        self._tests_for_children += 1
        self._is_being_listed = not (
            self._listed or old_varobjs.asks_for_text(self._tests_for_children == 1)
        )
        return self._is_being_listed

    def __getattr__(self, name: str) -> Callable[..., object]:
        """Offers the methods for children. gdb looks them up at each use, so they can vary."""
        if name == "children" and self._admits_children():
            return self._children
        if name == "num_children":
            return self._count
        if name == "child":
            return self._child
        raise AttributeError(name)


def _failed(value: gdb.Value, cause: object, is_for_ide: bool = False) -> str:
    """Returns the text for a value that cannot be shown, such as `Tensor(<optimized out>)`."""
    if is_for_ide and settings.column.value == "short":
        return f"<{cause}>"
    name = (name_of(value.type) or "Tensor").partition("<")[0].replace("TensorBase", "Tensor")
    title = name.rpartition("::")[2] if name.startswith(NAMESPACES) else name
    if plain_type(value).code == gdb.TYPE_CODE_PTR or is_python_object(plain_type(value)):
        title = "PyObject"
    return f"{title}(<{cause}>)"


class Failure(_Base):  # type: ignore[misc]
    """Prints why a value cannot be shown. It tells an IDE from `print` as Printer does."""

    def __init__(self, value: gdb.Value, cause: object) -> None:
        self._value = value
        self._cause = str(cause)
        self._is_text: bool | None = None

    def display_hint(self) -> None:
        if self._is_text is None:
            self._is_text = True

    def to_string(self) -> str:
        self._is_text = bool(self._is_text)
        return _failed(self._value, self._cause, is_for_ide=not self._is_text)


def for_value(value: gdb.Value) -> object:
    try:
        entry, caveat = subjects.of_known(value)
    except binding.Error as error:
        return Failure(value, error)
    if isinstance(entry, str):
        return TextPrinter(entry)
    return Printer(entry, subjects.marks(caveat), value)


class VectorPrinter(Printer):
    """A vector of tensors. `print` is left to libstdc++'s printer, but an IDE sees the NaNs."""

    def __init__(self, node: Node, caveat: str, value: gdb.Value, standard: Any) -> None:
        super().__init__(node, caveat, value)
        self._standard = standard

    def display_hint(self) -> str | None:
        return self._standard.display_hint() if super().display_hint() else None

    def to_string(self) -> Any:
        return self._standard.to_string() if self._is_text else super().to_string()

    def _children(self) -> Any:
        return self._standard.children() if self._is_text else super()._children()


def for_vector(vector: gdb.Value, standard: Any) -> Any:
    """`standard` is libstdc++'s printer, which would believe any pointers; or None."""
    try:
        subject = subjects.of_known(vector)
    except binding.Error as error:
        return TextPrinter(f"<{error}>")
    try:
        nodes.show(subject.node, binding.BRIEF, options.for_tree())
    except binding.Error as error:
        if vector.is_optimized_out:
            return TextPrinter("<optimized out>")
        if session.current().threads_are_running:
            return TextPrinter(f"<{error}>")
        return TextPrinter(f"<not constructed, or damaged: {error}>")
    if standard is None:
        return None
    return VectorPrinter(subject.node, subjects.marks(subject.caveat), vector, standard)


def made_interruptible(foreign: Any) -> Any:
    """Changes another script's printer so that a Ctrl-C during its work still stops gdb."""

    def to_string() -> Any:
        try:
            return own_to_string()
        except KeyboardInterrupt:
            return _interruption()

    def children() -> Iterator[tuple[str, Any]]:
        try:
            yield from own_children()
        except KeyboardInterrupt:
            yield "...", _interruption()

    if hasattr(foreign, "__dict__") and not isinstance(foreign, (Printer, TextPrinter, Failure)):
        own_to_string: Any = getattr(foreign, "to_string", None)
        own_children: Any = getattr(foreign, "children", None)
        if own_to_string:
            foreign.to_string = to_string
        if own_children:
            foreign.children = children
    return foreign
