"""Distributed jobs: real ones, and the files of generated ones."""

import contextlib
import json
import os
import signal
import subprocess
import time

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]


@contextlib.contextmanager
def launched(gdb, *line):
    env = {**gdb.env, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with open(gdb.home / "log", "w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        launcher = subprocess.Popen(line, env=env, cwd=gdb.home, start_new_session=True, **streams)
    try:
        yield launcher
    finally:
        # torchrun and mpirun give each rank a process group of its own.
        for path in gdb.home.glob("pid?"):
            with contextlib.suppress(ProcessLookupError, ValueError):
                os.killpg(os.getpgid(int(path.read_text())), signal.SIGKILL)
        launcher.kill()
        launcher.wait()


def wait_for(gdb, launcher, condition):
    deadline = time.monotonic() + 300
    while not (result := condition()):
        assert launcher.poll() is None and time.monotonic() < deadline, (
            gdb.home / "log"
        ).read_text()
        time.sleep(0.1)
    return result


def generate(folder, size, per_node=8, parameters=100):
    """Writes a file for each node. All ranks wait for rank 77, and every 100th has drifted."""

    def place(function, line):
        return {"function": function, "file": "train.py", "line": line, "source": "pass"}

    def record(rank):
        call = {"operation": "all_reduce", "must_agree_on": "tensor", "tensor": "float32[3]"}
        call.update(place("step", 20), group=f"0-{size - 1}")
        drift = rank if rank % 100 == 99 else 0
        values = {
            f"h.{n}.weight": f"float32[8, 8] #{drift * (n % 9):016x}" for n in range(parameters)
        }
        return {
            "rank": rank,
            "size": size,
            "job": "SLURM_JOB_ID=4711",
            "host": f"node{rank // per_node}",
            "pid": 1000 + rank,
            "stack": [place("load", 9) if rank == 77 else place("step", 20), place("<module>", 30)],
            "collective": None if rank == 77 else call,
            "tensors": 300,
            "bytes": 4096 + rank,
            "bytes_by_device": {"cpu": 4096 + rank},
            "resident": 1 << 30,
            "nan": {"count": rank % 2, "names": [f"losses[{rank % 64}]"][: rank % 2]},
            "replicas": [{"peers": call["group"], "parameters": values}],
            "writes": 5,
        }

    folder.mkdir()
    for first in range(0, size, per_node):
        ranks = [record(rank) for rank in range(first, first + per_node)]
        (folder / f"node{first // per_node}.json").write_text(
            json.dumps({"job_format": 1, "ranks": ranks})
        )
    return sorted(folder.iterdir())
