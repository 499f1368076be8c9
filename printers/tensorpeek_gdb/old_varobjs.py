"""Lets an IDE on gdb 13 or older see both the text of a variable and its children.

Such a gdb shows `{...}` in the place of the text if the printer has the attribute `children`. It
tests for that attribute in two places: when it wants the text, and when it wants the children. So
the printer denies having it at the first of them. Only the place that gdb calls from tells the two
apart.
"""

from __future__ import annotations

import ctypes

from .binding import lib

_PYTHON_FUNCTION = ctypes.cast(ctypes.pythonapi.PyObject_HasAttr, ctypes.c_void_p)
_site_for_text: int | None = None


def asks_for_text(is_first_test: bool) -> bool:
    """Call this when gdb tests for the attribute. A printer's first test is always for the text.

    If the places cannot be told, any later test is taken to be for the children.
    """
    global _site_for_text
    if is_first_test and _site_for_text is not None:
        return True
    site: int = lib.tpk_private_call_site(_PYTHON_FUNCTION)
    if is_first_test:
        _site_for_text = site
    return is_first_test or (site != 0 and site == _site_for_text)
