"""What the library can show, and the questions that can be put to it."""

from __future__ import annotations

import ctypes
from typing import NamedTuple

from . import binding, session
from .binding import lib

IMPL, ADDRESS, TYPED, INTEGERS, MODULE, RAW, NPY = range(7)


class Node(NamedTuple):
    """As struct tpk_node."""

    root: int
    address: int
    detail: int = 0
    steps: tuple[int, ...] = ()
    range: tuple[int, int] = (0, 0)
    text: bytes | None = None
    slice: bytes | None = None

    def to_c(self) -> binding.Node:
        steps = (ctypes.c_int64 * len(self.steps))(*self.steps) if self.steps else None
        return binding.Node(
            self.root,
            self.address,
            self.detail,
            steps,
            len(self.steps),
            *self.range,
            self.text,
            self.slice,
        )


class Shown(NamedTuple):
    """As struct tpk_shown."""

    text: str
    children: int = 0
    foreign_items: int = 0
    type: int = 0
    address: int = 0
    first_child: str = ""


def show(
    node: Node, style: int, options: binding.PrintOptions | None = None, tensor_only: bool = False
) -> Shown:
    def attempt(handle: ctypes.c_void_p) -> Shown:
        shown = binding.Shown()
        binding.call(lib.tpk_private_show, handle, node.to_c(), style, options, tensor_only, shown)
        text = binding.take_text(shown.text)
        child = binding.take_text(shown.first_child) if shown.first_child else ""
        return Shown(text, shown.children, shown.foreign_items, shown.type, shown.address, child)

    return session.current().with_layouts(attempt)


def _lines(function: binding.Function, node: Node, *arguments: int) -> list[list[str]]:
    text = session.current().text_of(function, node.to_c(), *arguments)
    return [line.split("\t") for line in text.split("\n")[:-1]]


def children(node: Node, first: int, count: int, flat: bool = False) -> list[list[str]]:
    """The fields of each, as src/object/tree.h describes them."""
    return _lines(lib.tpk_private_children, node, first, count, flat)


def item(node: Node, index: int) -> list[str]:
    return _lines(lib.tpk_private_index, node, index)[0]


def named(name: str) -> Node:
    """The tensor that `tensor list` gives this name."""
    impl = ctypes.c_uint64()
    session.of_process().with_layouts(
        lambda handle: binding.call(lib.tpk_private_named, handle, name.encode(), impl)
    )
    return Node(IMPL, impl.value)


def call_method(node: Node, method: str, argument: int | None = None) -> tuple[int, int]:
    result = (ctypes.c_uint64 * 2)()
    pointer = None if argument is None else ctypes.byref(ctypes.c_int64(argument))
    session.current().with_layouts(
        lambda handle: binding.call(
            lib.tpk_private_method, handle, node.to_c(), method.encode(), pointer, result
        )
    )
    return result[0], result[1]
