"""What the library can show, and the questions that can be put to it."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

from . import binding, probe
from .binding import lib

ADDRESS, TYPED, OF_CLASS, INTEGERS, PARAMETER = range(5)


class Node(NamedTuple):
    """As struct tpk_node."""

    root: int
    address: int
    detail: int = 0
    steps: tuple[int, ...] = ()
    range: tuple[int, int] = (0, 0)
    class_name: bytes | None = None
    slice: bytes | None = None

    def sliced(self, text: str) -> Node:
        """`text` has only plain numbers, such as "1,2:5"."""
        earlier = self.slice + b";" if self.slice else b""
        return self._replace(slice=earlier + text.encode(), range=(0, 0))

    def child(self, step: int) -> Node:
        if self.slice:  # A slice has only rows, and they come after it.
            return self.sliced(str(step))
        return self._replace(steps=(*self.steps, step), range=(0, 0))

    def to_c(self) -> binding.Node:
        steps = (ctypes.c_int64 * len(self.steps))(*self.steps) if self.steps else None
        return binding.Node(
            self.root,
            self.address,
            self.detail,
            steps,
            len(self.steps),
            *self.range,
            self.class_name,
            self.slice,
        )


def tensor_at(impl: int, variable_address: int = 0) -> Node:
    return Node(OF_CLASS, impl, variable_address, class_name=b"c10::TensorImpl")


def module_at(address: int, variable_address: int = 0) -> Node:
    return Node(OF_CLASS, address, variable_address, class_name=b"torch::nn::Module")


class Shown(NamedTuple):
    """As struct tpk_shown."""

    text: str
    children: int = 0
    foreign_items: int = 0
    type: int = 0
    address: int = 0
    first_child: str = ""


def show(node: Node, style: int, options: binding.PrintOptions) -> Shown:
    def attempt(handle: ctypes.c_void_p) -> Shown:
        shown = binding.Shown()
        binding.call(lib.tpk_private_show, handle, node.to_c(), style, options, shown)
        text = binding.take_text(shown.text)
        child = binding.take_text(shown.first_child) if shown.first_child else ""
        return Shown(text, shown.children, shown.foreign_items, shown.type, shown.address, child)

    return probe.with_layouts(attempt)


def _lines(function: binding.Function, node: Node, *arguments: object) -> list[list[str]]:
    def attempt(handle: ctypes.c_void_p) -> str:
        return binding.take_text(
            binding.call_for_pointer(function, handle, node.to_c(), *arguments)
        )

    text = probe.with_layouts(attempt)
    return [line.split("\t") for line in text.split("\n")[:-1]]


def children(
    node: Node, first: int, count: int, flat: bool = False, budget: ctypes.c_int64 | None = None
) -> list[list[str]]:
    """The fields of each, as src/object/tree.h describes them."""
    pointer = None if budget is None else ctypes.byref(budget)
    return _lines(lib.tpk_private_children, node, first, count, flat, pointer)


def item(node: Node, index: int) -> list[str]:
    return _lines(lib.tpk_private_index, node, index)[0]


def call_method(node: Node, method: str, argument: int | None = None) -> tuple[int, int]:
    result = (ctypes.c_uint64 * 2)()
    pointer = None if argument is None else ctypes.byref(ctypes.c_int64(argument))
    probe.with_layouts(
        lambda handle: binding.call(
            lib.tpk_private_method, handle, node.to_c(), method.encode(), pointer, result
        )
    )
    return result[0], result[1]
