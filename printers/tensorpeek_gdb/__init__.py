"""The gdb side of tensorpeek: what only gdb's Python API can do. libtensorpeek does the rest.

`register`, `lookup`, `commands` and `settings` load at gdb's start, so they import the other
modules only when a tensor is first shown.
"""
