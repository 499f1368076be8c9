"""`set tensor ...` and `show tensor ...`."""

from __future__ import annotations

import gdb

TYPE_CHECKING = False  # Importing typing would slow gdb's start.
if TYPE_CHECKING:
    from typing import Callable


class Prefix(gdb.Command):
    """A command that only has subcommands."""

    def __init__(self, name: str, doc: str) -> None:
        self.__doc__ = doc
        self._name = name
        super().__init__(name, gdb.COMMAND_DATA, gdb.COMPLETE_NONE, True)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if argument:
            word = argument.split()[0]
            raise gdb.GdbError(
                f'Undefined {self._name} command: "{word}".  Try "help {self._name}".'
            )
        if self._name == "show tensor":
            for setting in ALL:
                gdb.execute(f"show tensor {setting.name}")
        else:
            gdb.execute(f"help {self._name}")


class Setting(gdb.Parameter):
    changes = 0  # Of any of them.

    def __init__(
        self,
        name: str,
        kind: int,
        default: int | None,
        what: str,
        doc: str,
        most: int | None = None,
    ) -> None:
        self.__doc__ = doc
        self.set_doc = f"Set {what}."
        self.show_doc = f"Show {what}."
        super().__init__(f"tensor {name}", gdb.COMMAND_DATA, kind)
        self.name = name
        self.value = self._accepted = self._default = default
        self._what = what
        self._most = most
        self.on_change: Callable[[], None] = lambda: None
        ALL.append(self)

    @property
    def number(self) -> int:
        """The value, with -1 for `auto` and `unlimited`."""
        return -1 if self._accepted is None else int(self._accepted)

    @property
    def is_default(self) -> bool:
        return self._accepted == self._default

    def get_set_string(self) -> str:
        value = self.value
        assert value is None or isinstance(value, int)
        if self._most is not None and value is not None and value > self._most:
            self.value = self._accepted
            raise gdb.GdbError(f"tensor {self.name} can be at most {self._most}.")
        self._accepted = value
        Setting.changes += 1
        self.on_change()
        return ""

    def get_show_string(self, text: str) -> str:
        return f"{self._what[0].upper()}{self._what[1:]} is {text}."


class Choice(gdb.Parameter):
    """A setting that is one of some words. The first is the default."""

    def __init__(self, name: str, words: list[str], what: str, doc: str) -> None:
        self.__doc__ = doc
        self.set_doc = f"Set {what}."
        self.show_doc = f"Show {what}."
        super().__init__(f"tensor {name}", gdb.COMMAND_DATA, gdb.PARAM_ENUM, words)
        self.name = name
        self.value = words[0]
        self._what = what
        ALL.append(self)

    def get_set_string(self) -> str:
        return ""

    def get_show_string(self, text: str) -> str:
        return f"{self._what[0].upper()}{self._what[1:]} is {text}."


ALL: list[Setting | Choice] = []

Prefix("set tensor", "Set how tensors are shown.")
Prefix("show tensor", "Show how tensors are shown.")

precision = Setting(
    "precision",
    gdb.PARAM_ZUINTEGER,
    4,
    "the number of digits after the point in a tensor's values",
    "As precision in torch.set_printoptions; the default is 4.",
    most=100,
)
threshold = Setting(
    "threshold",
    gdb.PARAM_ZUINTEGER_UNLIMITED,
    1000,
    "the number of elements above which a tensor is abridged",
    'As threshold in torch.set_printoptions; the default is 1000.\n"print" also obeys'
    ' "set print elements".',
)
edgeitems = Setting(
    "edgeitems",
    gdb.PARAM_ZUINTEGER,
    3,
    "the number of items kept at each end of an abridged dimension",
    "As edgeitems in torch.set_printoptions; the default is 3.",
)
linewidth = Setting(
    "linewidth",
    gdb.PARAM_ZUINTEGER,
    80,
    "the width at which a tensor's rows wrap",
    "As linewidth in torch.set_printoptions; the default is 80.",
)
sci_mode = Setting(
    "sci-mode",
    gdb.PARAM_AUTO_BOOLEAN,
    None,
    "the use of scientific notation in tensors",
    "As sci_mode in torch.set_printoptions; with auto, the default, the values decide.",
)
column = Choice(
    "column",
    ["short", "long"],
    "the text in an IDE's value column",
    "With short, the default, it has the values or their range, and begins with any NaNs.\n"
    'With long it is the first line of "print", and nothing is scanned for it.',
)
probe = Setting(
    "probe",
    gdb.PARAM_BOOLEAN,
    True,
    "automatic probing of unknown builds of PyTorch, NumPy and OpenCV",
    "When on, the default, the first tensor from an unknown build in a local process of yours\n"
    'runs the C++ compiler for some seconds.  "tensor probe" works either way.',
)
debug_info = Setting(
    "debug-info",
    gdb.PARAM_BOOLEAN,
    True,
    "the writing of debug info for PyTorch's operators",
    "When on, the default, gdb knows the operators' parameters by name, also in released PyTorch.\n"
    "gdb cannot unload it again, so turning it off counts from the next run.",
)
python_frames = Setting(
    "python-frames",
    gdb.PARAM_BOOLEAN,
    True,
    "the display of Python's frames among the C frames",
    'When on, the default, "backtrace" and "tensor report" show each Python frame under the\n'
    "C frame that runs it.",
)
scan_budget = Setting(
    "scan-budget",
    gdb.PARAM_ZUINTEGER_UNLIMITED,
    16,
    "the MiB that one command may read to find NaNs among elided values",
    "The default is 16, shared by all the tensors that the command prints, or that an\n"
    "IDE shows at one stop.",
)
threads = Setting(
    "threads",
    gdb.PARAM_ZUINTEGER,
    0,
    "the number of threads that scan a tensor",
    "With 0, the default, one per processor up to 16.  Results do not depend on it.",
)
