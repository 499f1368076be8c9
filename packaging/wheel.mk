# The manylinux wheel.
