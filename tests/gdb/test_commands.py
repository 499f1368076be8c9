"""The same words give the same answers in gdb and on the command line."""

import json
import shlex
from types import SimpleNamespace

import pytest
from harness import SOURCES, Gdb
from postmortem import peek, running

pytestmark = pytest.mark.library_symbols(False)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    gdb = Gdb(tmp_path_factory.mktemp("job")).skip_library_symbols()
    with running(gdb, SOURCES / "workshop.py") as (child, line):
        yield SimpleNamespace(gdb=gdb, pid=child.pid, facts=json.loads(line))


@pytest.fixture(params=["gdb", "program"])
def ask(request, job):
    """Runs lines, which may name the job's facts in braces, and gives the answer to each."""

    def in_either(*lines, status=0):
        lines = [line.format(**job.facts) for line in lines]
        if request.param == "program":
            return [
                peek(job.gdb, *shlex.split(each), "-p", job.pid, status=status) for each in lines
            ]
        out = job.gdb.run([f"tensor {each}" for each in lines], "-p", job.pid)
        return [out[f"tensor {each}"] for each in lines]

    return in_either


def addresses(answer):
    return [each["address"] for each in json.loads(answer)["tensors"]]


def test_options_may_have_two_dashes_and_follow_the_operand(ask):
    forms = ["-json {halves}", "--json {halves}", "{halves} -json", "{halves} --json"]
    answers = ask(*(f"info {form}" for form in forms))
    assert [json.loads(each)["shape"] for each in answers] == [[7]] * 4


def test_one_set_of_dtype_names(ask, job):
    names = ["-dtype half", "-dtype torch.float16", "--dtype=float16", "-dtype Half -device cpu:0"]
    answers = ask(*(f"list -json {each}" for each in names), "list -json -dtype bf16")
    assert [addresses(each) for each in answers] == [[job.facts["halves"]]] * 4 + [[]]


def test_every_name_that_list_prints_is_accepted_back(ask, job):
    values = job.facts["values"]
    rows = [row for row in ask("list")[0].splitlines() if row.split(" ")[0] in values]
    names = {row.split(" ")[0]: row[row.index("weight") :].split("  ")[0] for row in rows}
    assert len(set(names.values())) == 2
    answers = ask(*(f'print -json "{name}"' for name in names.values()))
    assert [json.loads(each)["values"] for each in answers] == [values[each] for each in names]


def test_list_finds_infinities_and_mentions_them_among_nans(ask, job):
    infinite, nans, text = ask("list -inf -json", "list -nan -json", "list -nan")
    assert addresses(infinite) == [job.facts["overflowed"]]
    assert addresses(nans) == [job.facts["poisoned"]]
    assert "-inf" in text


def test_numpy_arrays_are_listed_with_all(ask, job):
    every, only_torch = ask("list -all -json -dtype int16", "list -dtype int16")
    assert job.facts["array"] in addresses(every)
    assert "Only PyTorch" in only_torch


def test_which_finds_a_numpy_array(ask, job):
    [answer] = ask("which {element}")
    assert job.facts["array"] in answer
    assert "[5, 2]" in answer


def test_which_gives_the_index_in_a_reversed_view(ask, job):
    [answer] = ask("which {element}")
    [row] = [each for each in answer.splitlines() if each.startswith(job.facts["reversed"])]
    assert "[995, 0]" in row


def test_which_finds_an_array_whose_dtype_is_not_decoded(ask, job):
    [answer] = ask("which -json {field}")
    found = [(each["address"], each["bytes"]) for each in json.loads(answer)["tensors"]]
    assert found == [(job.facts["records"], 41 * 5)]


def test_the_mean_of_huge_integers_that_cancel(ask):
    [answer] = ask("stats -json {cancelling}")
    assert json.loads(answer)["mean"] == pytest.approx(5 * 998 / 1000, rel=1e-12)


def test_a_misspelt_option_is_named_wherever_it_stands(ask):
    answers = ask("info -jsn {halves}", "info {halves} -jsn", status=2)
    assert ["option" in each and "-jsn" in each for each in answers] == [True, True]


def test_diff_reads_npz_and_safetensors(ask):
    files = ["weights.npz:weight", "weights.npz:changed", "weights.safetensors:weight"]
    answers = ask(*(f"diff -json {{first}}, {each}" for each in [*files, "weights.safetensors"]))
    firsts = [json.loads(each)["first"] for each in answers]
    assert [first and first["index"] for first in firsts] == [None, [1, 2], [1, 2], [1, 2]]


def test_diff_says_which_formats_it_reads(ask):
    [answer] = ask("diff {first}, weights.pt", status=2)
    assert "weights.pt" in answer
    assert "cannot be read" in answer


def test_plot(ask, job):
    text, wrote = ask("plot {poisoned}", "plot {poisoned} picture.png")
    assert "nan" in text.lower()
    assert "picture.png" in wrote
    assert (job.gdb.home / "picture.png").read_bytes().startswith(b"\x89PNG")


def test_a_repeated_pid_is_refused(job):
    answer = peek(job.gdb, "list", "--pid", job.pid, "--pid", job.pid + 1, status=2)
    assert "given twice" in answer
