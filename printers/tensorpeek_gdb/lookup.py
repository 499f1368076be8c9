"""Decides which values and methods are ours. gdb asks about every one, so this must be quick."""

from __future__ import annotations

import gdb

from .installed import ARRAY_LIBRARIES

TYPE_CHECKING = False  # Importing typing would slow gdb's start.
if TYPE_CHECKING:
    from typing import Any

TENSOR_TYPES = ("at::Tensor", "at::TensorBase")
NAMESPACES = ("at::", "c10::", "torch::", "caffe2::")
PREFIXES = NAMESPACES + tuple(each for some in ARRAY_LIBRARIES.values() for each in some)
REFERENCES = (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
HANDLE_TAG = 0x7E57  # The top 16 bits of a word that `handles` made; no address has them.


def plain_type(value: gdb.Value) -> gdb.Type:
    """The type without typedefs and reference."""
    type_ = value.type.strip_typedefs()
    return type_.target().strip_typedefs() if type_.code in REFERENCES else type_


def address_in_memory(value: gdb.Value) -> gdb.Value | None:
    """As value.address, which calls malloc in the debuggee for an array that is not in memory."""
    while plain_type(value).code == gdb.TYPE_CODE_ARRAY:
        value = value[plain_type(value).range()[0]]
    return None if plain_type(value).code == gdb.TYPE_CODE_STRING else value.address


def name_of(type_: gdb.Type) -> str | None:
    """Of a struct or of a reference's; in C, that may be a typedef's."""
    name = None
    while type_.code == gdb.TYPE_CODE_TYPEDEF or type_.code in REFERENCES:
        name, type_ = type_.name, type_.target()
    return type_.tag or (name if type_.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_ENUM) else None)


_python_objects: dict[str, bool] = {"_object": True}


def is_python_object(type_: gdb.Type) -> bool:
    """PyObject, or a struct that starts with one."""
    name = type_.tag
    if name is None or type_.code != gdb.TYPE_CODE_STRUCT:
        return False
    if name not in _python_objects:
        _python_objects[name] = [each.name for each in type_.fields()[:1]] == ["ob_base"]
    return _python_objects[name]


_module_access: dict[str, str] = {}


def module_access(type_: gdb.Type) -> str:
    """Whether a type is a torch::nn "module", a "holder" of one, or neither ("")."""
    name = type_.tag or ""
    if name not in _module_access:
        access = ""
        if name.startswith("torch::nn::ModuleHolder<") and name.endswith(">"):
            access = "holder"
        elif name == "torch::nn::Module" or (
            # These are often only declared, so that their bases cannot be seen.
            name.startswith("torch::nn::")
            and (name.endswith("Impl") or name.startswith("torch::nn::Cloneable<"))
        ):
            access = "module"
        elif type_.code == gdb.TYPE_CODE_STRUCT and not name.startswith("std::"):
            for field in type_.fields():
                if field.is_base_class and field.type is not None:
                    access = access or module_access(field.type.strip_typedefs())
            if not type_.sizeof:
                return access  # Another unit may define it.
        _module_access[name] = access
    return _module_access[name]


def _interrupted() -> object:
    """The printer of a value whose lookup was cut short by Ctrl-C."""
    from . import interrupts, printer

    interrupts.hand_back()
    return printer.TextPrinter("<interrupted>")


class Subprinter:
    """One line of `info pretty-printer`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = True

    def invoke(self, value: gdb.Value) -> Any:
        from . import printer

        return printer.for_value(value)


class Printers:
    def __init__(self) -> None:
        self.name = "tensorpeek"
        self.enabled = True
        names = (
            "at::Tensor",
            "wrappers",
            "lists",
            "values",
            "accessors",
            "iterators",
            "autograd",
            "modules",
            *ARRAY_LIBRARIES,
        )
        self.subprinters = [Subprinter(name) for name in names]
        self.has_handles = False
        self.python_stand_in: Any = None  # See printer.PlainObject.
        self._by_name = {each.name: each for each in self.subprinters}
        self._met_std = False

    def _is_handle(self, value: gdb.Value) -> bool:
        """A program with no at::Tensor gets its handles as integers."""
        return (
            self.has_handles
            and value.type.name == "unsigned long long"
            and value.address is None
            and not value.is_optimized_out
            and int(value) >> 48 == HANDLE_TAG
        )

    def __call__(self, value: gdb.Value) -> Any:
        try:
            return self._printer_for(value)
        except KeyboardInterrupt:
            return _interrupted()

    def _printer_for(self, value: gdb.Value) -> Any:
        type_ = plain_type(value)
        if type_.tag in TENSOR_TYPES:
            return self.subprinters[0].invoke(value) if self.subprinters[0].enabled else None
        is_pointer = type_.code == gdb.TYPE_CODE_PTR
        if is_python_object(type_.target().strip_typedefs() if is_pointer else type_):
            from . import subjects

            subprinter = self._by_name.get(subjects.printer_at(value) or "")
            if subprinter and subprinter.enabled:
                return subprinter.invoke(value)
            return self.python_stand_in and self.python_stand_in(value)
        name = type_.tag or (name_of(value.type) if type_.code == gdb.TYPE_CODE_STRUCT else None)
        if name is None:
            return self.subprinters[0].invoke(value) if self._is_handle(value) else None
        if self._by_name["modules"].enabled and module_access(type_):
            return self._by_name["modules"].invoke(value)
        if name.startswith(PREFIXES):
            from . import subjects

            subprinter = self._by_name.get(subjects.printer_of(name) or "")
            return subprinter.invoke(value) if subprinter and subprinter.enabled else None
        if not self._met_std and name.startswith("std::"):
            from . import libstdcxx

            self._met_std = True
            return libstdcxx.adopt(value)
        return None


PRINTERS = Printers()


class Containers:
    """Stands in front of libstdc++'s printers for a container of tensors.

    It keeps them from following the stale pointers of a local that is not initialized yet, and
    from losing a Ctrl-C. Theirs are asked before any global printer, so this one belongs to the
    executable.
    """

    name = "tensorpeek-locals"
    enabled = True
    _is_asking_others = False

    def __call__(self, value: gdb.Value) -> Any:
        name = plain_type(value).tag or ""
        holds_tensors = name.startswith("std::") and ("at::Tensor" in name or "c10::IValue" in name)
        if not (holds_tensors and PRINTERS.enabled) or self._is_asking_others:
            return None
        try:
            from . import printer, scope

            local = scope.pending(value)
            if local and local.certain:
                return printer.TextPrinter(f"<{local.cause}>")
            self._is_asking_others = True
            return printer.made_interruptible(gdb.default_visualizer(value))
        except KeyboardInterrupt:
            return _interrupted()
        finally:
            self._is_asking_others = False


def guard_containers() -> None:
    for first in gdb.objfiles()[:1]:
        if not any(isinstance(each, Containers) for each in first.pretty_printers):
            first.pretty_printers.insert(0, Containers())


class Method:
    """One line of `info xmethod`."""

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
            " requires_grad grad operator[] operator->"
        )
        self.methods = [Method(name) for name in names.split(" ")]

    def match(self, class_type: gdb.Type, method_name: str) -> object:
        if not (class_type.tag or "").startswith(NAMESPACES):
            return None
        if not any(each.name == method_name and each.enabled for each in self.methods):
            return None
        from . import xmethods

        return xmethods.workers_for(class_type, method_name)
