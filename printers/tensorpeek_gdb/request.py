"""A command's line: its options, its operands, and the slices in them."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

import gdb

from . import handles, nodes, subjects
from .binding import Error
from .lookup import plain_type
from .subjects import Subject

_WITH_VALUE: tuple[str, ...] = ("-shape", "-strides", "-dtype", "-precision", "-rtol", "-atol")
_WITH_VALUE += ("-min-size", "-max-size", "-device", "-limit")
_LAST_WORD = re.compile(r"""(.*?)\s+(?:"([^"]*)"|'([^']*)'|(\S+))""", re.DOTALL)
_QUOTED_NAME = re.compile(r'"[^"]+"')
_SCOPED_NAME = re.compile(r"[A-Za-z_]\w*(::[A-Za-z_]\w*)+")


def _outside_brackets(text: str) -> Iterator[tuple[int, str]]:
    """The characters at the top level, with the outermost brackets themselves."""
    depth, quote = 0, ""
    for index, character in enumerate(text):
        if quote or character in "\"'":
            quote = "" if character == quote else quote or character
            continue
        depth -= character in ")]}"
        if depth == 0:
            yield index, character
        depth += character in "([{"


def split(text: str, separator: str) -> list[str]:
    cuts = [index for index, character in _outside_brackets(text) if character == separator]
    return [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)])]


def _has_comma_operator(text: str) -> bool:
    """Whether a comma stands anywhere but between the arguments of a call."""
    in_call = [False]
    for token in re.findall(r"[\w>\])]\s*\(|[][(),]", re.sub(r'"[^"]*"', "", text)):
        if token == "," and not in_call[-1]:
            return True
        if token[0] in ")]" and len(in_call) > 1:
            in_call.pop()
        if token[-1] in "([":
            in_call.append(len(token) > 1)
    return False


def _refuse_if_python_differs(index: str) -> None:
    if _has_comma_operator(index) or index.startswith("["):
        raise Error(f"{index} is a sequence; an index must be one integer or a slice")
    if re.search(r"(?<![\w.$])0+[1-9]", index):
        raise Error(f"{index} has a leading zero, which C would read as octal")
    if re.fullmatch(r"'.*'", index):
        raise Error(f"{index} is not an integer")


def _without_parentheses(group: str) -> str:
    """In Python, x[(0, 1)] is x[0, 1]."""
    group = group.strip()
    while group and [index for index, _ in _outside_brackets(group)] == [0, len(group) - 1]:
        if group[0] != "(":
            break
        group = group[1:-1].strip()
    if not group:
        raise Error("an index is missing")
    return group


def _integer(text: str) -> str:
    if not text or re.fullmatch(r"-?(0|[1-9]\d*)", text):
        return text
    _refuse_if_python_differs(text)
    value = gdb.parse_and_eval(text)
    if plain_type(value).code not in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_CHAR):
        raise Error(f"{text} is not an integer")
    return str(int(subjects.referent(value)))


def _scoped_or_step(match: re.Match[str]) -> str:
    """`a::b` is C++ if gdb knows such a name, and otherwise a start and a step."""
    try:
        return f"({_integer(match[0])})"
    except (gdb.error, Error):
        return match[0]


def _slice_item(text: str) -> str:
    if text in ("...", "None"):
        return text
    bounds = split(_SCOPED_NAME.sub(_scoped_or_step, text), ":")
    if len(bounds) > 3:
        raise Error(f"bad slice {text}")
    return ":".join("" if bound == "None" else _integer(bound) for bound in bounds)


def _slice(group: str) -> str:
    items = split(_without_parentheses(group), ",")
    return ",".join(map(_slice_item, items[:-1] if len(items) > 1 and not items[-1] else items))


def _peel(expression: str) -> tuple[str, list[str]]:
    """What stands before the brackets at the end, and what is in each."""
    groups: list[str] = []
    while expression.endswith("]"):
        opens = [index for index, character in _outside_brackets(expression) if character == "["]
        if not opens or opens[-1] == 0:
            break
        groups.insert(0, expression[opens[-1] + 1 : -1])
        expression = expression[: opens[-1]].rstrip()
    return expression, groups


def _indexes_as_in_c(value: gdb.Value) -> bool:
    type_ = plain_type(value)
    if type_.code == gdb.TYPE_CODE_PTR:
        target = type_.target().strip_typedefs()
        return not (subjects.is_found_by_address(target) or target.code == gdb.TYPE_CODE_VOID)
    name = type_.tag or ""
    is_list = subjects.printer_of(name) == "lists" or name.startswith("std::vector<")
    return is_list or (type_.code != gdb.TYPE_CODE_INT and subjects.known_type(value.type) is None)


def _named(node: nodes.Node, dotted: str) -> nodes.Node:
    """A module's parameter, buffer, gradient or submodule, named as by `tensor stats`."""
    for name in dotted.split("."):
        found = [fields for own, *fields in nodes.children(node, 0, 1000) if own.strip('"') == name]
        child = handles.child_entry(node, found[0]) if found else None
        if not isinstance(child, nodes.Node):
            raise Error(f'there is no "{name}" on the way to "{dotted}"')
        node = child
    return node


def _checked_index(value: gdb.Value, index: str) -> str:
    """For a vector of tensors, whose stale slots C++ would read without a word."""
    if not (plain_type(value).tag or "").startswith("std::vector<at::Tensor,"):
        return index
    size, number = (
        nodes.call_method(subjects.of_any(value).node, "size")[0],
        int(_integer(index)),
    )
    if not -size <= number < size:
        raise Error(f"index {number} is out of range for size {size}")
    return str(number % size)


def _sliced(subject: Subject, groups: list[str]) -> Subject:
    while groups and groups[0].startswith('"'):
        subject = Subject(_named(subject.node, groups.pop(0).strip('"')), subject.caveat)
    if not groups:
        return subject
    earlier = [subject.node.slice.decode()] if subject.node.slice else []
    text = ";".join([*earlier, *map(_slice, groups)])
    return Subject(subject.node._replace(slice=text.encode()), subject.caveat)


def subject_named(text: str) -> Subject:
    """By a name from `tensor list`, which may end in slices."""
    name, groups = _peel(text)
    return _sliced(Subject(nodes.named(name), subjects.running_caveat()), groups)


def subject_of(expression: str) -> Subject:
    """Brackets are C's until what stands before them is a tensor."""
    base, groups = _peel(expression)
    if _QUOTED_NAME.fullmatch(base):
        return _sliced(subject_named(base[1:-1]), groups)
    value = gdb.parse_and_eval(base)
    while groups and not groups[0].startswith('"') and _indexes_as_in_c(value):
        groups[0] = _without_parentheses(groups[0])
        if len(split(groups[0], ",")) > 1 or groups[0] == "...":
            raise Error(f"{base} is not a tensor, so it cannot be sliced")
        _refuse_if_python_differs(groups[0])
        base = f"{base}[{_checked_index(value, groups.pop(0))}]"
        value = gdb.parse_and_eval(base)
    return _sliced(subjects.of_any(value), groups)


class Request(NamedTuple):
    command: str
    flags: dict[str, str]
    operand: str

    def usage_error(self, operands: str) -> Error:
        return Error(f'Usage: {self.command} {operands}.  Try "help {self.command}".')

    def _integers(self, flag: str) -> str:
        text = self.flags.get(flag, "")
        text = text[1:-1] if text[:1] + text[-1:] in ("[]", "()") else text
        return ",".join(_integer(item) for item in split(text, ",") if item)

    def _raw(self) -> Subject:
        """The brackets at the end slice the view."""
        base, groups = _peel(self.operand)
        if self.command == "tensor diff" and _QUOTED_NAME.fullmatch(base):
            return subject_of(self.operand)
        while base.startswith("&") and groups:
            base = f"{base}[{groups.pop(0)}]"
        value = subjects.referent(gdb.parse_and_eval(base))
        type_ = plain_type(value)
        indirect = type_.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ARRAY)
        if subjects.known_type(type_.target() if indirect else type_) is not None:
            if self.command == "tensor diff":  # The shape is for its other operand.
                return subject_of(self.operand)
            raise Error(f"-shape is for bare memory, not a {value.type}")
        address = subjects.pointer_in(value)
        if address is None:
            raise Error(f"-shape needs a pointer, not a {value.type}")
        element = (
            "void"
            if type_.code == gdb.TYPE_CODE_INT
            else type_.target().strip_typedefs().unqualified()
        )
        dtype = self.flags.get("-dtype", str(element))
        text = f"{dtype};{self._integers('-shape')};{self._integers('-strides')}"
        node = nodes.Node(nodes.RAW, address, text=text.encode())
        return _sliced(Subject(node, subjects.running_caveat()), groups)

    def subject(self) -> Subject:
        if not self.operand:
            raise self.usage_error("EXP")
        if "-shape" in self.flags:
            return self._raw()
        if "-dtype" in self.flags or "-strides" in self.flags:
            raise Error("-dtype and -strides need -shape.")
        return subject_of(self.operand)

    def with_last_word(self, what: str) -> tuple[Request, str]:
        found = _LAST_WORD.fullmatch(self.operand)
        if not found:
            raise self.usage_error(f"EXP {what}")
        word = found[2] or found[3] or found[4] or ""
        return self._replace(operand=found[1].rstrip(", ")), os.path.expanduser(word)


def _first_word(text: str) -> tuple[str, str]:
    word = split(text, " ")[0]
    return word, text[len(word) :].lstrip()


def parse(command: str, known: tuple[str, ...], argument: str) -> Request:
    flags: dict[str, str] = {}
    rest = argument.strip()
    while rest.startswith("-") or (rest.startswith("/") and "-bits" in known):
        word, after = _first_word(rest)
        matches = [option for option in known if len(word) > 1 and option.startswith(word)]
        if word == "--":
            return Request(command, flags, after)
        if word.startswith("/"):
            flags["/"] = word[1:]
        elif len(matches) == 1:
            flags[matches[0]], after = (
                _first_word(after) if matches[0] in _WITH_VALUE else ("", after)
            )
        elif re.fullmatch(r"--?[a-z-]+", word) and after:
            raise Error(f'Unknown option {word}.  Try "help {command}".')
        else:
            break
        rest = after
    return Request(command, flags, rest)
