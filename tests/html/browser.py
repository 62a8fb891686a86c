"""Drives a report in headless Chromium, as a reader would: with the pointer and the keyboard."""
import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.utils import is_connectable
from selenium.webdriver.support.wait import WebDriverWait

from lib.support import TIMEOUT, analyze

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe"]
LAPTOP = (1366, 768)


def find_program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"{names[0]} is not on PATH; on Debian, install chromium and chromium-driver"
    return found


class LoopbackService(Service):
    """A bare root has no /etc/hosts, and so no localhost."""

    @property
    def service_url(self):
        return f"http://127.0.0.1:{self.port}"

    def is_connectable(self):
        return is_connectable(self.port, "127.0.0.1")


class Page:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium", "chromium-browser", "google-chrome")
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=LoopbackService(find_program("chromedriver")),
                                       options=options)
        self.opened = set()

    def open(self, path, theme="light", size=LAPTOP):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": theme}]})
        address = Path(path).resolve().as_uri()
        self.opened.add(address)
        self.driver.get(address)
        if address.endswith(".html"):
            WebDriverWait(self.driver, TIMEOUT, 0.05).until(
                lambda _: self.run("return performance.getEntriesByName('usable').length")
                or self.check_quiet())
        return self

    def check_quiet(self):
        """Nothing has been written to the console, and nothing fetched but the files opened."""
        console = self.driver.get_log("browser")
        assert not console, console
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] == "Network.requestWillBeSent":
                address = event["params"]["request"]["url"]
                is_ours = event["params"]["documentURL"] in self.opened
                assert address in self.opened or not is_ours, address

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


@pytest.fixture(scope="module", name="chromium")
def start_chromium():
    page = Page()
    yield page
    page.driver.quit()


@pytest.fixture(name="show")
def show_report(chromium):
    """Opens the page that the arguments make. The test fails if it is not quiet to its end."""
    def show(*arguments, **looks):
        analyze(*arguments, "-o", "report.html")
        return chromium.open("report.html", **looks)
    yield show
    chromium.check_quiet()
