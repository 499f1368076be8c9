"""The library's print options, from our settings and gdb's."""

from __future__ import annotations

import ctypes
import functools

import gdb

from . import binding, settings

DEFAULT_PRINT_ELEMENTS = 200
BITS_FORMATS = ("x", "z", "o", "t", "d", "u")


def for_repr() -> binding.PrintOptions:
    threshold = settings.threshold.number
    return binding.PrintOptions(
        ctypes.sizeof(binding.PrintOptions),
        settings.precision.number,
        binding.UNLIMITED if threshold < 0 else threshold,
        settings.edgeitems.number,
        settings.linewidth.number,
        settings.sci_mode.number,
        binding.UNLIMITED,
    )


@functools.lru_cache(maxsize=1)
def _shared(_changes: int) -> binding.PrintOptions:
    return for_repr()


def for_tree() -> binding.PrintOptions:
    """An IDE asks for every variable, so they share one. Only its scan budget may be changed."""
    return _shared(settings.Setting.changes)


def of_gdb() -> dict[str, object]:
    if hasattr(gdb, "print_options"):
        return dict(gdb.print_options())
    return {"max_elements": gdb.parameter("print elements")}


def for_print(given: dict[str, object]) -> binding.PrintOptions:
    """Our settings and gdb's together. Of two limits, the one that the user has changed wins."""
    options = for_repr()
    limit = given["max_elements"]
    if not isinstance(limit, int) or not 0 < limit < 2**32 - 1:
        limit = binding.UNLIMITED
    if limit != DEFAULT_PRINT_ELEMENTS:
        options.max_elements = limit
        if settings.threshold.is_default:
            options.threshold = limit
    elif settings.threshold.is_default and settings.edgeitems.is_default:
        options.max_elements = limit
    letter = given.get("format")
    if letter in BITS_FORMATS:
        options.bits_format = ord(str(letter))
    return options
