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
SIZES_PX = {"tablet": (1180, 820), "upright": (820, 1180), "desktop": (1600, 950)}
needs_browser = pytest.mark.skipif(
    not (shutil.which("chromium") and AXE.exists()),
    reason="needs Debian's chromium, and `npm install` in tests",
)
expect.set_options(timeout=60_000)


class Console(Running):
    def __init__(self, *options):
        self.options = ["--port", free_address().split(":")[1], *map(str, options)]

    def start(self):
        command = [*ARATLIVE, "console", "--no-browser", *self.options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().split()[-1]
        self.origin = self.url.split("/#")[0]


@contextmanager
def browser_page():
    """Fails on any script error, dialog, or request that leaves loopback."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        context = browser.new_context(
            viewport=dict(zip(("width", "height"), SIZES_PX["desktop"], strict=True))
        )
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: "://127.0.0.1:" in sent.url or faults.append(sent.url))
        yield page
        browser.close()
    assert not faults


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


def inspect(page, name):
    """No serious fault for axe-core, and no sideways scrolling. $ARATLIVE_SCREENSHOTS keeps the pictures."""
    page.evaluate(AXE.read_text() + ";0")
    violations = page.evaluate("axe.run()")["violations"]
    assert not [
        (v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in ("serious", "critical")
    ]
    for size, (width, height) in SIZES_PX.items():
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("ARATLIVE_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)
