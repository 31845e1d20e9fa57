"""Open a report in a real browser, as a reader would."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

# Ordinary things for a wording or a reply to hold, each of which a careless report would read as something else.
AWKWARD = '</script><b id="markup">bold</b> <img src="x.png"> $5 or $6 {{ 7 * 7 }} | *a* \x1b[31m ../up 简洁 🙂'

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The start of each text whose contrast with what lies behind it is under WCAG's 4.5.
_FAINT_TEXTS = """() => {
  const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((value) => (value / 255) ** 2.2)
    .reduce((sum, value, channel) => sum + value * [0.2126, 0.7152, 0.0722][channel], 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
  };
  const contrast = (element) => luminance(getComputedStyle(element).color) / luminance(behind(element));
  return [...document.querySelectorAll("body :not(script)")]
    .filter((element) => [...element.childNodes].some((node) => node.nodeValue?.trim()))
    .filter((element) => Math.abs(Math.log(contrast(element))) < Math.log(4.5))
    .map((element) => element.textContent.slice(0, 40));
}"""


@contextmanager
def open_page(path, phone=False, dark=False):
    """Yield a Playwright page of a file, or of a test's own server.

    Fails on a console error, a request elsewhere, overflow, faint text, the wrong theme, or AWKWARD read as markup.
    """
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("no chromium on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    is_served, faults = isinstance(path, str), []
    address = path if is_served else path.resolve().as_uri()
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=_QUIET) as browser,
    ):
        viewport = {"width": 390, "height": 800} if phone else {"width": 1200, "height": 900}
        page = browser.new_page(
            viewport=viewport, has_touch=phone, offline=not is_served, color_scheme="dark" if dark else "light"
        )
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request", lambda request: not request.url.startswith(address) and faults.append(f"requested {request.url}")
        )
        page.goto(address)
        yield page
        assert page.locator("#markup").count() == 0, "text was read as markup"
        assert page.evaluate("() => document.documentElement.scrollWidth") <= viewport["width"], "wider than the screen"
        assert not page.evaluate(_FAINT_TEXTS)
        assert (np.median(greys(page.screenshot())) < 128) == dark
    assert not faults, faults


def greys(png):
    return np.array(Image.open(io.BytesIO(png)).convert("L"))


def downloaded(page, button):
    """The name and the bytes of the file that a button saves."""
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def swipe(page, element, across, down):
    """Move a finger from the middle of an element."""
    element.scroll_into_view_if_needed()
    box, screen = element.bounding_box(), page.context.new_cdp_session(page)
    for kind, part in (("touchStart", 0), ("touchMove", 0.3), ("touchMove", 0.6), ("touchMove", 1), ("touchEnd", 1)):
        finger = {"x": box["x"] + box["width"] / 2 + part * across, "y": box["y"] + box["height"] / 2 + part * down}
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
