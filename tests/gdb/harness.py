"""Drives real gdb."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TENSORPEEK_BUILD", "build")
FIXTURES = BUILD / "fixtures"
SOURCES = ROOT / "fixtures"
DEBIAN_PYTHON = "/usr/bin/python3"
END_AT_A_CALL = f"source {Path(__file__).resolve().with_name('guard.py')}"
# The PATH from before any guard was put on it.
PATH = os.environ["PATH"]


def run(*command, check=True, timeout=600, **options):
    done = subprocess.run(
        [str(word) for word in command],
        stdin=None if "input" in options else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout
    return done


def run_pytest(home, source, *options, env):
    """Runs some tests in a pytest of their own, with the fixtures and hooks of conftest.py."""
    (home / "test_inner.py").write_text(source)
    line = [sys.executable, "-B", "-m", "pytest", "-p", "conftest", f"--basetemp={home}/inner"]
    env = {**env, "PYTHONPATH": str(ROOT / "tests/gdb")}
    return run(*line, *options, "test_inner.py", env=env, cwd=home, check=False)


def env_prefix(name):
    """Where tools/make-env puts an environment."""
    return Path(run(ROOT / "tools/make-env", "--path", name).stdout.strip())


def releases(name):
    """A list from tools/releases.sh."""
    return re.search(rf'^{name}="([^"]*)"', (ROOT / "tools/releases.sh").read_text(), re.M)[
        1
    ].split()


def stop(name):
    """The location of the fixtures' line that is marked `// stop: NAME`."""
    for path in SOURCES.glob("*.c*"):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if line.endswith(f"// stop: {name}"):
                return f"{path.name}:{number}"
    raise LookupError(name)


def go(name):
    """The commands that run on to a marked line."""
    return [f"tbreak {stop(name)}", "continue"]


def start(name):
    return [f"tbreak {stop(name)}", "run"]


class Transcript:
    """What each command printed. transcript[command] is its first answer, without `$1 = `."""

    def __init__(self, commands, text):
        self.text = text
        answers = re.split(r"^@@\d+@@\n", text, flags=re.MULTILINE)[1:]
        assert len(answers) == len(commands) + 1, f"gdb did not finish:\n{text}"
        assert "Traceback" not in text, text
        assert "Python Exception" not in text, text
        self._answers = list(zip(commands, answers))

    def all(self, command):
        return [
            re.sub(r"^\$\d+ = ", "", answer, flags=re.MULTILINE).rstrip("\n")
            for asked, answer in self._answers
            if asked == command
        ]

    def __getitem__(self, command):
        return self.all(command)[0]

    def json(self, command):
        return json.loads(self[command])


class Guard:
    """A script named gdb that starts the real one with guard.py, and the calls that it has seen.

    With `env`, whatever looks for gdb finds the script: a shell, `tensorpeek gdb` or the notebook.
    """

    def __init__(self, home, executable):
        self.folder = Path(tempfile.mkdtemp(prefix="guard-", dir=home))
        self.folder.chmod(0o755)
        self.script = self.folder / "gdb"
        self.env = {
            "PATH": f"{self.folder}:{PATH}",
            "TENSORPEEK_GDB": str(self.script),
            "TENSORPEEK_GUARD": str(self.folder),
        }
        self.script.write_text(
            f"#!/bin/sh\nexport TENSORPEEK_GUARD={shlex.quote(str(self.folder))}\n"
            f'exec {shlex.join([str(executable), "-iex", END_AT_A_CALL])} "$@"\n'
        )
        self.script.chmod(0o755)
        run("as", "-o", self.folder / "malloc.o", input=".data\nmalloc: .byte 0\n")

    def check(self):
        """Fails if a gdb has made a call since the last check."""
        record = self.folder / "calls"
        if record.exists():
            calls = record.read_text()
            record.unlink()
            raise AssertionError(f"gdb called a function in the debuggee: {calls}")


class Gdb:
    """gdb with the printers of one installation, an empty cache, and no calls into the debuggee."""

    def __init__(self, home, program="gdb", prefix=BUILD):
        self.executable = shutil.which(str(program), path=PATH)
        self.guard = Guard(home, self.executable)
        # This is for command lines made by hand. The fixtures change it to the guard's script.
        self.program = self.executable
        self.prefix = prefix
        self.home = home
        self.cache = home / "cache"
        self._share_debug_info()
        self.settings = ["breakpoint pending on", "width 0", "confirm off"]
        self.startup = [END_AT_A_CALL]
        self.env = {
            **self.guard.env,
            "HOME": str(home),
            "XDG_CACHE_HOME": str(self.cache),
            "LC_ALL": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
        }

    def _share_debug_info(self):
        """Or nearly every test would spend seconds on writing the operators' debug info."""
        self.debug_info = self.cache / "tensorpeek/debug-info-1"
        (BUILD / "test-debug-info").mkdir(exist_ok=True)
        self.debug_info.parent.mkdir(parents=True, exist_ok=True)
        if not self.debug_info.exists():
            self.debug_info.symlink_to(BUILD / "test-debug-info")

    def forget_debug_info(self):
        """Switches to a cache of its own for the operators' debug info."""
        self.debug_info.unlink()
        return self

    @property
    def version(self):
        banner = run(self.executable, "--version").stdout
        return int(re.search(r"(\d+)\.\d+", banner.split(")")[1])[1])

    @property
    def layouts(self):
        return self.prefix / "share/tensorpeek/layouts"

    def hide_layouts(self, pattern="*"):
        """Switches to a private copy of the installation that lacks some shipped layouts."""
        if self.prefix == BUILD:
            self.prefix = self.home / "prefix"
            self.settings.append("tensor debug-info off")  # A copy would write it all again.
            for folder in ("bin", "lib", "share"):
                shutil.copytree(BUILD / folder, self.prefix / folder, symlinks=True)
        for path in self.layouts.glob(pattern):
            path.unlink()

    def skip_library_symbols(self):
        self.settings.append("auto-solib-add off")
        return self

    def hide_compilers(self):
        self.env["PATH"] = str(self.home / "nothing")

    def command_line(self, *arguments):
        loader = self.prefix / "share/tensorpeek/tensorpeek-gdb.py"
        line = [self.executable, "-q", "-nx", "-ix", loader]
        for command in (*self.startup, *(f"set {each}" for each in self.settings)):
            line += ["-iex", command]
        return [str(word) for word in (*line, *arguments)]

    def run(self, commands, *target, timeout=600):
        line = ["-batch"]
        for index, command in enumerate([*commands, ""]):
            line += ["-ex", f"echo \\n@@{index}@@\\n", "-ex", command]
        line = self.command_line(*line, *target)
        done = run(*line, env=self.env, cwd=self.home, check=False, timeout=timeout)
        self.guard.check()
        return Transcript(commands, done.stdout)
