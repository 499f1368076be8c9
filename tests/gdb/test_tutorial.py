"""Types what docs/tutorial.md tells its reader to type, and compares what is printed."""

import re

import numpy as np
from harness import ROOT, run

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
GDB_PROMPT = "(gdb) "
# What differs from run to run, or between pip's build of PyTorch and conda-forge's.
INCIDENTAL = r'0x[0-9a-f]+| \(\d+ locations\)|^(Thread \d+ "\w+"|Program)(?= received)'


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.DOTALL | re.MULTILINE)


def steps_of(page):
    """The prompt, the command and the output of each step in the page's console blocks."""
    pieces = re.split(
        r"^(\$ |\(gdb\) )(.*)\n", "".join(blocks_of(page, "console")), flags=re.MULTILINE
    )
    return list(zip(pieces[1::3], pieces[2::3], pieces[3::3]))


def masked(text):
    """Spaces are made alike too, because the width of a column depends on the addresses in it."""
    return re.sub(r" +", " ", re.sub(INCIDENTAL, "", text, flags=re.MULTILINE))


def is_as_shown(printed, shown):
    """A line of three dots in `shown` stands for any number of lines."""
    lines = masked(shown).splitlines(keepends=True)
    pattern = "".join(r"(.*\n)*?" if line == "...\n" else re.escape(line) for line in lines)
    return re.fullmatch(pattern, masked(printed)) is not None


def follow(page, gdb, recent_python):
    env = {**gdb.env, "PATH": f"{gdb.prefix}/bin:{recent_python.parent}:{gdb.env['PATH']}"}
    steps = steps_of(page)
    assert len(steps) >= 8
    assert all(prompt == GDB_PROMPT for prompt, _, _ in steps[1:])
    # gdb answers its own questions with y when its input is no terminal.
    typed = "".join(f"{command}\n" for _, command, _ in steps[1:])
    text = run("bash", "-c", steps[0][1], input=typed, env=env, cwd=gdb.home).stdout
    answers = text.split(GDB_PROMPT)
    assert len(answers) >= len(steps), text
    for (_, command, shown), printed in zip(steps, answers):
        assert is_as_shown(printed, shown), f"`{command}` printed:\n{printed}"


def test_the_tutorial_prints_what_it_shows(gdb, recent_python):
    (gdb.home / "train.py").write_text(blocks_of(TUTORIAL, "python")[0])
    follow(TUTORIAL, gdb, recent_python)
    saved = np.load(gdb.home / "before_sqrt.npy")
    assert (saved < 0).tolist() == [[True, True, False, True]] * 2


def test_the_example_is_the_script_of_the_tutorial():
    assert (ROOT / "examples/train.py").read_text() == blocks_of(TUTORIAL, "python")[0]


def test_the_readme_prints_what_it_shows(gdb, recent_python):
    (gdb.home / "examples").symlink_to(ROOT / "examples")
    follow((ROOT / "README.md").read_text(), gdb, recent_python)
