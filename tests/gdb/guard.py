"""Runs in every gdb that a test starts, and ends it at the first call into the debuggee.

This is stricter than `set may-call-functions off`, whose error can be swallowed. The call is also
written down in the folder $TENSORPEEK_GUARD, so that a test fails even if it misses gdb's end.
"""

import os

import gdb


def _guard(folder):
    def end(call):
        with open(f"{folder}/calls", "a") as record:
            print(repr(call), file=record)
        os.write(2, repr(call).encode())
        os._exit(1)

    def allow_calls(_event):
        """A call that gdb refuses raises no event, so a script may not start with calls off."""
        if not gdb.parameter("may-call-functions"):
            gdb.execute("set may-call-functions on")

    def lend_malloc(event):
        """gdb calls malloc to copy a value into the debuggee, and raises no event if it finds none.

        From release 11 on, gdb reads libc's symbols whatever the settings. Before that, a program
        that does not import malloc gets a symbol of that name, at an address that nothing uses.
        """
        if event.new_objfile.filename != gdb.current_progspace().filename:
            return
        try:
            gdb.execute("info address malloc", to_string=True)
        except gdb.error:
            command = f'add-symbol-file "{folder}/malloc.o" -o 0xdead000000000000'
            gdb.execute(f"with confirm off -- {command}", to_string=True)

    gdb.events.inferior_call.connect(end)
    gdb.events.new_objfile.connect(allow_calls)
    if gdb.VERSION.startswith("10."):
        gdb.events.new_objfile.connect(lend_malloc)


_guard(os.environ["TENSORPEEK_GUARD"])
