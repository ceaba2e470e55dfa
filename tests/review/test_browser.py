import shutil
import threading

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from naghma.catalog.corrections import EXCLUDED, read_corrections
from naghma.review.server import listen
from naghma.review.session import Session

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")


@pytest.fixture
def browser():
    if not (CHROMIUM and DRIVER):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in ("--headless", "--no-sandbox", "--mute-audio", "--disable-component-update", "--window-size=1280,900"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture
def served(workspace):
    server, address = listen(Session(workspace, who="tester"), port=0)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield address
    server.shutdown()


def test_a_review_by_keyboard(workspace, served, browser):
    def until(condition):
        WebDriverWait(browser, 60, poll_frequency=0.02).until(lambda _: browser.execute_script(f"return {condition}"))

    def press(*keys):
        ActionChains(browser, duration=0).send_keys(*keys).perform()
        until("document.body.ariaBusy === 'false'")

    def text(name):
        return browser.find_element("id", name).text

    def decisions():
        return [row.new_label for row in decisions(read_corrections(workspace.corrections)) if not row.undone_at]

    browser.get(served)
    until("audio.readyState > 1 && picture.naturalWidth > 0")
    assert text("question") == "Labelled ney, but sounds like tar"
    assert text("clock").startswith("0:5")
    press("[")
    until("audio.src.includes('start=2') && audio.currentTime > 0.1 && !audio.paused")
    press("q")
    until("audio.paused && other.currentTime > 0")

    assert "<img src=x" in text("choices")
    assert browser.title == "made up · naghma review"
    press("1")
    assert (decisions(), text("place")) == (["tar"], "2 of 18")
    press("u")
    assert (decisions(), text("place")) == ([], "1 of 18")
    press(Keys.ENTER)
    press("s")
    press("u")
    assert (decisions(), text("place")) == (["ney"], "2 of 18")
    press("x")
    press("n", "sux نی", Keys.ENTER)
    assert decisions() == ["ney", EXCLUDED, "sux نی"]

    browser.refresh()
    until("document.body.ariaBusy === 'false'")
    assert text("place") == "4 of 18"
    browser.find_element("css selector", "[data-queue=sample]").click()
    until("question.textContent.startsWith('Is this')")
    press(Keys.ENTER)
    last = read_corrections(workspace.corrections)[-1]
    assert (last.queue, last.old_label, last.new_label) == ("sample", "", last.guess)
    assert browser.get_log("browser") == []

    with workspace.corrections.open("a") as file:
        file.write("nowhere.wav,tar,ney\n")
    press(Keys.ENTER)
    assert text("error").startswith("Not saved: ")
    assert text("place") == "2 of 6"
