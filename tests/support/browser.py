"""Headless Chromium, driven through chromedriver."""

import os
import re
import subprocess
from contextlib import contextmanager

import httpx

from tests.support.clusters import program

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1360,1000",
)


class Browser:
    def __init__(self, http):
        self._http = http

    def call(self, path, method="POST", **body):
        reply = self._http.request(method, path, json=body if method == "POST" else None)
        assert reply.is_success, reply.json()["value"]["message"]
        return reply.json()["value"]

    def visit(self, url):
        self.call("url", url=url)

    def run(self, script, *arguments):
        return self.call("execute/sync", script=script, args=arguments)

    def text(self, selector):
        """What a reader sees in the elements that match."""
        return self.run("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join()", selector)

    def click(self, selector):
        self.call(f"{self._element(selector)}/click")

    def type(self, selector, text):
        self.call(f"{self._element(selector)}/value", text=text)

    def emulate(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("goog/cdp/execute", cmd="Emulation.setEmulatedMedia", params={"features": features})

    def errors(self):
        """Since the last call: exceptions, failed requests and breaches of the Content-Security-Policy."""
        return [entry["message"] for entry in self.call("se/log", type="browser") if entry["level"] == "SEVERE"]

    def _element(self, selector):
        (reference,) = self.call("element", using="css selector", value=selector).values()
        return f"element/{reference}"


@contextmanager
def open_browser(profile):
    flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    capabilities = {
        "goog:chromeOptions": {"binary": program("chromium"), "args": flags},
        "goog:loggingPrefs": {"browser": "ALL"},
    }
    with subprocess.Popen([program("chromedriver"), "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90, trust_env=False) as http:
                browser = Browser(http)
                session = browser.call("session", capabilities={"alwaysMatch": capabilities})["sessionId"]
                http.base_url = address = f"http://127.0.0.1:{port}/session/{session}"
                try:
                    yield browser
                finally:
                    http.delete(address)
        finally:
            driver.terminate()
