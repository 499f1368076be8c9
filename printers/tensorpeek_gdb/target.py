"""An inferior as the library sees it. The public methods are the callbacks of tensorpeek.h."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any

import gdb

from . import binding, console, cuda, lent, progress

_TEXT_SECTION = re.compile(
    r"^\s*(0x[0-9a-f]+) - (0x[0-9a-f]+) is \.text(?: in (.*))?$", re.MULTILINE
)
_CORE_FILE = re.compile(r"^Local core dump file:\s*`(.*)',\s+file type", re.MULTILINE)
_REMOTE_MAPPING = re.compile(
    r"^\s*0x(\w+)\s+0x(\w+)\s+\w+\s+\w+\s+([r-][w-][x-][ps].*)", re.MULTILINE
)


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
        self._mappings: list[bytes] | None = None
        self._lent_mapping: binding.Mapping | None = None  # It keeps its path alive.

    def survey(self) -> bool:
        """Looks at what is loaded, and tells whether that has changed."""
        before = self._modules
        # No gdb has an API that gives load addresses.
        files = console.output_of("info files")
        core = _CORE_FILE.search(files)
        self.core = core.group(1) if core else None
        self.is_native = "\nNative process" in "\n" + files
        self.is_remote = re.search(r"^(Extended r|R)emote ", files, re.MULTILINE) is not None
        self.sysroot = os.fsdecode(_local_path(str(gdb.parameter("sysroot") or ""))).rstrip("/")
        debug_files = {
            objfile.owner.filename: _local_path(objfile.filename)
            for objfile in gdb.objfiles()
            if objfile.owner is not None and objfile.filename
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

    def _list_mappings(self) -> list[bytes]:
        """Lines that begin as those of /proc/PID/maps do."""
        try:
            if self.is_native:
                with open(f"/proc/{self.pid}/maps", "rb") as file:
                    return file.read().splitlines()
            text = "" if self.core else console.output_of("info proc mappings")
        except (OSError, gdb.error):
            return []
        return [os.fsencode(f"{a}-{b} {rest}") for a, b, rest in _REMOTE_MAPPING.findall(text)]

    def mapping(self, address: int, mapping: Any) -> bool:
        if self._mappings is None:
            self._mappings = self._list_mappings()
        # A search, since parsing every line at every stop would slow stepping down.
        low, high = 0, len(self._mappings)
        while low < high:
            middle = (low + high) // 2
            span, access = self._mappings[middle].split(None, 2)[:2]
            start, end = (int(number, 16) for number in span.split(b"-"))
            if end <= address:
                low = middle + 1
            else:
                _, slash, path = self._mappings[middle].partition(b"/")
                self._lent_mapping = mapping[0] = binding.Mapping(
                    start, end, not access.startswith(b"---"), access[1::2] != b"wp", slash + path
                )
                high = low if start <= address else middle
        return low < len(self._mappings)

    def member(self, type_: int, name: bytes, member: Any) -> bool:
        found = lent.member(type_, name.decode())
        if found is not None:
            member[0] = binding.Member(*found)
        return found is not None

    def poll(self, done: int, total: int) -> bool:
        """Running any Python at all lets a pending Ctrl-C be raised."""
        progress.report(done, total)
        return True
