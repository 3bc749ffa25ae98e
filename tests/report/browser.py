"""A minimal Chrome DevTools Protocol client that opens HTML reports in headless Chromium."""

import json
import os
import shutil
import subprocess

import pytest

from gate.render import render

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
VIEWPORT_HEIGHT = 900
_DISABLED_FEATURES = "gpu", "quic", "sync", "background-networking", "component-update"
_READ_BUFFER_SIZE = 1 << 20


class Browser:
    """A Chromium process with one tab, controlled by NUL-terminated JSON messages over pipes.

    `directory` receives the browser profile and the rendered reports.
    """

    def __init__(self, directory):
        self._directory = directory
        self._buffer = b""
        self._session = {}
        child_read_fd, self._write_fd = os.pipe()
        self._read_fd, child_write_fd = os.pipe()

        flags = ["--headless", "--remote-debugging-pipe"]
        flags += [f"--disable-{feature}" for feature in _DISABLED_FEATURES]
        flags += ["--no-first-run", f"--user-data-dir={directory}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # Chromium reads commands from file descriptor 3, and writes responses to descriptor 4.
        redirect_script = f'exec "$@" 3<&{child_read_fd} 4>&{child_write_fd}'
        self._process = subprocess.Popen(
            ["bash", "-c", redirect_script, "-", CHROMIUM_PATH, *flags],
            pass_fds=(child_read_fd, child_write_fd),
            stderr=subprocess.DEVNULL,
        )
        os.close(child_read_fd)
        os.close(child_write_fd)

        target = self.send_command("Target.createTarget", url="about:blank")
        self._session = self.send_command("Target.attachToTarget", **target, flatten=True)
        self.send_command("Page.enable")

    def stop_process(self):
        """Kill Chromium, and wait for it to exit."""
        self._process.kill()
        self._process.wait()

    def send_command(self, method, **params):
        """Call the protocol's `method` with `params`, and return its result."""
        request = {"id": 1, "method": method, "params": params, **self._session}
        os.write(self._write_fd, json.dumps(request).encode() + b"\0")
        while True:
            message = self._read_message()
            if "id" in message:  # a message without an id is an event, not the response
                return message["result"]

    def _read_message(self):
        """Return the next message from Chromium. Fail the test if the pipe is closed."""
        while b"\0" not in self._buffer:
            chunk = os.read(self._read_fd, _READ_BUFFER_SIZE)
            if not chunk:
                pytest.fail("Chromium exited before it sent a response")
            self._buffer += chunk
        message, self._buffer = self._buffer.split(b"\0", 1)
        return json.loads(message)

    def open_report(self, report, width, media="screen", color_scheme="light", enable_scripts=True):
        """Open `report` as HTML in a viewport of `width` CSS pixels, and wait until it loads.

        `media` and `color_scheme` set the CSS media type and `prefers-color-scheme`.
        """
        path = self._directory / f"{os.urandom(4).hex()}.html"
        path.write_text(render(report, "html"), "utf-8")
        self.send_command(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=VIEWPORT_HEIGHT,
            deviceScaleFactor=1,
            mobile=False,
        )
        self.send_command(
            "Emulation.setEmulatedMedia",
            media=media,
            features=[{"name": "prefers-color-scheme", "value": color_scheme}],
        )
        self.send_command("Emulation.setScriptExecutionDisabled", value=not enable_scripts)

        url = path.as_uri()
        self.send_command("Page.navigate", url=url)
        while self.evaluate_script("document.readyState == 'complete' && location.href") != url:
            pass

    def evaluate_script(self, expression):
        """Return the value of the JavaScript `expression`, or None if it has no value."""
        response = self.send_command("Runtime.evaluate", expression=expression, returnByValue=True)
        return response["result"].get("value")

    def map_elements(self, selector, expression):
        """Evaluate the JavaScript `expression` for each `element` that matches `selector`."""
        return self.evaluate_script(
            f"[...document.querySelectorAll('{selector}')].map((element) => {expression})"
        )

    def count_elements(self, selector):
        """Return the number of elements that match `selector`."""
        return len(self.map_elements(selector, "1"))

    def press_key(self, key, key_code, text=""):
        """Press and release `key`, which has the Windows virtual `key_code` and inputs `text`."""
        for event_type in ("keyDown", "keyUp"):
            self.send_command(
                "Input.dispatchKeyEvent",
                type=event_type,
                key=key,
                windowsVirtualKeyCode=key_code,
                text=text,
            )

    def type_text(self, text):
        """Press a key for each character of `text`."""
        for character in text:
            self.press_key(character, 0, character)
