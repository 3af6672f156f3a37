"""Headless Chromium, watched for console errors and for requests that leave the service."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

from testbed.servers import ProgramMissingError

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 375, "height": 740}
_PATIENCE_MS = 120_000
# The first is the same engine with no window of its own to draw, which takes most of the time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextlib.contextmanager
def chromium():
    if not (program := next(filter(None, map(shutil.which, _PROGRAMS)), None)):
        raise ProgramMissingError("chromium is not installed, so the dashboard is untested")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        try:
            yield browser
        finally:
            browser.close()


class Visitor:
    """A browser with no cookies. `faults` lists all that it should not have seen or done."""

    def __init__(self, browser, url, viewport=DESKTOP):
        self.url, self.faults = url, []
        self.context = browser.new_context(base_url=url, viewport=viewport)
        self.context.set_default_timeout(_PATIENCE_MS)
        self.context.on("request", self._requested)
        self.page = self.context.new_page()
        self.page.on("console", self._logged)
        self.page.on("pageerror", lambda error: self.faults.append(f"script error: {error}"))
        self.page.on("dialog", self._interrupted)

    def _requested(self, request):
        if not request.url.startswith((f"{self.url}/", "data:", "blob:", "file:")):
            self.faults.append(f"outside request: {request.url}")

    def _logged(self, message):
        if message.type == "error":
            self.faults.append(message.text)

    def _interrupted(self, dialog):
        self.faults.append(f"dialog: {dialog.message}")
        dialog.dismiss()

    def excuse_refusal(self, status):
        """Chromium logs every reply over 399, even one that the page goes on to explain."""
        self.page.evaluate("0")
        self.faults.remove(next(fault for fault in self.faults if f"status of {status}" in fault))

    def open(self, path):
        self.page.goto(path)
        return self.charts_drawn()

    def charts_drawn(self):
        self.page.wait_for_load_state()
        expect(self.page.locator(".plot:not(.drawn)")).to_have_count(0)
        return self.page.locator(".plot").count()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def text(self, selector="main"):
        return self.page.locator(selector).first.inner_text()

    def overflow(self):
        """Pixels by which the page is wider than the window."""
        return self.page.evaluate("document.documentElement.scrollWidth - innerWidth")
