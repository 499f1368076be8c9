"""The commands' names, help and completion. What they do is in `actions`."""

from __future__ import annotations

import gdb

from .settings import Prefix

EXP = """
EXP is any expression that gives a tensor, a reference or pointer to one, or an
address or register that holds a Tensor*, a TensorImpl* or a PyObject*; or a
name from "tensor list", in double quotes.
It may end in Python's slices: x[i, 2:5, ::-1, ...]."""
RAW = ("-shape", "-strides", "-dtype")
RAW_HELP = """
-shape 2,3 [-strides 3,1] [-dtype float32] views the pointer EXP as a tensor."""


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


class Function(gdb.Function):
    def __init__(self, figure: str, doc: str) -> None:
        self.__doc__ = doc
        self._figure = figure
        super().__init__(f"tensor_{figure}")

    def invoke(self, *arguments: gdb.Value) -> gdb.Value:
        from . import analysis

        return analysis.figure(self._figure, *arguments)


def _register_functions() -> None:
    of = """
X is a tensor, a module or a list of tensors; or, in quotes, an EXP or a name
from "tensor list": "x[0, 2:]", "fc.weight"."""
    Function("nans", f"$tensor_nans(X) - the number of NaNs.{of}")
    Function("isfinite", f"$tensor_isfinite(X) - 1 if there is no NaN and no infinity.{of}")
    Function("min", f"$tensor_min(X) - the least finite value, or NaN if there is none.{of}")
    Function("max", f"$tensor_max(X) - the greatest finite value, or NaN if there is none.{of}")
    Function("numel", f"$tensor_numel(X) - the number of elements.{of}")
    Function("size", "$tensor_size(X, DIM) - the size of a tensor's dimension.")


def register() -> None:
    _register_functions()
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
        ("-full", "-precision", "-bits", "-json", *RAW),
        f"""Print a tensor's shape, dtype and values, as "print" does.
Usage: tensor print[/FMT] [-full] [-precision N] [-bits] [-json] [--] EXP
-full elides nothing.  -bits is /z; FMT is x, z, o, t, d or u, for the raw bits
of each element.{EXP}{RAW_HELP}""",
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
        "tensor stats",
        ("-json", *RAW),
        f"""Count NaNs, infinities and zeros, and give min, max, mean and std.
Usage: tensor stats [-json] [--] EXP
The last four are of the finite values.  A torch::nn::Module or a list of tensors
gives a row for each parameter, buffer and gradient.{EXP}{RAW_HELP}""",
    )
    Command(
        "tensor diff",
        ("-json", "-rtol", "-atol", *RAW),
        f"""Compare two tensors element by element.
Usage: tensor diff [-json] [-rtol R] [-atol A] [--] EXP, EXP
Either may be FILE.npy, or @NAME from "tensor snapshot".  Elements agree if
|a - b| <= A + R * |b| (by default 1e-8 and 1e-5), or if both are NaN.{EXP}""",
    )
    Command(
        "tensor snapshot",
        RAW,
        f"""Keep a tensor's values until gdb exits, for "tensor diff EXP, @NAME".
Usage: tensor snapshot [--] EXP NAME{EXP}{RAW_HELP}""",
    )
    Command(
        "tensor save",
        ("-json", *RAW),
        f"""Write a tensor to a .npy or .safetensors file.
Usage: tensor save [-json] [--] EXP FILE{EXP}{RAW_HELP}""",
    )
    Command(
        "tensor plot",
        RAW,
        f"""Draw a histogram and a heat map of a tensor, with NaNs marked.
Usage: tensor plot [--] EXP [FILE.png]{EXP}{RAW_HELP}""",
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
        "tensor list",
        ("-json", "-nan", "-min-size", "-max-size", "-dtype", "-device", "-limit"),
        """List every live tensor of the process, largest first.
Usage: tensor list [-json] [-nan] [-min-size SIZE] [-max-size SIZE]
                   [-dtype NAME] [-device NAME] [-limit N]
-nan keeps those that hold a NaN.  SIZE is in bytes, such as 4096 or 1.5M.
Such an address, or a name in double quotes, can be the EXP of another command.""",
    )
    Command(
        "tensor which",
        ("-json",),
        """Show the tensors whose storage holds an address, and the element's index.
Usage: tensor which [-json] [--] POINTER
If there is none, says how far it lies past the end of the nearest.""",
    )
    Command(
        "tensor report",
        ("-frame",),
        """Write the stop as one HTML page: the stack, the source and the tensors.
Usage: tensor report [-frame] FILE.html
With -frame, the other frames are only named.""",
    )
    Command(
        "tensor doctor",
        ("-json",),
        "Check the printers, ptrace, cores and PyTorch's layout.\nUsage: tensor doctor [-json]",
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
