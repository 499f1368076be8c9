# The build writes installed.py; see printers/tables.c.

# Both paths are relative to the folder that holds this package.
LIBRARY: str
PROGRAM: str

COMMANDS: dict[str, str]  # The help of each, by its name.
FUNCTIONS: dict[str, str]
TYPE_PREFIXES: list[str]  # How the names of the frameworks' types begin.
SUBPRINTERS: list[str]
