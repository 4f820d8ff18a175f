"""A real Chromium for the tests. `python -m tests.support.browser` installs one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 1000)

# Nothing but the pages under test may use the network.
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    # Each window would load its address bar as two web pages. This replaces Playwright's own list.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "MediaRouter,DialMediaRouteProvider,OptimizationHints,Translate,HttpsUpgrades,PaintHolding",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.*",
    "--no-proxy-server",
]


def chromium_path(playwright):
    """The one that CHROMIUM names, else the one on PATH, else Playwright's own, else None."""
    if named := os.environ.get("CHROMIUM"):
        found = shutil.which(named)
        assert found, f"CHROMIUM is {named!r}, and there is no such program."
        return found
    return shutil.which("chromium") or shutil.which(playwright.chromium.executable_path)


@contextmanager
def chromium():
    """While this is open, an event loop runs in this thread: asyncio.run() and async tests cannot."""
    with sync_playwright() as playwright:
        path = chromium_path(playwright)
        assert path, "No Chromium was found. Run `python -m tests.support.browser`, or set CHROMIUM to one."
        with playwright.chromium.launch(executable_path=path, args=_FLAGS, timeout=0) as browser:
            yield browser


def new_context(browser, **options):
    context = browser.new_context(**options)
    context.set_default_timeout(PATIENCE_SECONDS * 1000)
    return context


def _is_debian():
    # Not its relatives: Ubuntu's package is only a pointer to a snap.
    release = Path("/etc/os-release")
    return release.exists() and "ID=debian" in release.read_text().splitlines()


def install():
    with sync_playwright() as playwright:
        if chromium_path(playwright):
            return
    if _is_debian() and os.geteuid() == 0:
        quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["update"], ["install", "--yes", "--no-install-recommends", "chromium"]):
            subprocess.run(["apt-get", "-qq", *command], env=quiet, check=True)
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with chromium() as browser:
        print(f"Installed Chromium {browser.version}.")


if __name__ == "__main__":
    install()
