"""Makes a manylinux wheel of a plain one. Run it with the Python of `tools/make-env manylinux`.

    bundle.py POLICY WHEEL FOLDER

auditwheel checks the wheel and copies libraries into it. This adds what auditwheel does not:
private names for their symbols, and their licences.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

TOOLCHAIN = Path(sys.prefix)
SYMBOL_PREFIX = "tensorpeek_"
NOTICE = f"""\
tensorpeek.libs holds these libraries. Their code is unchanged. Their file names have a hash added,
and their symbols begin with `{SYMBOL_PREFIX}`. Another build can take the place of one, once
`patchelf --rename-dynamic-symbols` has given it the same names.
"""


def run(*command: str | Path) -> str:
    env = {**os.environ, "PATH": f"{TOOLCHAIN}/bin:{os.environ['PATH']}"}
    env.pop("LD_LIBRARY_PATH", None)
    return subprocess.check_output(command, env=env, text=True)


def exported(library: Path) -> set[str]:
    with library.open("rb") as file:
        return {
            symbol.name
            for symbol in ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
            if isinstance(symbol["st_shndx"], int) and symbol["st_info"]["bind"] != "STB_LOCAL"
        }


def rename_symbols(libraries: list[Path], users: list[Path], table: Path) -> None:
    """The loader looks for a symbol in gdb's libraries first, whatever ours are called.

    gdb's libdw would serve the calls that it knows and ours the rest, on the same structures.
    """
    names = sorted(set().union(*map(exported, libraries)))
    table.write_text("".join(f"{name} {SYMBOL_PREFIX}{name}\n" for name in names))
    for file in (*libraries, *users):
        run("patchelf", "--rename-dynamic-symbols", table, file)


def origin(name: str) -> tuple[str, list[Path]]:
    """Where the library with this file name comes from, and the files with its licence."""
    for record in TOOLCHAIN.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if f"lib/{name}" in package["files"]:
            info = Path(package["extracted_package_dir"], "info")
            if not info.exists():
                sys.exit(f"micromamba's cache has lost the licence of {name}: delete {TOOLCHAIN}")
            notices = sorted(path for path in info.glob("licenses/**/*") if path.is_file())
            if "LGPL-3" in package["license"]:  # It is a supplement to the GPL.
                notices.append(Path("/usr/share/common-licenses/GPL-3"))
            home = json.loads((info / "about.json").read_text())["home"]
            release = "{name} {version} {build}".format(**package)
            return f"conda-forge's {release}; {package['license']}; source at {home}", notices
    owner = run("dpkg-query", "--search", f"*/{name}").partition(":")[0]
    release = run("dpkg-query", "--show", "--showformat=${Package} ${Version}", owner)
    return f"Debian's {release}", [Path("/usr/share/doc", owner, "copyright")]


def add_licences(libraries: list[Path], folder: Path) -> None:
    lines = [NOTICE]
    for library in libraries:
        name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name)
        source, notices = origin(name)
        if not notices:
            sys.exit(f"{name} comes with no licence")
        own = folder / re.split("[-.]", name)[0]
        own.mkdir(parents=True)
        for notice in notices:
            shutil.copyfile(notice, own / notice.name)
        lines.append(f"{name}: {source}")
    (folder / "NOTICE").write_text("\n".join(lines) + "\n")


def main(policy: str, plain: str, folder: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        run("auditwheel", "repair", "--plat", policy, "--only-plat", "-w", work, plain)
        (repaired,) = work.glob("*.whl")
        run("wheel", "unpack", "--dest", work / "tree", repaired)
        (tree,) = (work / "tree").iterdir()
        libraries = sorted((tree / "tensorpeek.libs").iterdir())
        prefix = tree / "tensorpeek/prefix"
        users = [*prefix.glob("bin/*"), *prefix.glob("lib/*.so.*")]
        rename_symbols(libraries, users, work / "symbols")
        (metadata,) = tree.glob("*.dist-info")
        add_licences(libraries, metadata / "licenses")
        os.makedirs(folder, exist_ok=True)
        run("wheel", "pack", "--dest-dir", folder, tree)
        print(run("auditwheel", "show", Path(folder, repaired.name)), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
