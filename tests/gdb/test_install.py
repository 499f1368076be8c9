"""make install, the tarball, and the tensorpeek program."""

import re
import shutil

import pytest
from conftest import gdb_for, installed
from harness import BUILD, DEBIAN_PYTHON, ROOT, Gdb, run, start
from postmortem import PROGRAM


def files_under(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A repository of the files as they are now."""
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    checkout = tmp_path / "checkout"
    at_top = shutil.ignore_patterns(".git", ".*_cache", "build", "config.mak")

    def ignored(folder, names):
        return at_top(folder, names) if folder == str(ROOT) else []

    shutil.copytree(ROOT, checkout, ignore=ignored)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=checkout)
    return checkout


@pytest.mark.parametrize(
    ("source", "which_gdb"),
    [
        ("checkout", "system-gdb"),
        ("checkout", "newest-gdb"),
        pytest.param("git URL", "newest-gdb", marks=pytest.mark.slow),
        ("wheel", "newest-gdb"),
    ],
)
def test_pip_install(checkout, source, which_gdb, scenes, monkeypatch, request, tmp_path):
    gdb = gdb_for(request, tmp_path, which_gdb)
    home = gdb.home
    monkeypatch.setenv("CFLAGS", "-O0")
    # The dependencies come from an environment that has them, so that this needs no network.
    run(DEBIAN_PYTHON, "-m", "venv", "--system-site-packages", "--without-pip", home / "my venv")
    python, program = home / "my venv/bin/python", home / "my venv/bin/tensorpeek"
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    what = f"git+file://{checkout}" if source == "git URL" else checkout
    if source == "wheel":
        run(python, "-m", "pip", "wheel", *offline, checkout, "-w", home)
        (what,) = home.glob("tensorpeek-*-py3-none-linux_*.whl")
    run(python, "-m", "pip", "install", *offline, what)
    shutil.rmtree(checkout)

    env = dict(gdb.env)
    commands = [
        word for each in (*start("arguments"), "p self", "gcore core") for word in ("-ex", each)
    ]
    text = run(program, "gdb", "-batch", *commands, scenes, env=env, cwd=home).stdout
    assert "$1 = Tensor(shape=[4], dtype=float64) [1., 2., 3., 4.]" in text
    assert "[1000, 1000]" in run(program, "list", "--core", "core", env={}, cwd=home).stdout
    assert (home / "my venv/share/man/man1/tensorpeek.1").exists()

    env["PYTHONPATH"] = str(next(installed("notebook", "lib").glob("python3*/site-packages")))
    script = "from tensorpeek import notebook\n"
    script += f"print(notebook.open_core({str(scenes)!r}, 'core').array('self'))"
    assert run(python, "-c", script, env=env, cwd=home).stdout.endswith("[1. 2. 3. 4.]\n")

    calling = ["-ex", "start", "-ex", 'p *("copied" + 1)']
    gdb.guard.check()
    run(program, "gdb", "-batch", *calling, scenes, env=env, cwd=home, check=False)
    with pytest.raises(AssertionError, match="gdb called a function"):
        gdb.guard.check()


def test_tarball_configure_install_and_uninstall(checkout, tmp_path, scenes, monkeypatch):
    run("make", "dist", cwd=checkout)
    run("tar", "xf", next(checkout.glob("*.tar.gz")), cwd=tmp_path)
    source = next(tmp_path.glob("tensorpeek-*"))
    stage = tmp_path / "stage dir"
    run("./configure", "--prefix=/opt/t", "--libdir=/opt/t/lib/triplet", "CFLAGS=-O0", cwd=source)
    run("make", "install", f"DESTDIR={stage}", cwd=source)
    shutil.rmtree(source / "build")

    prefix = stage / "opt/t"
    out = Gdb(tmp_path, prefix=prefix).run([*start("arguments"), "p self"], scenes)
    assert out["p self"].endswith("[1., 2., 3., 4.]")

    monkeypatch.setenv("PKG_CONFIG_PATH", str(prefix / "lib/triplet/pkgconfig"))
    flags = run("pkg-config", "--cflags", "--libs", "tensorpeek").stdout.split()
    assert flags == ["-I/opt/t/include", "-L/opt/t/lib/triplet", "-ltensorpeek"]
    client = "#include <tensorpeek.h>\n#include <stdio.h>\nint main(void) { puts(tpk_version()); }"
    flags = [flag.replace("/opt/t", str(prefix)) for flag in flags]
    run("cc", "-std=c99", "-pedantic-errors", "-xc", "-", *flags, input=client, cwd=tmp_path)
    version = run(tmp_path / "a.out", env={"LD_LIBRARY_PATH": str(prefix / "lib/triplet")}).stdout
    assert run(prefix / "bin/tensorpeek", "--version").stdout == f"tensorpeek {version}"

    run(
        "cc",
        "-Wall",
        "-Wextra",
        "-Werror",
        source / "examples/peek.c",
        *flags,
        "-lelf",
        cwd=tmp_path,
    )
    script = "import os, torch; t = torch.eye(1); os.system(f'./a.out {os.getpid()} {id(t)}')"
    shown = run(
        DEBIAN_PYTHON,
        "-c",
        script,
        env={"LD_LIBRARY_PATH": str(prefix / "lib/triplet")},
        cwd=tmp_path,
    )
    assert shown.stdout == "Tensor(shape=[1, 1], dtype=float32) [[1.]]\n"

    assert files_under(stage)
    run("make", "uninstall", f"DESTDIR={stage}", cwd=source)
    assert files_under(stage) == []


def test_the_library_exports_the_header_and_nothing_else():
    listing = run("nm", "-D", "--defined-only", BUILD / "lib/libtensorpeek.so").stdout
    exported = dict(re.findall(r" T (\w+)@@(\S+)", listing))
    assert len(exported) == listing.count(" T ")
    declared = set(re.findall(r"\b(tpk_\w+)\(", (ROOT / "include/tensorpeek.h").read_text()))
    assert "tpk_version" in declared
    assert {name for name, node in exported.items() if node != "TENSORPEEK_PRIVATE"} == declared


def run_setup(gdb, *options):
    return run(PROGRAM, "setup", *options, env=gdb.env, check=False)


def loads_printers(gdb):
    answer = run(gdb.program, "-batch", "-ex", "help tensor", env=gdb.env, check=False).stdout
    return answer.startswith("Examine tensors")


@pytest.mark.parametrize(
    "before",
    [
        None,
        b"",
        b"set height 0\n",
        b"set height 0",
        b"# \xe9\r\nset height 0\r\n",
        b"#\r\n#",
        b"#\r",
    ],
)
def test_setup_is_idempotent_and_undone_exactly(gdb, before):
    init = gdb.home / ".gdbinit"
    if before is not None:
        init.write_bytes(before)
        init.chmod(0o640)
    assert not loads_printers(gdb)
    run_setup(gdb)
    once = init.read_bytes()
    run_setup(gdb)
    assert init.read_bytes() == once
    assert loads_printers(gdb)
    run_setup(gdb, "--undo")
    assert (init.read_bytes() if init.exists() else None) == before
    assert before is None or init.stat().st_mode & 0o777 == 0o640


def test_setup_edits_the_file_that_gdb_reads_and_keeps_a_link(gdb):
    real = gdb.home / "dotfiles-gdbinit"
    real.write_text("set height 0\n")
    link = gdb.home / ".config/gdb/gdbinit"
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    run_setup(gdb)
    assert link.is_symlink()
    assert not (gdb.home / ".gdbinit").exists()
    assert loads_printers(gdb)
    real.write_text(real.read_text().replace("# <<<", "set tensor precision 2\n# <<<") + "# end\n")
    run_setup(gdb, "--undo")
    assert real.read_text() == "set height 0\nset tensor precision 2\n# end\n"


def test_setup_leaves_a_broken_block_alone(gdb):
    init = gdb.home / ".gdbinit"
    init.write_text("# >>> tensorpeek >>>\nset height 0\n")
    assert run_setup(gdb, "--undo").returncode == 1
    assert init.read_text() == "# >>> tensorpeek >>>\nset height 0\n"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "usage"),
        (["help", "layout"], 0, "--parts"),
        (["frobnicate"], 2, "no command"),
        (["layout", "--parts", "kernel"], 2, "no part 'kernel'"),
        (["layout", "/nonexistent"], 1, "no PyTorch at /nonexistent"),
        (["layout", "--dwarf", __file__], 1, "not an ELF file"),
    ],
)
def test_the_program_explains_itself(arguments, status, words):
    done = run(PROGRAM, *arguments, check=False)
    assert (done.returncode, words in done.stdout) == (status, True), done.stdout
