"""Makes the printers, xmethods, commands and settings known to gdb."""

import gdb

from . import commands, lookup, matcher, stand_in

gdb.pretty_printers.insert(0, lookup.PRINTERS)
gdb.events.new_objfile.connect(lookup.guard_containers)
lookup.guard_containers()
gdb.xmethods.insert(0, matcher.Matcher())  # type: ignore[attr-defined]
commands.register()
stand_in.register()
