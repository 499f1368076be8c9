"""Makes the printers, commands and settings known to gdb."""

import gdb

from . import commands, lookup

gdb.pretty_printers.insert(0, lookup.PRINTERS)
commands.register()
