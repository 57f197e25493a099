"""Headless Chromium with no way out to the internet, driven over its DevTools pipe."""

import itertools
import json
import os
import shutil
import signal
import subprocess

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


class Phone:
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
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Emulation.setDeviceMetricsOverride", width=360, height=740, deviceScaleFactor=1, mobile=True)
        self.call("Page.navigate", url=url)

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

    def value(self, expression):
        """Return None if it fails, as it may while the page loads."""
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True).get("result", {}).get("value")

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
