"""Drives headless Chromium through its DevTools protocol, over a pipe."""
import fcntl
import functools
import http.server
import json
import os
import select
import shutil
import signal
import subprocess
import threading

from harness import PATIENCE_S, wait_for

SHIFT = 8
NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--log-level=3", "--disable-dev-shm-usage",
         "--no-proxy-server", "--remote-debugging-pipe",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")


def find_browser():
    """Ubuntu's package leaves a script on PATH even where its snap could not be installed."""
    for path in filter(None, map(shutil.which, NAMES)):
        if subprocess.run([path, "--version"], capture_output=True).returncode == 0:
            return path
    raise AssertionError(f"the page's tests need one of these on PATH: {', '.join(NAMES)}")


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Browser:
    """Opens the pages in `folder`. They are served on loopback, since a snap has a /tmp of its
    own."""

    def __init__(self, folder):
        path = find_browser()
        self.server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

        (commands, self.commands), (self.replies, replies) = os.pipe(), os.pipe()
        theirs = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, replies)]
        flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        self.pid = os.posix_spawn(path, [path, *flags], os.environ, setsid=True, file_actions=[
            (os.POSIX_SPAWN_DUP2, end, number) for number, end in enumerate(theirs, 3)])
        for end in (commands, replies, *theirs):
            os.close(end)
        self.received, self.events, self.calls, self.session = b"", [], 0, {}

    def start(self):
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)
        return self

    def close(self):
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        os.close(self.commands)
        os.close(self.replies)
        self.server.shutdown()
        self.server.server_close()

    def receive(self):
        while b"\0" not in self.received:
            assert select.select([self.replies], [], [], 2 * PATIENCE_S)[0], "the browser hangs"
            more = os.read(self.replies, 1 << 20)
            assert more, "the browser has gone"
            self.received += more
        message, self.received = self.received.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def run(self, script):
        """The value of an expression."""
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        """Waits until what has happened so far is drawn."""
        self.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.settle()

    def open(self, name):
        self.events = []
        self.url = f"http://127.0.0.1:{self.server.server_port}/{name}"
        self.call("Page.navigate", url=self.url)
        self.url = self.url.split("#")[0]
        wait_for(lambda: self.run("[document.URL.split('#')[0], document.readyState]") == [
            self.url, "complete"], "the page to load")
        self.settle()

    def complaints(self):
        """The page's exceptions, breaches of its policy and requests."""
        return [event for event in self.events
                if event["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")
                or event["method"] == "Network.requestWillBeSent"
                and event["params"]["request"]["url"] != self.url]

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})]"
                        ".map(each => each.textContent)")

    def box(self, selector, text=None):
        """Scrolls to the first element that matches, and gives its place."""
        return self.run(f"""{{
            const found = [...document.querySelectorAll({json.dumps(selector)})]
                .find(each => [null, each.textContent].includes({json.dumps(text)}));
            found.scrollIntoView({{block: "center"}});
            found.getBoundingClientRect().toJSON();
        }}""")

    def mouse(self, kind, x, y, **more):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)

    def hover(self, x, y):
        self.mouse("Moved", x, y)
        self.settle()

    def drag(self, x, to_x, y, **more):
        self.mouse("Pressed", x, y, button="left", clickCount=1, **more)
        self.mouse("Moved", to_x, y, button="left", **more)
        self.mouse("Released", to_x, y, button="left", clickCount=1, **more)
        self.settle()

    def click(self, selector, text=None):
        box = self.box(selector, text)
        x = box["x"] + box["width"] / 2
        self.drag(x, x, box["y"] + box["height"] / 2)

    def press(self, key, modifiers=0):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, modifiers=modifiers)
        self.settle()

    def tap(self, x, y):
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[{"x": x, "y": y}])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()
