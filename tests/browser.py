"""Open a report in a real browser, as a reader would."""

import shutil
from contextlib import contextmanager

import pytest

# Ordinary things for a wording or a reply to hold, each of which a careless report would read as something else.
AWKWARD = '</script><b id="markup">bold</b> <img src="x.png"> $5 or $6 {{ 7 * 7 }} | *a* \x1b[31m ../up 简洁 🙂'

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def open_page(path, phone=False):
    """Yield a Playwright page. Fails on a console error, any request, sideways overflow, or AWKWARD read as markup."""
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    address, faults = path.resolve().as_uri(), []
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=_QUIET) as browser,
    ):
        viewport = {"width": 390, "height": 800} if phone else {"width": 1200, "height": 900}
        page = browser.new_page(viewport=viewport, has_touch=phone, offline=True)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url != address and faults.append(f"requested {request.url}"))
        page.goto(address)
        yield page
        assert page.locator("#markup").count() == 0, "text was read as markup"
        assert page.evaluate("() => document.documentElement.scrollWidth") <= viewport["width"], "wider than the screen"
    assert not faults, faults
