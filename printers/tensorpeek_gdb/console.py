"""Reading what gdb's own commands print, for the facts that its Python API lacks."""

from __future__ import annotations

import locale

import gdb


def quote(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def output_of(command: str) -> str:
    """What a command prints, untranslated whatever the user's language is."""
    gdb.flush()  # Or some gdbs capture the half line that `print` has written, and so lose it.
    language = locale.setlocale(locale.LC_MESSAGES)
    try:
        locale.setlocale(locale.LC_MESSAGES, "C")
        text = gdb.execute(command, to_string=True)
        if text.startswith('~"'):  # Under MI, newer gdbs capture its records in place of the text.
            text = gdb.execute(f"interpreter-exec console {quote(command)}", to_string=True)
        return text
    finally:
        locale.setlocale(locale.LC_MESSAGES, language)
