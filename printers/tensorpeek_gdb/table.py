"""Numbers for things, so that one fits in a gdb value."""

from __future__ import annotations

from collections import OrderedDict
from typing import Generic, Hashable, TypeVar

T = TypeVar("T")


class Table(Generic[T]):
    """Keeps the most recently used entries. A number is never given twice."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[int, tuple[Hashable, T]] = OrderedDict()
        self._numbers: dict[Hashable, int] = {}
        self._last = 0

    def __len__(self) -> int:
        return len(self._entries)

    def number(self, key: Hashable, entry: T) -> int:
        """The same as before, if the key is still here."""
        number = self._numbers.get(key)
        if number is None:
            number = self._numbers[key] = self._last = self._last + 1
        self._entries[number] = (key, entry)
        self._entries.move_to_end(number)
        if len(self._entries) > self._capacity:
            del self._numbers[self._entries.popitem(last=False)[1][0]]
        return number

    def get(self, number: int) -> T | None:
        if number not in self._entries:
            return None
        self._entries.move_to_end(number)
        return self._entries[number][1]

    def clear(self) -> None:
        self._entries.clear()
        self._numbers.clear()
