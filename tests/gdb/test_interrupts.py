"""One Ctrl-C stops a long `print` or `bt`, wherever in the printers it lands."""

import os
import select
import signal
import subprocess

import pytest
from harness import FIXTURES, stop

TRIES = int(os.environ.get("TENSORPEEK_TRIES", "30"))
ALL_TENSORS = 20000


def read_until(stream, mark, times=1):
    text = b""
    while text.count(mark) < times:
        assert select.select([stream], [], [], 30)[0], text[-2000:]
        more = os.read(stream.fileno(), 1 << 16)
        assert more, text[-2000:]
        text += more
    return text


@pytest.mark.parametrize("command", ["print many", "bt"])
def test_one_ctrl_c_is_enough(each_gdb, command):
    each_gdb.settings += ["print elements unlimited", "print repeats unlimited", "prompt (ready)"]
    line = each_gdb.command_line(
        "-ex", f"break {stop('deep')}", "-ex", "run", "-ex", "echo stopped\\n", FIXTURES / "deep"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, env=each_gdb.env, bufsize=0, **pipes) as gdb:
        try:
            read_until(gdb.stdout, b"stopped\n(ready)")
            for attempt in range(TRIES):
                gdb.stdin.write(f"{command}\n".encode())
                read_until(gdb.stdout, b"Tensor(", 1 + 7 * attempt)
                gdb.send_signal(signal.SIGINT)
                rest = read_until(gdb.stdout, b"(ready)")
                assert rest.count(b"Tensor(") < ALL_TENSORS / 4, attempt
                assert rest.endswith(b"Quit\n(ready)"), rest[-500:]
                assert b"Python Exception" not in rest
                # A Ctrl-C while gdb unwinds can leave its cached stack cut short.
                gdb.stdin.write(b"python gdb.invalidate_cached_frames()\n")
                read_until(gdb.stdout, b"(ready)")
            gdb.stdin.write(b"print tensor\n")
            assert b"[1., 1., 1.]\n" in read_until(gdb.stdout, b"(ready)")
        finally:
            gdb.kill()


ENDLESS_PRINTER = """
import gdb.printing
class Endless:
    def __init__(self, value):
        print("looping", flush=True)
        while True:
            pass
printers = gdb.printing.RegexpCollectionPrettyPrinter("endless")
printers.add_printer("int", "^int$", Endless)
gdb.printing.register_pretty_printer(None, printers)
"""


def test_ctrl_c_still_stops_the_printer_of_another_script(gdb):
    (gdb.home / "endless.py").write_text(ENDLESS_PRINTER)
    commands = [f"break {stop('deep')}", "run", "source endless.py", "print 1", "echo done\\n"]
    arguments = [word for command in commands for word in ("-ex", command)]
    line = gdb.command_line("-batch", *arguments, FIXTURES / "deep")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(line, env=gdb.env, cwd=gdb.home, bufsize=0, **pipes) as process:
        try:
            read_until(process.stdout, b"looping")
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in read_until(process.stdout, b"KeyboardInterrupt")
        finally:
            process.kill()
