# What releases.sh is for x86-64. Sourced by the scripts.
. "$(dirname "${BASH_SOURCE[0]}")/releases.sh"

AARCH64_RELEASES="2.11.0 2.12.1 2.13.0 2.14.1 2.15.0 2.16.0"
# The options that make pip choose wheels for Debian 12 on aarch64.
AARCH64_WHEELS="--only-binary :all: --python-version 3.11 --platform manylinux2014_aarch64
    $(printf -- '--platform manylinux_2_%s_aarch64 ' {17..36})"
