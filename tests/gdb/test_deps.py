"""What `make deps` chooses to install, and what `make check` says about the rest."""

import shutil

import pytest
from harness import ROOT, run, run_pytest

SAMPLE = """
def test_each(each_gdb): pass
def test_newest(newest_gdb): pass
"""


@pytest.fixture
def bare(tmp_path):
    """The environment of a machine that has no micromamba and has downloaded nothing."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("as", "bash", "dirname", "gdb", "rm"):
        (folder / name).symlink_to(shutil.which(name))
    return {"PATH": str(folder), "TENSORPEEK_DOWNLOADS": str(tmp_path)}


def test_recent_is_the_wheel_only_without_conda_forge(bare, tmp_path):
    def recent():
        return run(ROOT / "tools/make-env", "--path", "recent", env=bare).stdout.strip()

    assert recent().startswith(f"{tmp_path}/envs/pypi-")
    (tmp_path / "bin/micromamba").symlink_to("/bin/false")
    conda = recent()
    assert conda.startswith(f"{tmp_path}/envs/conda-")
    (tmp_path / "bin/micromamba").unlink()
    run("mkdir", "-p", conda)
    run("touch", f"{conda}/.complete")
    assert recent() == conda


def test_another_gdb_asks_for_micromamba(bare):
    done = run(ROOT / "tools/make-env", "oldest-gdb", env=bare, check=False)
    assert (done.returncode, "needs micromamba" in done.stdout) == (1, True), done.stdout


@pytest.mark.parametrize(
    ("goals", "options"),
    [("", []), ("help demo", []), ("demo", ["--no-tests"]), ("clean all", ["--no-tests"])],
)
def test_only_known_goals_go_without_what_the_tests_need(goals, options, monkeypatch, tmp_path):
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    line = ["make", "--dry-run", "--no-print-directory", f"BUILD={tmp_path}", "deps"]
    first = run(*line, *goals.split(), cwd=ROOT).stdout.splitlines()[0]
    assert first.split() == ["tools/install-deps", *options]


def test_what_was_left_out_is_named_at_the_end(bare, tmp_path):
    done = run_pytest(tmp_path, SAMPLE, "-ra", "-n", "1", env=bare)
    *_, summary, outcome = done.stdout.rstrip().split("\n=")
    assert (done.returncode, "1 passed, 3 skipped" in outcome) == (0, True), done.stdout
    assert "3 tests were left out for want of micromamba" in summary
    for words in ("test_each[oldest-gdb]", "test_each[newest-gdb]", "test_newest", "make deps"):
        assert words in summary


def test_in_ci_nothing_may_be_left_out(bare, tmp_path):
    done = run_pytest(tmp_path, SAMPLE, env={**bare, "TENSORPEEK_REQUIRE_ALL": "1"})
    assert (done.returncode, "1 passed, 3 errors" in done.stdout) == (1, True), done.stdout
