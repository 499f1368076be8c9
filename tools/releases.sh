# The releases that are shipped and tested, and where downloads are kept. Sourced by the scripts.

# The last patch of each minor release; patch releases share a layout.
PYPI_RELEASES="1.13.1 2.0.1 2.1.2 2.2.2 2.3.1 2.4.1 2.5.1 2.6.0 2.7.1 2.8.0 2.9.1 2.10.0 2.11.0
    2.12.1 2.13.0 2.14.1 2.15.0 2.16.0"

DOWNLOADS=${TENSORPEEK_DOWNLOADS:-${XDG_CACHE_HOME:-$HOME/.cache}/tensorpeek-dev}

# conda-forge has no CPU build of the other minor releases.
CONDA_RELEASES="1.13 2.0 2.1 2.3 2.4 2.5 2.6 2.7 2.8 2.9 2.10 2.12 2.13 2.14"
PYTHON_RELEASES="3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15 3.13t 3.14t"
# Python's internals have moved within releases, so `make matrix` also has early patches.
EARLY_PYTHONS="3.8.0 3.9.0 3.10.0 3.11.0 3.12.0 3.12.3 3.13.0 3.13.3 3.14.0 3.15.0"
# What CI tests beside Debian's PyTorch and gdb.
RECENT_TORCH=conda-2.14
# The newest wheel stands in for it where there is no micromamba.
RECENT_WHEEL=pypi-${PYPI_RELEASES##* }
OLDEST_GDB=gdb-10.2
NEWEST_GDB=gdb-18.1
CUDA_GDB=cuda-gdb-13.2
JAX=jax-0.10.2
VSCODE=vscode-1.96
# The toolchain of `make wheel`, named for the oldest glibc that the wheel runs on.
MANYLINUX=manylinux-2.28
# A wheel with the old string ABI, the newest wheel, and the releases that only PyPI has.
MATRIX_WHEELS="2.2.2 2.11.0 2.15.0 2.16.0"
