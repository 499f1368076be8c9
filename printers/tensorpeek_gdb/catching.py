"""`tensor catch`: breakpoints of gdb's own, whose stops the library judges."""

from __future__ import annotations

import ctypes

import gdb

from . import binding, caught, session
from .binding import Error, lib

_WANTS_FLOATS = 2
_INTEGERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_WORD = 2**64


class _Point(gdb.Breakpoint):
    def __init__(self, catcher: Catcher, address: int) -> None:
        super().__init__(f"*{address:#x}", internal=True)
        self.catcher = catcher

    def stop(self) -> bool:
        try:
            return self.catcher.judge()
        except (gdb.error, Error) as error:
            gdb.write(f"tensor catch: {error}\n")
            return True


class Catcher:
    def __init__(self, invocation: ctypes.c_void_p) -> None:
        self.handle = binding.call_for_pointer(lib.tpk_private_catcher_create, invocation)
        self.points: dict[int, _Point] = {}
        self.pid = 0  # Of the process whose addresses those are.
        self.arguments = ""  # Those of a finding, until gdb has stopped there.

    def arm(self) -> bool:
        """Returns whether the operators are loaded, and so are traced now."""
        pid = gdb.selected_inferior().pid
        names = [objfile.filename or "" for objfile in gdb.objfiles()]
        if self.points or not pid or not any("libtorch_cpu" in name for name in names):
            return bool(self.points)
        current = session.current()
        found = binding.call_for_pointer(lib.tpk_private_catcher_arm, self.handle, current.handle)
        self.pid = pid
        for line in binding.take_text(found).split():
            self._watch(int(line))
        return True

    def _watch(self, address: int) -> None:
        if address and address not in self.points:
            self.points[address] = _Point(self, address)

    def disarm(self) -> str:
        """Returns the summary, if anything was traced."""
        if not self.points:
            return ""
        while self.points:
            self.points.popitem()[1].delete()
        summary = binding.call_for_pointer(lib.tpk_private_catcher_summary, self.handle)
        return binding.take_text(summary)

    def judge(self) -> bool:
        """Returns whether the thread is to stay stopped."""
        frame, (pid, thread, _) = gdb.newest_frame(), gdb.selected_thread().ptid
        trap = binding.Trap(thread, frame.pc(), int(frame.read_register("rsp")))
        interest = pid == self.pid and lib.tpk_private_catcher_interest(self.handle, trap)
        if not interest:
            return False
        trap.integers[:] = [int(frame.read_register(name)) % _WORD for name in _INTEGERS]
        if interest == _WANTS_FLOATS:
            registers = [frame.read_register(f"xmm{number}") for number in range(8)]
            trap.floats[:] = [int(register["v2_int64"][0]) % _WORD for register in registers]
        result = binding.Catch()
        session.current().note_running()
        binding.call(
            lib.tpk_private_catcher_stop, self.handle, session.current().handle, trap, result
        )
        self._watch(result.awaited)
        if result.text:
            gdb.write(binding.take_text(result.text))
        if result.arguments:
            self.arguments = binding.take_text(result.arguments)
        return bool(result.arguments)


_catchers: list[Catcher] = []  # At most one.


def command(invocation: ctypes.c_void_p) -> str:
    summary = ""
    while _catchers:
        summary = _catchers[0].disarm() or "Operators will not be traced."
        lib.tpk_private_catcher_free(_catchers.pop().handle)
    if lib.tpk_private_has_option(invocation, b"off"):
        return summary or "No operators were traced."
    catcher = Catcher(invocation)
    try:
        is_armed = catcher.arm()
    except Error:
        lib.tpk_private_catcher_free(catcher.handle)
        raise
    _catchers.append(catcher)
    return "Tracing PyTorch's operators" + ("." if is_armed else ", once they are loaded.")


def _on_objfile(_event: object) -> None:
    # gdb reads the libraries one by one, and that with C++'s exceptions is needed too.
    names = [(objfile.filename or "").rpartition("/")[2] for objfile in gdb.objfiles()]
    if _catchers and any(name.startswith("libstdc++") for name in names):
        try:
            _catchers[0].arm()
        except (gdb.error, Error) as error:
            gdb.write(f"tensor catch has ended: {error}\n")
            lib.tpk_private_catcher_free(_catchers.pop().handle)


def _on_stop(_event: object) -> None:
    if _catchers and _catchers[0].arguments:
        arguments, _catchers[0].arguments = _catchers[0].arguments, ""
        caught.offer(arguments)


def _on_process_gone(_event: object) -> None:
    summary = _catchers[0].disarm() if _catchers else ""
    if summary:
        gdb.write(f"{summary}\n")


gdb.events.new_objfile.connect(_on_objfile)
gdb.events.stop.connect(_on_stop)
gdb.events.exited.connect(_on_process_gone)
gdb.events.clear_objfiles.connect(_on_process_gone)
