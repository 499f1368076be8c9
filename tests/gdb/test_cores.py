"""Where each byte of a dead process comes from."""

import os
import re
import shutil
import struct

import numpy as np
import pytest
from harness import DEBIAN_PYTHON, ROOT, SOURCES, run, start
from postmortem import PROGRAM, crash, facts, need_kernel_cores, peek, peek_json

pytestmark = pytest.mark.library_symbols(False)

AFTERMATH = SOURCES / "aftermath.py"


@pytest.mark.parametrize("writer", ["kernel", "gcore"])
def test_each_kind_of_memory(gdb, writer):
    if writer == "kernel":
        crash(gdb, DEBIAN_PYTHON, AFTERMATH, "abort")
    else:
        gdb.run(
            ["handle SIGTRAP nopass", "run", "gcore core"],
            "--args",
            DEBIAN_PYTHON,
            AFTERMATH,
            "trap",
        )
    at = facts(gdb)
    (gdb.home / "gone.bin").unlink()
    np.full(2048, 5, np.float32).tofile(gdb.home / "shared.bin")
    np.full(2048, 5, np.float32).tofile(gdb.home / "written.bin")
    weights = f"values_from='{gdb.home}/weights ü.bin as it is now'"
    wanted = {
        "batch": r"\[4\], dtype=float32\) \[0., 1., 2., 3.\]",
        "weights": rf"\[3\], dtype=float32, {weights}\) \[0., 1., 2.\]",
        "shared": r".*shared.bin as it is now, modified after the core'\) \[5., 5., 5.\]",
        "written": r"\[3\], dtype=float32\) \[1., 2., 3.\]",
        "gone": r"\[3\], dtype=float32\) <.* not in the core.*gone.bin.*coredump_filter.*>",
        "named_batch": r".*(not in the core.*/dev/shm/torch_.*_filter.*>|as it is now.*3.\])",
        "not_dumped": r"\[3\], dtype=float32\) <.* not in the core.*dump-excluded-mappings on`>",
    }
    operands = {name: f"{at[name]}{'' if 'batch' in name else '[:3]'}" for name in wanted}
    labelled = [
        f"tensor {verb} {at['weights']}" for verb in ("stats", "info", "plot", "stats -json")
    ]
    labelled += [f"torch-tensor-repr {at['weights']}", f"tensor save {at['weights']} w.npy"]
    labelled += [f"tensor diff {at['written']}, {at['weights']}", "tensor list"]
    commands = [f"tensor print {operand}" for operand in operands.values()]
    refused = f"tensor stats {at['not_dumped']}"
    out = gdb.run([*commands, *labelled, refused], DEBIAN_PYTHON, "core")
    for (name, pattern), command in zip(wanted.items(), commands):
        assert re.fullmatch(rf"Tensor\(shape={pattern}", out[command]), name
        if name != "named_batch":  # PyTorch's helper removes that file at any moment.
            status = 3 if "not in the core" in pattern else 0
            assert (
                peek(gdb, "print", "--core", "core", operands[name], status=status) == out[command]
            )
    for command in labelled:
        assert "weights ü.bin as it is now" in out[command], command
    assert "not in the core" in out[refused]
    assert np.array_equal(np.load(gdb.home / "w.npy"), np.arange(2048))

    listed = peek_json(gdb, "list", "--nan", "--core", "core", status=3)
    assert listed["tensors"] == []
    assert {at["gone"], at["not_dumped"]} <= {
        int(each["address"], 16) for each in listed["unscanned"]
    }

    # A name with escapes in it.
    texts = [out["tensor list"], peek(gdb, "print", "--core", "core", at["evil"])]
    assert all('red?[31m??????"ü' in text for text in texts)
    assert peek_json(gdb, "list", "--core", "core", "--dtype", "int8")["tensors"][0][
        "name"
    ].endswith('"ü')

    moved = gdb.home / "old root" / gdb.home.relative_to("/")
    moved.mkdir(parents=True)
    np.full(2048, 9, np.float32).tofile(moved / "gone.bin")
    for name in ("usr", "lib", "lib64", "etc"):
        (gdb.home / "old root" / name).symlink_to(f"/{name}")
    found = peek(gdb, "print", "--core", "core", "--sysroot", "old root", operands["gone"])
    assert re.search(r"old root/.*gone.bin as it is now.*\[9., 9., 9.\]", found)


def offset_in(core, address):
    with open(core, "rb") as file:
        head = file.read(1 << 20)
    for index in range(struct.unpack_from("<H", head, 56)[0]):
        _, _, offset, start_, _, size = struct.unpack_from("<IIQQQQ", head, 64 + 56 * index)
        if start_ <= address < start_ + size:
            return offset + address - start_
    raise LookupError(address)


def test_a_truncated_core(gdb):
    core = crash(gdb, DEBIAN_PYTHON, AFTERMATH, "abort")
    at = facts(gdb)
    os.truncate(core, core.stat().st_size - 8192)
    listed = peek_json(gdb, "list", "--core", core, status=3)
    assert "cut short" in listed["incomplete"]
    assert listed["tensors"][0]["shape"] == [1 << 22]
    # Libraries lie above the data, so a cut through that loses PyTorch's own state.
    os.truncate(core, offset_in(core, at["large_data"] + 4096))
    for command in (["list"], ["stats", at["large"]]):
        assert "cut short" in peek(gdb, *command, "--core", core, status=1)
    os.truncate(core, 200)
    assert "cut short" in peek(gdb, "list", "--core", core, status=1)


@pytest.mark.slow_variants
@pytest.mark.library_symbols(True)
def test_libraries_that_moved_changed_or_vanished(each_gdb, scenes):
    gdb, folder = each_gdb, each_gdb.home / "my libs é"
    folder.mkdir()
    library = folder / "libc10.so.1.13"
    shutil.copy("/usr/lib/x86_64-linux-gnu/libc10.so.1.13", library)
    program = shutil.copy(scenes, folder / "scènes")
    gdb.run(
        [f"set environment LD_LIBRARY_PATH={folder}", *start("arguments"), "gcore core"], program
    )
    core = (gdb.home / "core").rename(folder / "core ü")
    both = ["p self", "tensor list -limit 1"]

    def answers(*options, sysroot=(), status=1):
        out = gdb.run(both, *options, program, core)
        listed = peek(gdb, "list", "--limit", "1", "--core", core, *sysroot, status=status)
        return [*(out[command] for command in both), listed]

    healthy = answers(status=0)
    assert healthy[0].endswith("[1., 2., 3., 4.]")
    assert "3.81 MiB" in healthy[1]
    assert healthy[1] == healthy[2]

    root = gdb.home / "root ö"
    shutil.copytree(folder, root / folder.relative_to("/"), ignore=shutil.ignore_patterns("core*"))
    for name in ("usr", "lib", "lib64", "etc"):
        (root / name).symlink_to(f"/{name}")
    shutil.copy("/usr/lib/x86_64-linux-gnu/libz.so.1", library)
    assert all(re.search("libc10.* differs.*sysroot", text) for text in answers())
    library.unlink()
    assert all(re.search("libc10.*No such file.*sysroot", text) for text in answers())
    assert answers("-iex", f"set sysroot {root}", sysroot=["--sysroot", root], status=0) == healthy


@pytest.mark.parametrize(
    ("packer", "cure"), [("gzip", "gzip -d"), ("xz", "xz -d"), ("zstd", "zstd -d")]
)
def test_a_compressed_core(gdb, packer, cure):
    run("sh", "-c", f"{packer} < /bin/true > core", cwd=gdb.home)
    assert f"is compressed; unpack it first with `{cure}`" in peek(
        gdb, "list", "--core", "core", status=1
    )


def walk_through(gdb, page):
    """Runs the commands of a page's first console block, and compares what they print."""
    need_kernel_cores()
    block = re.search(r"```console\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]
    (gdb.home / "fixtures").symlink_to(SOURCES)
    gdb.env["PATH"] = f"{PROGRAM.parent}:/usr/bin"
    script = "".join(f"{command}\necho @@\n" for command, _ in steps)
    printed = run("bash", "-c", script, env=gdb.env, cwd=gdb.home).stdout.split("@@\n")

    def plain(text):
        varying = r"0x\w+|.*(?=Aborted)|(?<=dumped\)).*|(?<=Thread )\d+|\S*(?=fixtures/)"
        return re.sub(varying, "", text).split()

    assert len(printed) - 1 == len(steps) >= 5
    for (command, wanted), text in zip(steps, printed):
        assert plain(text) == plain(wanted), command


def test_the_walk_through(gdb):
    walk_through(gdb, "cores.md")
    assert np.isnan(np.load(gdb.home / "grad.npy")).all()


def test_the_walk_through_of_a_crashed_worker(gdb):
    walk_through(gdb, "python.md")
