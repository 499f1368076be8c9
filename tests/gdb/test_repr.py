"""torch-tensor-repr against PyTorch's own repr(). `make matrix` runs this file on every release."""

import json

from exhibition import ask, exhibit, mismatches
from harness import DEBIAN_PYTHON, run

REPR = ask("torch-tensor-repr {impl}")


def test_matches_pytorch_from_a_shipped_layout_with_no_compiler(gdb, python):
    gdb.hide_compilers()
    commands = [
        "set tensor probe off",
        REPR,
        ask("torch-tensor-repr {object}"),
        ask("tensor info -json {impl}"),
    ]
    shown = exhibit(gdb, python, commands, groups=["dense", "autograd", "generated"])
    print(f"compared {sum(text is not None for text in shown.expected[0])} tensors")
    assert len(shown.sources) > 550
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []
    assert mismatches(shown, shown.answers[1], shown.expected[0]) == []
    assert {json.loads(info)["layout_origin"] for info in shown.answers[2]} == {"shipped"}


def test_other_kinds_show_only_what_is_certain(gdb, python):
    kinds = {
        "torch.ones(2, 3).to_mkldnn()": "Tensor(shape=[2, 3], dtype=float32, kind=mkldnn)",
        "torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)": (
            "Tensor(shape=<nested>, dtype=float32, kind=jagged)"
        ),
        "fake(False)": "Tensor(shape=[2, 3], dtype=float32, ",
        "fake(True)": "Tensor(shape=<symbolic>, dtype=float32, ",
        "torch.zeros(2, dtype=torch.uint8).view(torch.bits8)": "Tensor(shape=[2], dtype=bits8)",
        "torch.zeros(2, dtype=torch.uint8).view(torch.uint4)": "Tensor(shape=[2], dtype=uint4)",
    }
    shown = exhibit(gdb, python, [ask("tensor print {impl}")], expressions=list(kinds), options=[])
    assert shown.sources
    for source, answer in zip(shown.sources, shown.answers[0]):
        assert answer.startswith(kinds[source]), source
        assert answer.endswith(">"), answer


def test_a_replayed_view_is_called_stale_not_guessed(gdb, python):
    source = "after_base_changed(torch.view_as_real, torch.complex64)"
    shown = exhibit(gdb, python, [REPR], expressions=[source])
    wanted, _, name = shown.expected[0][0].partition("grad_fn=")
    answer, _, remark = shown.answers[0][0].partition(":\n")[2].partition("grad_fn=")
    assert answer.rstrip() == wanted.rstrip()
    assert name == "<ViewAsRealBackward0>)"
    assert remark.startswith("<stale")


def test_settings_match_set_printoptions(gdb, recent_python):
    options = [
        {"precision": 0},
        {"precision": 17, "linewidth": 200},
        {"threshold": 5, "edgeitems": 1},
        {"threshold": 5, "edgeitems": 0},
        {"linewidth": 1},
        {"sci_mode": True},
        {"sci_mode": False},
    ]
    defaults = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80}
    commands = []
    for changes in options:
        for name, value in {**defaults, "sci_mode": "auto", **changes}.items():
            word = {"True": "on", "False": "off"}.get(str(value), value)
            commands.append(f"set tensor {name.replace('_', '-')} {word}")
        commands.append(REPR)
    shown = exhibit(gdb, recent_python, commands, groups=["dense", "autograd"], options=options)
    for changes, answers, expected in zip(options, shown.answers, shown.expected):
        assert mismatches(shown, answers, expected) == [], changes


def test_a_locale_with_a_decimal_comma_changes_nothing(gdb):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", gdb.home / "de_DE.UTF-8")
    gdb.env.update(LOCPATH=str(gdb.home), LC_ALL="de_DE.UTF-8")
    adopt = "python import locale as l; l.setlocale(l.LC_ALL, ''); print(l.str(0.5))"
    shown = exhibit(gdb, DEBIAN_PYTHON, [adopt, REPR], groups=["dense", "autograd"])
    assert shown.transcript[adopt] == "0,5"
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []
