"""The arguments of operators in outer frames: never a wrong one, and most of the tensors."""

import json
import re

import pytest
from harness import SOURCES, run
from operators import defined_functions, described_functions, libtorch_cpu, write_debug_info


@pytest.mark.parametrize(
    ("every_nth", "steps"),
    [(12, 1500), pytest.param(1, 50_000, marks=pytest.mark.slow)],
    ids=["some", "all"],
)
def test_every_argument_is_what_was_passed(gdb, python, every_nth, steps):
    library = libtorch_cpu(python)
    described = described_functions(write_debug_info(gdb, library)["path"])
    text = int(re.search(r" \.text +PROGBITS +(\w+)", run("readelf", "-SW", library).stdout)[1], 16)
    offsets = [at - text for name, at in defined_functions(library).items() if name in described]
    (gdb.home / "entries.json").write_text(json.dumps({"offsets_in_text": offsets}))
    gdb.env["STEPS"] = str(steps)
    script = f"source {SOURCES}/operator_sample_gdb.py"
    program = ("--args", python, SOURCES / "operator_sample.py", every_nth)
    gdb.skip_library_symbols().run([script], *program, timeout=3000)
    outcome = json.loads((gdb.home / "outcome.json").read_text())
    known = outcome["known tensors"] / outcome["tensors"]
    print(
        f"compared {outcome['compared']} arguments at {outcome['stops']} stops in"
        f" {outcome['functions']} functions, and knew {known:.1%} of the tensors"
    )
    assert outcome["crash"] is None
    assert outcome["mismatches"] == []
    assert outcome["functions"] > 500
    assert outcome["compared"] > 10_000
    assert known >= 0.9
