"""Real browsers on a real server, whose replies a test can hold back or lose."""

import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from naghma.review.server import listen
from naghma.review.session import Session

TIMEOUT_S = 90
READY = "document.body.ariaBusy === 'false' && document.getElementById('choices').ariaDisabled !== 'true'"


def _programs(*alternatives):
    found = [next(filter(None, map(shutil.which, names)), None) for names in alternatives]
    if not all(found):
        # The checks that run before a change is taken in must not pass by skipping.
        stop = pytest.fail if os.environ.get("NAGHMA_NEEDS_BROWSERS") else pytest.skip
        stop(f"needs {' and '.join(names[0] for names in alternatives)} on PATH")
    return found


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, driver = _programs(("chromium", "chromium-browser"), ("chromedriver",))
    flags = ["headless", "disable-gpu", "mute-audio", "disable-component-update", "disable-background-networking"]
    for flag in [*flags, "autoplay-policy=no-user-gesture-required", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, driver = _programs(("firefox-esr", "firefox"), ("geckodriver",))
    options.add_argument("--headless")
    options.set_preference("media.autoplay.default", 0)
    options.set_preference("media.volume_scale", "0.0")
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


class Served:
    def __init__(self, out):
        self.out, self.session = out, Session(out, who="tester")
        self.server, self.address = listen(self.session, port=0)
        self.app, self.server.app = self.server.app, self._answer
        self.gates, self.held, self.lost = {}, set(), {}
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def _answer(self, environ, start_response):
        name = environ["PATH_INFO"].rpartition("/")[2]
        if gate := self.gates.get(name):
            self.held.add(name)
            gate.wait(TIMEOUT_S)
        if not self.lost.pop(name, False):
            return self.app(environ, start_response)
        list(self.app(environ, lambda *_: None))
        start_response("200 OK", [("Content-Length", "1000"), ("Connection", "close")])
        return [b"{"]

    @contextmanager
    def holding(self, name):
        """Requests for `name` get no reply until the block ends."""
        self.gates[name] = threading.Event()
        try:
            yield
        finally:
            self.gates.pop(name).set()


class Page:
    def __init__(self, driver, served):
        self.driver, self.served = driver, served

    def open(self, place=""):
        self.driver.get("about:blank")
        self.driver.get(f"{self.served.address}#{place}")
        self.script(
            "window.errors = []; onerror = onunhandledrejection = (error) => errors.push(String(error.reason ?? error))"
        )
        self.until(READY)

    def script(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def until(self, condition):
        """Wait for a condition in JavaScript, or for a function to give something true."""
        test = (lambda _: condition()) if callable(condition) else lambda _: self.script(f"return Boolean({condition})")
        WebDriverWait(self.driver, TIMEOUT_S, poll_frequency=0.03).until(test, str(condition))

    def texts(self, selector):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)", selector
        )

    def text(self, selector):
        return "".join(self.texts(selector))

    def shows(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def actions(self):
        return ActionChains(self.driver, duration=0)

    def type(self, *keys):
        """Press keys without waiting for what they do."""
        self.actions().send_keys(*keys).perform()

    def press(self, *keys):
        self.until(READY)
        self.type(*keys)
        self.until(READY)

    def click(self, selector):
        self.until(READY)
        self.find(selector).click()
        self.until(READY)

    def drag(self, selector, start, end):
        """Drag along an element, between two shares of its width."""
        self.until(READY)
        element = self.find(selector)
        first, last = (round((share - 0.5) * element.rect["width"]) for share in (start, end))
        moves = self.actions().move_to_element_with_offset(element, first, 0).click_and_hold()
        moves.move_to_element_with_offset(element, last, 0).release().perform()
        self.until(READY)

    def refitted(self):
        """Wait until the page shows the fit to every decision."""
        revision = self.served.session.wait().revision
        self.until(f"document.body.dataset.revision === '{revision}' && {READY}")
