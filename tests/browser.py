"""A headless Chromium, found on PATH."""

import os
import shutil
from contextlib import contextmanager

from selenium import webdriver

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


def assert_sound(page):
    """Every plot is drawn, no markup was obeyed, and nothing went wrong or was fetched from elsewhere."""
    assert 0 < len(texts(page, ".plot")) == len(texts(page, ".plot .cartesianlayer"))
    assert not texts(page, ".pwned, .plot a, .plot tspan[style*=bold]")
    assert [entry for entry in page.get_log("browser") if entry["level"] == "SEVERE"] == []
    fetched = page.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert all(name.startswith(("data:", page.execute_script("return location.origin"))) for name in fetched)
