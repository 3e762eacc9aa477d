"""Headless browsers, and a page in one."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

BROWSERS = ("chromium", "firefox")
DESKTOP, PHONE = (1400, 900), (390, 844)


def start(name):
    """A driver, or a skip where the browser or its driver is not on the PATH."""
    programs, driver = {
        "chromium": (["google-chrome", "chromium", "chromium-browser"], "chromedriver"),
        "firefox": (["firefox-esr", "firefox"], "geckodriver"),
    }[name]
    program = next(filter(None, map(shutil.which, programs)), None)
    if not program or not shutil.which(driver):
        pytest.skip(f"needs {name} and {driver} on the PATH")
    options = webdriver.FirefoxOptions() if name == "firefox" else webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("--headless")
    if name == "firefox":
        return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which(driver)))
    flags = "disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which(driver)))


class Page:
    def __init__(self, driver):
        self.driver, self.errors = driver, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def open(self, path, size=DESKTOP):
        """The size is the page's own: a window cannot be as narrow as a phone."""
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle,
            viewport={"width": size[0], "height": size[1]},
        )
        self.driver.get(path.as_uri())
        return self

    def __getitem__(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return self.driver.execute_script(script, selector)

    def triplets(self, rows):
        words = self.texts(f"{rows} :is(.end, .pill)")
        return [" ".join(words[i : i + 3]) for i in range(0, len(words), 3)]

    def point_at(self, selector):
        ActionChains(self.driver, duration=0).move_to_element(self[selector]).perform()

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def type(self, selector, text):
        self[selector].clear()
        self[selector].send_keys(text)

    def wait_for(self, condition):
        WebDriverWait(self.driver, 10, 0.02).until(lambda _: condition())

    def rectangles(self, selector):
        """Each element's left, top, right and bottom in the window."""
        script = """return [...document.querySelectorAll(arguments[0])].map((node) => {
          const { left, top, right, bottom } = node.getBoundingClientRect();
          return [left, top, right, bottom];
        })"""
        return np.array(self.driver.execute_script(script, selector)).reshape(-1, 4)

    def shows_whole(self, selector):
        """Whether there are such elements, and none is cut off or needs scrolling sideways."""
        script = """return [...document.querySelectorAll(arguments[0])].some(
          (node) => node.scrollWidth > node.clientWidth + 1)"""
        width, edges = self.driver.execute_script("return innerWidth"), self.rectangles(selector)
        inside = len(edges) and edges[:, 0].min() >= 0 and edges[:, 2].max() <= width
        return bool(inside) and not self.driver.execute_script(script, selector)
