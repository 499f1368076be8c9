"""The probe and its cache for NumPy and OpenCV. PyTorch's are tested in test_origins.py."""

import shutil
import zlib
from pathlib import Path

import pytest
from conftest import installed
from harness import DEBIAN_PYTHON, FIXTURES, ROOT, run, start
from postmortem import peek
from test_libraries import check_matrices

NOTICE = "tensorpeek: probing"
MATRICES = FIXTURES / "matrices-clang-O0"  # Clang only declares cv::Mat, so it needs a layout.
SYSTEM_OPENCV = Path("/usr/lib/x86_64-linux-gnu/libopencv_core.so").resolve()

# It stops with the array's address in a register, and NumPy's own text for the values in a file.
SCRIPT = """
import ctypes, numpy
array = numpy.arange(24, dtype=numpy.int16).reshape(2, 3, 4)[::-1, 1, ::2]
open("expected", "w").write(" ".join(numpy.array2string(array, separator=", ").split()))
open("address", "w").write(str(id(array)))
ctypes.CDLL(None).getpgid(ctypes.c_void_p(id(array)))
"""
STOP = ["break getpgid", "run"]
PRINT = "tensor print (long) $rdi"


def run_numpy(gdb, commands, python=DEBIAN_PYTHON):
    return gdb.run([*STOP, *commands], "--args", python, "-c", SCRIPT)


def assert_shows_the_array(gdb, text):
    assert text.startswith("numpy.ndarray(shape=[2, 2], dtype=int16"), text
    assert " ".join(text.split()).endswith((gdb.home / "expected").read_text())


def members(text):
    return [line for line in text.splitlines() if not line.startswith(("property", "crc32"))]


def edit_layout(path, old, new):
    """Changes a layout file, and gives it the checksum that makes it look undamaged."""
    body = path.read_text().rpartition("crc32 ")[0]
    assert old in body
    body = body.replace(old, new)
    path.write_text(f"{body}crc32 {zlib.crc32(body.encode()):08x}\n")


def python_with_numpy(release):
    return installed("recent", "bin/python") if release == 2 else DEBIAN_PYTHON


@pytest.fixture
def cached_numpy(gdb):
    """The cached layout of Debian's NumPy, in an installation that ships none."""
    gdb.hide_layouts("numpy-*")
    peek(gdb, "layout", "--library", "numpy", DEBIAN_PYTHON)
    (path,) = gdb.cache.glob("tensorpeek/v1/numpy-*/core.layout")
    return path


@pytest.mark.parametrize("release", [1, 2])
def test_an_unknown_numpy_is_probed_once(gdb, release):
    gdb.hide_layouts("numpy-*")
    first = run_numpy(gdb, [PRINT], python_with_numpy(release))
    assert_shows_the_array(gdb, first[PRINT].partition("cancels\n")[2])
    assert first.text.count(f"{NOTICE} the headers of this NumPy build") == 1

    gdb.hide_compilers()
    again = run_numpy(gdb, [PRINT], python_with_numpy(release))
    assert_shows_the_array(gdb, again[PRINT])


def test_a_shipped_layout_needs_no_probe(gdb):
    assert_shows_the_array(gdb, run_numpy(gdb, [PRINT])[PRINT])
    assert not (gdb.cache / "tensorpeek/v1").exists()


def test_an_unknown_opencv_is_probed(gdb):
    gdb.hide_layouts("opencv-*")
    out = gdb.run([*start("opencv"), "p nothing"], MATRICES)
    assert out.text.count(f"{NOTICE} the headers of this OpenCV build") == 1
    assert out["p nothing"].endswith("cv::Mat(shape=[0, 0], dtype=uint8) []")
    gdb.settings.append("tensor probe off")
    check_matrices(gdb, MATRICES)


@pytest.mark.parametrize("name", ["numpy-1", "numpy-2", "opencv-4"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_shipped_layout_is_what_the_probe_gives(gdb, name, compiler):
    library, release = name.split("-")
    place = python_with_numpy(int(release)) if library == "numpy" else "/usr"
    gdb.env["CXX"] = compiler
    probed = peek(gdb, "layout", "--library", library, "-o", "-", place)
    assert members(probed) == members((ROOT / f"layouts/{name}.layout").read_text())


def test_a_core_is_probed_only_when_asked(gdb):
    gdb.hide_layouts("numpy-*")
    live = run_numpy(gdb, ["set tensor probe off", PRINT, "gcore core"])
    assert "no layout for this NumPy build (none is installed for 1); `tensor probe`" in live[PRINT]
    address = (gdb.home / "address").read_text()
    program = [gdb.prefix / "bin/tensorpeek", "print", "--core", gdb.home / "core", address]
    assert "`tensor probe`" in run(*program, env=gdb.env, check=False).stdout

    dead = gdb.run([PRINT, "tensor probe", PRINT], DEBIAN_PYTHON, "core")
    before, after = dead.all(PRINT)
    assert NOTICE not in dead.text
    assert "`tensor probe`" in before
    assert "core       ready" in dead["tensor probe"]
    assert_shows_the_array(gdb, after)
    assert_shows_the_array(gdb, run(*program, env=gdb.env).stdout)


def test_a_damaged_entry_is_made_again(gdb, cached_numpy):
    good = cached_numpy.read_text()
    cached_numpy.write_text(good.replace("data 16", "data 24"))
    assert NOTICE in run_numpy(gdb, [PRINT]).text
    assert cached_numpy.read_text() == good


def test_an_entry_for_another_build_id_is_made_again(gdb, cached_numpy):
    good = cached_numpy.read_text()
    edit_layout(cached_numpy, "property build-id ", "property build-id 00")
    assert NOTICE in run_numpy(gdb, [PRINT]).text
    assert cached_numpy.read_text() == good


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ob_type 8 8", "ob_type 24 8", "this Python's objects have another header"),
        ("bytes . 0 96", "bytes . 0 104", "about the size of numpy.ndarray"),
        ("descr->. 0 96", "descr->. 0 88", "about the size of numpy.dtype"),
    ],
)
def test_a_cached_layout_is_checked_against_the_process(gdb, cached_numpy, old, new, cause):
    edit_layout(cached_numpy, old, new)
    answer = run_numpy(gdb, [PRINT])[PRINT]
    assert answer.startswith("no layout for this NumPy build")
    assert cause in answer
    assert "`tensorpeek layout --force " in answer


def test_a_failed_probe_is_remembered_until_asked_again(gdb):
    gdb.hide_layouts("numpy-*")
    gdb.env["CXX"] = "g++ -include missing.h"
    assert NOTICE in run_numpy(gdb, [PRINT]).text
    del gdb.env["CXX"]
    out = run_numpy(gdb, [PRINT, "tensor probe", PRINT])
    before, after = out.all(PRINT)
    assert NOTICE not in out.text
    assert "its probe failed: missing.h" in before
    assert_shows_the_array(gdb, after)


def test_with_nothing_to_probe(gdb):
    out = gdb.run(["catch syscall exit_group", "run", "tensor probe"], "/bin/true")
    assert "(PyTorch, NumPy, OpenCV) is not among the loaded libraries" in out["tensor probe"]


@pytest.fixture
def own_opencv(gdb):
    """A prefix with a copy of OpenCV's library, and no headers."""
    prefix = gdb.home / "opencv"
    (prefix / "lib").mkdir(parents=True)
    shutil.copy(SYSTEM_OPENCV, prefix / "lib/libopencv_core.so")
    return prefix


def copy_opencv_headers(prefix):
    headers = prefix / "include/opencv4/opencv2"
    shutil.copytree("/usr/include/opencv4/opencv2/core", headers / "core")
    shutil.copy("/usr/include/opencv4/opencv2/opencv_modules.hpp", headers)
    return headers / "core"


def test_opencv_without_its_headers(gdb, own_opencv):
    library = own_opencv / "lib/libopencv_core.so"
    assert "are not installed" in peek(gdb, "layout", library, status=1)
    commands = [f"set environment LD_PRELOAD {library}", *start("opencv"), "p image"]
    out = gdb.run(commands, MATRICES)
    assert "(its release is unknown); a probe needs its headers" in out["p image"]
    assert NOTICE not in out.text


def test_opencv_with_the_headers_of_another_version(gdb, own_opencv):
    version = copy_opencv_headers(own_opencv) / "version.hpp"
    version.write_text(version.read_text().replace("CV_VERSION_MINOR    ", "CV_VERSION_MINOR 9", 1))
    answer = peek(gdb, "layout", "--library", "opencv", own_opencv, status=1)
    assert "the headers are those of another version" in answer


def test_each_build_has_an_entry_of_its_own(gdb, own_opencv):
    copy_opencv_headers(own_opencv)
    library = own_opencv / "lib/libopencv_core.so"
    peek(gdb, "layout", SYSTEM_OPENCV)
    peek(gdb, "layout", library)
    run("touch", "-d", "yesterday", library)
    peek(gdb, "layout", library)
    assert len(list(gdb.cache.glob("tensorpeek/v1/opencv-*/core.layout"))) == 3


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--library eigen", 2, "no library 'eigen'"),
        ("--library python", 2, "--library python needs --dwarf"),
        ("--library numpy --parts autograd", 2, "no part 'autograd'"),
        ("--library numpy --types", 2, "--types does not apply to NumPy"),
        ("--library opencv --abi cxx11 /usr", 2, "--abi does not apply to OpenCV"),
        ("--library numpy /nonexistent", 1, "no NumPy at /nonexistent"),
        ("--library opencv /nonexistent", 1, "name its libopencv_core.so or folder"),
    ],
)
def test_wrong_usage(gdb, arguments, status, words):
    assert words in peek(gdb, "layout", *arguments.split(), status=status)
