"""A real console, in Debian's Chromium, worked from the keyboard."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.deployment import Running, free_address
from tests.support import ARATLIVE, ROOT

AXE = ROOT / "tests/node_modules/axe-core/axe.min.js"
SIZES_PX = {"tablet": (1180, 820), "laptop": (1366, 650), "upright": (820, 1180), "desktop": (1600, 950)}
needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and AXE.exists()),
    reason="needs Debian's chromium, and `npm install` in tests",
)
expect.set_options(timeout=60_000)


class Console(Running):
    """With a data folder of its own, if one is given."""

    def __init__(self, *options, data_dir=None):
        self.options = ["--port", free_address().split(":")[1], *map(str, options)]
        self.environment = {"ARATLIVE_DATA_DIR": str(data_dir)} if data_dir else {}

    def start(self):
        command = [*ARATLIVE, "console", "--no-browser", *self.options]
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | self.environment
        )
        self.url = self.process.stdout.readline().split()[-1]
        self.origin = self.url.split("/#")[0]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser
        browser.close()


@contextmanager
def new_page(browser):
    """Fails on any script error, dialog, or request that leaves loopback, in this page or a further tab."""
    context = browser.new_context(viewport=dict(zip(("width", "height"), SIZES_PX["desktop"], strict=True)))
    faults = []
    context.on("weberror", lambda failure: faults.append(failure.error))
    context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    context.on("request", lambda sent: "://127.0.0.1:" in sent.url or faults.append(sent.url))
    try:
        yield context.new_page()
    finally:
        context.close()
    assert not faults


@contextmanager
def browser_page():
    with chromium() as browser, new_page(browser) as page:
        yield page


def tab_to(page, target):
    target.wait_for()
    for _ in range(150):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {target}")


def choose(page, role, name):
    tab_to(page, page.get_by_role(role, name=name, exact=True).first)
    page.keyboard.press("Space" if role == "checkbox" else "Enter")


def type_into(page, label, text):
    tab_to(page, page.get_by_label(label).first)
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def inspect(page, name, fits=False):
    """No serious fault for axe-core, and no sideways scrolling, or with `fits`, none at all.
    $ARATLIVE_SCREENSHOTS keeps the pictures."""
    page.evaluate(AXE.read_text() + ";0")
    violations = page.evaluate("axe.run()")["violations"]
    serious = [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")]
    assert not serious, serious
    for size, (width, height) in SIZES_PX.items():
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not fits or page.evaluate("document.documentElement.scrollHeight") <= height
        if folder := os.environ.get("ARATLIVE_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)
