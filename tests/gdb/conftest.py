import os
import shutil
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import DEBIAN_PYTHON, FIXTURES, PATH, Gdb, Guard, env_prefix, releases

VARIANTS = ("recent", "oldest-gdb", "newest-gdb")
# The environments that only conda-forge has.
FROM_CONDA = ("oldest-gdb", "newest-gdb", "cuda-gdb", "gdb-", "conda-", "python-", "vscode")


def is_variant(parameter):
    return parameter in VARIANTS or str(parameter).startswith("python-")


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, which gdb would inherit.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def require(present, cure):
    """CI has every optional dependency, so there a missing one is a failure."""
    if not present:
        report = pytest.fail if os.environ.get("TENSORPEEK_REQUIRE_ALL") else pytest.skip
        report(f"NOT RUN: needs {cure}")


def installed(name, relative):
    prefix = env_prefix(name)
    cure = f"`tools/make-env {name}`"
    if name.startswith(FROM_CONDA) and not shutil.which("micromamba"):
        cure = f"micromamba, for {prefix.name}"
    require((prefix / ".complete").exists(), cure)
    assert (prefix / relative).exists(), f"delete {prefix}, and run `tools/make-env {name}`"
    return prefix / relative


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter):
    """Ends the run by naming the tests that were left out for want of micromamba."""
    yield
    left_out = {}
    for report in terminalreporter.stats.get("skipped", []):
        needed = report.longrepr[2].partition("needs micromamba, for ")[2]
        if needed:
            left_out.setdefault(needed, []).append(report.nodeid)
    if not left_out:
        return
    count = sum(map(len, left_out.values()))
    tests = "1 test was" if count == 1 else f"{count} tests were"
    terminalreporter.section(f"{tests} left out for want of micromamba", yellow=True)
    for needed, names in sorted(left_out.items()):
        terminalreporter.line(f"With {needed} ({len(names)}):")
        for name in sorted(names):
            terminalreporter.line(f"  {name}")
    terminalreporter.line(
        f"{tests} left out, because neither Debian nor PyPI has these programs.\n"
        "To run them too, put micromamba on PATH and run `make deps check` again."
    )


@pytest.fixture(autouse=True)
def guard(tmp_path_factory, monkeypatch):
    """Guards a gdb that is started with pytest's own environment, as by `make install`."""
    guard = Guard(tmp_path_factory.getbasetemp(), shutil.which("gdb", path=PATH))
    for name, value in guard.env.items():
        monkeypatch.setenv(name, value)
    yield guard
    guard.check()
    shutil.rmtree(guard.folder)


@pytest.fixture(autouse=True)
def remove_cores(tmp_path):
    yield
    for core in tmp_path.rglob("core*"):
        if core.is_file():
            core.unlink()


def gdb_for(request, home, name="system-gdb"):
    gdb = Gdb(home, "gdb" if name == "system-gdb" else installed(name, "bin/gdb"))
    gdb.program = str(gdb.guard.script)
    request.addfinalizer(gdb.guard.check)
    if os.environ.get("TENSORPEEK_GDB_DEFAULTS"):
        return gdb
    # The tests fill every core already, and gdb's threads add a quarter to its work.
    gdb.startup.append("maint set worker-threads 0")
    marker = request.node.get_closest_marker("library_symbols")
    if marker and not marker.args[0]:
        gdb.skip_library_symbols()
    return gdb


@pytest.fixture
def gdb(request, tmp_path):
    return gdb_for(request, tmp_path)


@pytest.fixture(params=["oldest-gdb", "system-gdb", "newest-gdb"])
def each_gdb(request, tmp_path):
    return gdb_for(request, tmp_path, request.param)


@pytest.fixture
def newest_gdb(request, tmp_path):
    return gdb_for(request, tmp_path, "newest-gdb")


@pytest.fixture
def emacs():
    require(shutil.which("emacs"), "Debian's emacs-nox")
    return "emacs"


def chromium(home, resolver_rules):
    require(
        shutil.which("chromedriver") and find_spec("selenium"),
        "Debian's chromium-driver and python3-selenium",
    )
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    flags = ["headless", "no-sandbox", "window-size=1400,700", f"user-data-dir={home}/profile"]
    for flag in (*flags, "disable-background-networking", f"host-resolver-rules={resolver_rules}"):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


@pytest.fixture
def browser(tmp_path):
    """Real Chromium, which can reach no host."""
    with chromium(tmp_path, "MAP * ~NOTFOUND") as driver:
        yield driver


@pytest.fixture
def loopback_browser(tmp_path):
    """Real Chromium, which can reach only 127.0.0.1."""
    with chromium(tmp_path, "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1") as driver:
        yield driver


@pytest.fixture
def vscode_prefix():
    return installed("vscode", "bin/openvscode-server").parents[1]


@pytest.fixture
def qt_bridge():
    """The folder of the Python modules that Qt Creator loads into gdb."""
    folder = Path("/usr/share/qtcreator/debugger")
    require((folder / "gdbbridge.py").exists(), "Debian's qtcreator-data")
    return folder


@pytest.fixture
def companions():
    return FIXTURES / "companions-gcc-O0"


@pytest.fixture(params=["gcc-O0", "clang-O2", "recent"])
def each_companions(request):
    if request.param == "recent":
        installed("recent", "include/ATen")
    return FIXTURES / f"companions-{request.param}"


@pytest.fixture
def recent_python():
    return installed("recent", "bin/python")


def pytest_generate_tests(metafunc):
    if "python" in metafunc.fixturenames:
        names = os.environ.get("TENSORPEEK_TORCH", "debian recent").split()
        metafunc.parametrize("python", names, indirect=True)
    if "each_cpython" in metafunc.fixturenames:
        chosen = os.environ.get("TENSORPEEK_PYTHONS", "").split()
        wanted = chosen or releases("PYTHON_RELEASES")
        names = [name if "/" in name else f"python-{name}" for name in wanted]
        metafunc.parametrize("each_cpython", names if chosen else ["debian", *names], indirect=True)


@pytest.fixture
def each_cpython(request):
    """Each release of Python, without PyTorch. $TENSORPEEK_PYTHONS chooses releases or paths."""
    if "/" in request.param:
        return Path(request.param)
    return DEBIAN_PYTHON if request.param == "debian" else installed(request.param, "bin/python")


@pytest.fixture
def python(request):
    """A Python with PyTorch; `make matrix` chooses which through $TENSORPEEK_TORCH."""
    return DEBIAN_PYTHON if request.param == "debian" else installed(request.param, "bin/python")


@pytest.fixture
def scenes():
    return FIXTURES / "scenes-gcc-O0"


@pytest.fixture(params=["gcc-O0", "gcc-O2", "clang-O0", "clang-O2-full", "recent"])
def each_scenes(request):
    if request.param == "recent":
        installed("recent", "include/ATen")
    return FIXTURES / f"scenes-{request.param}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "python" in item.fixturenames:
            item.add_marker(pytest.mark.per_release)
        if "each_cpython" in item.fixturenames:
            item.add_marker(pytest.mark.per_python)
        variants = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if item.get_closest_marker("slow_variants") and any(map(is_variant, variants)):
            item.add_marker(pytest.mark.slow)
