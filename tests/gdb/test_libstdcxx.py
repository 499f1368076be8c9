"""The system's libstdc++ printers, in a gdb that does not load them by itself."""

import pytest
from harness import FIXTURES, start

pytestmark = pytest.mark.library_symbols(False)


def test_they_load_without_warnings(newest_gdb):
    # Python warns about their string escapes only as it compiles them.
    newest_gdb.env["PYTHONPYCACHEPREFIX"] = str(newest_gdb.home / "no-bytecode")
    out = newest_gdb.run([*start("glance"), "p batch"], FIXTURES / "glance-gcc-O0")
    assert out["p batch"].startswith("std::vector of length 2")
    assert "SyntaxWarning" not in out.text
