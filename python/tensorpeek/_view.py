"""What a cell shows: the frame, and a log beneath it."""

from __future__ import annotations

import html
import re
import time
from typing import Any

_MAX_LOG = 100_000
_REDRAW_SECONDS = 0.2
_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_BOX = "box-sizing: border-box; border: 1px solid #8884; border-radius: 6px"
# Reversed, so that it stays scrolled to its end.
_LOG_STYLE = "display: flex; flex-direction: column-reverse; max-height: 22em; overflow: auto"


def _shell() -> Any:
    try:
        from IPython import get_ipython
    except ImportError:
        return None
    return get_ipython() if hasattr(get_ipython(), "kernel") else None


class View:
    """Each cell gets its own, which its later commands redraw. Outside Jupyter it prints."""

    def __init__(self, height: int) -> None:
        self._height = height
        self._cell: object = None
        self._handles: list[Any] = []
        self._log = ""
        self._drawn_at = 0.0
        self._is_behind = False

    @property
    def is_graphical(self) -> bool:
        return _shell() is not None

    def _draw(self, nth: int, bundle: dict[str, str]) -> None:
        self._handles[nth].update(bundle, raw=True)

    def _enter_cell(self) -> None:
        from IPython.display import display

        cell = _shell().get_parent().get("header", {}).get("msg_id")
        if cell != self._cell or not self._handles:
            self._cell, self._log = cell, ""
            self._handles = [
                display({"text/plain": ""}, raw=True, display_id=True) for _ in range(2)
            ]

    def show_frame(self, page: str, caption: str) -> None:
        """An empty page takes the frame away."""
        self._enter_cell()
        # The sandbox keeps the page's script and styles apart from the notebook's.
        frame = (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: {self._height}px; {_BOX}"'
            f' title="{html.escape(caption)}" srcdoc="{html.escape(page)}"></iframe>'
        )
        self._draw(0, {"text/html": frame, "text/plain": caption} if page else {"text/plain": ""})

    def log(self, text: str, at_once: bool = False) -> None:
        text = _CONTROLS.sub("", text)
        if not self.is_graphical:
            print(text, end="", flush=True)
            return
        self._enter_cell()
        self._log = (self._log + text)[-_MAX_LOG:]
        self._is_behind |= bool(text)
        if self._is_behind and (at_once or time.monotonic() > self._drawn_at + _REDRAW_SECONDS):
            lines = f'<pre style="margin: .5em .8em">{html.escape(self._log)}</pre>'
            block = f'<div style="{_LOG_STYLE}; {_BOX}">{lines}</div>'
            self._draw(1, {"text/html": block, "text/plain": self._log})
            self._drawn_at, self._is_behind = time.monotonic(), False
