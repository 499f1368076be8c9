"""What the printers have handed to gdb so far, which changes what `lookup` must recognise."""

from __future__ import annotations

HANDLE_TAG = 0x7E57  # The top 16 bits of a word that `handles` made; no address has them.

has_handles = False
# Once an IDE has been shown a Python object that is an array; see printer.PlainObject.
has_python_tree = False
# The paths of the debug info that we have written for PyTorch's libraries.
debug_files: set[str] = set()
# The nodes that $tensor_slice has given, which stand alone and are not rows under a tensor.
watched_slices: set[object] = set()
