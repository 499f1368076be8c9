"""Makes the printers, commands and settings known to gdb."""

import gdb

from . import commands, lookup, stand_in

gdb.pretty_printers.insert(0, lookup.PRINTERS)
commands.register()
stand_in.register()
