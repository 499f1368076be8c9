"""`tensorpeek job` and `diff` on the ranks of real jobs, with gloo on loopback."""

import json
import os
import re
import shutil
import signal
import socket

import pytest
from harness import DEBIAN_PYTHON, ROOT, SOURCES, run
from jobs import MPIRUN, generate, launched, wait_for
from postmortem import PROGRAM, peek, peek_json

RANKS = SOURCES / "ranks.py"
PARTIAL = 3


def line_with(text):
    return next(n for n, line in enumerate(RANKS.read_text().splitlines(), 1) if text in line)


def pids_of(gdb, count=3):
    return [int((gdb.home / f"pid{rank}").read_text()) for rank in range(count)]


def calls_in(answer):
    return [
        (call["ranks"], *(call["call"][key] for key in ("operation", "tensor", "line")))
        for meeting in answer["collectives"]
        for call in meeting["calls"]
    ]


def differing_in(answer):
    return {
        item["name"]: [value["ranks"] for value in item["values"]] for item in answer["differing"]
    }


def check_three_states(gdb, launcher, look):
    """`look` gives the words by which `job` reads the job as it is now."""

    def once_in_collective(count):
        def attempt():
            answer = peek_json(gdb, "job", *look())
            frames = [record["stack"][0]["file"] for record in answer["ranks"]]
            waiting = {n for n, file in enumerate(frames) if file.endswith("distributed_c10d.py")}
            return len(waiting - set(answer["kept_running"])) == count and answer

        return wait_for(gdb, launcher, attempt)

    wait_for(gdb, launcher, (gdb.home / "asleep1").exists)
    answer = once_in_collective(2)
    assert [record["pid"] for record in answer["ranks"]] == pids_of(gdb)
    assert [stack["ranks"] for stack in answer["stacks"]] == [[0, 2], [1]]
    assert calls_in(answer) == [([0, 2], "all_reduce", "int64[1]", line_with("len(batch)"))]
    assert (answer["collectives"][0]["disagree"], answer["collectives"][0]["absent"]) == (
        False,
        [1],
    )
    assert (answer["compared"], answer["differing"], answer["nan"]) == (6, [], [])
    text = peek(gdb, "job", *look())
    assert re.search(r"Stack of rank 1, the odd one out:\n(.+\n)*.* in \S*__getitem__\n", text)
    assert "Not in it: rank 1." in text and "No tensor holds a NaN." in text

    (gdb.home / "asleep").touch()
    wait_for(gdb, launcher, lambda: len(list(gdb.home.glob("drifted?"))) == 3)
    answer = peek_json(gdb, "job", *look())
    assert differing_in(answer) == {"module.3.weight": [[0, 1], [2]]}
    assert answer["differing"][0]["declared_replica"] and not answer["may_be_at_different_steps"]
    assert (answer["nan"], answer["collectives"]) == ([{"ranks": [2], "name": "metrics"}], [])

    (gdb.home / "drifted").touch()
    answer = once_in_collective(3)
    assert answer["collectives"][0]["disagree"]
    assert calls_in(answer) == [
        ([0, 1], "all_reduce", "float32[3]", line_with("all_reduce(values)")),
        ([2], "broadcast", "float32[4, 2]", line_with("broadcast(")),
    ]
    return answer


def has_torch_1_13(python):
    return python == DEBIAN_PYTHON or "-1.13" in str(python)


def torchrun(gdb, python):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    shutil.copy(RANKS, gdb.home / "train.py")
    options = ["--nproc_per_node", "3", "--master_addr", "127.0.0.1", "--master_port", port]
    if has_torch_1_13(python):  # Its torchrun fails on its own defaults under Python 3.11.
        options += ["--redirects", "1", "--tee", "1"]
    return launched(gdb, python, "-m", "torch.distributed.run", *options, "train.py"), port


def without_what_varies(text):
    text = re.sub(r"\S+/train.py", "train.py", text)
    text = re.sub(r"MASTER_PORT=\d+|\d+ on \S+ +[\d.]+ [MG]iB|c10d.py:\d+", "?", text)
    return re.sub(" +", " ", text)


def test_a_job_under_torchrun(gdb, python):
    job, port = torchrun(gdb, python)
    with job as launcher:
        answer = check_three_states(gdb, launcher, lambda: ["--pid", launcher.pid])
        pids = pids_of(gdb)
        for record in answer["ranks"]:
            listed = peek_json(gdb, "list", "--pid", record["pid"])
            assert (record["tensors"], record["bytes"]) == (listed["count"], listed["total_bytes"])
        workers = [(gdb.home / f"worker{rank}").read_text() for rank in range(3)]
        only = ["--only", f"MASTER_PORT={port}"]
        for words in (["--pid", ",".join(map(str, pids))], [*workers, *pids], only):
            assert peek_json(gdb, "job", *words)["stacks"] == answer["stacks"]
        if not has_torch_1_13(python):  # The manual's stacks have a frame that it lacks.
            manual = re.search(
                r"job --pid \d+\n(.*?)\n```", (ROOT / "docs/job.md").read_text(), re.S
            )
            text = peek(gdb, "job", "--pid", launcher.pid)
            assert without_what_varies(text) == without_what_varies(manual[1])
        else:
            check_cores(gdb, pids, answer)
        check_diff(gdb, pids)
        check_lost_ranks(gdb, launcher, pids)


def check_cores(gdb, pids, live):
    gdb.skip_library_symbols()
    for rank in (0, 2):
        gdb.run([f"gcore core{rank}"], "-p", pids[rank])
    answer = peek_json(gdb, "job", "--core", "core0", "core2", "--pid", pids[1])
    for key in ("stacks", "collectives", "differing", "nan"):
        assert answer[key] == live[key]
    compared = peek_json(gdb, "diff", "--core", "core0", "--core", "core2", "net[3].weight")
    assert compared["first"]["index"] == [1, 5]
    assert "Missing: rank 1." in peek(gdb, "job", "core0", "core2", status=PARTIAL)
    for rank in (0, 2):
        (gdb.home / f"core{rank}").unlink()


def check_diff(gdb, pids):
    both = ["--pid", pids[0], "--pid", pids[2]]
    one = peek_json(gdb, "diff", *both, "net[3].weight")
    assert (one["differ"], one["first"]["index"]) == (1, [1, 5])
    assert one["first"]["b"] - one["first"]["a"] == pytest.approx(0.25)
    statistics = {"1.running_mean", "1.running_var"}
    rows = peek_json(gdb, "diff", *both, "net")["tensors"]
    assert {row["name"] for row in rows} == {"3.weight", *statistics}
    rows = peek_json(gdb, "diff", *both)["tensors"]
    assert {row["name"][len("module.") :] for row in rows} == {"3.weight", *statistics}
    assert peek_json(gdb, "diff", *both, "net[0]", "model.module[0]")["same"]
    state = peek_json(gdb, "diff", *both, "sgd.state")
    assert (state["compared"], state["same"]) == (6, True)
    peek(gdb, "save", "--pid", pids[0], "net", "net.safetensors")
    rows = peek_json(gdb, "diff", "--pid", pids[2], "net", "net.safetensors")["tensors"]
    assert {row["name"] for row in rows} == {"3.weight", *statistics}
    assert f"in process {pids[2]}: " in peek(gdb, "diff", *both, "metrics", "nothing", status=1)
    assert peek_json(gdb, "diff", "--pid", f"{pids[0]}, {pids[2]}\n", "net[3].weight") == one
    assert peek_json(gdb, "diff", "--pid", pids[0], pids[2], "net[3].weight") == one
    assert "its own way" in peek(gdb, "diff", *both, "* in module 1", status=2)
    assert "only two" in peek(gdb, "diff", *both, "--pid", pids[1], "net", status=2)


def check_lost_ranks(gdb, launcher, pids):
    command = f"shell {PROGRAM} job --pid {launcher.pid}; echo status $?"
    text = gdb.skip_library_symbols().run([command], "-p", pids[1])[command]
    assert re.search(r"Missing: rank 1.\n +Problem: rank 1, .* traces it already", text)
    assert "The ranks disagree" in text and text.endswith(f"status {PARTIAL}")

    # The launcher would end the other ranks, and they would fail once they miss this one.
    for pid in (launcher.pid, *pids[:2]):
        os.kill(pid, signal.SIGSTOP)
    os.kill(pids[2], signal.SIGKILL)
    answer = peek_json(gdb, "job", "--pid", *pids, status=PARTIAL)
    assert [record["rank"] for record in answer["ranks"]][:2] == [0, 1]
    assert f"process {pids[2]}" in answer["problems"][0]


def test_a_job_under_mpirun_through_files(gdb, recent_python):
    def look():
        node = f"{PROGRAM} job --pid $(cat pid$OMPI_COMM_WORLD_RANK) --output node-%h-%p.json"
        for path in gdb.home.glob("node-*.json"):
            path.unlink()
        run(*MPIRUN, "-n", "3", "sh", "-c", node, env=gdb.env, cwd=gdb.home)
        return ["--merge", *gdb.home.glob("node-*.json")]

    with launched(gdb, *MPIRUN, "-n", "3", recent_python, RANKS) as launcher:
        merged = check_three_states(gdb, launcher, look)
        direct = peek_json(gdb, "job", "--pid", launcher.pid)
    for answer in (merged, direct):
        for record in answer["ranks"]:
            del record["resident"]
    assert merged == direct


def test_shards_are_not_replicas(gdb, recent_python):
    with launched(gdb, recent_python, SOURCES / "spawned.py") as launcher:

        def attempt():
            answer = peek_json(gdb, "job", "--pid", launcher.pid)
            all_wait = all(record["collective"] for record in answer["ranks"])
            return all_wait and not answer["kept_running"] and answer

        wait_for(gdb, launcher, lambda: len(list(gdb.home.glob("pid?"))) == 4)
        answer = wait_for(gdb, launcher, attempt)
        text = peek(gdb, "job", "--pid", launcher.pid)
    assert [record["pid"] for record in answer["ranks"]] == pids_of(gdb, 4)
    assert (answer["compared"], differing_in(answer)) == (4, {"hybrid.bias": [[1], [3]]})
    assert "Not compared, being shards: 2 parameters in each of ranks 0-3." in text
    twins, meeting = answer["collectives"]
    assert (twins["group"], twins["absent"], twins["disagree"]) == ("1, 3", [], True)
    assert len(set(re.findall(r"rank [13] +barrier on group (\w+)", text))) == 2
    assert (meeting["group"], meeting["absent"], meeting["disagree"]) == ("2-3", [3], False)
    assert re.search(r"rank 0 +recv from rank 1 +float32\[2\]", text)


def test_a_rank_that_goes_on_is_not_said_to_hang(gdb, recent_python):
    code = "import os, torch; open('pid0', 'w').write(str(os.getpid()))\nwhile True: pass"
    with launched(gdb, "env", "RANK=0", "WORLD_SIZE=1", recent_python, "-c", code) as launcher:
        wait_for(gdb, launcher, (gdb.home / "pid0").exists)
        # On a busy machine it may not get the processor in time.
        wait_for(gdb, launcher, lambda: "rank 0 kept running" in peek(gdb, "job", launcher.pid))

    (path,) = generate(gdb.home / "nodes", 8, parameters=2)
    document = json.loads(path.read_text())
    document["ranks"][3]["collective"]["operation"] = "barrier"
    cases = [(False, "The ranks disagree", True), (True, "Seen in different", None)]
    for kept_running, title, disagree in cases:
        document["ranks"][3]["kept_running"] = kept_running
        path.write_text(json.dumps(document))
        assert title in peek(gdb, "job", path)
        assert peek_json(gdb, "job", path)["collectives"][0]["disagree"] is disagree


def test_diff_of_processes_with_several_models_asks_for_a_variable(gdb):
    code = """if True:
        import os, signal, torch
        teacher, student = torch.nn.Linear(2, 2), torch.nn.Linear(2, 2)
        rank = int(os.fork() == 0)
        student.bias.detach()[1] += rank
        with open(f"pid{rank}", "w") as file:
            file.write(str(os.getpid()))
        open(f"ready{rank}", "w")
        signal.pause()
    """
    with launched(gdb, DEBIAN_PYTHON, "-c", code) as launcher:
        wait_for(gdb, launcher, lambda: len(list(gdb.home.glob("ready?"))) == 2)
        both = ["--pid", *pids_of(gdb, 2)]
        assert "several models; name one by its variable" in peek(gdb, "diff", *both, status=2)
        assert peek_json(gdb, "diff", *both, "teacher")["same"]
        rows = peek_json(gdb, "diff", *both, "student")["tensors"]
        assert [row["name"] for row in rows] == ["bias"]


def test_a_launcher_with_no_ranks(gdb):
    with launched(gdb, "sleep", "300") as launcher:
        assert "has started none" in peek(gdb, "job", "--pid", launcher.pid, status=PARTIAL)
    assert "there is no process" in peek(gdb, "job", "4194305", status=PARTIAL)
    assert "not the number" in peek(gdb, "job", "--pid", "x", status=2)
    assert "needs the files" in peek(gdb, "job", "--merge", status=2)


def test_what_was_not_compared_or_may_be_harmless_is_said(gdb):
    (path,) = generate(gdb.home / "nodes", 8, parameters=2)
    document = json.loads(path.read_text())
    parameters = document["ranks"][5]["replicas"][0]["parameters"]
    parameters["net.h.1.weight"] = parameters.pop("h.1.weight")
    document["ranks"][5]["nan"]["names"] = ["0x2722b950"]
    path.write_text(json.dumps(document))
    text = peek(gdb, "job", path)
    assert "no other rank read has them: 1, such as net.h.1.weight in rank 5." in text
    assert "yet to be written" in text

    document["ranks"][2]["caveats"] = ["its stack has a gap"]
    path.write_text(json.dumps(document))
    answer = peek_json(gdb, "job", path, status=PARTIAL)
    assert answer["caveats"] == ["in rank 2, its stack has a gap"]


def test_4096_ranks_fit_on_a_screen(gdb):
    files = generate(gdb.home / "nodes", 4096, parameters=20)
    text = peek(gdb, "job", "--merge", *files)
    assert len(text.splitlines()) <= 50 and max(map(len, text.splitlines())) <= 132
    assert text.startswith("4096 of 4096 ranks (SLURM_JOB_ID=4711).")
    assert re.search(r"ranks 0-76, 78-4095 +all_reduce +float32\[3\] +at train.py:20 in step", text)
    assert "Not in it: rank 77." in text and "Stack of rank 77, the odd one out" in text
    assert "17 of 20 parameters differ between replicas" in text


def test_files_that_are_damaged_or_foreign(gdb):
    files = generate(gdb.home / "nodes", 48, parameters=2)
    whole = peek(gdb, "job", "--merge", *files)
    texts = [path.read_text() for path in files]

    (gdb.home / "all").write_text("".join(f"node: {text}\r\n" for text in texts))
    pretty = json.dumps(json.loads(texts[0]), indent=1, sort_keys=True)
    (gdb.home / "pretty").write_text("\ufeff" + pretty)
    assert peek(gdb, "job", "--merge", "all") == whole
    assert peek(gdb, "job", "--merge", "pretty", *files[1:], files[1]) == whole
    peek(gdb, "job", "--merge", *files, "--output", "merged.json")
    assert peek(gdb, "job", "merged.json") == whole

    for mark in ("SLURM_JOB_ID=4711", "4711"):
        assert peek(gdb, "job", *files, "--only", mark) == whole
        assert "no job has the mark" in peek(
            gdb, "job", *files, "--only", mark[:-1], status=PARTIAL
        )

    files[1].write_text(texts[1][:-200])
    files[2].write_text(texts[2].replace("4711", "4712"))
    files[3].write_text(texts[3].replace('"job_format": 1', '"job_format": 2'))
    answer = peek_json(gdb, "job", "--merge", *files, "absent.json", status=PARTIAL)
    assert answer["missing"] == list(range(8, 32)) and len(answer["ranks"]) == 24
    causes = [
        "node1.json is cut short",
        "newer tensorpeek",
        "absent.json",
        "node2.json is from another job",
    ]
    assert all(cause in problem for cause, problem in zip(causes, answer["problems"], strict=True))


def test_no_record_can_crash_the_merge_or_put_markup_in_the_page(gdb):
    record = json.loads(generate(gdb.home / "nodes", 8, parameters=2)[0].read_text())["ranks"][1]
    evil = "<script>\x1b[2J\t%s\n"

    def variants(value):
        yield from (None, evil, -1, 2**62, [evil], {evil: evil})
        for key in (
            value
            if isinstance(value, dict)
            else range(len(value))
            if isinstance(value, list)
            else ()
        ):
            for inner in variants(value[key]):
                copy = value.copy()
                copy[key] = inner
                yield copy

    records = list(variants(record))
    for rank, each in enumerate(records):
        if isinstance(each, dict) and (each.get("rank"), each.get("size")) == (1, 8):
            each.update(rank=rank, size=len(records))
    (gdb.home / "evil.json").write_text(json.dumps({"job_format": 1, "ranks": records}))
    for words in ([], ["--full"], ["--json"]):
        text = peek(gdb, "job", "evil.json", "--html", "job.html", *words, status=PARTIAL)
        assert "\x1b" not in text
    page = (gdb.home / "job.html").read_text()
    assert page.count("<script>") == 1 and "&#60;script&#62;" in page
