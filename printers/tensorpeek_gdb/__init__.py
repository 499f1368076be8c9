"""The gdb side of tensorpeek: what only gdb's Python API can do. libtensorpeek does the rest.

`register` and what it imports load at gdb's start, so they import the other
modules only when a tensor is first shown.
"""
