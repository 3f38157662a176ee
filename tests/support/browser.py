"""Chromium and Firefox behind one small interface. Input is real; what is read back is what is drawn."""

import os
import shutil
import time
from urllib.parse import urlsplit

import pytest

from support import peers
from support.wire import PATIENCE

BROWSERS = ("chromium", "firefox")
_PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), "chromedriver"),
    "firefox": (("firefox-esr", "firefox"), "geckodriver"),
}
_SHOWN = """
const shown = (selector) => [...document.querySelectorAll(selector)]
  .filter((node) => node.checkVisibility({visibilityProperty: true}));
const words = (node) => node.innerText.replace(/\\s+/g, " ").trim();
"""


@pytest.fixture(scope="session", params=BROWSERS)
def browser(request, tmp_path_factory):
    driver = start_browser(request.param, tmp_path_factory.mktemp(request.param))
    yield driver
    driver.quit()


@pytest.fixture
def page(browser):
    """A test fails if the page throws or writes to the console."""
    page = Page(browser)
    yield page
    page.close()
    assert browser.faults == []


def start_browser(name, home):
    """Chromium has the light theme, and Firefox the dark one."""
    names, driver_name = _PROGRAMS[name]
    program, driver_path = next(filter(None, map(shutil.which, names)), None), shutil.which(driver_name)
    if not (program and driver_path):
        peers.missing(f"{names[0]} and {driver_name} are not both on PATH")
    from selenium import webdriver

    service = {"executable_path": driver_path, "env": peers.bare_env(home)}
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi, options.accept_insecure_certs = program, True, True
    options.add_argument("--headless")
    if name == "chromium":
        for flag in ("--disable-dev-shm-usage", "--no-proxy-server", *["--no-sandbox"] * _is_root()):
            options.add_argument(flag)
        driver = webdriver.Chrome(options, webdriver.ChromeService(**service))
    else:
        options.set_preference("layout.css.prefers-color-scheme.content-override", 0)
        driver = webdriver.Firefox(options, webdriver.FirefoxService(**service))
    driver.faults = []
    driver.script.add_javascript_error_handler(lambda entry: driver.faults.append(entry.text))
    driver.script.add_console_message_handler(lambda entry: driver.faults.append(entry.text))
    return driver


def _is_root():
    """Chromium's sandbox does not start for root."""
    return os.name == "posix" and os.geteuid() == 0


class Page:
    def __init__(self, driver):
        self.driver = driver
        driver.faults.clear()
        self.resize(1200, 900)

    def close(self):
        self.driver.get("about:blank")

    def open(self, url):
        if urlsplit(self.driver.current_url)[:3] == urlsplit(url)[:3]:
            self.close()  # or only the fragment would change
        self.driver.get(url)

    def reload(self):
        self.driver.refresh()

    def resize(self, width, height):
        context, size = self.driver.current_window_handle, {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=context, viewport=size)

    def script(self, body, *args):
        return self.driver.execute_script(_SHOWN + body, *args)

    def until(self, condition, what="the page"):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited for {what}. The page says: {self.text('body')}"
            time.sleep(0.02)
        return value

    # Reading.

    def texts(self, selector):
        return self.script("return shown(arguments[0]).map(words)", selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def expect(self, selector, *wanted):
        """Wait until it is on show, with all of these texts in it."""

        def has_all():
            texts = self.texts(selector)
            return texts and all(one in " ".join(texts) for one in wanted)

        self.until(has_all, f"{wanted} in {selector}")

    def expect_all(self, selector, wanted):
        self.until(lambda: self.texts(selector) == wanted, f"{selector} to be {wanted}")

    def value(self, label):
        return self.field(label).get_property("value")

    def box(self, selector):
        return self.script("return shown(arguments[0])[0].getBoundingClientRect().toJSON()", selector)

    def centre(self, selector):
        box = self.box(selector)
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def in_view(self, selector):
        """Whether its middle is neither scrolled away nor covered."""
        return self.script(
            """const node = shown(arguments[0])[0], box = node?.getClientRects()[0];
            const top = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return Boolean(top) && node.contains(top)""",
            selector,
        )

    def overflowing(self):
        """The parts that scroll sideways, or reach past the window."""
        return self.script(
            """return shown("html, main, .card, .body, .panel, .now, .now .button, .notice")
            .filter((node) => node.scrollWidth > node.clientWidth + 1
              || node.getBoundingClientRect().right > innerWidth + 1)
            .map((node) => node.className || node.tagName)"""
        )

    # Acting.

    def find(self, selector, text=""):
        """The first that is on show and enabled, and whose text starts so."""
        script = """return shown(arguments[0])
            .find((node) => node.ariaDisabled !== "true" && words(node).startsWith(arguments[1]))"""
        return self.until(lambda: self.script(script, selector, text), f"{selector} {text}")

    def field(self, label):
        return self.find(f'[aria-label="{label}"]')

    def click(self, text, selector="button"):
        from selenium.common import StaleElementReferenceException

        try:
            self.find(selector, text).click()
        except StaleElementReferenceException:  # a list was drawn anew just then
            self.click(text, selector)

    def fill(self, label, text):
        """As by pasting over what is there, since typing a token takes seconds."""
        paste = """const [field, text] = arguments;
            field.focus(); field.select(); document.execCommand("insertText", false, text)"""
        self.script(paste, self.field(label), text)

    def choose(self, label, option):
        from selenium.webdriver.support.select import Select

        self.until(lambda: option in self.field(label).get_property("textContent"), f"{option} in {label}")
        Select(self.field(label)).select_by_visible_text(option)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def press(self, keys):
        """Letters, or the name of one key, such as ENTER."""
        from selenium.webdriver import Keys

        self.actions().send_keys(getattr(Keys, keys) if len(keys) > 1 and keys.isupper() else keys).perform()

    def click_at(self, spot):
        actions = self.actions()
        actions.w3c_actions.pointer_action.move_to_location(*spot).click()
        actions.perform()

    # The inbox's own parts.

    def on_show(self, id):
        self.expect(f'.card[data-id="{id}"]')

    def ready(self, id):
        self.find(f'.card[data-id="{id}"] [data-answer="once"]')

    def select(self, id):
        self.click("", f'[data-question="{id}"]')
        self.on_show(id)

    def grant_wider(self, name):
        self.click("Wider")
        self.click(name, ".choice strong")
        self.click("Allow and grant")

    def sign_in(self, token):
        self.fill("Token", token)
        self.click("Sign in")
