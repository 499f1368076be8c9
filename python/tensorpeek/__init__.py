"""tensorpeek from Python: see `tensorpeek.notebook`."""

from __future__ import annotations

import shutil
from pathlib import Path


def program() -> str:
    """The path of the `tensorpeek` program: the one that pip installed, or else one on PATH."""
    bundled = Path(__file__).parent / "prefix/bin/tensorpeek"
    found = str(bundled) if bundled.exists() else shutil.which("tensorpeek")
    if found is None:
        raise FileNotFoundError("the tensorpeek program is not on PATH; `pip install` the checkout")
    return found
