"""A headless Chromium, found on PATH."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver

from load_tests.harness.waiting import wait_for

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--window-size=1200,900",
)
MARKUP = "<b class=pwned>&amp;\"'</script><img class=pwned src=x onerror=alert(1)>"


@contextmanager
def chromium():
    browser, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    assert browser and driver, "Install Chromium and its driver: Debian's chromium and chromium-driver."
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        yield page


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent.trim())"
    return page.execute_script(script, selector)


def click(page, selector):
    page.find_element("css selector", selector).click()


def shown_rows(page, table):
    """The first cell of each."""
    return texts(page, f"#{table} tbody tr:not([hidden]) td:first-child")


def as_phone(page):
    """390 px wide, and dark."""
    scheme = {"name": "prefers-color-scheme", "value": "dark"}
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})
    screen = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)


def assert_fits_a_phone(page):
    """Nothing is wider than the screen or spills from its section, no name is squeezed, and the page is dark."""
    spills = "[...document.querySelectorAll('section')].some(it => it.scrollHeight > it.clientHeight + 1)"
    fits = f"return document.documentElement.scrollWidth <= 390 && !{spills}"
    wait_for(lambda: page.execute_script(fits), "the page to fit", 30)
    squeezed = "it => it.offsetHeight > 30 && it.offsetWidth < 100"
    assert not page.execute_script(f"return [...document.querySelectorAll('.name')].some({squeezed})")
    assert page.execute_script("return getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 28)"


def assert_sound(page):
    """Each plot is drawn and titled, no markup was obeyed, and nothing went wrong or was fetched from elsewhere."""
    plots = "section:not([hidden]) .plot"
    assert 0 < len(texts(page, plots)) == len(texts(page, f"{plots} .cartesianlayer"))
    assert len(texts(page, plots)) == len(texts(page, f"{plots} .xtitle")) == len(texts(page, f"{plots} .ytitle"))
    assert not texts(page, ".pwned, .plot a, .plot tspan[style*=bold]")
    assert [entry for entry in page.get_log("browser") if entry["level"] == "SEVERE"] == []
    fetched = page.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(name.startswith(("data:", page.execute_script("return location.origin"))) for name in fetched)
