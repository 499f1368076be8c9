"""tensor report, in real Chromium."""

import numpy as np
import pytest
from harness import DEBIAN_PYTHON, FIXTURES, go, run, start, stop

pytestmark = pytest.mark.library_symbols(False)

PROGRAM = FIXTURES / "attention"

# Runs in the page: whether the lit line can be seen, and its number.
LIT_LINE = """
const line = document.querySelector("section:not([hidden]) .current");
const [inner, outer] = [line, line.parentElement].map((each) => each.getBoundingClientRect());
const bottom = Math.min(outer.bottom, innerHeight);
return [inner.top >= outer.top && inner.bottom <= bottom, +line.dataset.number];
"""
# The rows of a heat map that are all red.
RED_ROWS = """
const image = arguments[0], [width, height] = [image.naturalWidth, image.naturalHeight];
const context = new OffscreenCanvas(width, height).getContext("2d", {willReadFrequently: true});
context.drawImage(image, 0, 0);
const red = [255, 40, 60, 255];
const isRed = (y) => context.getImageData(0, y, width, 1).data.every((v, i) => v == red[i % 4]);
return [...Array(height).keys()].filter(isRed);
"""


def find(within, selector):
    return within.find_elements("css selector", selector)


def text_of(within, selector):
    return [each.get_attribute("textContent") for each in find(within, selector)]


def cards(browser):
    shown = find(browser, "section:not([hidden]) article:has(h3)")
    return {text_of(card, ".name")[0]: card for card in shown}


@pytest.mark.library_symbols(True)
def test_a_stop_and_its_core(gdb, browser):
    commands = ["tensor report live.html", "tensor save scores scores.npy", "p scores"]
    commands += ["gcore core", "tensor report x.txt"]
    out = gdb.run([*start("attention"), *commands], PROGRAM)
    gdb.run(["tensor report core.html"], PROGRAM, "core")
    assert out["tensor report x.txt"].startswith("Usage")
    scores, line = np.load(gdb.home / "scores.npy"), int(stop("attention").split(":")[1])

    for page in ("live.html", "core.html"):
        browser.get((gdb.home / page).as_uri())
        assert text_of(browser, "nav .function") == ["attend", "main"]
        assert browser.execute_script(LIT_LINE) == [True, line]
        assert text_of(browser, "#frame0 .current .keyword") == ["return"]
        shown = cards(browser)
        assert set(shown) == {"queries", "keys", "head.values", "scores", "masked", "weights"}
        assert text_of(shown["scores"], "pre")[0] in out["p scores"]
        figures = [float(each) for each in text_of(shown["scores"], "dd")[:4]]
        np.testing.assert_allclose(
            figures, [scores.min(), scores.max(), scores.mean(), scores.std(ddof=1)], rtol=1e-5
        )
        assert sum(map(int, text_of(shown["scores"], "rect title"))) == scores.size
        assert text_of(shown["weights"], ".bad dd") == ["48 first at [29, 0]"]
        assert browser.execute_script(RED_ROWS, find(shown["weights"], "img")[0]) == [29]

        find(browser, "#up")[0].click()
        assert set(cards(browser)) == {"tokens", "head.values"}
        assert "not initialized yet" in find(browser, "#frame1 table")[0].text
        assert browser.execute_script(LIT_LINE)[0]
        find(browser, "body")[0].send_keys("d")
        assert browser.execute_script(LIT_LINE) == [True, line]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_the_page_follows_the_theme_and_opens_at_the_selected_frame(gdb, browser):
    out = gdb.run([*start("attention"), "up", "tensor report 'from main.html'", "frame"], PROGRAM)
    assert out["frame"].startswith("#1 ")
    browser.get((gdb.home / "from main.html").as_uri())

    def brightness():
        colour = find(browser, "body")[0].value_of_css_property("background-color")
        return int(colour.partition("(")[2].partition(",")[0])

    assert brightness() > 200
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    browser.get((gdb.home / "from main.html").as_uri())
    assert (brightness() < 50, text_of(browser, "[aria-current=true] .function")) == (
        True,
        ["main"],
    )
    find(browser, "#theme")[0].click()
    assert brightness() > 200


@pytest.mark.library_symbols(True)
def test_frames_with_no_source(gdb, browser):
    script = "import torch; torch.ones(2, 3) @ torch.full((3, 4), 7.0)"
    gdb.run(
        ["break at::native::matmul", "run", "tensor report page.html"],
        "--args",
        DEBIAN_PYTHON,
        "-c",
        script,
    )
    browser.get((gdb.home / "page.html").as_uri())
    assert "No source" in find(browser, "#frame0 .source")[0].text
    assert "7., 7., 7., 7." in text_of(cards(browser)["other"], "pre")[0]
    assert "may be left over" in find(browser, "#frame1")[0].get_attribute("textContent")
    assert len(find(browser, "nav button")) > 10


HOSTILE = r"""
#include <Eigen/Core>
#include <vector>
template <typename T> struct script { static int dive(int depth, const char *text) {
    std::vector<Eigen::MatrixXf> many(40, Eigen::MatrixXf::Random(96, 96));
    many[33](5, 5) = NAN;
    using Any = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
    Eigen::Map<Eigen::MatrixXf, 0, Any> vast(&many[33](5, 5), 12000, 12000, Any(0, 0));
    if (depth == 0) __builtin_trap(); // </div></script><img src=x onerror="document.title='bad'">
    return dive(depth - 1, text) + many.size();
} };
int main() { return script<int>::dive(150, "</td><script>document.title='bad'</script>\x1b\xff"); }
"""


def test_hostile_text_stays_text_and_a_deep_stack_stays_small(gdb, browser):
    name = "<b onclick='x'>&.cpp"
    (gdb.home / name).write_bytes(HOSTILE.encode() + b"// \xff\x1b" + b"<" * 100000 + b"\n")
    run("g++", "-g", "-I/usr/include/eigen3", name, "-o", "<i>", cwd=gdb.home)
    (gdb.home / name).touch()
    gdb.run(["run", "tensor report page.html"], "<i>")
    assert 1 << 20 < (gdb.home / "page.html").stat().st_size < 8 << 20
    browser.get((gdb.home / "page.html").as_uri())
    assert browser.title == "<i>"
    assert (len(find(browser, "script")), find(browser, "img:not(.heat), [onclick]")) == (1, [])
    assert "</script><img src=x" in text_of(browser, "#frame0 .current")[0]
    assert "</td><script>" in find(browser, "#frame0 table")[0].get_attribute("textContent")
    assert text_of(browser, "nav .place")[0] == f"{name}:9 (the source is newer than the program)"
    assert text_of(browser, "nav .function")[0] == "script<int>::dive"
    assert text_of(browser, "nav .remark") == ["Only frames 0 to 99 are shown."]
    assert list(cards(browser)) == [*(f"many[{index}]" for index in (*range(24), 33)), "vast"]
    # It takes over half of what a page may scan.
    assert "144000000" in cards(browser)["vast"].get_attribute("textContent")


def test_on_each_gdb(each_gdb, companions):
    commands = ["tensor report lists.html", *go("values"), "tensor report -frame values.html"]
    out = each_gdb.run([*start("lists"), *commands], companions)
    assert [out[commands[0]], out[commands[-1]]] == ["Wrote lists.html.", "Wrote values.html."]
    assert (each_gdb.home / "lists.html").read_text().count("<section") == 2
    assert (each_gdb.home / "values.html").read_text().count("<section") == 1
