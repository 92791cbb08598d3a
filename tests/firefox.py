"""A stock Firefox over WebDriver BiDi. Playwright sends commands that its long-term release lacks."""

import contextlib
import json
import re
import shutil
import subprocess
import time

import websocket

PATIENCE = 120  # seconds


class Tab:
    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": 1280, "height": 720})

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self.socket.recv())
        assert reply["type"] == "success", reply
        return reply["result"]

    def evaluate(self, script):
        """None if it throws."""
        reply = self.send("script.evaluate", expression=script, target={"context": self.context}, awaitPromise=False)
        return reply.get("result", {}).get("value")

    def wait_for(self, script):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({script})"):
            assert time.monotonic() < deadline, script
            time.sleep(0.2)

    def act(self, kind, *actions):
        self.send(
            "input.performActions", context=self.context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )


@contextlib.contextmanager
def firefox_at(address, profile):
    words = [shutil.which("firefox-esr"), "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with open(profile / "log", "w") as log, subprocess.Popen(words, stdout=log, stderr=log) as process:
        try:
            while not (found := re.search(r"ws://127\.0\.0\.1:\d+", (profile / "log").read_text())):
                assert process.poll() is None, (profile / "log").read_text()
                time.sleep(0.1)
            socket = websocket.create_connection(f"{found[0]}/session", PATIENCE, suppress_origin=True)
            with contextlib.closing(socket):
                tab = Tab(socket)
                tab.send("browsingContext.navigate", context=tab.context, url=address)
                yield tab
        finally:
            process.terminate()
