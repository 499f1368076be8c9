"""Makes real inputs, and runs the fault sweep and the fuzzers on them.

A quick, seeded run by default; `make fuzz` sets $FUZZ_SECONDS. Findings go to build/findings.
"""

import json
import os
import re
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from exhibition import exhibit
from harness import BUILD, DEBIAN_PYTHON, FIXTURES, ROOT, SOURCES, Gdb, env_prefix, run, start
from postmortem import facts, running

PROGRAMS = BUILD / "sanitized/bin"
SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))

# Runs in gdb: lists the locals whose readers need no lent members.
LOCALS = """
import re
block = gdb.selected_frame().block()
with open("core.subjects", "w") as file:
    for symbol in [*block, *block.superblock]:
        if symbol.needs_frame and symbol.name not in ("large", "twin", "third", "vast"):
            value = symbol.value(gdb.selected_frame())
            name = value.type.strip_typedefs().unqualified().tag or ""
            if name == "at::Tensor":
                print(int(value["impl_"]["target_"]), "heap", file=file)
            if re.match(r"at::|c10::(?!.*Ref|Small|opt|Maybe)|caffe2|torch::autograd", name):
                print(int(value.address), name, file=file)
            elif symbol.name == "plain":
                for kind in ("module", "heap"):
                    print(int(value.referenced_value().address), kind, file=file)
"""


def python_image(home):
    expressions = ["torch.randn(40, 26).t()", "torch.ones(2, 1, 2, 1, 2, 3).half()", "NET.weight"]
    expressions += ["NET.__dict__", "'_parameters'", "NET.weight.grad", "torch.ones(3).conj()"]
    expressions += ["torch.ones(2, 3).numpy().astype('>f4')[::-1]", "torch.ones(2).int().numpy()"]
    expressions.append("NET")
    gdb = Gdb(home).skip_library_symbols()
    commands = ["gcore core", "python ask('echo')"]
    exhibit(gdb, DEBIAN_PYTHON, commands, groups=["autograd", "kinds"], expressions=expressions)
    objects = json.loads((home / "job.objects").read_text())[::-1]
    lines = [f"{each['object']} tensor" for each in objects]
    for each in objects[: len(expressions)]:
        lines += [f"{each['object'] + 40} heap", f"{each['impl'] or each['object']} heap"]
    (home / "core.subjects").write_text("\n".join(lines))


def native_image(home, program, where):
    (home / "locals.py").write_text(LOCALS)
    gdb = Gdb(home).skip_library_symbols()
    gdb.run([*start(where), "source locals.py", "gcore core"], FIXTURES / program)
    assert (home / "core.subjects").read_text(), f"{program} has no locals to read at {where}"


def variables_image(home, python, *arguments):
    gdb = Gdb(home).skip_library_symbols()
    gdb.env["MALLOC_ARENA_MAX"] = "1"
    line = ["-B", SOURCES / "variables.py", "lean", *arguments]
    with running(gdb, *line, python=python) as (child, _):
        gdb.run(["gcore core"], "-p", child.pid)
    own = facts(gdb)
    paths = [*own["tensors"]] or [*own["plain"], "plain", "keys", "slotted", "shadowed in work"]
    lines = [f"0 path {path}" for path in paths if '"' not in path]
    for address, impl in own["impls"].items():
        lines += [f"{address} tensor", f"{int(address) + 40} heap", f"{impl} heap"]
    (home / "core.subjects").write_text("\n".join([*lines, "0 tensor"]))


def served(homes):
    yield {"TENSORPEEK_IMAGES": ":".join(str(home / "core") for home in homes)}
    for home in homes:
        (home / "core").unlink()


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    homes = [tmp_path_factory.mktemp("image") for _ in range(3)]
    python_image(homes[0])
    native_image(homes[1], "companions-gcc-O0", "values")
    native_image(homes[2], "model-gcc-O0", "training")
    yield from served(homes)


@pytest.fixture(scope="module")
def python_images(tmp_path_factory):
    """One with PyTorch, and one for each form of frames and line tables that is installed."""
    prefixes = [env_prefix(f"python-{release}") for release in ("3.9", "3.10", "3.12", "3.14t")]
    pythons = [prefix / "bin/python" for prefix in prefixes if (prefix / ".complete").exists()]
    jobs = [(DEBIAN_PYTHON, "torch"), *((python,) for python in pythons or [DEBIAN_PYTHON])]
    homes = [tmp_path_factory.mktemp("image") for _ in jobs]
    for home, job in zip(homes, jobs):
        variables_image(home, *job)
    yield from served(homes)


def fuzz(name, seeds, runs, home, env=None, options=()):
    corpus = home / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    findings = BUILD / "findings"
    findings.mkdir(exist_ok=True)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    limits = ["-timeout=20", "-rss_limit_mb=3000", "-malloc_limit_mb=1024", *options]
    command = [PROGRAMS / f"fuzz_{name}", corpus, f"-artifact_prefix={findings}/{name}-"]
    done = run(
        *command, *length, *limits, env=env or {}, cwd=home, check=False, timeout=SECONDS + 600
    )
    assert done.returncode == 0, done.stdout[-6000:]
    print(
        f"\n{name}:",
        *re.findall(r"DONE +(cov: \d+)|$", done.stdout)[:1],
        done.stdout.splitlines()[-1],
    )


@pytest.mark.parametrize("kind", ["images", "python_images"])
def test_every_fault(request, kind, tmp_path):
    images = request.getfixturevalue(kind)
    done = run(PROGRAMS / "faults", 1 if SECONDS else 9, env=images, cwd=tmp_path, timeout=7200)
    print(f"\n{done.stdout}")
    failed = re.findall(r"^failed (\d+) (\w+)$", done.stdout, re.MULTILINE)
    assert [kind for _, kind in failed] == ["allocations", "reads"], done.stdout
    least = 1000 if kind == "images" else 300
    assert all(int(count) > least for count, _ in failed), done.stdout


def test_memory(images, tmp_path):
    seeds = [
        bytes([image, subject, 0, 11 + subject % 11, 3, 2, 2]) + bytes(8)
        for image in range(3)
        for subject in range(120)
    ]
    fuzz("memory", seeds, 4000, tmp_path, images, ["-max_len=92", "-len_control=0"])


def test_python_memory(python_images, tmp_path):
    seeds = [
        bytes([image, number, 0, 4 * number, 5 * number % 256, 2, 2 + 4 * (number % 8)]) + bytes(8)
        for image in range(5)
        for number in range(0, 64, 2)
    ]
    fuzz("memory", seeds, 600, tmp_path, python_images, ["-max_len=92", "-len_control=0"])


def test_layout(tmp_path):
    text = (ROOT / "layouts/torch-2.14-cxx11.layout").read_bytes()
    fuzz("layout", [text[:-15], text.partition(b"type torch::")[0]], 2000, tmp_path)


def test_dwarf(tmp_path):
    seeds = []
    for compiler in ("g++ -gdwarf-5", "g++ -gdwarf-4 -fdebug-types-section", "clang++ -gdwarf-4"):
        whole = "-fstandalone-debug" if "clang" in compiler else "-femit-class-debug-always"
        source = SOURCES / "miniature.cpp"
        run(
            *compiler.split(),
            whole,
            "-std=c++17",
            "-DLIBRARY",
            "-shared",
            "-fPIC",
            source,
            "-o",
            "lib",
            cwd=tmp_path,
        )
        run("objcopy", "--only-keep-debug", "lib", cwd=tmp_path)
        seeds.append((tmp_path / "lib").read_bytes())
        assert (
            "TensorImpl"
            in run(BUILD / "bin/tensorpeek", "layout", "--dwarf", "lib", cwd=tmp_path).stdout
        )
    fuzz("dwarf", seeds, 3000, tmp_path)


def test_library(tmp_path):
    source = SOURCES / "miniature.cpp"
    flags = ["-O2", "-std=c++17", "-DLIBRARY", "-shared", "-fPIC"]
    run("g++", *flags, source, "-o", "lib", cwd=tmp_path)
    libraries = [PROGRAMS.parent / "followed.so", tmp_path / "lib"]
    fuzz("library", [library.read_bytes() for library in libraries], 2000, tmp_path)


def shrunk(core):
    """The same headers and notes, with 64 bytes of each segment."""
    start, count = struct.unpack_from("<Q", core, 32)[0], struct.unpack_from("<H", core, 56)[0]
    head, body = bytearray(core[: start + 56 * count]), b""
    for at in range(start, len(head), 56):
        kind, _, offset, _, _, size = struct.unpack_from("<IIQQQQ", core, at)
        size = size if kind == 4 else min(size, 64)
        struct.pack_into("<Q", head, at + 8, len(head) + len(body))
        struct.pack_into("<Q", head, at + 32, size)
        body += core[offset : offset + size]
    return bytes(head) + body


def test_core(tmp_path):
    Gdb(tmp_path).run(["catch syscall exit_group", "run", "gcore core"], "/bin/true")
    for name in re.findall(rb"/usr/[\w./-]+", (tmp_path / "core").read_bytes()):
        source, copy = Path(name.decode()), tmp_path / name.decode()[1:]
        if source.is_file() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(source)
    seed = shrunk((tmp_path / "core").read_bytes())
    fuzz("core", [seed, seed[:40] + bytes(8) + seed[48:]], 3000, tmp_path)


def test_slice(tmp_path):
    texts = [b"1,0:2,::-1,...", b"None,-1;0", b"...,9223372036854775807:-9:-3", b":,None,1:"]
    fuzz("slice", [bytes([shape]) + text for shape in range(15) for text in texts], 50000, tmp_path)


def test_grammar(tmp_path):
    lines = [
        "-json -full -precision i /x t[i, 2:n, ::-1, ..., None][0]",
        "p -shape 2,3 -strides=(3,1) -dtype bf16 -- -i",
        '-rtol 1e-3 -atol=r t["fc.weight"][0], "a.npz":key[1:]',
        "fc.weight in module 2[ns::k::2] 'out put.png'",
        "v[i][0x10] @before --json",
        "-nan -min-size 1.5M --max-size=2GiB -device cpu:0 -dtype torch.half -limit 3",
        "-p 7 0x7f0000001000[0,1] a.safetensors['w']",
        "t\ni",
        "n[i, 1:2:3:4]",
        "-frame 2 -thread 'a b' batch['x'][i, 1:].grad in fit #2 of thread 7",
        "'h.0.*' in module 2, self.fc.weight[(1, 'a')] in frame 3",
    ]
    (tmp_path / "a.npz").touch()
    seeds = [bytes([command]) + line.encode() for command in range(64) for line in lines]
    fuzz("grammar", seeds, 60000, tmp_path, options=["-max_len=200"])


def test_npy(tmp_path):
    seeds = []
    for dtype in ("<f4", ">f8", "u1", ">i2", "c8", "f2", "?", "i8"):
        np.save(tmp_path / "seed.npy", np.arange(24).astype(dtype).reshape(2, 3, 4).T)
        seeds.append((tmp_path / "seed.npy").read_bytes())
    fuzz("npy", seeds, 10000, tmp_path)


def test_tensor_file(tmp_path, monkeypatch):
    # safetensors 0.7 wrote this seed: bfloat16, 0-dim complex64 and empty tensors, with metadata.
    seeds = [(ROOT / "tests/fuzz/seed.safetensors").read_bytes()]
    arrays = {"a": np.arange(24, dtype=">f4").reshape(2, 3, 4).T, "b": np.array(True), "c": []}
    # With the lower limit, even these small archives use zip64 for their sizes and offsets.
    for limit in (zipfile.ZIP64_LIMIT, 10):
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", limit)
        for save in (np.savez, np.savez_compressed):
            save(tmp_path / "seed.npz", **arrays)
            seeds.append((tmp_path / "seed.npz").read_bytes())
    fuzz("tensor_file", seeds, 5000, tmp_path)
