"""torch-tensor-repr against PyTorch's own repr(). `make matrix` runs this file on every release."""

import json

import pytest
from exhibition import ask, exhibit, mismatches
from harness import DEBIAN_PYTHON, run

pytestmark = pytest.mark.library_symbols(False)

REPR = ask("torch-tensor-repr {impl}")


def test_matches_pytorch_from_a_shipped_layout_with_no_compiler(gdb, python):
    gdb.hide_compilers()
    commands = [
        "set tensor probe off",
        REPR,
        ask("torch-tensor-repr {object}"),
        ask("tensor info -json {impl}"),
    ]
    shown = exhibit(gdb, python, commands, groups=["dense", "autograd", "kinds", "generated"])
    print(f"compared {sum(text is not None for text in shown.expected[0])} tensors")
    assert len(shown.sources) > 550
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []
    assert mismatches(shown, shown.answers[1], shown.expected[0]) == []
    assert {json.loads(info)["layout_origin"] for info in shown.answers[2]} == {"shipped"}


@pytest.mark.slow_variants
def test_matches_pytorch_in_a_core(gdb, python):
    commands = [REPR, ask("torch-tensor-repr {object}")]
    groups = ["dense", "autograd", "kinds", "generated"]
    shown = exhibit(gdb, python, commands, core=True, groups=groups)
    for answers in shown.answers:
        assert mismatches(shown, answers, shown.expected[0]) == []


def test_each_kind_as_print_shows_it(gdb, python):
    kinds = {
        "torch.ones(2, 3).to_mkldnn()": "Tensor(shape=[2, 3], dtype=float32, kind=mkldnn) <",
        "torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged)": (
            "Tensor(shape=<nested>, dtype=float32, kind=jagged, subclass=NestedTensor) <"
        ),
        "fake(False)": "Tensor(shape=[2, 3], dtype=float32, kind=fake, subclass=FakeTensor) <",
        "fake(True)": "Tensor(shape=[?, ?], dtype=float32, kind=fake, subclass=FakeTensor) <",
        "torch.zeros(2, dtype=torch.uint8).view(torch.bits8)": "Tensor(shape=[2], dtype=bits8) <",
        "torch.zeros(2, dtype=torch.uint8).view(torch.uint4)": "Tensor(shape=[2], dtype=uint4) <",
        "torch.ones(1).as_subclass(Tagged)": (
            "Tensor(shape=[1], dtype=float32, subclass=Tagged) [1.]"
        ),
        "torch.nn.Parameter(torch.ones(1))": (
            "Tensor(shape=[1], dtype=float32, requires_grad=True) [1.]"
        ),
        "torch.Tensor._make_wrapper_subclass(Dispatching, (2,))": (
            "Tensor(shape=[2], dtype=float32, kind=python_subclass, subclass=Dispatching) <"
        ),
        "stale_functional_view()": "Tensor(shape=[2, 2], dtype=float32, kind=functional) <stale",
        "torch.tensor([[0, 7.0]]).to_sparse_csr()": (
            "Tensor(shape=[1, 2], dtype=float32, kind=sparse_csr, nnz=1)\n"
            "  crow_indices: Tensor(shape=[2], dtype=int64) [0, 1]\n"
            "  col_indices: Tensor(shape=[1], dtype=int64) [1]\n"
            "  values: Tensor(shape=[1], dtype=float32) [7.]"
        ),
        "with_index(torch.eye(2).to_sparse(), 9)": (
            "Tensor(shape=[2, 2], dtype=float32, kind=sparse_coo, nnz=2,"
            " invalid=<index 9 is outside the shape in dimension 0>)\n"
        ),
        "torch.quantize_per_tensor(torch.ones(1), 0.5, 3, torch.qint8)": (
            "Tensor(shape=[1], dtype=qint8, kind=quantized, scale=0.5, zero_point=3) [1.]"
        ),
        "torch.nested.nested_tensor([torch.ones(1), torch.ones(2)])": (
            "Tensor(shape=<nested>, dtype=float32, kind=nested, components=2)\n"
            "  [0]: Tensor(shape=[1], dtype=float32) [1.]\n"
            "  [1]: Tensor(shape=[2], dtype=float32) [1., 1.]"
        ),
        "functorch._add_batch_dim(torch.ones(2), 0, 1)": (
            "Tensor(shape=[], dtype=float32, kind=batched, level=1, bdim=0)\n"
            "  value: Tensor(shape=[2], dtype=float32) [1., 1.]"
        ),
        "[1, 2]": "error: the Python object at 0x",
    }
    shown = exhibit(
        gdb, python, [ask("tensor print {object}")], expressions=list(kinds), options=[]
    )
    assert len(shown.sources) >= 10
    for source, answer in zip(shown.sources, shown.answers[0]):
        assert answer.startswith(kinds[source]), source


def test_a_tangent_never_stands_in_for_missing_values(gdb, recent_python):
    commands = [ask("tensor stats {impl}"), ask("tensor print {impl}")]
    shown = exhibit(gdb, recent_python, commands, expressions=["emptied_dual()"], options=[])
    assert shown.answers[0][0].startswith("error: its storage was emptied")
    assert "<its storage was emptied" in shown.answers[1][0].partition("tangent")[0]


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
    assert len(shown.answers) == len(shown.expected) == len(options)
    for changes, answers, expected in zip(options, shown.answers, shown.expected):
        assert mismatches(shown, answers, expected) == [], changes


def test_a_locale_with_a_decimal_comma_changes_nothing(gdb):
    run("localedef", "-i", "de_DE", "-f", "UTF-8", gdb.home / "de_DE.UTF-8")
    gdb.env.update(LOCPATH=str(gdb.home), LC_ALL="de_DE.UTF-8")
    adopt = "python import locale as l; l.setlocale(l.LC_ALL, ''); print(l.str(0.5))"
    shown = exhibit(gdb, DEBIAN_PYTHON, [adopt, REPR], groups=["dense", "autograd"])
    assert shown.transcript[adopt] == "0,5"
    assert mismatches(shown, shown.answers[0], shown.expected[0]) == []
