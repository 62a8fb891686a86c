"""Drives a report in a headless browser, as a reader would: with the pointer and the keyboard.

HT_BROWSER names the browser: chromium, which is the default, or firefox.
"""
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service as ChromeService
from selenium.webdriver.common.by import By
from selenium.webdriver.common.utils import is_connectable
from selenium.webdriver.firefox.service import Service as GeckoService
from selenium.webdriver.support.wait import WebDriverWait

from lib.harness import shared_directory
from lib.support import TIMEOUT, analyze

LAPTOP = (1366, 768)


def find_program(packages, *names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"{names[0]} is not on PATH; install {packages}"
    return found


def on_loopback(service):
    """A bare root has no /etc/hosts, and so no localhost."""
    class LoopbackService(service):
        @property
        def service_url(self):
            return f"http://127.0.0.1:{self.port}"

        def is_connectable(self):
            return is_connectable(self.port, "127.0.0.1")
    return LoopbackService


class Page:
    """A subclass for each browser adds `driver`, set_looks() and console()."""

    def __init__(self):
        self.opened = set()

    def open(self, path, theme="light", size=LAPTOP, view="", waits=True):
        """`view` is the part of the address from its # on."""
        self.set_looks(theme, size)
        address = Path(path).resolve().as_uri()
        self.opened.add(address)
        self.driver.get("about:blank")  # Or a change of the view alone would load nothing.
        self.driver.get(address + view)
        if waits and address.endswith(".html"):
            self.wait_until_usable()
        return self

    def wait_until(self, condition):
        WebDriverWait(self.driver, TIMEOUT, 0.02).until(lambda _: condition() or self.check_quiet())

    def wait_until_usable(self):
        self.wait_until(lambda: self.run("return performance.getEntriesByName('usable').length"))

    def check_quiet(self):
        console = self.console()
        assert not console, console

    def reload(self):
        self.driver.refresh()
        self.wait_until_usable()

    def view(self):
        return self.run("return location.hash")

    def go(self, where):
        """Goes to another view, or by so many steps through the history, and waits for the page."""
        self.driver.execute_async_script("""
            const [where, done] = arguments;
            addEventListener('hashchange', () => done(), {once: true});
            if (typeof where === 'number') history.go(where);
            else if (location.hash === where) done();
            else location.hash = where;""", where)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector, text=None):
        """The first element whose text, if one is given, is that."""
        element = self.run("""return [...document.querySelectorAll(arguments[0])].find(
            (element) => arguments[1] === null || element.textContent === arguments[1])""",
                           selector, text)
        assert element, f"there is no {selector} with the text {text}"
        return element

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])]"
                        ".map((element) => element.textContent)", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def point_at(self, element, share=0.5):
        """Moves the pointer to that share of the element's width."""
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        offset = int(element.size["width"] * (share - 0.5))
        ActionChains(self.driver, 0).move_to_element_with_offset(element, offset, 0).perform()

    def click(self, selector, text=None, share=0.5):
        self.point_at(self.find(selector, text), share)
        ActionChains(self.driver, 0).click().perform()

    def hover(self, selector, text=None):
        self.point_at(self.find(selector, text))
        return self.find("#tooltip").text

    def press(self, *keys):
        ActionChains(self.driver, 0).send_keys(*keys).perform()

    def press_with_shift(self, key):
        actions = ActionChains(self.driver, 0)
        actions.key_down(Keys.SHIFT).send_keys(key).key_up(Keys.SHIFT).perform()

    def boxes(self):
        """The flame graph's boxes as (row, name, amount). Narrow ones have no name."""
        return [tuple(box) for box in self.run("""
            return [...document.querySelectorAll('.box')].map((box) => [+box.dataset.row,
                box.querySelector('.name')?.textContent ?? '', +box.dataset.amount])""")]

    def rows(self, table):
        """Each row's name, place, depth and costs, the last under the JSON report's keys."""
        return self.run("""
            return [...document.querySelectorAll(arguments[0] + ' tbody tr')].map((row) => ({
                name: (row.querySelector('.code') ?? row.cells[0]).textContent,
                place: row.querySelector('.place')?.textContent ?? '',
                depth: row.ariaLevel - 1,
                ...Object.fromEntries([...row.querySelectorAll('[data-cost]')].map(
                    (cell) => [cell.dataset.cost, +cell.querySelector('data').value]))}))""",
                        table)

    def sites(self):
        """The top sites as (name, amount)."""
        return [tuple(site) for site in self.run("""
            return [...document.querySelectorAll('#sites li')].map((site) =>
                [site.querySelector('.name').textContent, +site.querySelector('data').value])""")]

    def figures(self, selector):
        return [int(data.get_attribute("value")) for data in self.all(f"{selector} data")]


class ChromiumPage(Page):
    FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
             "--remote-debugging-pipe"]

    def __init__(self):
        super().__init__()
        packages = "Debian's chromium and chromium-driver"
        options = webdriver.ChromeOptions()
        options.binary_location = find_program(packages, "chromium", "chromium-browser",
                                               "google-chrome")
        for flag in self.FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = on_loopback(ChromeService)(find_program(packages, "chromedriver"))
        self.driver = webdriver.Chrome(service=service, options=options)

    def set_looks(self, theme, size):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})

    def console(self):
        return self.driver.get_log("browser")

    def check_quiet(self):
        """Also, nothing has been fetched but the files opened."""
        super().check_quiet()
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                address = event["params"]["request"]["url"]
                is_ours = event["params"]["documentURL"].partition("#")[0] in self.opened
                assert address in self.opened or not is_ours, address


class FirefoxPage(Page):
    """Its driver keeps no logs. Firefox prints a page's errors, but not its requests."""

    def __init__(self):
        super().__init__()
        packages = "Debian's firefox-esr, and geckodriver"
        options = webdriver.FirefoxOptions()
        options.binary_location = find_program(packages, "firefox-esr", "firefox")
        options.add_argument("-headless")
        options.set_preference("network.dns.disabled", True)
        log = shared_directory() / "geckodriver.log"
        log.write_text("")
        self.log = log.open(errors="replace")
        service = on_loopback(GeckoService)(
            find_program(packages, "geckodriver"), log_path=str(log),
            service_args=["--allow-system-access"],
            env=os.environ | {"HOME": str(shared_directory())})
        self.driver = webdriver.Firefox(service=service, options=options)
        self.looks = None

    def set_looks(self, theme, size):
        if self.looks == (theme, size):
            return
        self.looks = (theme, size)
        with self.driver.context(self.driver.CONTEXT_CHROME):
            self.run("Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override',"
                     " arguments[0])", int(theme == "light"))
        frame = self.run("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(size[0] + frame[0], size[1] + frame[1])

    def console(self):
        return re.findall(r"^JavaScript \w+: file:.*", self.log.read(), re.M)


@pytest.fixture(scope="module", name="browser")
def start_browser():
    page = {"chromium": ChromiumPage, "firefox": FirefoxPage}[
        os.environ.get("HT_BROWSER", "chromium")]()
    yield page
    page.driver.quit()


@pytest.fixture(name="show")
def show_report(browser):
    """Opens the page that the arguments make. The test fails if it is not quiet to its end."""
    def show(*arguments, **looks):
        analyze(*arguments, "-o", "report.html")
        return browser.open("report.html", **looks)
    yield show
    browser.check_quiet()
