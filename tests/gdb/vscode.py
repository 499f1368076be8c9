"""Drives real VS Code in a browser. Every step waits for a state, and none for a length of time."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import subprocess
import time
from urllib.parse import urlencode, urlsplit

from harness import ROOT

PATIENCE_SECONDS = 120  # For one step, on a busy machine.
VARIABLES, WATCHES = ".debug-variables", ".debug-watch"
# WebDriver's codes for keys. RELEASE lets go of those that are held.
RELEASE, ENTER, CONTROL = "\ue000", "\ue007", "\ue009"
SETTINGS = {
    "breadcrumbs.enabled": False,
    "workbench.colorTheme": "Default Light Modern",
    "workbench.tips.enabled": False,
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "debug.openDebug": "openOnSessionStart",
    "debug.internalConsoleOptions": "neverOpen",
    "debug.showInStatusBar": "always",
    "debug.toolBarLocation": "commandCenter",
    "extensions.ignoreRecommendations": True,
    "git.enabled": False,
    "task.autoDetect": "off",
}
# The rows of a list that are on the screen, from the top.
_ROWS = """
const text = (row, part) => row.querySelector(part)?.textContent ?? "";
return [...document.querySelectorAll(arguments[0] + " .monaco-list-row")]
    .sort((a, b) => a.dataset.index - b.dataset.index)
    .map(row => ({
        element: row,
        depth: Number(row.getAttribute("aria-level")),
        unfolded: row.getAttribute("aria-expanded"),
        name: text(row, ".name, .scope").replace(/ ?[=:]\\s*$/, ""),
        value: text(row, ".value"),
        changed: row.querySelector(".value.changed") !== null,
    }));
"""


def wait_for(what, attempt):
    """Repeats an attempt until its result is true. The page may change under any one of them."""
    from selenium.common import exceptions

    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(
            exceptions.ElementClickInterceptedException,
            exceptions.ElementNotInteractableException,
            exceptions.StaleElementReferenceException,
        ):
            if result := attempt():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"waited in vain for {what}")


@contextlib.contextmanager
def server(prefix, home, env):
    """Serves VS Code on loopback, with the extension in examples/. Yields its address."""
    product = json.loads((prefix / "share/openvscode-server/product.json").read_text())
    assert "extensionsGallery" not in product, f"delete {prefix}, and run `tools/make-env vscode`"
    shutil.copytree(ROOT / "examples/vscode", home / "extensions/tensorpeek")
    token, log = secrets.token_hex(16), home / "vscode.log"
    line = [prefix / "bin/node", prefix / "share/openvscode-server/out/server-main.js"]
    line += ["--host=127.0.0.1", "--port=0", f"--connection-token={token}"]
    line += ["--telemetry-level=off", "--disable-workspace-trust"]
    line += [f"--server-data-dir={home}/server", f"--extensions-dir={home}/extensions"]
    line += ["--force-disable-user-env"]  # Or a login shell would replace PATH.
    with log.open("w") as output:
        process = subprocess.Popen(
            line,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=env,
            start_new_session=True,
        )

    def port():
        assert process.poll() is None, log.read_text()
        return re.search(r"Web UI available at \S+:(\d+)\D", log.read_text())

    try:
        yield f"http://127.0.0.1:{wait_for('the server', port)[1]}/?tkn={token}"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Window:
    """VS Code with a folder open, and the cursor at a location such as `main.cpp:12`."""

    def __init__(self, browser, address, folder, launch, location):
        (folder / ".vscode").mkdir()
        (folder / ".vscode/launch.json").write_text(json.dumps(launch))
        (folder / ".vscode/settings.json").write_text(json.dumps(SETTINGS))
        self.browser = browser
        file = f"vscode-remote://{urlsplit(address).netloc}{folder}/{location}"
        # A welcome page would open late, and take the focus.
        payload = [["skipWelcome", "true"], ["gotoLineMode", "true"], ["openFile", file]]
        browser.get(f"{address}&{urlencode({'folder': folder, 'payload': json.dumps(payload)})}")
        self.find(r"#status\.editor\.selection", f"Ln {location.split(':')[1]},")
        self.find(r"#status\.debug")  # launch.json has been read.

    def _all(self, selector, text=""):
        found = self.browser.find_elements("css selector", selector)
        return [each for each in found if each.is_displayed() and text in each.text]

    def find(self, selector, text=""):
        return wait_for(f"{selector} {text}", lambda: self._all(selector, text))[0]

    def click(self, selector, text=""):
        wait_for(selector, lambda: self.find(selector, text).click() is None)

    def resize(self, width, height):
        """A list has elements only for the rows that are on the screen."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def pick(self, typed, entry):
        """Types in the quick input, as after Ctrl-P, and chooses an entry."""

        def attempt():
            boxes = self._all(".quick-input-box input")
            if not boxes:
                self.press(CONTROL, "p")
                return False
            boxes[0].send_keys(CONTROL, "a", RELEASE, typed)
            rows = self._all(".quick-input-list .monaco-list-row .label-name")
            return any(row.text == entry and row.click() is None for row in rows)

        wait_for(f"the entry {entry}", attempt)

    def command(self, title):
        self.pick(f">{title}", title)

    def add_breakpoint(self):
        """At the cursor. The command is offered once the extension's debugger is known."""
        self.command("Debug: Toggle Breakpoint")
        self.find(".glyph-margin-widgets .codicon-debug-breakpoint")

    def start(self, configuration):
        self.pick(f"debug {configuration}", configuration)

    def rows(self, view=VARIABLES):
        return self.browser.execute_script(_ROWS, view)

    def _row(self, path, view):
        parents = {}
        for row in self.rows(view):
            parents[row["depth"]] = row["name"]
            names = [parents.get(depth) for depth in range(1, row["depth"] + 1)]
            if names[-len(path) :] == list(path):
                return row
        return None

    def row(self, *path, view=VARIABLES, **expected):
        """Waits for the row with a name, after the names of its nearest parents.

        It must have the `expected` fields, such as value="1" or changed=True.
        """

        def attempt():
            row = self._row(path, view)
            return row if row and expected.items() <= row.items() else None

        return wait_for(f"the row {path} with {expected}", attempt)

    def unfold(self, *path, view=VARIABLES, unfolded="true"):
        def attempt():
            row = self.row(*path, view=view)
            if row["unfolded"] != unfolded:
                row["element"].find_element("css selector", ".monaco-tl-twistie").click()
            return row["unfolded"] == unfolded

        wait_for(f"{path} to unfold", attempt)

    def fold(self, *path):
        self.unfold(*path, unfolded="false")

    def select(self, *path):
        """Leaves a row selected and folded, with no tooltip or scroll bar over it."""
        wait_for(f"{path} to be clicked", lambda: self.row(*path)["element"].click() is None)
        self.find(f"{VARIABLES} .monaco-list-row.selected", path[-1])
        self.unfold(*path)
        self.fold(*path)
        self.click(".tab.active .label-name")
        wait_for("the scroll bar to fade", lambda: not self._all(f"{VARIABLES} .slider"))

    def watch(self, expression, start):
        """Adds a watch, and waits until its value has that start. Its row comes before that."""
        self.command("Run and Debug: Focus on Watch View")
        self.click(f".pane:has({WATCHES}) .pane-header [aria-label='Add Expression']")
        self.find(f"{WATCHES} input").send_keys(expression, ENTER)
        wait_for(
            f"{expression} to be {start}",
            lambda: self.row(expression, view=WATCHES)["value"].startswith(start),
        )

    def fold_pane(self, title):
        """Leaves more room for the other panes of the sidebar."""
        self.click(f".pane-header[aria-label='{title} Section'] .twisty-container")
        self.find(f".pane-header[aria-label='{title} Section'][aria-expanded='false']")

    def move_watch_pane(self, top):
        """Drags the line between Variables and Watch, whose first place varies."""
        from selenium.webdriver import ActionChains

        def attempt():
            distance = top - int(self.find(".pane-header[aria-label='Watch Section']").rect["y"])
            if abs(distance) > 2:
                sash = self.find(".sidebar .monaco-pane-view .monaco-sash")
                ActionChains(self.browser).drag_and_drop_by_offset(sash, 0, distance).perform()
            return abs(distance) <= 2

        wait_for("the Watch pane to move", attempt)
