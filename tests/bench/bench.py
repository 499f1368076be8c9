"""make bench: speed as ratios within one run. Arguments choose benchmarks by name."""

import sys
import tempfile
from pathlib import Path

import catching
import debug_info
import ide
import listing
import merging
import printing
import python_side
import scanning
from harness import Gdb

BENCHMARKS = {
    **printing.BENCHMARKS,
    **debug_info.BENCHMARKS,
    **ide.BENCHMARKS,
    **scanning.BENCHMARKS,
    **listing.BENCHMARKS,
    **python_side.BENCHMARKS,
    **catching.BENCHMARKS,
    **merging.BENCHMARKS,
}


def main(names):
    missed = 0
    for name in names or BENCHMARKS:
        print(f"== {name}", flush=True)
        with tempfile.TemporaryDirectory() as home:
            for ratio in BENCHMARKS[name](Gdb(Path(home))):
                print(ratio, flush=True)
                missed += not ratio.met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
