"""Evaluates an expression for the library, and describes its value as a struct tpk_value."""

from __future__ import annotations

import ctypes

import gdb

from . import binding, routes, subjects
from .binding import Error, encode
from .value_types import INTEGERS, address_in_memory, is_found_by_address, plain_type

_TENSOR_VECTORS = tuple(
    f"std::vector<{item}"
    for item in ("at::Tensor,", "std::shared_ptr<at::Tensor", "std::unique_ptr<at::Tensor")
)
_INDIRECT = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY)


def _indexes_as_in_c(value: gdb.Value) -> bool:
    type_ = plain_type(value)
    if type_.code == gdb.TYPE_CODE_PTR:
        target = type_.target().strip_typedefs()
        # Clang may only declare at::Tensor, and a pointer to that is an array all the same.
        return not is_found_by_address(target) or subjects.known_type(target) is not None
    name = type_.tag or ""
    if name.startswith(_TENSOR_VECTORS):
        return False  # C++ would read a slot past its end without a word; the library checks.
    is_list = subjects.printer_of(name) == "lists" or name.startswith("std::vector<")
    is_ours = type_.code == gdb.TYPE_CODE_INT or subjects.known_type(value.type) is not None
    return is_list or not (is_ours or subjects.only_member(type_) is not None)


def _add_number(value: gdb.Value, described: binding.Value) -> None:
    type_ = plain_type(value)
    if type_.code == gdb.TYPE_CODE_FLT:
        described.kind, described.real = binding.REAL, float(value)
    elif type_.code in INTEGERS and type_.sizeof <= 8:
        described.kind = binding.SIGNED if int(value) < 0 else binding.UNSIGNED
        described.word = int(value)
    elif type_.code in _INDIRECT:
        pointer = address_in_memory(value) if type_.code == gdb.TYPE_CODE_ARRAY else value
        if pointer is None:
            described.type = encode(f"{value.type} that is not in memory")
            return
        described.kind, described.word = binding.POINTER_VALUE, int(pointer)
        described.element_type = encode(type_.target().strip_typedefs().unqualified())


def _describe_integer(value: gdb.Value) -> binding.Value:
    """Indices and addresses are most of what is evaluated, and need few of the questions."""
    number = int(value)
    return binding.Value(
        kind=binding.SIGNED if number < 0 else binding.UNSIGNED,
        word=number,
        type=encode(value.type),
        node=ctypes.pointer(subjects.at_address(number).node.to_c()),
    )


def _describe(value: gdb.Value) -> binding.Value:
    type_ = plain_type(value)
    if (
        value.type.code == gdb.TYPE_CODE_INT
        and type_.sizeof <= 8
        and value.address is None
        and not value.is_optimized_out
    ):
        return _describe_integer(value)
    inner = type_.target() if type_.code in _INDIRECT else type_
    described = binding.Value(
        type=encode(value.type),
        caveat=encode(subjects.caveat_of(value)) or None,
        is_known_type=subjects.known_type(inner) is not None,
        indexes_as_in_c=_indexes_as_in_c(value),
    )
    try:
        described.node = ctypes.pointer(subjects.of_any(value).node.to_c())
    except Error as error:
        described.why_no_node = encode(error)
    if type_.code != gdb.TYPE_CODE_STRUCT:
        if subjects.referent(value).is_optimized_out and type_.code != gdb.TYPE_CODE_ARRAY:
            raise subjects.OptimizedOutError
        _add_number(subjects.referent(value), described)
    return described


def evaluate(
    expression: str, arguments: dict[str, gdb.Value], followed: list[routes.Route]
) -> binding.Value:
    try:
        if expression in arguments:
            value = routes.follow_argument(arguments[expression], followed)
        else:
            value = routes.follow(expression, followed)
    except gdb.error as error:
        may_be_a_name = not isinstance(error, gdb.MemoryError)
        return binding.Value(error=encode(error), may_be_a_name=may_be_a_name)
    try:
        return _describe(value)
    except (gdb.error, Error) as error:
        return binding.Value(error=encode(error))
