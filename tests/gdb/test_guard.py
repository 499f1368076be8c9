"""However a test starts gdb, a call into the debuggee ends that gdb and fails the test."""

import shlex

import pytest
from clients import Dap, Mi
from conftest import installed
from harness import FIXTURES, PATH, ROOT, run, run_pytest, stop
from postmortem import PROGRAM

pytestmark = pytest.mark.library_symbols(False)

# To take this address, gdb has to call malloc in the debuggee.
COPY = '*("copied" + 1)'
CALLING = ["-batch", "-ex", "start", "-ex", f"p {COPY}", "-ex", "echo survived"]


def caught():
    return pytest.raises(AssertionError, match="gdb called a function in the debuggee")


def check_ends(guard, *command, **options):
    done = run(*command, check=False, **options)
    assert (done.returncode != 0, "survived" in done.stdout) == (True, False), done.stdout
    with caught():
        guard.check()


def test_tensorpeek_gdb(each_gdb, scenes):
    check_ends(each_gdb.guard, PROGRAM, "gdb", *CALLING, scenes, env=each_gdb.env)
    version = run(PROGRAM, "gdb", "--version", env=each_gdb.env).stdout
    assert version == run(each_gdb.executable, "--version").stdout


def test_a_command_line_of_the_tests_own(gdb, scenes):
    check_ends(gdb.guard, gdb.program, "-nx", *CALLING, scenes)
    check_ends(gdb.guard, "sh", "-c", 'gdb "$@"', "sh", *CALLING, scenes, env=gdb.env)


def test_without_the_gdb_fixture(guard, scenes):
    check_ends(guard, "gdb", "-nx", *CALLING, scenes)
    check_ends(guard, PROGRAM, "gdb", "-nx", *CALLING, scenes)


def test_the_demo_although_it_forbids_calls(gdb):
    line = [PROGRAM, "gdb", "-batch", "-x", "fixtures/demo.gdb", "-ex", f"p {COPY}"]
    check_ends(gdb.guard, *line, FIXTURES / "demo", env=gdb.env, cwd=ROOT)


def test_the_notebook(gdb, scenes):
    script = "from tensorpeek import notebook\n"
    script += f"gdb = notebook.start({str(scenes)!r}, breakpoints='main')\n"
    script += f"gdb.execute({'p ' + COPY!r})"
    env = {**gdb.env, "PATH": f"{PROGRAM.parent}:{gdb.env['PATH']}"}
    env["PYTHONPATH"] = str(ROOT / "python")
    check_ends(gdb.guard, installed("notebook", "bin/python"), "-Bc", script, env=env)


def test_mi(gdb, scenes):
    with caught(), Mi(gdb, scenes) as mi:
        mi.go("arguments")
        mi.console(f"p {COPY}")


def test_dap(newest_gdb, scenes):
    with caught(), Dap(newest_gdb, scenes, "arguments") as dap:
        dap.ask("evaluate", expression=COPY, frameId=dap.frame, context="watch")


def test_emacs(gdb, emacs, scenes):
    line = shlex.join(gdb.command_line("-i=mi", scenes)).replace("'", '"')
    script = gdb.home / "call.el"
    script.write_text(
        """
        (require 'gdb-mi)
        ;; The guard may have ended gdb by the time that Emacs asks it about the stop.
        (advice-add 'gdb-input :around (lambda (f &rest args) (ignore-errors (apply f args))))
        (gdb (getenv "GDB_COMMAND"))
        (let ((process (get-buffer-process gud-comint-buffer)))
          (process-send-string process (getenv "TYPED"))
          (while (process-live-p process) (accept-process-output process 0.1)))
        """
    )
    typed = f"break {stop('arguments')}\nrun\np {COPY}\n-gdb-exit\n"
    run(emacs, "--batch", "-Q", "-l", script, env={**gdb.env, "GDB_COMMAND": line, "TYPED": typed})
    with caught():
        gdb.guard.check()


def test_a_program_that_does_not_import_malloc(each_gdb):
    """conda-forge's Python is such a program."""
    source = "int main(void) { return 0; }"
    run("gcc", "-g", "-xc", "-", input=source, cwd=each_gdb.home)
    assert "malloc" not in run("nm", each_gdb.home / "a.out").stdout
    each_gdb.skip_library_symbols()
    each_gdb.settings.append("debug-file-directory")  # The loader's debug info has a malloc too.
    # The condition is evaluated before gdb announces any stop.
    with caught():
        each_gdb.run([f"break main if {COPY}", "run"], "a.out")


def test_a_recent_python_without_library_symbols(each_gdb, recent_python):
    each_gdb.skip_library_symbols()
    each_gdb.settings.append("debug-file-directory")
    with caught():
        each_gdb.run(["run", f"p {COPY}"], "--args", recent_python, "-c", "import os; os.abort()")


def test_a_call_that_a_test_overlooks_fails_it(tmp_path, scenes):
    careless = "from harness import run\n"
    careless += "def test_careless(gdb):\n"
    careless += f"    run(gdb.program, *{CALLING!r}, {str(scenes)!r}, check=False)\n"
    done = run_pytest(tmp_path, careless, env={"PATH": PATH})
    assert "gdb called a function in the debuggee" in done.stdout
    assert (done.returncode, "1 error" in done.stdout) == (1, True), done.stdout
