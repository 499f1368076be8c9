"""Runs the tensorpeek program."""

from __future__ import annotations

from . import binding, installed


def run(arguments: list[str], with_errors: bool = True) -> tuple[bool, str]:
    """Whether it succeeded, and what it printed."""
    import subprocess  # Which is slow to load, and seldom needed.

    try:
        child = subprocess.Popen(
            [binding.installed_path(installed.PROGRAM), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if with_errors else subprocess.DEVNULL,
        )
    except OSError as error:
        return False, f"tensorpeek: {error}\n"
    try:
        while True:
            try:
                # In short waits, since gdb's own signal handler does not end a long one.
                output = child.communicate(timeout=0.1)[0]
                return child.returncode == 0, binding.decode(output)
            except subprocess.TimeoutExpired:
                continue
    finally:
        child.terminate()
        child.wait()
