"""Answers t.sizes(), t[1][2] and the like from memory, without a call into the debuggee."""

from __future__ import annotations

import math
import struct
import sys
from collections import deque

import gdb

from . import handles, lent, nodes, subjects, watches
from .binding import Error
from .nodes import Node
from .value_types import is_written

_RESULT_TYPES = {
    "size": "long",
    "stride": "long",
    "dim": "long",
    "numel": "long",
    "defined": "bool",
    "is_contiguous": "bool",
    "requires_grad": "bool",
    "scalar_type": "c10::ScalarType",
    "key_set": "c10::DispatchKeySet",
}

_pretended: deque[gdb.Value] = deque(maxlen=16)


def _real_number(element: gdb.Value) -> float:
    code = element.type.strip_typedefs().code
    if code != gdb.TYPE_CODE_COMPLEX:
        return float(element) if code == gdb.TYPE_CODE_FLT else int(element)
    parts = struct.unpack("ff" if element.type.sizeof == 8 else "dd", lent.kept_bytes(element))
    if parts[1]:
        raise Error("it has an imaginary part: use item()")
    return float(parts[0])


def _converted(element: gdb.Value, type_name: str) -> gdb.Value:
    """Converts as item<T>() does. Where that throws, gdb's own cast would wrap around."""
    try:
        type_ = gdb.parse_and_eval(f"({type_name}) 0").type
    except gdb.error:
        raise Error(f"{type_name} is not one of C's numbers: use item()") from None
    code, number = type_.strip_typedefs().code, _real_number(element)
    if code == gdb.TYPE_CODE_BOOL:
        return gdb.Value(number != 0).cast(type_)
    if code == gdb.TYPE_CODE_FLT:
        result = gdb.Value(number).cast(type_)
        if math.isfinite(float(result)) == math.isfinite(number):
            return result
    elif code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR):
        is_signed = int(gdb.Value(-1).cast(type_)) < 0
        most = 2 ** (8 * type_.sizeof - is_signed) - 1
        # PyTorch lets a negative integer wrap around in an unsigned type, but not a negative float.
        least = -most - 1 if is_signed else -most if isinstance(number, int) else 0
        if least <= number <= most:
            return gdb.Value(int(number)).cast(type_)
    else:
        raise Error(f"{type_name} is not one of C's numbers: use item()")
    raise Error(f"{number} cannot be converted to {type_name} without overflow")


class Worker:
    """Stands in for one overload of one method. gdb calls it in the place of the real one."""

    def __init__(self, class_type: gdb.Type, method: str, index_type: str | None) -> None:
        self._class_type = class_type
        self._method = method
        self._index_type = index_type

    def get_arg_types(self) -> gdb.Type | None:
        return gdb.lookup_type(self._index_type) if self._index_type else None

    def get_result_type(self, this: gdb.Value, *arguments: gdb.Value) -> gdb.Type:
        """Tells gdb the type of a call's result.

        gdb asks this for `whatis`. It also evaluates the right side of && and || twice, the first
        time only for its type. In that pass, the `this` of the second call in t.grad()[1] is a null
        dummy. We then use the result of the first call, which was kept in _pretended.
        """
        is_dummy = this.type.strip_typedefs().code == gdb.TYPE_CODE_PTR and not int(this)
        if is_dummy and _pretended:
            this = _pretended.pop()
        if self._method in _RESULT_TYPES:
            return self._number(0).type
        if self._method in ("sizes", "strides"):
            # Newer gdbs cannot apply our operator[] to the dummy of a method's result.
            return gdb.lookup_type("long").pointer()
        if self._method == "grad":
            _pretended.append(self(this))
            return _pretended[-1].type
        result = self(this, *(gdb.Value(0) for _ in arguments))
        if result.type.code != gdb.TYPE_CODE_REF:
            return result.type
        if isinstance(subjects.of_known(result).entry, str):
            return gdb.lookup_type("double")  # So that `t.defined() && t[0] > 1` can be false.
        is_list = subjects.printer_of(self._class_type.tag or "") == "lists"
        if not (is_list or is_written(self._class_type)):
            return self.get_result_type(result, *arguments).pointer()  # As for sizes().
        _pretended.append(result)
        return result.type

    def _number(self, number: int) -> gdb.Value:
        type_ = handles.type_named(_RESULT_TYPES[self._method]) or gdb.lookup_type("unsigned long")
        return gdb.Value(number.to_bytes(8, sys.byteorder)[: type_.sizeof], type_)

    def _reference(self, entry: handles.Entry) -> gdb.Value:
        return handles.reference_for(entry, handles.type_named("at::Tensor") or self._class_type)

    def _item(self, node: Node) -> gdb.Value:
        """Answers item(), with a plain number and no Scalar; and item<T>()."""
        count, rank = (nodes.call_method(node, each)[0] for each in ("numel", "dim"))
        if count != 1:
            raise Error(f"item() needs one element, and it has {count}")
        element = watches.element_of(node.sliced(",".join("0" * rank)) if rank else node)
        asked = self._method[len("item<") : -1]
        return _converted(element, asked) if asked else element

    def _answer(self, node: Node, index: int | None) -> gdb.Value:
        if self._method.startswith("item"):
            return self._item(node)
        if self._method == "operator[]":
            watches.refuse_typed_comma()
            child = handles.child_entry(node, nodes.item(node, index or 0)[1:])
            if isinstance(child, gdb.Value):
                return child
            return self._reference(child)
        first, second = nodes.call_method(node, self._method, index)
        if self._method in ("sizes", "strides"):
            return self._reference(Node(nodes.INTEGERS, first, second))
        if self._method == "grad":
            return self._reference(nodes.tensor_at(first))
        if self._method == "data_ptr":
            return gdb.Value(first).cast(gdb.lookup_type("void").pointer())
        return self._number(first)

    def __call__(self, this: gdb.Value, *arguments: gdb.Value) -> gdb.Value:
        if this.type.strip_typedefs().code == gdb.TYPE_CODE_PTR:
            this = this.dereference()
        try:
            subject = subjects.of_known(this)
            if subject.caveat:  # A bare number could not show it.
                raise Error(subject.caveat)
            return self._answer(subject.node, int(arguments[0]) if arguments else None)
        except (Error, gdb.error) as error:
            # gdb would report an exception as a fault in our Python code. So return a handle that
            # prints as the cause. It is not a number, so a condition that uses it fails.
            return self._reference(f"<{error}>")


class HolderArrow:
    """Answers the `->` of `holder->weight`, for torch::nn::Linear and the like."""

    def __init__(self, class_type: gdb.Type) -> None:
        self._class_type = class_type

    def get_arg_types(self) -> None:
        return None

    def get_result_type(self, this: gdb.Value) -> gdb.Type:
        return self(this).type

    def __call__(self, this: gdb.Value) -> gdb.Value:
        return this.cast(self._class_type.pointer())["impl_"]["_M_ptr"]


class OptionalAccess:
    """Answers has_value(), value(), `*` and `->` for an optional parameter of an operator."""

    def __init__(self, class_type: gdb.Type, method: str) -> None:
        self._class_type = class_type
        self._method = method

    def get_arg_types(self) -> None:
        return None

    def get_result_type(self, _this: gdb.Value) -> gdb.Type:
        held = self._class_type["is_set" if self._method == "has_value" else "held"].type
        assert held is not None
        return held.pointer() if self._method == "operator->" else held

    def __call__(self, this: gdb.Value) -> gdb.Value:
        if self._method == "has_value":
            return this["is_set"]
        held = this["held"]
        if not this["is_set"]:
            # A number's type would make gdb read a number where the handle points.
            is_tensor = held.type.tag == "at::Tensor"
            cause = handles.reference_for(
                "<it is nullopt>", held.type if is_tensor else self._class_type
            )
            held = cause.referenced_value()
        return (held.address or held) if self._method == "operator->" else held


def workers_for(class_type: gdb.Type, method: str) -> object:
    tag, is_parameter = class_type.tag or "", is_written(class_type)
    if method == "operator->" and tag.startswith("torch::nn::ModuleHolder<"):
        return HolderArrow(class_type)
    if method in ("has_value", "value", "operator*", "operator->"):
        is_optional = is_parameter and any(each.name == "held" for each in class_type.fields())
        return OptionalAccess(class_type, method) if is_optional else None
    # Only the library can tell whether a parameter is a tensor, a list or neither.
    group = "at::Tensor" if is_parameter else subjects.printer_of(tag)
    indexed = method in ("size", "operator[]")
    if not (group == "at::Tensor" or (indexed and group in ("accessors", "lists"))):
        return None
    # Offer both index types, or gdb could prefer a real overload that matches exactly. The handle
    # that sizes() returns has a tensor's type too, so a tensor also needs size() with no index.
    index_types: list[str | None] = ["long", "int"] if indexed or method == "stride" else []
    if method not in ("stride", "operator[]"):
        index_types.append(None)
    return [Worker(class_type, method, index_type) for index_type in index_types]
