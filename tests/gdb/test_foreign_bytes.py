"""Bytes that are not the debuggee's are never shown as its values."""

import re

import pytest
from harness import DEBIAN_PYTHON, FIXTURES, go, run, start
from postmortem import need_kernel_cores

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "holes"
FIRST_VALUES = {
    "not_dumped": 7,
    "overlong": 44,
    "pool": 21,
    "guarded": 11,
    "before_guard": 31,
    "after_guard": 51,
}
PRINTS = [f"p {name}" for name in (*FIRST_VALUES, "read_only_zeros", "trailing_zeros")]

# Stands in for a catalogue that translates every message, by swapping the case of its letters. Like
# gettext, it translates nothing in the C locale, unless $ALWAYS is set.
TRANSLATOR = r"""
#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
char *gettext(const char *english) {
    if (!getenv("ALWAYS") && strcmp(setlocale(LC_MESSAGES, NULL), "C") == 0)
        return (char *)english;
    char *text = strdup(english);
    for (char *at = text; *at; at++) {
        if (*at == '%')
            at += strcspn(at + 1, " \n");
        else
            *at = isupper(*at) ? tolower(*at) : toupper(*at);
    }
    return text;
}
"""


def translate(gdb):
    library = gdb.home / "translator.so"
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", library, input=TRANSLATOR)
    gdb.env["LD_PRELOAD"] = str(library)


def values(text):
    """Those of a column vector."""
    return [int(number) for number in re.findall(r"\[ *(-?\d+)\]", text.partition(")")[2])]


DOUBTFUL = "zeros that gcore may have made up"


def check_right_or_refused(out):
    for name, first in FIRST_VALUES.items():
        text = out[f"p {name}"]
        if DOUBTFUL not in text:
            assert values(text) == ([] if "not in the core" in text else [*range(first, first + 3)])
    assert values(out["p before_guard"]) == [31, 32, 33]
    assert values(out["p read_only_zeros"]) == values(out["p trailing_zeros"]) == [0, 0, 0]
    assert "device pointer" not in out.text


def test_the_zeros_that_gcore_leaves_after_an_unreadable_page(each_gdb):
    each_gdb.run([*start("holes"), "gcore core"], PROGRAM)
    check_right_or_refused(each_gdb.run(PRINTS, PROGRAM, "core"))


@pytest.mark.parametrize("holes", ["always", "never"])
def test_a_copy_of_such_a_core_marks_the_zeros_that_it_cannot_vouch_for(gdb, holes):
    gdb.run([*start("holes"), "gcore core"], PROGRAM)
    run("cp", f"--sparse={holes}", "--reflink=never", "core", "core-copy", cwd=gdb.home)
    out = gdb.run(PRINTS, PROGRAM, "core-copy")
    check_right_or_refused(out)
    assert DOUBTFUL not in out["p before_guard"]


def test_a_mapping_of_true_zeros_is_shown_from_a_core(each_gdb):
    script = each_gdb.home / "zeros.py"
    script.write_text(
        "import os, signal, torch\n"
        "shared = torch.zeros(1 << 16).share_memory_()\n"
        "open('print.gdb', 'w').write(f'tensor print {shared._cdata}[:3]')\n"
        "os.kill(os.getpid(), signal.SIGTRAP)\n"
    )
    each_gdb.skip_library_symbols().run(["run", "gcore core"], "--args", DEBIAN_PYTHON, script)
    out = each_gdb.run(["source print.gdb"], DEBIAN_PYTHON, "core")
    assert out["source print.gdb"].endswith("[0., 0., 0.]")


def test_a_core_is_checked_whatever_language_gdb_speaks(gdb):
    need_kernel_cores()
    wrapper = "set exec-wrapper prlimit --core=unlimited"
    gdb.run([wrapper, *start("holes"), "signal SIGABRT"], PROGRAM)
    translate(gdb)
    gdb.env["ALWAYS"] = "1"
    climb = "frame function main"
    out = gdb.run([climb, *PRINTS, "frame 100"], PROGRAM, next(gdb.home.glob("core*")))
    assert "nO FRAME" in out["frame 100"]
    check_right_or_refused(out)
    assert "not in the core" in out["p not_dumped"]


def test_a_live_process_reads_alike_in_every_language(gdb, scenes):
    commands = ["break *arguments", "run", "p self", *go("arguments"), "p large", "tensor args"]
    commands += ["up 100", "down 100", "tensor list -limit 0", "tensor report r.html"]
    english = gdb.run(commands, scenes)
    translate(gdb)
    translated = gdb.run(commands, scenes)
    assert "bREAKPOINT" in translated.text
    assert "not initialized yet" in english["p self"]
    for command in ("p self", "p large", "tensor args", "tensor list -limit 0"):
        assert translated[command] == english[command]
    assert "stopped at a breakpoint" in (gdb.home / "r.html").read_text()


def test_a_restored_recording_shows_the_moment_that_is_replayed(newest_gdb):
    record = [*start("holes"), "record full", *go("changed"), "record save log"]
    newest_gdb.run(record, PROGRAM)
    replay = ["record full restore log", "p changing", *go("changed"), "p changing", "p not_dumped"]
    out = newest_gdb.run([*replay, "p $tensor_max(changing)"], PROGRAM)
    assert [values(text) for text in out.all("p changing")] == [[1, 2, 3], [100, 200, 3]]
    assert out["p $tensor_max(changing)"] == "200"
    assert "not in the core" in out["p not_dumped"]


def test_a_live_recording_shows_the_past_when_it_is_reversed(newest_gdb):
    commands = [*start("holes"), "record full", *go("changed"), "p changing", "reverse-continue"]
    out = newest_gdb.run([*commands, "p changing"], PROGRAM)
    assert [values(text) for text in out.all("p changing")] == [[100, 200, 3], [1, 2, 3]]


def test_a_target_that_is_not_known_is_refused(gdb):
    (gdb.home / "trace").write_bytes(b"\x7fTRACE0\nR 10\nstatus 0\n\n\0\0")
    out = gdb.run(["target tfile trace", "tensor print -shape 2 (int *) &main"], PROGRAM)
    assert "cannot tell where gdb's target tfile gets its bytes" in out.text


@pytest.mark.parametrize("source", ["process", "core"])
def test_a_scan_names_the_first_address_that_is_missing(gdb, source):
    commands = ["p/x (long) gap", "tensor stats with_gap", "tensor save with_gap g.npy"]
    out = gdb.run([*start("holes"), *commands, "gcore core"], PROGRAM)
    if source == "core":
        out = gdb.run(commands, PROGRAM, "core")
    for command in commands[1:]:
        assert f"memory at {out[commands[0]]}" in out[command]
