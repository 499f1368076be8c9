"""What the tests of the written debug info ask of a release, through binutils."""

import json
import re
from pathlib import Path

from harness import BUILD, run

PROGRAM = BUILD / "bin/tensorpeek"


def libtorch_cpu(python):
    script = "import importlib.util as u; print(u.find_spec('torch').origin)"
    return (Path(run(python, "-c", script).stdout.strip()).parent / "lib/libtorch_cpu.so").resolve()


def include_folder(library):
    return next(each / "include" for each in library.parents if (each / "include/ATen").exists())


def write_debug_info(gdb, library):
    return json.loads(run(PROGRAM, "debug-info", "--json", library, env=gdb.env).stdout)


def defined_functions(library):
    """The address of each, by its mangled name."""
    listing = run("nm", "-D", "--defined-only", library).stdout
    listing += run("nm", "--defined-only", library).stdout
    found = re.findall(r"^(\w+) [TtWw] (_ZNK?(?:2at|5torch8autograd)\w+)$", listing, re.MULTILINE)
    return {name: int(address, 16) for address, name in found}


def described_functions(path):
    """The parameters' names of each function in a written file, by its mangled name."""
    dump = run("readelf", "--debug-dump=info", path).stdout
    return {
        re.search(r"DW_AT_linkage_name: (\S+)", entry)[1]: re.findall(
            r"DW_TAG_formal_parameter\)\n.*: (\w+)", entry
        )
        for entry in dump.split("(DW_TAG_subprogram)")[1:]
    }
