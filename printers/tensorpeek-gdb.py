"""Source this file in gdb to print tensors: `source /path/to/tensorpeek-gdb.py`."""


def _load_tensorpeek() -> None:
    import os
    import sys

    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path.insert(0, folder)
    try:
        # Importing registers everything, so a second `source` changes nothing.
        import tensorpeek_gdb  # noqa: F401
    finally:
        sys.path.remove(folder)


_load_tensorpeek()
del _load_tensorpeek
