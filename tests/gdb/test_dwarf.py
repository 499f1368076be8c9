"""The resolver on every flavour of debug info, through a PyTorch with reordered members."""

import shutil
import socket

import pytest
from harness import BUILD, SOURCES, run, start

MATRIX = "Tensor(shape=[3, 2], dtype=float64, strides=[1, 3])\n[[1., 4.],\n [2., 5.],\n [3., 6.]]"


def build(folder, compiler, flags=""):
    """The classes are defined in libc10.so, whose first unit only declares them."""
    compile_ = [compiler, "-std=c++17", "-g", "-fPIC", *flags.split()]
    (folder / "first.cpp").write_text("namespace c10 { struct TensorImpl; TensorImpl *first; }")
    shutil.copy(SOURCES / "miniature.cpp", folder / "TensorImpl.cpp")
    run(*compile_, "-DLIBRARY", "-c", "first.cpp", "TensorImpl.cpp", cwd=folder)
    run(*compile_, "-shared", "first.o", "TensorImpl.o", "-o", "libc10.so", cwd=folder)
    run(
        *(compiler, "-std=c++17", "-g", SOURCES / "miniature.cpp", "-o", "miniature"),
        *("-L.", "-lc10", "-Wl,-rpath,$ORIGIN"),
        cwd=folder,
    )


def show(gdb, *settings):
    gdb.hide_layouts()
    gdb.hide_compilers()
    commands = [*settings, *start("main"), "p matrix", "tensor info -json matrix"]
    return gdb.run([*commands, "p new_dtype", "p new_kind"], "miniature")


def check(out):
    assert out["p matrix"] == MATRIX
    info = out.json("tensor info -json matrix")
    assert (info["layout_origin"], info["version"], info["offset"]) == ("DWARF", 42, 1)


def resolve(path):
    return run(BUILD / "bin/tensorpeek", "layout", "--dwarf", path, check=False)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("flags", ["", "-O2 -gz=zlib", "-fdebug-types-section", "-gsplit-dwarf"])
@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_flavours(gdb, compiler, version, flags):
    build(gdb.home, compiler, f"{version} {flags}")
    check(show(gdb))


@pytest.mark.parametrize(
    "flavour",
    [
        ("clang++", "-gdwarf-5 -gsplit-dwarf -fdebug-types-section"),
        ("g++", "-gz=zlib-gnu"),
        ("g++", "-gdwarf-2"),
    ],
    ids=" ".join,
)
def test_rarer_flavours_resolve_alike(tmp_path, flavour):
    build(tmp_path, flavour[0])
    plain = resolve(tmp_path / "libc10.so").stdout
    assert "bits sizes_strides_policy_ 191 2" in plain
    build(tmp_path, *flavour)
    assert resolve(tmp_path / "libc10.so").stdout == plain


def test_what_is_newer_than_we_are_is_named_not_decoded(gdb):
    build(gdb.home, "g++")
    out = show(gdb)
    assert out["p new_dtype"].endswith(
        "dtype=mystery, strides=[1, 3]) <mystery values are not decoded>"
    )
    assert out["p new_kind"].startswith("Tensor(shape=[3, 2], dtype=float64, kind=novelty) <")


def test_separate_debug_files(gdb):
    home = gdb.home
    build(home, "g++", "-Wl,--build-id=0x1234abcd")
    run("objcopy", "--only-keep-debug", "libc10.so", "c10.debug", cwd=home)
    run("objcopy", "--strip-debug", "--add-gnu-debuglink=c10.debug", "libc10.so", cwd=home)
    check(show(gdb))
    assert "c10::TensorImpl" in resolve(home / "libc10.so").stdout

    by_id = home / "debug/.build-id/12/34abcd.debug"
    by_id.parent.mkdir(parents=True)
    (home / "c10.debug").rename(by_id)
    check(show(gdb, f"set debug-file-directory {home}/debug"))

    other = home / "other"
    other.mkdir()
    build(other, "g++")
    run("objcopy", "--only-keep-debug", other / "libc10.so", home / "c10.debug")
    assert "has no debug info" in resolve(home / "libc10.so").stdout


def test_dwz(gdb):
    home = gdb.home
    build(home, "g++")
    shutil.copy(home / "libc10.so", home / "twin.so")
    run("dwz", "-m", "common.debug", "libc10.so", "twin.so", cwd=home)
    check(show(gdb))
    shutil.copy(home / "miniature", home / "common.debug")
    assert "dwz file" in resolve(home / "libc10.so").stdout


def test_a_missing_dwo_is_named(gdb):
    build(gdb.home, "g++", "-gsplit-dwarf")
    (gdb.home / "TensorImpl.dwo").unlink()
    assert "TensorImpl.dwo is missing" in show(gdb)["p matrix"]


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_gccs_type_units_in_a_dwo_are_read_or_named(tmp_path, version):
    """GCC gives each its own section of the same name, and libdw reads only the first."""
    build(tmp_path, "g++", f"{version} -gsplit-dwarf -fdebug-types-section")
    done = resolve(tmp_path / "libc10.so")
    assert ("TensorImpl.dwo" if done.returncode else "numel_") in done.stdout


def test_zstd_is_read_or_named(tmp_path):
    build(tmp_path, "g++")
    run("objcopy", "--compress-debug-sections=zstd", tmp_path / "libc10.so")
    done = resolve(tmp_path / "libc10.so")
    assert ("zstd" if done.returncode else "c10::TensorImpl") in done.stdout


def test_no_debuginfod_request_is_made(tmp_path, monkeypatch):
    build(tmp_path, "g++")
    run("strip", "--strip-debug", tmp_path / "libc10.so")
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        assert "has no debug info" in resolve(tmp_path / "libc10.so").stdout
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
