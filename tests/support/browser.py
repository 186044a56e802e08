"""Headless Chromium, driven with real clicks and key presses over its DevTools protocol."""

import base64
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest
import websocket

KEYS = {
    "Tab": 9,
    "Enter": 13,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowRight": 39,
    "ArrowDown": 40,
}
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@contextmanager
def chromium(profile):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    command = [
        program,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={profile}",
        "--remote-debugging-port=0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line for line in process.stderr if "DevTools listening" in line)
            socket = websocket.create_connection(
                address.split()[-1], timeout=60, suppress_origin=True, http_no_proxy=["127.0.0.1"]
            )
            yield Browser(socket)
            socket.close()
        finally:
            process.terminate()


class Browser:
    """One tab. A script's error, a blocked script or a dialog fails the step that caused it."""

    def __init__(self, socket):
        self._socket, self._ids, self._session = socket, count(1), {}
        self.requests, self._errors, self._has_loaded = [], [], False
        target = self._send("Target.createTarget", url="about:blank")
        self._session = self._send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._send(f"{domain}.enable")
        self._send("Emulation.setFocusEmulationEnabled", enabled=True)

    def open(self, path, *, width=1200, dark=False, scripts=True):
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self._send("Emulation.setEmulatedMedia", features=[scheme])
        self._send("Emulation.setScriptExecutionDisabled", value=not scripts)
        self._go("about:blank")
        self._set_width(width)
        self.requests.clear()
        self._go(path.as_uri())
        return self

    def resize(self, width):
        self._set_width(width)
        self.run(TWO_FRAMES)

    def run(self, expression):
        reply = self._send(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        assert not self._errors, self._errors
        return reply["result"].get("value")

    def each(self, selector, expression):
        """`expression` for each visible element `e` that matches."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.run(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.innerText")

    def text(self, selector):
        [only] = self.texts(selector)
        return only

    def click(self, selector, named=""):
        """The middle of the first visible match whose label or text holds `named`."""
        x, y = self.run(f"""(() => {{
            const e = [...document.querySelectorAll({json.dumps(selector)})].find(e =>
              e.checkVisibility() && (e.ariaLabel ?? e.textContent).includes({json.dumps(named)}));
            e.scrollIntoView({{block: "center"}});
            const box = e.getClientRects()[0];
            return [box.left + box.width / 2, box.top + box.height / 2];
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self._send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.run(TWO_FRAMES)

    def press(self, *keys):
        for key in keys:
            event = {"key": key, "windowsVirtualKeyCode": KEYS[key]}
            text = {"text": "\r"} if key == "Enter" else {}
            self._send("Input.dispatchKeyEvent", type="keyDown", **event, **text)
            self._send("Input.dispatchKeyEvent", type="keyUp", **event)
        self.run(TWO_FRAMES)

    def type(self, text):
        self._send("Input.insertText", text=text)

    def save_picture(self, path):
        """For taking `docs/explorer.png` again."""
        path.write_bytes(base64.b64decode(self._send("Page.captureScreenshot")["data"]))

    def _set_width(self, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._send("Emulation.setDeviceMetricsOverride", **size)

    def _go(self, url):
        self._has_loaded = False
        self._send("Page.navigate", url=url)
        while not self._has_loaded:
            self._receive()

    def _send(self, method, **params):
        number = next(self._ids)
        message = {"id": number, "method": method, "params": params, **self._session}
        self._socket.send(json.dumps(message))
        while (reply := self._receive()).get("id") != number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        message = json.loads(self._socket.recv())
        method, params = message.get("method"), message.get("params")
        assert method != "Page.javascriptDialogOpening", params
        if method in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self._errors.append(params)
        elif method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif method == "Page.loadEventFired":
            self._has_loaded = True
        return message
