# The build writes installed.py. Both paths are relative to the folder that holds this package.
LIBRARY: str
PROGRAM: str
