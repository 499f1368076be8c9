"""stats, diff, plot and save, beside a bare copy of the bytes, NumPy, PyTorch and each other."""

import json
import os
from itertools import groupby
from pathlib import Path

from harness import BUILD, env_prefix
from measure import Ratio, newest_python, with_timer

THREADS = len(os.sched_getaffinity(0))

# Each round runs all of a trial's commands and its copy, so that noise falls on them alike.
IN_GDB = f"""
import re, subprocess
def kibibytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
def copy(address, size):
    words = map(str, (gdb.selected_inferior().pid, address, size, {THREADS}))
    return float(subprocess.check_output(["{BUILD}/bare-copy", *words]))
def measure(trial):
    commands = trial["commands"]
    gdb.execute("tensor info " + re.search(r"\\d+", min(commands.values()))[0], to_string=True)
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")
    before, times = kibibytes("VmRSS"), {{name: [] for name in [*commands, "copy"]}}
    for _ in range(trial["rounds"]):
        for name, command in commands.items():
            times[name].append(median(lambda: gdb.execute(command, to_string=True), 1))
        times["copy"].append(sum(copy(*each) for each in trial["ranges"]))
    seconds = {{name: statistics.median(each) for name, each in times.items()}}
    return {{**trial, "seconds": seconds, "mebibytes": (kibibytes("VmHWM") - before) / 1024}}
results = []
while gdb.selected_inferior().pid:
    results.append(measure(json.load(open("trial"))))
    with open("results", "w") as file:
        json.dump(results, file)
    gdb.execute("continue")
"""


def trials(gdb, name, python=None):
    """Runs one function of subjects.py, and gives each of its trials with the times measured."""
    (gdb.home / "scan.py").write_text(IN_GDB)
    gdb.env.pop("OMP_NUM_THREADS", None)
    python = python or newest_python()
    program = ["--args", python, "-B", Path(__file__).with_name("subjects.py"), name]
    out = gdb.skip_library_symbols().run(["run", with_timer(gdb), "source scan.py"], *program)
    assert "exited normally" in out.text, out.text
    if (gdb.home / "absent").exists():
        print((gdb.home / "absent").read_text())
    results = json.loads((gdb.home / "results").read_text())
    extra = max(result["mebibytes"] for result in results)
    verdict = "met" if extra < 64 else "MISSED"
    print(f"{THREADS} threads; most extra memory in gdb: {extra:.1f} MiB; target 64: {verdict}")
    return results


def peers(gdb):
    """conda-forge's Python may be newer than the system's, and so have a newer NumPy too."""
    results = trials(gdb, "peers")
    if (env_prefix("recent") / ".complete").exists():
        results += trials(gdb, "peers", env_prefix("recent") / "bin/python")
    for trial in results:
        what, seconds = f"1 GiB of {trial['name']}: stats", trial["seconds"]
        most = 1.5 if trial["name"] == "float32" else 2
        yield Ratio(f"{what} / copy", seconds["stats"], seconds["copy"], most)
        for rival, theirs in trial["rivals"].items():
            yield Ratio(f"{what} / {rival}", seconds["stats"], theirs)


def vast(gdb):
    seconds = trials(gdb, "vast")[0]["seconds"]
    yield Ratio("stats of 10 GiB / ten times 1 GiB", seconds["all"], 10 * seconds["tenth"], 1.25)


def stats(gdb):
    results = trials(gdb, "stats")
    print("256 MiB. Under each dtype's worst case: every share not finite, contiguous/transposed.")
    for name, group in groupby(results, lambda trial: trial["name"]):
        cases, shown = [], []
        for trial in group:
            seconds, most = trial["seconds"], 2 if trial["size"] > 1 else 4
            pair = [
                Ratio(f"{name}: stats / copy", seconds[layout], seconds["copy"], most)
                for layout in ("contiguous", "transposed")
            ]
            cases += pair
            shown.append(f"{trial['share']} {pair[0].value:.2f}/{pair[1].value:.2f}")
        yield max(cases, key=lambda ratio: ratio.value)
        print("    " + "; ".join(shown))


def diff(gdb):
    for trial in trials(gdb, "diff"):
        seconds = trial["seconds"]
        for layout in trial["commands"]:
            what = f"{trial['name']}{layout}: diff / copy of both"
            yield Ratio(what, seconds[layout], seconds["copy"], 3)


def plot(gdb):
    for trial in trials(gdb, "plot"):
        seconds = trial["seconds"]
        for form in ("text", "PNG"):
            yield Ratio(f"{trial['name']}: {form} plot / stats", seconds[form], seconds["stats"], 5)


def save(gdb):
    for trial in trials(gdb, "save"):
        name, seconds = trial["name"], trial["seconds"]
        if "plain" in seconds:
            yield Ratio(f"{name} / contiguous", seconds["view"], seconds["plain"], 3)
        elif "larger" in seconds:
            what = "transposed, 512 MiB / four times 128 MiB"
            yield Ratio(what, seconds["larger"], 4 * seconds["smaller"], 1.25)
        else:
            yield Ratio(f"{name} / copy of all it spans", seconds["view"], seconds["copy"])


BENCHMARKS = {each.__name__: each for each in (peers, stats, diff, plot, save, vast)}
