# The build writes installed.py. Both paths are relative to the folder that holds this package.
LIBRARY: str
PROGRAM: str
ARRAY_LIBRARIES: dict[str, list[str]]  # The prefixes of each one's types.
