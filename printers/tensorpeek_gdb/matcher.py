"""Decides which method calls are answered from memory. The answers are in `xmethods`."""

from __future__ import annotations

import gdb

from .lookup import NAMESPACES


class Method:
    """One line of `info xmethod`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.enabled = True


class Matcher:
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
