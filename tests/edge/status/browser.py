"""Headless Chromium with no way out to the internet, driven over its DevTools pipe."""

import base64
import itertools
import json
import os
import shutil
import signal
import subprocess
import time

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
OPTIONS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
]
LAPTOP = (1366, 768)
PAPER_IN = {"A4": (8.27, 11.69), "Letter": (8.5, 11.0)}


class Phone:
    """A phone 360 px wide, until it is resized. `errors` gathers uncaught exceptions and refused requests."""

    def __init__(self, url, folder):
        command = [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 >/dev/null 2>&1',
            "sh",
            CHROMIUM,
            *OPTIONS,
            f"--user-data-dir={folder}",
        ]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._numbers, self._session, self._received = itertools.count(1), {}, b""
        self.errors = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.resize(360, 740)
        self.open(url)

    def open(self, url):
        self.call("Page.navigate", url=url)
        self.until("location.href !== 'about:blank' && document.readyState === 'complete'")

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": min(width, height) < 500}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)
        self.settle()

    def settle(self):
        """Wait until what is due has been drawn."""
        frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.call("Runtime.evaluate", expression=frames, awaitPromise=True)

    def until(self, expression, meanwhile=lambda: None, seconds=120):
        end_s = time.monotonic() + seconds
        while not (value := self.value(expression)):
            assert time.monotonic() < end_s, (expression, self.errors, self.value("document.body.innerText"))
            meanwhile()
            time.sleep(0.05)
        return value

    def screenshot(self, path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def pdf(self, paper="A4"):
        width, height = PAPER_IN[paper]
        return base64.b64decode(self.call("Page.printToPDF", paperWidth=width, paperHeight=height)["data"])

    def call(self, method, **params):
        number = next(self._numbers)
        self._process.stdin.write(
            json.dumps({"id": number, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        self._process.stdin.flush()
        while True:
            while b"\0" not in self._received:
                data = self._process.stdout.read1()
                assert data, "the browser ended"
                self._received += data
            message, _, self._received = self._received.partition(b"\0")
            if (answer := json.loads(message)).get("id") == number:
                return answer.get("result", {})
            event = answer.get("params", {})
            if "exceptionDetails" in event or event.get("entry", {}).get("level") == "error":
                self.errors.append(event)

    def value(self, expression):
        """Return None if it fails, as it may while the page loads."""
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True).get("result", {}).get("value")

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
