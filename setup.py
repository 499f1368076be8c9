"""For pip: runs `make install` into the Python package. `make wheel` bundles libraries."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

try:
    from setuptools.command.bdist_wheel import bdist_wheel
except ImportError:
    from wheel.bdist_wheel import bdist_wheel


class BuildWithMake(build_py):
    def run(self) -> None:
        super().run()
        others = '[ "$DEP_LIBS" ] || pkg-config --exists libdw libelf zlib jansson minizip'
        zydis = "echo '#include <Zydis/Zydis.h>' | ${CC:-cc} $CFLAGS -E - >/dev/null"
        if subprocess.run(f"{others} && {zydis}", shell=True).returncode:
            raise SystemExit(
                "tensorpeek needs make, gcc, pkg-config, libdw-dev, zlib1g-dev, libjansson-dev,"
                " libminizip-dev and libzydis-dev to build"
            )
        prefix = Path(self.build_lib, "tensorpeek/prefix").resolve()
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory() as work:
            settings = [f"BUILD={work}/build", f"DESTDIR={work}", "prefix=/stage", "CONFIG="]
            settings += [f"CFLAGS={os.environ.get('CFLAGS', '-O2')}"]
            subprocess.check_call(["make", "-s", f"-j{os.cpu_count()}", "install", *settings])
            # A wheel has no links, and its place is not known in advance.
            unwanted = ("__pycache__", "pkgconfig", "man", "*.so", "libtensorpeek.so.*.*")
            shutil.copytree(f"{work}/stage", prefix, ignore=shutil.ignore_patterns(*unwanted))


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    version=re.findall(r"^VERSION := (.*)", Path("Makefile").read_text(), re.MULTILINE)[0],
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithMake, "bdist_wheel": WheelForAnyPython},
    options={"build": {"build_base": "build/python"}},
)
