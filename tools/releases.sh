# The releases that are shipped and tested, and where downloads are kept. Sourced by the scripts.

# The last patch of each minor release; patch releases share a layout.
PYPI_RELEASES="1.13.1 2.0.1 2.1.2 2.2.2 2.3.1 2.4.1 2.5.1 2.6.0 2.7.1 2.8.0 2.9.1 2.10.0 2.11.0
    2.12.1 2.13.0 2.14.1 2.15.0 2.16.0"

DOWNLOADS=${TENSORPEEK_DOWNLOADS:-${XDG_CACHE_HOME:-$HOME/.cache}/tensorpeek-dev}
