"""An inferior as the library sees it. The public methods are the callbacks of tensorpeek.h."""

from __future__ import annotations

import bisect
import ctypes
import os
import re
from typing import Any

import gdb

from . import binding, console, cuda, issued, lent, progress

_TEXT_SECTION = re.compile(
    r"^\s*(0x[0-9a-f]+) - (0x[0-9a-f]+) is \.text(?: in (.*))?$", re.MULTILINE
)
# `info files` puts the core, and then the executable, in these quotes.
_QUOTED_FILE = re.compile(r"^\s*`(.*)', ", re.MULTILINE)
_TARGET_NAME = re.compile(r"^\s+- (\S+)", re.MULTILINE)
_MAPPING = re.compile(rb"^(\w+)-(\w+) (....) [^/\n]*(.*)", re.MULTILINE)
_REMOTE_TARGETS = {"remote", "extended-remote"}
# These supply the bytes of a process or a core, or only pass on those of the target below them.
_KNOWN_TARGETS = {
    *("native", "core", *_REMOTE_TARGETS, "record-full", "record-core", "record-btrace"),
    *("None", "exec", "multi-thread", "cuda", "amd-dbgapi", "rocm"),
}


def _local_path(name: str) -> bytes:
    """Under gdbserver, a local file of that name may do; the library checks that it is equal."""
    return os.fsencode(name[len("target:") :] if name.startswith("target:") else name)


class Target:
    def __init__(self, inferior: gdb.Inferior) -> None:
        self.inferior = inferior
        self.pid = inferior.pid
        self.core: str | None = None
        self.sysroot: str | None = None
        self.is_native = self.is_remote = False
        self.code = range(0)  # The addresses of PyTorch's machine code.
        self._modules: list[tuple[bytes, bytes | None, int]] = []
        self._mappings: list[binding.Mapping] | None = None
        self._mapping_ends: list[int] = []

    def survey(self) -> bool:
        """Looks at what is loaded, and tells whether that has changed."""
        before = self._modules
        # No gdb has an API for the stack of targets, or for load addresses.
        targets = set(_TARGET_NAME.findall(console.output_of("maint print target-stack")))
        files = console.output_of("info files")
        core = _QUOTED_FILE.search(files) if "core" in targets else None
        unknown = targets - _KNOWN_TARGETS
        if unknown or not targets or ("core" in targets and not core):
            name = ", ".join(sorted(unknown or targets))
            raise binding.Error(f"tensorpeek cannot tell where gdb's target {name} gets its bytes")
        self.core = core[1] if core else None
        self.is_native = "native" in targets
        self.is_remote = bool(targets & _REMOTE_TARGETS)
        self.sysroot = os.fsdecode(_local_path(str(gdb.parameter("sysroot") or ""))).rstrip("/")
        debug_files = {
            objfile.owner.filename: _local_path(objfile.filename)
            for objfile in gdb.objfiles()
            if objfile.owner and objfile.filename and objfile.filename not in issued.debug_files
        }
        executable = self.inferior.progspace.filename or ""
        addresses = {executable: 0}
        self.code = range(0)
        for start, end, name in _TEXT_SECTION.findall(files):
            addresses[name or executable] = int(start, 16)
            if re.search(r"/lib(c10|torch_cpu)\.so", name):
                self.code = max(self.code, range(int(start, 16), int(end, 16)), key=len)
        self._modules = [
            (_local_path(name), debug_files.get(name), address)
            for name, address in addresses.items()
        ]
        self.forget_mappings()
        return self._modules != before

    def forget_mappings(self) -> None:
        self._mappings = None

    def threads_are_running(self) -> bool:
        selected = gdb.selected_thread()
        # Listing the threads makes gdb free its frames. Before gdb 13, that crashes it if it is
        # printing a frame's arguments. In all-stop mode one stopped thread answers for all.
        if selected is None or not (selected.is_running() or gdb.parameter("non-stop")):
            return False
        running = [thread for thread in self.inferior.threads() if thread.is_running()]
        if running != [selected]:
            return bool(running)
        # gdb also calls a thread running while it evaluates a breakpoint's condition in it.
        try:
            gdb.selected_frame().pc()
        except gdb.error:
            return True
        return False

    def read(self, space: int, address: int, buffer: int, length: int, origin: Any) -> bool:
        try:
            read = lent.read if lent.is_lent(address) else self.inferior.read_memory
            memory = (cuda.read if space == binding.SPACE_CUDA else read)(address, length)
        except gdb.error:
            return False
        ctypes.memmove(buffer, bytes(memory), length)
        # The library looks into the core itself to see which bytes are really there.
        origin[0] = binding.FROM_CORE if self.core else binding.FROM_PROCESS
        return True

    def has_space(self, space: int) -> bool:
        return space == binding.SPACE_CUDA and not self.core and cuda.has_context()

    def module(self, index: int, module: Any) -> bool:
        if index >= len(self._modules):
            return False
        module[0].path, module[0].debug_path, module[0].text_address = self._modules[index]
        return True

    def _fetch_mappings(self) -> list[binding.Mapping]:
        """Those of a remote process. The library lists those of a local one itself."""
        import tempfile

        with tempfile.NamedTemporaryFile() as copy:
            try:
                console.output_of(f"remote get /proc/{self.pid}/maps {console.quote(copy.name)}")
            except gdb.error:
                return []
            lines = _MAPPING.findall(copy.read())
        return [
            binding.Mapping(
                int(start, 16), int(end, 16), access[:3] != b"---", access[1::2] != b"wp", path
            )
            for start, end, access, path in lines
        ]

    def mapping(self, address: int, mapping: Any) -> bool:
        if self._mappings is None:
            self._mappings = self._fetch_mappings() if self.is_remote else []
            self._mapping_ends = [each.end for each in self._mappings]
        index = bisect.bisect_right(self._mapping_ends, address)
        if index < len(self._mappings):
            mapping[0] = self._mappings[index]
        return index < len(self._mappings)

    def member(self, type_: int, name: bytes, member: Any) -> bool:
        found = lent.member(type_, name.decode())
        if found is not None:
            member[0] = binding.Member(*found)
        return found is not None

    def poll(self, done: int, total: int) -> bool:
        """Running any Python at all lets a pending Ctrl-C be raised."""
        progress.report(done, total)
        return True
