"""Drives real gdb."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TENSORPEEK_BUILD", "build")
FIXTURES = BUILD / "fixtures"
SOURCES = ROOT / "fixtures"
DEBIAN_PYTHON = "/usr/bin/python3"
# Stricter than `set may-call-functions off`, whose error can be swallowed.
END_AT_A_CALL = (
    "python import os; gdb.events.inferior_call.connect("
    "lambda call: (os.write(2, repr(call).encode()), os._exit(1)))"
)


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


def env_prefix(name):
    """Where tools/make-env puts an environment."""
    return Path(run(ROOT / "tools/make-env", "--path", name).stdout.strip())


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


class Gdb:
    """gdb with the printers of one installation, an empty cache, and no calls into the debuggee."""

    def __init__(self, home, program="gdb", prefix=BUILD):
        self.program = shutil.which(str(program))
        self.prefix = prefix
        self.home = home
        self.cache = home / "cache"
        self.settings = ["breakpoint pending on", "width 0", "confirm off"]
        self.startup = [END_AT_A_CALL]
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "XDG_CACHE_HOME": str(self.cache),
            "LC_ALL": "C.UTF-8",
            "OMP_NUM_THREADS": "1",
        }

    @property
    def version(self):
        return int(re.search(r"(\d+)\.\d+", run(self.program, "--version").stdout.split(")")[1])[1])

    @property
    def layouts(self):
        return self.prefix / "share/tensorpeek/layouts"

    def hide_layouts(self, pattern="*"):
        """Switches to a private copy of the installation that lacks some shipped layouts."""
        if self.prefix == BUILD:
            self.prefix = self.home / "prefix"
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
        line = [self.program, "-q", "-nx", "-ix", loader]
        for command in (*self.startup, *(f"set {each}" for each in self.settings)):
            line += ["-iex", command]
        return [str(word) for word in (*line, *arguments)]

    def run(self, commands, *target):
        line = ["-batch"]
        for index, command in enumerate([*commands, ""]):
            line += ["-ex", f"echo \\n@@{index}@@\\n", "-ex", command]
        done = run(*self.command_line(*line, *target), env=self.env, cwd=self.home, check=False)
        return Transcript(commands, done.stdout)
