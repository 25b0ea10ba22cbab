"""One worker on real Kafka, behind a proxy, and a browser that is left open on its page."""

from itertools import count

import pytest
from selenium.webdriver import ActionChains

from load_tests.harness.application import Application
from load_tests.harness.proxy import Proxy
from load_tests.harness.waiting import wait_for
from tests.browser import as_phone, assert_fits_a_phone, assert_sound, chromium, click, shown_rows, texts


class Scene:
    def __init__(self, app, proxy, page):
        self.app, self.proxy, self.page, self._rows = app, proxy, page, count()
        app.create_topics()
        self.send(3000)
        self.worker = app.start_worker(f"kafka.bootstrap.servers={proxy.servers}").wait_until_ready()
        page.get(f"http://127.0.0.1:{self.worker.port}/?model=store-27")

    def send(self, rows, padding=""):
        """To each of 30 stores in turn."""
        keys = [{"id": row, "model": f"store-{row % 30:02}"} for _, row in zip(range(rows), self._rows, strict=False)]
        self.app.send("instances", (key | {"features": {"x": key["id"] % 7}, "more": padding} for key in keys))
        self.app.send("labels", (key | {"label": key["id"] % 7 > 3} for key in keys))

    def wait_for_text(self, selector, words):
        wait_for(lambda: any(words in text for text in texts(self.page, selector)), f"the page to say {words!r}")

    def is_in_sight(self, selector):
        """With the page scrolled to its end, it is what lies on top at its place."""
        return self.page.execute_script(
            """scrollTo(0, document.body.scrollHeight);
            const element = document.querySelector(arguments[0]), box = element.getBoundingClientRect();
            return scrollY > 1000 && element.contains(document.elementFromPoint(box.x + 20, box.y + box.height / 2))""",
            selector,
        )


@pytest.fixture(scope="module")
def started(servers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with Proxy(servers) as proxy, chromium() as page, Application(servers, folder, topology="referee") as app:
        yield Scene(app, proxy, page)


@pytest.fixture
def scene(started):
    started.wait_for_text("body:not(.offline) #status", "All is well")
    yield started
    started.proxy.restore()


def test_a_refresh_keeps_the_zoom_the_selection_the_scroll_and_the_focus(scene):
    page = scene.page
    scene.wait_for_text("#model-tiles", "Predictions100")
    assert texts(page, "#model h2") == ["Model store-27"]
    click(page, "#models .more button")
    click(page, "#model-table th:first-child")
    plot = page.find_element("css selector", "#model-accuracy .nsewdrag")
    page.execute_script("arguments[0].scrollIntoView({block: 'center'})", plot)
    reading = """return [document.querySelector('#model-accuracy .plot').layout.xaxis.range, String(getSelection()),
        document.querySelector('#model-accuracy').getBoundingClientRect().top, document.activeElement.textContent]"""
    unzoomed = page.execute_script(reading)[0]
    ActionChains(page).move_to_element(plot).click_and_hold().move_by_offset(100, 0).move_by_offset(
        100, 0
    ).release().perform()
    page.execute_script(
        """document.querySelector('#row-store-05 a').focus({preventScroll: true});
        getSelection().selectAllChildren(document.querySelector('#title h1'))"""
    )
    before = page.execute_script(reading)
    assert before[0] != unzoomed and (before[1], before[3]) == (scene.app.topology.name, "store-05")

    scene.send(3000)
    scene.wait_for_text("#model-tiles", "Predictions200")
    assert page.execute_script(reading) == [*before[:2], pytest.approx(before[2], abs=1), before[3]]
    assert shown_rows(page, "model-table") == [f"store-{number:02}" for number in range(30)]
    assert_sound(page)
    as_phone(page)
    assert_fits_a_phone(page)


def test_a_backlog_is_shown_until_it_is_cleared(scene):
    scene.proxy.bytes_per_second = 200_000
    scene.send(40_000, padding="x" * 200)
    scene.wait_for_text("#status", "Behind")
    assert f"in {scene.app.topic('instances')}" in texts(scene.page, "#card-lag.warning")[0]
    scene.proxy.restore()
    scene.wait_for_text("#card-lag:not(.warning)", "Lag0")


def test_an_outage_of_kafka_is_named_wherever_the_page_is_scrolled(scene):
    scene.proxy.is_refusing = True
    scene.proxy.reset()
    scene.wait_for_text("#status.critical", "Kafka is unavailable")
    scene.wait_for_text("#problems", scene.proxy.servers)
    assert scene.is_in_sight("#status")
    scene.proxy.restore()
    scene.wait_for_text("#status", "All is well")


def test_a_worker_that_hangs_makes_the_page_stale_wherever_it_is_scrolled(scene):
    scene.worker.freeze()
    try:
        scene.wait_for_text(".offline #stale", "The worker is not answering")
        assert scene.is_in_sight("#stale") and scene.page.title.startswith("Stale")
    finally:
        scene.worker.thaw()
    scene.wait_for_text("body:not(.offline) #status", "All is well")
