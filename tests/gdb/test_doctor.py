"""tensorpeek doctor, on set-ups and git repositories that are really broken."""

import json
import os
import shutil

import pytest
from harness import run, start
from postmortem import PROGRAM, peek

pytestmark = pytest.mark.library_symbols(False)


def examine(gdb, *arguments, before=(), cwd=None):
    done = run(
        *before,
        PROGRAM,
        "doctor",
        "--json",
        *arguments,
        env=gdb.env,
        cwd=cwd or gdb.home,
        check=False,
    )
    report = json.loads(done.stdout)
    assert report["checks"]
    assert done.returncode == (report["failed"] > 0)
    assert all(check["cure"] for check in report["checks"] if check["status"] != "ok")
    return report["checks"]


def of(checks, subject):
    return " | ".join(
        f"{each['status']}: {each['finding']}: {each['cure']}"
        for each in checks
        if each["check"] == subject
    )


def test_gdb_and_its_init_files(gdb):
    def printers(**options):
        return of(examine(gdb, "/usr", **options), "printers")

    assert printers().startswith("warn")
    project = gdb.home / "project"
    project.mkdir()
    (project / ".gdbinit").write_text(f"source {gdb.prefix}/share/tensorpeek/tensorpeek-gdb.py\n")
    assert f"add-auto-load-safe-path {project}/.gdbinit" in printers(cwd=project)
    (gdb.home / ".gdbinit").write_text("source /moved/tensorpeek-gdb.py\n")
    assert printers().startswith("fail")
    (gdb.home / ".gdbinit").unlink()
    peek(gdb, "setup")
    assert printers().startswith("ok")

    gdb.env["TENSORPEEK_GDB"] = "/no/gdb"
    assert of(examine(gdb, "/usr"), "gdb").startswith("fail: cannot run /no/gdb")
    gdb.env["TENSORPEEK_GDB"] = str(gdb.home / "without-python")
    (gdb.home / "without-python").write_text('#!/bin/sh\nPYTHONHOME=/none exec gdb "$@"\n')
    (gdb.home / "without-python").chmod(0o755)
    assert of(examine(gdb, "/usr"), "gdb").startswith("fail")


def test_ptrace_and_cores(gdb):
    traced = examine(gdb, "/usr", before=["strace", "-f", "-o", "/dev/null"])
    assert of(traced, "ptrace").startswith("fail")
    checks = examine(gdb, "/usr", before=["prlimit", "--core=0:"])
    assert "ulimit -c unlimited" in of(checks, "cores")
    assert not of(checks, "ptrace").startswith("fail")
    unfiltered = ["sh", "-c", 'echo 0x32 > /proc/self/coredump_filter; exec "$@"', "sh"]
    assert "fail: coredump_filter 0x32 leaves out the heap" in of(
        examine(gdb, "/usr", before=unfiltered), "cores"
    )


def test_where_the_layout_comes_from(gdb, recent_python):
    checks = examine(gdb, recent_python)
    ask = "import importlib.metadata as m; print(*m.version('torch').split('.')[:2], sep='.')"
    release = run(recent_python, "-c", ask).stdout.strip()
    assert f"release {release}, cxx11 ABI" in of(checks, "pytorch")
    assert (of(checks, "debug info")[:8], of(checks, "layout")[:11]) == ("ok: none", "ok: shipped")

    nightly = gdb.home / "torch"
    (nightly / "lib").mkdir(parents=True)
    shutil.copy("/usr/lib/x86_64-linux-gnu/libc10.so", nightly / "lib")
    (nightly / "version.py").write_text("__version__ = '1.13.0.dev1'\n")
    assert "headers for a probe are not installed" in of(examine(gdb, nightly), "layout")
    (nightly / "include/c10").mkdir(parents=True)
    (nightly / "include/c10/core").symlink_to("/usr/include/c10/core")
    assert of(examine(gdb, nightly), "layout").startswith(
        "warn: none is shipped (it is a pre-release"
    )
    peek(gdb, "layout", "-parts", "core", nightly)
    assert of(examine(gdb, nightly), "layout").startswith("ok: from an earlier probe")
    assert of(examine(gdb, "/nowhere"), "pytorch").startswith("fail")


def test_inside_gdb(each_gdb, scenes):
    program = shutil.copy(scenes, each_gdb.home)
    (each_gdb.home / f"{scenes.name}-gdb.py").write_text("")
    commands = [
        "disable pretty-printer global tensorpeek;lists",
        "tensor doctor -json",
        "tensor doctor",
    ]
    out = each_gdb.run([*start("arguments"), *commands], program)
    checks = out.json(commands[1])["checks"]
    assert "disabled: lists" in of(checks, "printers")
    assert f"add-auto-load-safe-path {program}-gdb.py" in of(checks, "printers")
    assert "release 1.13" in of(checks, "pytorch")
    assert "ok    layout       shipped" in out["tensor doctor"]


class Checkout:
    """A small project with a submodule, which has one of its own."""

    def __init__(self, gdb):
        self.gdb, self.path = gdb, gdb.home / "my pytorch"
        settings = (
            "[user]\nname = test\nemail = test@localhost\n[protocol 'file']\nallow = always\n"
        )
        (gdb.home / ".gitconfig").write_text(settings.replace("'", '"'))
        self.sh(
            """
            make() { git init -q $1; cd $1; echo 1 > code.c; }
            commit() { git add .; git commit -qm "$1"; }
            (make inner; commit one)
            (make fmt; git submodule add -q "$HOME/inner" inner; commit one
             echo 2 | tee code.c > new.c; commit two)
            (make origin; git submodule add -q "$HOME/fmt" third_party/fmt
             echo 'cmake_minimum_required(VERSION 3.10)' > CMakeLists.txt
             echo 'project(torch C CXX)' >> CMakeLists.txt
             commit one)
            git clone -q --recursive origin 'my pytorch'
            """,
            gdb.home,
        )

    def sh(self, script, cwd=None):
        run("bash", "-ec", script, env=self.gdb.env, cwd=cwd or self.path)

    def state(self):
        return {path: path.lstat().st_mtime_ns for path in self.gdb.home.rglob("*")}

    def failures_beside_the_toolchain(self):
        """Building its hello-worlds takes seconds, so here it fails at once."""
        folder, path = self.gdb.home / "broken", self.gdb.env["PATH"]
        if not folder.exists():
            folder.mkdir()
            for name in ("cc", "c++", "cmake"):
                (folder / name).symlink_to("/bin/false")
        self.gdb.env["PATH"] = f"{folder}:{path}"
        failures = self.failures()
        self.gdb.env["PATH"] = path
        return [each for each in failures if each["check"] not in ("compiler", "cmake")]

    def failures(self):
        before = self.state()
        checks = examine(self.gdb, "--source", self.path)
        assert self.state() == before
        return [each for each in checks if each["status"] == "fail"]


FMT = "cd third_party/fmt;"
DECLARE = "git config --file .gitmodules"
CERTIFICATE = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes"
CERTIFICATE += " -subj /CN=t -keyout ../key -out ../new.pem;"
EXPIRED = "openssl x509 -in ../new.pem -signkey ../key -days -1 -out ../old.pem;"
CONFIGURE = "cmake -S . -B build -DCMAKE_BUILD_TYPE="
# What breaks it, the words that name the fault, and whether the cure deletes work.
BREAKAGES = [
    ("git submodule deinit -f third_party/fmt", "third_party/fmt is empty", False),
    ("rm -r third_party/fmt/*", "third_party/fmt is empty", False),
    (f"{FMT} git submodule deinit -f inner", "third_party/fmt/inner is empty", False),
    (f"{FMT} git checkout -q HEAD~", "third_party/fmt is out of step", False),
    (f"{FMT} git checkout -q HEAD~; echo 3 > code.c", "third_party/fmt is out of step", True),
    (f"{FMT} git checkout -q HEAD~; echo 3 > inner/code.c", "fmt is out of step", True),
    (f"{FMT} git commit -q --allow-empty -m mine; rm -r *", "third_party/fmt is empty", True),
    (f"{FMT} echo 3 > code.c; git add .; rm -r *", "third_party/fmt is empty", True),
    (f"{FMT} git checkout -q HEAD~; chmod +x code.c", "third_party/fmt is out of step", True),
    (f"{FMT} git checkout -q HEAD~; echo mine > new.c", "third_party/fmt is out of step", True),
    ("rm .gitmodules", "third_party/fmt is a submodule that", True),
    ("git clone -q ../inner stray; git add stray", "stray is a submodule that", False),
    ("echo junk > .git/index", "has an index that is empty or cannot be read", True),
    ("rm .git/modules/third_party/fmt/index", "fmt has an index that is empty", True),
    (f"{DECLARE} --unset submodule.third_party/fmt.url", "gives no url for third_party/fmt", True),
    (f"{DECLARE} submodule.third_party/fmt.update bogus", "update=bogus, which git refuses", True),
    ("echo junk > .git/modules/third_party/fmt/HEAD", "fmt is not a git checkout", True),
    ("echo '<<<<<<< HEAD' >> .gitmodules", ".gitmodules cannot be read", True),
    (f"{FMT} git config submodule.inner.update none", "submodule.inner.update=none", False),
    ("rm third_party/fmt/.git", "third_party/fmt is not a git checkout", True),
    (
        "git config submodule.third_party/old.url /old",
        ".git/config has submodule.third_party/old.url",
        False,
    ),
    ("git config submodule.third_party/fmt.url /fork", "but .gitmodules says", False),
    (
        "git config --global submodule.third_party/fmt.update none",
        ".gitconfig has submodule.third_party/fmt.update=none",
        False,
    ),
    ("git config --global http.proxysslcert '~/lost.pem'", "lost.pem is missing", False),
    (
        f"{CERTIFICATE} {EXPIRED} git config http.proxysslcert ../old.pem",
        "old.pem expired on",
        False,
    ),
    (f"{CONFIGURE}Release", "CMakeCache.txt is configured without debug info", True),
    (
        f"cd ../origin; {CONFIGURE}Debug; mv build '../my pytorch'",
        "is stale: it was configured for",
        True,
    ),
]


def test_each_fault_of_a_checkout_is_named_and_its_cure_works(gdb):
    checkout = Checkout(gdb)
    assert checkout.failures() == []
    cures = ""
    for breakage, words, deletes in BREAKAGES:
        # Were the last cure to fail, there would be two faults now.
        checkout.sh(f"{cures}\n{breakage}")
        (failure,) = checkout.failures_beside_the_toolchain()
        assert (words in failure["finding"], bool(failure["deletes"])) == (True, deletes), failure
        cures = "\n".join(failure["cure"])
    assert "WARNING: that deletes" in peek(gdb, "doctor", "--source", checkout.path, status=1)
    checkout.sh(f"{cures}\n{CONFIGURE}Debug -DUSE_CUDA=ON; git config http.proxysslcert ../new.pem")
    assert checkout.failures() == []
    checkout.sh(
        "mkdir -p ../env/bin ../en; ln -s /usr/bin/python3 ../env/bin; ln -s env ../link;"
        'echo "Python_EXECUTABLE:FILEPATH=$HOME/env/bin/python3" >> build/CMakeCache.txt'
    )
    gdb.env["VIRTUAL_ENV"] = str(gdb.home / "en")
    assert "the active environment is" in checkout.failures_beside_the_toolchain()[0]["finding"]
    gdb.env["VIRTUAL_ENV"] = str(gdb.home / "link")
    assert checkout.failures_beside_the_toolchain() == []
    gdb.env["USE_CUDA"] = "0"
    assert "it has USE_CUDA on" in checkout.failures_beside_the_toolchain()[0]["finding"]


@pytest.mark.parametrize(
    ("variables", "failing", "words"),
    [
        ({"CXX": "/bin/false"}, ["compiler", "cmake"], "CXX=/bin/false cannot build"),
        ({"CMAKE_GENERATOR": "Nothing"}, ["cmake"], "generator doesn't exist"),
        ({"MAX_JOBS": "many", "CUDA_HOME": "/no/cuda"}, ["environment"] * 2, "MAX_JOBS=many"),
    ],
)
def test_the_toolchain_and_the_environment(gdb, variables, failing, words):
    checkout = Checkout(gdb)
    gdb.env.update(variables)
    failures = checkout.failures()
    assert [each["check"] for each in failures] == failing
    assert words in failures[0]["finding"]


@pytest.mark.parametrize("breakage", ["rm .gitmodules", "git checkout -q HEAD~"])
def test_a_check_that_could_not_run_is_not_called_ok(gdb, breakage):
    checkout = Checkout(gdb)
    checkout.sh(f"{FMT} git config submodule.inner.update none; {breakage}")
    gdb.env.update(CC="/bin/false", CXX="/bin/false")
    checks = examine(gdb, "--source", checkout.path)
    (config,) = [each for each in checks if each["check"] == "git config"]
    assert (config["status"], "not checked" in config["finding"]) == ("warn", True)


def test_a_folder_that_is_no_checkout(gdb):
    assert "not the top of a git checkout" in peek(gdb, "doctor", "--source", ".", status=1)
    assert os.strerror(2) in peek(gdb, "doctor", "--source", "missing", status=1)
