"""Headless Chromium in a network namespace with no way out, driven through its DevTools pipe."""
import base64
import json
import select
import subprocess

from support.namespace import Namespace

SWITCHES = [
    "--headless", "--remote-debugging-pipe", "--no-sandbox", "--no-zygote", "--disable-gpu", "--disable-dev-shm-usage",
    "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-extensions", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--hide-scrollbars",
]


class Browser:
    def __init__(self, folder):
        self._namespace = Namespace()
        # It takes commands on descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >"$0" 2>&1', folder / "chromium.log"]
        self._process = subprocess.Popen(
            [*self._namespace.prefix, *shell, "chromium", *SWITCHES, f"--user-data-dir={folder}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._folder = folder
        self._unread = b""
        self._events = []
        self._session = {}

    def __enter__(self):
        tab = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", **tab, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self._call(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        with self._namespace:
            try:
                self._process.communicate(b'{"id": 1, "method": "Browser.close"}\0', timeout=60)
            finally:
                self._process.kill()

    def _receive(self):
        while b"\0" not in self._unread:
            more = select.select([self._process.stdout], [], [], 120)[0] and self._process.stdout.read(1 << 20)
            assert more, "Chromium does not answer:\n" + (self._folder / "chromium.log").read_text()
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def _call(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        while "id" not in (message := self._receive()):
            self._events.append(message)
        assert "error" not in message, message
        return message["result"]

    def _seen(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, path, width=1280):
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self._events.clear()
        self._call("Page.navigate", url=path.as_uri())
        while not self._seen("Page.loadEventFired"):
            self._events.append(self._receive())
        assert [sent["request"]["url"] for sent in self._seen("Network.requestWillBeSent")] == [path.as_uri()]
        self.evaluate("new Promise(requestAnimationFrame)")

    def evaluate(self, expression):
        """Returns its value. Anything on the console since the page was opened is a failure."""
        answer = self._call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        complaints = self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        assert not complaints, complaints
        return answer["result"].get("value")

    def screenshot(self, path):
        """Of the whole page, for whoever changes its looks."""
        width, height = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))
