"""The pretty-printers: text for `print`, and a tree for IDEs."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import gdb

from . import binding, budget, handles, interrupts, issued, lent, nodes, options, subjects
from .nodes import Node, Shown
from .value_types import NAMESPACES, is_python_object, name_of, plain_type

_BATCH = 250
# gdb 14 brought this class, and shows the summary of a varobj that has children.
_Base: Any = getattr(gdb, "ValuePrinter", object)
_HIDES_SUMMARY = _Base is object
_KNOWS_BACKTRACES = hasattr(gdb, "print_options")


class TextPrinter(_Base):  # type: ignore[misc]
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


def _interruption() -> gdb.Value:
    """What a printer gives gdb after a Ctrl-C. gdb looks for one before it prints a value, so it
    quits at once; a string would be printed first."""
    try:
        mark = handles.value_for("<interrupted>")
    except KeyboardInterrupt:  # Looking up its type took the pending Ctrl-C.
        return _interruption()
    interrupts.hand_back()
    return mark


class PlainObject(_Base):  # type: ignore[misc]
    """A Python object that is no array, much as gdb shows it.

    gdb aborts if an IDE's unfolded variable loses its printer, as when it is reassigned. So
    once an IDE has been shown an array, every Python object has one.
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
    """gdb does not say who is asking, but `print` starts with display_hint and IDEs do not."""

    def __init__(self, node: Node, caveat: str, value: gdb.Value) -> None:
        self._node = node
        self._caveat = caveat
        self._value = value
        self._is_text: bool | None = None
        self._shown: Shown | None = None
        self._body = ""
        self._listed = False
        self._was_interrupted = False
        self._batch: tuple[int, list[list[str]]] = (0, [])

    def _show(self) -> Shown:
        if self._shown is not None:
            return self._shown
        self._is_text = bool(self._is_text)
        try:
            if not self._is_text:
                if self._node.root == nodes.ADDRESS:
                    issued.has_python_tree = True
                self._shown = nodes.show(self._node, binding.SUMMARY, options.for_tree())
            else:
                given = options.of_gdb()
                style = binding.BRIEF if given.get("summary") else binding.FULL
                settings = options.for_print(given)
                if style == binding.FULL:
                    budget.grant(
                        settings, self._node, may_scan=_KNOWS_BACKTRACES or bool(self._body)
                    )
                self._shown = nodes.show(self._node, style, settings)
        except (binding.Error, gdb.error) as error:
            self._shown = Shown(_failed(self._value, error))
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
            # Here `bt` cannot be told from `print`, but it leaves out children.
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
                lines = nodes.children(self._node, index, count, bool(self._is_text))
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
            self._shown = None  # Only now is it known not to be `bt`, so that a scan is allowed.
            self.to_string()
            return iter([("values", "\n" + self._body)])
        return (self._child(index) for index in range(count))

    def __getattr__(self, name: str) -> Callable[..., object]:
        """gdb asks for the methods each time, so they can come and go."""
        if name == "children" and not (self._listed and _HIDES_SUMMARY):
            return self._children
        if name == "num_children":
            return self._count
        if name == "child":
            return self._child
        raise AttributeError(name)


def _failed(value: gdb.Value, cause: object) -> str:
    name = (name_of(value.type) or "Tensor").partition("<")[0].replace("TensorBase", "Tensor")
    title = name.rpartition("::")[2] if name.startswith(NAMESPACES) else name
    if plain_type(value).code == gdb.TYPE_CODE_PTR or is_python_object(plain_type(value)):
        title = "PyObject"
    return f"{title}(<{cause}>)"


def for_value(value: gdb.Value) -> object:
    try:
        entry, caveat = subjects.of_known(value)
    except binding.Error as error:
        return TextPrinter(_failed(value, error))
    if isinstance(entry, str):
        return TextPrinter(entry)
    return Printer(entry, subjects.marks(caveat), value)


def made_interruptible(foreign: Any) -> Any:
    """Another script's printer, changed so that a Ctrl-C which it lets out still reaches gdb."""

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

    own_to_string: Any = getattr(foreign, "to_string", None)
    own_children: Any = getattr(foreign, "children", None)
    if hasattr(foreign, "__dict__") and not isinstance(foreign, (Printer, TextPrinter)):
        if own_to_string:
            foreign.to_string = to_string
        if own_children:
            foreign.children = children
    return foreign
