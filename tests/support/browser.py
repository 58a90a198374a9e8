"""The system's Chromium, for tests in a real browser."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support import missing

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_running = []


@contextmanager
def chromium():
    """Shares a browser that a longer-lived fixture has open, as Playwright cannot start twice."""
    if _running:
        yield _running[0]
        return
    path = shutil.which("chromium") or missing("chromium is not on the PATH")
    with sync_playwright() as playwright:
        _running.append(playwright.chromium.launch(executable_path=path, args=FLAGS))
        try:
            yield _running[0]
        finally:
            _running.clear()
