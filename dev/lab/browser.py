"""Real Chromium, for the audit's page."""

import contextlib
import os

from playwright.sync_api import sync_playwright

from dev.lab.binaries import browser


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Chromium does not start in its sandbox as root.
        running = playwright.chromium.launch(
            executable_path=browser(), chromium_sandbox=os.geteuid() != 0
        )
        with contextlib.closing(running):
            yield running
