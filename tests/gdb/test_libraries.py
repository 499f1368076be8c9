"""The other array libraries, against what each says of its own arrays."""

import ast
import json

import numpy as np
import pytest
from clients import Mi
from conftest import installed
from harness import FIXTURES, SOURCES, go, run, start
from postmortem import peek


def expectations(gdb):
    lines = (gdb.home / "expected").read_text().splitlines()
    return {name: np.reshape(values, shape) for name, shape, values in map(json.loads, lines)}


def unfolded(mi, node):
    children = mi.children(node)
    if "value" in children:
        return unfolded_leaf(children["value"])
    rows = [child for name, child in children.items() if name.startswith("[")]
    return [unfolded(mi, row) if "dynamic" in row else unfolded_leaf(row) for row in rows]


def unfolded_leaf(leaf):
    word = leaf["value"].split()[0]
    return {"true": 1, "false": 0}[word] if word in ("true", "false") else float(word)


def observe(mi, names):
    """Each through print, a tree, stats and save."""
    return {
        name: (
            mi.console(f"print {name}").partition(" = ")[2],
            unfolded(mi, mi.create(name)),
            json.loads(mi.console(f"tensor stats -json -- {name}")),
            mi.console(f"tensor save -- {name} saved.npy") and np.load(mi.home / "saved.npy"),
        )
        for name in names
    }


def compare(seen, expected, summaries):
    for name, (text, tree, stats, saved) in seen.items():
        wanted = expected[name]
        summary, _, values = text.partition(")")
        family, dtype = summaries[name].split(" ", 1)
        assert summary == f"{family}(shape={list(wanted.shape)}, dtype={dtype}", name
        printed = np.array(ast.literal_eval(values.strip(" ={}\n")), float)
        np.testing.assert_allclose(printed, wanted, atol=1e-4, err_msg=name)
        np.testing.assert_allclose(tree, wanted, rtol=1e-4, atol=1e-7, err_msg=name)
        assert (stats["min"], stats["max"]) == (wanted.min(), wanted.max()), name
        assert stats["mean"] == pytest.approx(wanted.mean(), abs=1e-7), name
        assert np.array_equal(saved, wanted), name


EIGEN = {
    "fixed": "Eigen::Matrix float32, strides=[1, 2]",
    "dynamic": "Eigen::Matrix float32, strides=[1, 4]",
    "by_rows": "Eigen::Matrix float64",
    "vector": "Eigen::Matrix int32",
    "bounded": "Eigen::Matrix float16, strides=[1, 3]",
    "array": "Eigen::Array int64, strides=[1, 2]",
    "map": "Eigen::Map float32, strides=[1, 2]",
    "strided": "Eigen::Map float32, strides=[2, 5]",
    "spaced": "Eigen::Map float32, strides=[2, 4]",
    "block": "Eigen::Ref float32, strides=[1, 4]",
    "columns": "Eigen::Ref float64, strides=[3, 1]",
    "row": "Eigen::Ref float32, strides=[3, 2]",
}
OPENCV = {
    "image": "cv::Mat uint8",
    "region": "cv::Mat uint8, strides=[15, 3, 1]",
    "cube": "cv::Mat int16",
    "plane": "cv::Mat float32",
    "column": "cv::Mat float32, strides=[4, 1]",
}


def check_matrices(gdb, program):
    with Mi(gdb, program) as mi:
        mi.go("eigen")
        seen = observe(mi, EIGEN)
        mi.go("opencv")
        seen.update(observe(mi, OPENCV))
    compare(seen, expectations(gdb), {**EIGEN, **OPENCV})


def test_eigen_and_opencv(each_gdb):
    check_matrices(each_gdb, FIXTURES / "matrices-gcc-O0")


def test_eigen_and_opencv_where_clang_only_declares_the_latter(gdb):
    check_matrices(gdb, FIXTURES / "matrices-clang-O0")


def test_the_rest_comes_for_nothing_and_bad_input_gives_no_values(gdb):
    wanted = {
        "p empty": "Eigen::Matrix(shape=[0, 0], dtype=float64) []",
        "p complex": "Eigen::Matrix(shape=[2, 1], dtype=complex64)\n[[1.+2.j],\n [3.-4.j]]",
        "p unbuilt": "Eigen::Matrix(<negative size",
        "p later": "Eigen::Matrix(<not initialized yet",
        "p exotic": "{<Eigen::PlainObjectBase",
        "p lazy": "Eigen::CwiseBinaryOp(<an unevaluated expression",
        "tensor print lazy": "an unevaluated expression",
        "tensor print dynamic[1, ::-2]": "Eigen::Matrix(shape=[3], dtype=float32, strides=[-8])"
        " [18., 10.,  2.]",
        "tensor diff block, dynamic[1:3, 2:]": "0 of 6 elements differ",
        "tensor plot fixed": "Eigen::Matrix(shape=[2, 3], dtype=float32)\nmin 1, max 6",
        "tensor stats several": "name ",
        "p $tensor_max(fixed)": "6",
        "bt 1": "#0  eigen (block=Eigen::Ref(shape=[2, 3], dtype=float32), dynamic=Eigen::Matrix(",
    }
    mats = {
        "p nothing": "cv::Mat(shape=[0, 0], dtype=uint8) []",
        "p released": "cv::Mat(shape=[0, 0, 3], dtype=uint8) []",
        "output unbuilt": "cv::Mat(<no matrix there",
    }
    off = ["disable pretty-printer global tensorpeek;opencv", "output image"]
    commands = [*start("eigen"), *wanted, "p map", "p fixed", *go("assigned"), "p $", "p fixed"]
    commands += ["set var map.m_data = 0", "p $$3"]
    out = gdb.run(
        [*commands, *go("opencv"), *mats, *off, "gcore core"], FIXTURES / "matrices-gcc-O0"
    )
    for command, beginning in {**wanted, **mats}.items():
        assert out[command].startswith(beginning), command
    before, after = out.all("p fixed")
    assert out["p $"] == before == after.replace("9.", "1.") != after
    assert out["p $$3"].startswith("Eigen::Map(<it has changed since")
    assert out["output image"].startswith("{flags = ")
    dead = gdb.run(["tensor print region"], FIXTURES / "matrices-gcc-O0", "core")
    assert str(int(expectations(gdb)["region"][-1, -1, -1])) in dead["tensor print region"][-6:]


IN_REGISTERS = """
#include <Eigen/Core>
__attribute__((noinline)) void use() { asm volatile("" ::: "memory"); }
volatile float outside = 2;
int main() {
    float two = outside;
    Eigen::Vector4d kept(two, 1, 2, two);
    use();
    outside = kept[0];
}
"""


def test_a_piece_that_the_compiler_dropped_is_not_zero(gdb):
    (gdb.home / "pieces.cpp").write_text(IN_REGISTERS)
    run("clang++", "-g", "-O2", "-DNDEBUG", "-I/usr/include/eigen3", "pieces.cpp", cwd=gdb.home)
    out = gdb.run(["break use", "run", "up", "p kept", "p/r kept"], "a.out")
    assert "synthetic pointer" in out["p/r kept"] or "optimized out" in out["p/r kept"]
    assert "optimized out" in out["p kept"]


def test_xla_buffers_in_a_handler_under_jit(gdb):
    python = installed("jax", "bin/python")
    summaries = {
        "matrix": "xla::ffi::Buffer float32",
        "scalar": "xla::ffi::Buffer int32",
        "halves": "xla::ffi::AnyBuffer bfloat16",
        "flags": "xla::ffi::AnyBuffer bool",
        "eighths": "xla::ffi::AnyBuffer float8_e3m4",
        "doubled": "xla::ffi::Result float32",
        "copied": "xla::ffi::Result bfloat16",
        "*matrix.buf_": "XLA_FFI_Buffer float32",
    }
    with Mi(gdb, python, "-B", SOURCES / "handler.py", FIXTURES / "handler.so") as mi:
        mi.go("handler")
        seen = observe(mi, summaries)
        assert mi.console("p nibbles").endswith("dtype=int4) <int4 values are not decoded>")
        mi.resume("-exec-continue")
    compare(seen, expectations(gdb), summaries)


@pytest.mark.parametrize("release", [1, 2])
def test_numpy_and_dlpack(gdb, release):
    python = installed("recent", "bin/python") if release == 2 else "/usr/bin/python3"
    dlpack = python.parent.parent / "include/ATen" if release == 2 else "/usr/include/dlpack"
    ask = "import numpy, sysconfig; print(numpy.get_include(), sysconfig.get_path('include'))"
    flags = [f"-I{each}" for each in (*run(python, "-c", ask).stdout.split(), dlpack)]
    run("gcc", "-g", "-shared", "-fPIC", *flags, SOURCES / "exchange.c", "-o", gdb.home / "lib.so")
    summaries = {
        "objects[0]": "numpy.ndarray float32",
        "objects[1]": "numpy.ndarray float32, strides=[-12, 4, -2]",
        "objects[2]": "numpy.ndarray int16, byteorder=big, strides=[1, 2, 6]",
        "objects[3]": "numpy.ndarray float64, byteorder=big",
        "objects[4]": "numpy.ndarray float64, byte_strides=[9]",
        "objects[5]": "numpy.ndarray float16",
        "objects[6]": "numpy.ndarray bool, strides=[0, 1]",
        "objects[7]": "numpy.ndarray uint64, subclass=matrix",
        "array": "numpy.ndarray float32",
        "*array": "numpy.ndarray float32",
        "plain": "DLTensor float32, strides=[1, 4]",
        "paired": "DLTensor float32",
        "*managed[1]": "DLManagedTensor uint8",
    }
    if release == 2:
        summaries["*versioned"] = "DLManagedTensorVersioned float32, strides=[-12, 4, -2]"
    others = {
        "p objects[8]": "dtype=structured) <structured values are not decoded>",
        "p objects[9]": "dtype=object) <object values are not decoded>",
        "p objects[10]": "dtype=datetime64) <datetime64 values are not decoded>",
        "p objects[11]": "dtype=complex64, byteorder=big) [1.+2.j]",
        "p objects[12]": " = 0x",
        "p *objects[12]": "ob_type = 0x",
        "tensor print (long) objects[0] + 0": "numpy.ndarray(shape=[3, 4]",
        "tensor print array[1, ::2]": "[4., 6.]",
        "tensor print objects[12]": "is a list, not an array",
        "tensor print objects[13]": "was freed",
        "p pinned": "memory=pinned)\n[[ 0.,  4.,  8.],",
        "p remote": "device='cuda:1') <the values are on device cuda:1: cuda-gdb reads them",
        "p blank": "DLTensor(<its dtype has no lanes>)",
    }
    with Mi(gdb, python, "-B", SOURCES / "exchange.py", gdb.home / "lib.so") as mi:
        mi.go("received")
        assert "(PyObject *) 0x" in mi.console("p objects[12]")
        compare(observe(mi, summaries), expectations(gdb), summaries)
        for command, words in others.items():
            assert words in mi.console(command), command
        address = mi.console("output (long) objects[4]")
        mi.console("gcore core")
        for expression in ("objects[1]", "*objects[1]"):
            mi.children(mi.create(expression))
        mi.console("set var objects[1] = objects[12]")
        assert mi.ask("-var-update *")["changelist"]
        assert "ob_type" in mi.children(mi.create("objects[1]"))
        mi.console("disable pretty-printer global tensorpeek;numpy")
        assert mi.console("p array").endswith(mi.console("p/x (long) array").split()[-1])
    assert peek(gdb, "print", "--core", "core", address).endswith("[2.5000, 4.5000, 6.5000]")
