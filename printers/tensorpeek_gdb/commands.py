"""The commands' names, help and completion. What they do is in `actions`."""

from __future__ import annotations

import gdb

from .settings import Prefix

EXP = """
EXP is any expression that gives a tensor, a reference or pointer to one, or an
address or register that holds a Tensor*, a TensorImpl* or a PyObject*."""


class Command(gdb.Command):
    def __init__(self, name: str, options: tuple[str, ...], doc: str) -> None:
        self.__doc__ = doc
        self._name = name
        self._options = options
        super().__init__(name, gdb.COMMAND_DATA)

    def invoke(self, argument: str, from_tty: bool) -> None:
        from . import actions

        self.dont_repeat()
        actions.run(self._name, self._options, argument)

    def complete(self, text: str, word: str | None) -> int | list[str]:
        words = text.split(" ")
        if all(each.startswith("-") and each != "--" for each in words):
            # gdb completes what follows the dash.
            typed = len(words[-1]) - len(word or "")
            return [option[typed:] for option in self._options if option.startswith(words[-1])]
        return gdb.COMPLETE_EXPRESSION


def register() -> None:
    Prefix("tensor", "Examine tensors, by reading memory alone.")
    Command(
        "torch-tensor-repr",
        (),
        f"""Print a tensor as Python's repr() would.
Usage: torch-tensor-repr EXP
"set tensor" stands in for torch.set_printoptions.{EXP}""",
    )
    Command(
        "tensor print",
        (),
        f"""Print a tensor's shape, dtype and values, as "print" does.
Usage: tensor print[/FMT] [--] EXP
FMT is x, z, o, t, d or u, for the raw bits of each element.{EXP}""",
    )
    Command(
        "tensor info",
        ("-json",),
        f"""Describe a tensor without its values.
Usage: tensor info [-json] [--] EXP
Shows strides, offset, storage, device, flags, version and reference count, and
where the struct layout came from.{EXP}""",
    )
    Command(
        "tensor args",
        ("-json",),
        """Show the selected frame's arguments, even where it has no debug info.
Usage: tensor args [-json]
At a function's entry they are read from its registers, going by its name.
Elsewhere the live tensors that the frame points to are listed as candidates.""",
    )
    Command(
        "tensor probe",
        ("-types",),
        """Work out the struct layouts of the loaded PyTorch from its headers.
Usage: tensor probe [-types]
For a build that has neither debug info nor a shipped layout.  With -types, gives
gdb all of PyTorch's types instead, so that your own expressions can use them.
Both run the C++ compiler ($CXX) here, for a minute or so, and cache the result.""",
    )
    Command(
        "torch-int-array-ref-repr",
        (),
        "Print an IntArrayRef as a Python list.\nUsage: torch-int-array-ref-repr EXP",
    )
    Command(
        "torch-dispatch-keyset-repr",
        (),
        "Print a DispatchKeySet by the names of its keys.\nUsage: torch-dispatch-keyset-repr EXP",
    )
