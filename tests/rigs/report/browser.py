"""Headless Chromium, driven over the DevTools protocol on a pair of pipes. Nothing listens on a port."""

import base64
import fcntl
import json
import os
import select
import subprocess
import time
from pathlib import Path

PATIENCE = 60
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}
FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0)))"


class Browser:
    """One tab. `problems` gathers all that the page logs, throws or is refused, and `requests` all that it fetches."""

    def __init__(self, profile):
        theirs_in, self._out = os.pipe()
        self._in, theirs_out = os.pipe()

        def place_pipes():
            for source, place in [(fcntl.fcntl(end, fcntl.F_DUPFD, 10), 3 + i) for i, end in enumerate(ends)]:
                os.dup2(source, place)

        ends = (theirs_in, theirs_out)
        flags = (
            "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --remote-debugging-pipe --no-first-run "
            "--disable-background-networking --disable-component-update --disable-extensions --hide-scrollbars "
            "--font-render-hinting=none --disable-lcd-text"
        )
        self._process = subprocess.Popen(
            ["chromium", *flags.split(), f"--user-data-dir={profile}", "about:blank"],
            env={"PATH": os.environ["PATH"], "HOME": str(profile)},
            preexec_fn=place_pipes,
            close_fds=False,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for end in ends:
            os.close(end)
        self._buffer = b""
        self._number = 0
        self._session = {}
        self._loaded = False
        self.problems = []
        self.requests = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        os.close(self._out)  # Chromium ends when its pipe does.
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            os.close(self._in)

    def _receive(self):
        while b"\0" not in self._buffer:
            more = os.read(self._in, 1 << 20) if select.select([self._in], [], [], PATIENCE)[0] else b""
            if not more:
                raise AssertionError("Chromium has ended, or does not answer")
            self._buffer += more
        text, self._buffer = self._buffer.split(b"\0", 1)
        message = json.loads(text)
        event = message.get("method")
        if event == "Page.loadEventFired":
            self._loaded = True
        elif event == "Network.requestWillBeSent":
            self.requests.append(message["params"]["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(message["params"])
        elif event == "Page.javascriptDialogOpening":
            raise AssertionError(f"the page opened a dialog: {message['params']}")
        return message

    def send(self, method, **params):
        self._number += 1
        os.write(
            self._out,
            json.dumps({"id": self._number, "method": method, "params": params, **self._session}).encode() + b"\0",
        )
        while (message := self._receive()).get("id") != self._number:
            pass
        if "error" in message:
            raise AssertionError(f"{method}: {message['error']}")
        return message["result"]

    def run(self, script):
        answer = self.send("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise AssertionError(f"{script}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def load(self, url):
        self._loaded = False
        self.send("Page.navigate", url=url)
        while not self._loaded:
            self._receive()

    def open(self, path, address="", width=1360, height=860, theme="light", scale=1):
        """Returns the seconds until the first screen had been drawn."""
        self.load("about:blank")
        self.send(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])
        start = time.perf_counter()
        self.load(f"{Path(path).resolve().as_uri()}#{address}")
        self.run(FRAME)
        took = time.perf_counter() - start
        self.settle()
        return took

    def settle(self):
        """Lets a new view be built, measured, and drawn on its canvases, which takes a frame each."""
        for _ in range(4):
            self.run(FRAME)

    def go(self, address):
        self.run(f"location.hash = {json.dumps(address)}")
        self.settle()

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map((one) => one.textContent)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector, text=""):
        """Of the first match that has `text`, once it has been scrolled into the window."""
        return self.run(f"""(() => {{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const found = all.find((one) => one.textContent.includes({json.dumps(text)}));
            found.scrollIntoView({{block: "nearest"}});
            return found.getClientRects()[0].toJSON();
        }})()""")

    def click(self, selector, text=""):
        box = self.box(selector, text)
        place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, **place, button="left", clickCount=1)
        self.settle()

    def press(self, *keys):
        """Each is a character, or the name of a key."""
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in ("keyDown", "keyUp"):
                self.send(
                    "Input.dispatchKeyEvent",
                    type=kind,
                    key=key,
                    text=text if kind == "keyDown" else "",
                    windowsVirtualKeyCode=KEY_CODES.get(key, 0),
                )
        self.settle()

    def save_pdf(self, path):
        Path(path).write_bytes(
            base64.b64decode(self.send("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])
        )

    def save_picture(self, path):
        Path(path).write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))
