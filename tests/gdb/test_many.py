"""Modules, dicts, lists and globs in stats, save and diff, against PyTorch and safetensors."""

import json

import pytest
from harness import DEBIAN_PYTHON, SOURCES
from postmortem import peek, running

pytestmark = pytest.mark.library_symbols(False)

FAILED, UNSUITED = 1, 2


class Job:
    def __init__(self, gdb, child):
        self.gdb, self.child = gdb, child

    def text(self, *words, status=0):
        return peek(self.gdb, *words, "--pid", self.child.pid, status=status)

    def json(self, *words):
        return json.loads(self.text(*words, "--json"))

    def refusal(self, *words):
        return self.text(*words, status=UNSUITED)

    def rows(self, operand):
        return [row["name"] for row in self.json("stats", operand)["tensors"]]

    def evaluate(self, code):
        print(code, file=self.child.stdin, flush=True)
        return json.loads(self.child.stdout.readline())


def check_names(job):
    rows = job.rows("net")
    assert [row for row in rows if not row.endswith(".grad")] == job.evaluate("list(sd)")
    assert "h.0.0.weight.grad" in rows
    assert job.rows("sd") == job.evaluate("list(sd)")
    assert job.rows("clash") == ['"a.b"', '"a"."b"']
    job.evaluate("globals().update(orphans={nn.Linear(1, 1).weight: one})")
    assert job.rows("orphans") == job.evaluate("[f'[{id(key):#x}]' for key in orphans]")
    assert job.rows("ring") == ["0"]
    for operand in ("swarm", "doubling"):
        assert "it holds itself, or too much" in job.refusal("stats", operand)


def check_save(job):
    expected = {
        "net": "sd",
        "sd": "sd",
        "batch": "flat_batch",
        "optimizer.state": "moments",
        "h.0.*": "{k: v for k, v in sd.items() if k.startswith('h.0.')}",
        "h.1.0.*.grad": "{f'h.1.0.{k}.grad': v.grad for k, v in net.h[1][0].named_parameters()}",
    }
    for operand, tensors in expected.items():
        saved = job.json("save", operand, "f.safetensors")
        assert job.evaluate(f"holds('f.safetensors', {tensors})")
        assert sorted(each["name"] for each in saved["tensors"]) == job.evaluate(
            f"sorted({tensors})"
        )
        assert job.json("diff", "f.safetensors", operand)["same"]
    assert job.text("save", "batch", "f.safetensors").splitlines() == [
        "Saved 6 tensors to f.safetensors.",
        "complex: The complex64 values were written as pairs of reals, in a last dimension of 2.",
        "Left out: 1 value that is not a tensor.",
    ]
    refusals = {
        "clash": "would both be named a.b",
        "reserved": "safetensors keeps that name",
        "verbose": "too long to be read whole",
        "numbers": "is not a tensor, and holds none",
    }
    for operand, cause in refusals.items():
        assert cause in job.refusal("save", operand, "f.safetensors")
    assert "ghost: a meta" in job.text("save", "unreadable", "f.safetensors", status=FAILED)
    assert job.evaluate("holds('f.safetensors', flat_batch)")
    assert "end the file's name in .safetensors" in job.refusal("save", "net", "f.npy")
    assert [path.name for path in job.gdb.home.glob("*f.*")] == ["f.safetensors"]


def check_diff(job):
    job.text("save", "net", "net.safetensors")
    assert job.json("diff", "net.safetensors", "stored.npz")["same"]
    assert job.evaluate("sd['h.0.1.weight'][2].add_(2).item()") == 3
    assert job.text("diff", "net", "other.npz").splitlines() == [
        "name          differ  of  worst at  values   apart by",
        "h.0.1.weight  1       3   [2]       3 and 1  2",
        "only in net: head.weight",
        "only in other.npz: extra",
        "the shapes of h.1.0.bias differ: [3] and [4]",
        "1 of 14 tensors and 1 of 62 elements differ (rtol 1e-05, atol 1e-08); "
        "3 more could not be compared",
    ]
    answer = job.json("diff", "other.npz", "sd")
    assert (answer["only_in_a"], answer["only_in_b"]) == (["extra"], ["head.weight"])
    assert answer["other_shape"] == [{"name": "h.1.0.bias", "a": [4], "b": [3]}]
    assert answer["tensors"][0]["worst"] == {"index": [2], "a": 1, "b": 3, "distance": 2}
    assert not answer["same"]
    assert job.json("diff", "net", "net.safetensors", "--atol", "2")["same"]
    assert job.json("diff", "h.1.*", "net.safetensors")["same"]
    assert job.json("diff", "net.h[0]", "net.h[1]")["compared"] == 7
    assert job.json("diff", "h.0.1.weight", "net.safetensors")["differ"] == 1
    assert "net is not a tensor, but one is" in job.refusal("diff", "one", "net")
    assert "ghost: a meta" in job.text("diff", "unreadable", "unreadable", status=FAILED)


def check_shards(job):
    job.evaluate("globals().update(sharded={'w': distribute(), 'b': one})")
    assert "local shard" in job.text("save", "sharded", "shards.safetensors")
    assert job.evaluate("holds('shards.safetensors', {'w': sharded['w'].to_local(), 'b': one})")
    assert "local shard" in job.text("save", "sharded['w']", "shard.npy")
    assert "local shard" in job.text("diff", "sharded['w']", "shard.npy")
    answer = job.json("diff", "sharded", "shards.safetensors")
    assert answer["same"]
    assert answer["caveats"] == ["only the local shard is in this process"]


def check_in_gdb(job):
    commands = [
        "tensor save 'h.0.*' glob.safetensors",
        "tensor diff 'h.0.*', net.safetensors",
        "tensor snapshot net before",
        "tensor diff -json sd, @before",
        "tensor diff -json net.safetensors, @before",
        'tensor diff "h.0.1.weight", @before',
        "tensor stats batch['more']",
    ]
    out = job.gdb.run(commands, "-p", job.child.pid)
    saved, differing, kept, same, files, single, rows = (out[each] for each in commands)
    assert saved == "Saved 7 tensors to glob.safetensors."
    assert differing.splitlines()[-1].startswith("1 of 7 tensors and 1 of 25 elements differ")
    assert kept == "Kept 16 tensors as @before."
    assert json.loads(same)["same"]
    assert json.loads(files)["differ"] == 1
    assert single.startswith("0 of 3 elements differ")
    assert [line.split()[0] for line in rows.splitlines()] == ["name", "0", "1.7", "total"]


def test_many_tensors_at_once(gdb, python):
    with running(gdb, SOURCES / "many.py", python=python) as (child, _):
        job = Job(gdb, child)
        check_names(job)
        check_save(job)
        check_diff(job)
        check_in_gdb(job)
        if python != DEBIAN_PYTHON and job.evaluate("torch.__version__ >= '2.5'"):
            check_shards(job)
