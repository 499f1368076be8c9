"""Eigen's views, tensors and sparse matrices, and cv::Matx, as their libraries read them."""

import ast
import json

import numpy as np
import pytest
from clients import Mi
from harness import FIXTURES, start

pytestmark = pytest.mark.library_symbols(False)

# For each stop, the variables of each family.
ARRAYS = {
    "eigen_views": {
        "Eigen::Block": "block row column row_major its_column corner of_map of_ref as_array"
        " indirect",
        "Eigen::VectorBlock": "segment tail of_diagonal",
        "Eigen::Diagonal": "diagonal above below under map_diagonal",
        "Eigen::Matrix": "pair",
        "Eigen::Transpose": "flipped nested of_pair",
        "Eigen::MatrixWrapper": "as_matrix",
        "Eigen::Reverse": "reversed mirrored",
    },
    "eigen_tensors": {
        "Eigen::Tensor": "cube by_rows scalar",
        "Eigen::TensorFixedSize": "fixed fixed_scalar",
        "Eigen::TensorMap": "map constant fixed_map",
    },
    "eigen_sparse": {
        "Eigen::SparseMatrix": "loose compressed sparse_rows inserted zeros",
        "Eigen::Map": "sparse_map",
        "Eigen::Ref": "ref",
    },
    "matx": {"cv::Matx": "matx", "cv::Vec": "pixel", "cv::Scalar": "colour"},
}

# For each stop, commands and a part of what they say.
ANSWERS = {
    "eigen_views": {
        "p nothing": "Eigen::Block(shape=[0, 0], dtype=float64) []",
        "p sum": "= Eigen::CwiseBinaryOp(<an unevaluated expression",
        "p product": "= Eigen::Product(<an unevaluated expression",
        "p of_sum": "= Eigen::Block(<an unevaluated expression",
        "tensor stats of_sum": "an unevaluated expression",
        "p sum.m_lhs": "= Eigen::Matrix(shape=[4, 5]",
        "p triangle": "= Eigen::TriangularView(<this kind of view is not decoded>)",
        "p misplaced": "(<Eigen misplaces a block of the diagonal",
        "p outside": "(<it is outside its parent",
        "p stale": "(<it does not point into its parent",
        "p unbuilt": "(<its parent has a negative size",
        "tensor diff block, m[1:3, 2:]": "0 of 6 elements differ",
        "tensor plot flipped": "min 1, max 20",
        "tensor info row": "Eigen::Block(shape=[1, 5]",
        "tensor print several": "[[ 4.,  8., 12., 16., 20.]]",
        "p $tensor_max(diagonal)": "= 16",
    },
    "eigen_tensors": {
        "p empty": "Eigen::Tensor(shape=[0, 0], dtype=float32) []",
        "p sum": "(<an unevaluated expression",
        "p unbuilt": "Eigen::Tensor(<negative size",
    },
    "eigen_sparse": {
        "p loose": "nnz=4, compressed=False)",
        "p empty": "Eigen::SparseMatrix(shape=[0, 0], dtype=float64, nnz=0) []",
        "p huge": "values: array(shape=[4], dtype=float64) [-2.,  5.,  7.,  3.]",
        "tensor print huge[:2, 2]": "[5., 7.]",
        "tensor print huge[1, -1]": ") 3.",
        "tensor print huge[1:]": "a slice of a sparse matrix can have at most",
        "p $tensor_min(huge)": "= -2",
        "tensor diff loose, compressed": "0 of 12 elements differ",
        "tensor plot large": "min -2, max 7",
        "tensor plot loose": "min -2, max 7",
        "p filling": "<its outer indices are out of order",
        "p damaged": "invalid=<index 9 is outside the shape in dimension 0>",
        "tensor stats damaged": "index 9 is outside the shape",
        "p flipped": "= Eigen::Transpose(<this kind of view is not decoded>)",
        "p unbuilt": "Eigen::SparseMatrix(<negative size",
    },
    "matx": {"tensor diff matx[0], matx[1]": "3 of 3 elements differ"},
}

SLICES = ("[:]", "[1]", "[:, 2]", "[::-1, ::-3]", "[1:, None, 2::7]", "[-1, 0]", "[:3][1:, -1]")


def expectations(gdb):
    lines = (gdb.home / "expected").read_text().splitlines()
    return {name: np.reshape(values, shape) for name, shape, values in map(json.loads, lines)}


def saved(mi, expression):
    path = mi.home / "saved.npy"
    path.unlink(missing_ok=True)
    answer = mi.console(f"tensor save -- {expression} saved.npy")
    assert path.exists(), f"{expression}: {answer}"
    return np.load(path).tolist()


def check_array(mi, name, family, wanted):
    """Through print, a tree, stats, a slice and save."""
    summary, _, rest = mi.console(f"print {name}").partition(" = ")[2].partition(")")
    assert summary.startswith(f"{family}(shape={list(wanted.shape)}, "), name
    grid = rest.partition("\n  c")[0]  # A sparse matrix's parts follow.
    assert ast.literal_eval(grid.strip(" ={}\n")) == wanted.tolist(), name
    stats = json.loads(mi.console(f"tensor stats -json -- {name}"))
    assert (stats["min"], stats["max"]) == (wanted.min(), wanted.max()), name
    assert saved(mi, name) == wanted.tolist(), name
    if wanted.ndim:
        assert saved(mi, f"{name}[::-1]") == wanted[::-1].tolist(), name
        node = mi.create(name)
        index = np.unravel_index(wanted.argmax(), wanted.shape)
        for step in index:
            node = mi.descend(node, int(step))
        assert float(node["value"].split()[0]) == wanted[index], name


def check_large_sparse(mi, name, wanted):
    """One that is shown as its parts."""
    assert float(mi.descend(mi.children(mi.create(name))["values"], 0)["value"]) in (-2, 5)
    assert saved(mi, name) == wanted.tolist(), name
    for subscript in SLICES:
        assert saved(mi, name + subscript) == eval(f"wanted{subscript}").tolist(), subscript


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_each_is_what_its_library_reads_or_names_a_cause(gdb, compiler):
    with Mi(gdb, FIXTURES / f"views-{compiler}-O0") as mi:
        for place, families in ARRAYS.items():
            mi.go(place)
            expected = expectations(gdb)
            for family, names in families.items():
                for name in names.split():
                    check_array(mi, name, family, expected[name])
            for command, words in ANSWERS[place].items():
                assert words in mi.console(command), command
            for name in ("large", "loose_rows") if place == "eigen_sparse" else ():
                check_large_sparse(mi, name, expected[name])


def test_a_core_and_a_report(gdb):
    program = FIXTURES / "views-gcc-O0"
    commands = ["p loose", "p large", "tensor print loose_rows[1]"]
    live = gdb.run(
        [*start("eigen_sparse"), *commands, "tensor report r.html", "gcore core"], program
    )
    dead = gdb.run(commands, program, "core")
    assert [dead[each] for each in commands] == [live[each] for each in commands]
    assert "Eigen::SparseMatrix" in (gdb.home / "r.html").read_text()
