"""Runs fixtures/exhibit.py under gdb."""

import json
from typing import NamedTuple

from harness import SOURCES

# Runs in gdb: gives a command, with {impl} and {object} filled in, for every exhibit.
ASK = """
import json
answers = []
def ask(template):
    def answer(exhibit):
        try:
            return gdb.execute(template.format(**exhibit), to_string=True).rstrip("\\n")
        except gdb.error as error:
            return f"error: {error}"
    answers.append([answer(exhibit) for exhibit in json.load(open("job.objects"))])
    with open("job.answers", "w") as file:
        json.dump(answers, file)
"""


class Shown(NamedTuple):
    sources: list
    answers: list  # for each ask(), one per source
    expected: list  # for each set of options, one per source
    transcript: object


def ask(template):
    return f"python ask({template!r})"


def exhibit(gdb, python, commands, core=False, **job):
    home = gdb.home
    (home / "job").write_text(json.dumps(job))
    (home / "ask.py").write_text(ASK)
    gdb.env["PYTHONDONTWRITEBYTECODE"] = "1"
    program = ["--args", python, SOURCES / "exhibit.py", "job"]
    commands = ["source ask.py", *commands]
    if core:
        gdb.run(["run", "gcore core", "continue"], *program)
        transcript = gdb.run(commands, python, "core")
        (home / "core").unlink()
    else:
        transcript = gdb.run(["run", *commands, "continue"], *program)

    def load(suffix):
        assert (home / f"job.{suffix}").exists(), transcript.text
        return json.loads((home / f"job.{suffix}").read_text())

    sources = [each["source"] for each in load("objects")]
    return Shown(sources, load("answers"), load("expected"), transcript)


def mismatches(shown, answers, expected):
    """Compares answers of torch-tensor-repr with repr(), wherever PyTorch has one."""
    assert len(answers) == len(expected) == len(shown.sources)
    judged = [case for case in zip(shown.sources, expected, answers) if case[1] is not None]
    assert len(judged) > 0.9 * len(shown.sources)
    return [
        f"{source}\nPyTorch:\n{wanted}\ngdb:\n{answer}"
        for source, wanted, answer in judged
        if answer.partition(":\n")[2] != wanted
    ]
