"""`uroce bench` at either end of the tap."""
import contextlib
import json
import subprocess

from support.waiting import wait_until


class NativeBench:
    """uroce's own stack, in the guest's namespace."""

    def __init__(self, guest, build, folder):
        self._prefix = [*guest.namespace.prefix, build / "uroce", "bench"]
        self._link = ["--link", f"iface:{guest.tap}", "--json"]
        self._log = folder / "server.log"

    def run(self, *arguments, status=0):
        result = subprocess.run(self._command(arguments), capture_output=True, text=True, timeout=180)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)

    @contextlib.contextmanager
    def serving(self, *arguments):
        """Serves until the block ends, and then fills the dictionary that it yields with the server's report."""
        report = {}
        with open(self._log, "w") as log, subprocess.Popen(self._command(["serve", "-D", 300, *arguments]),
                                                           stdout=subprocess.PIPE, stderr=log) as server:
            try:
                wait_until(lambda: "serving on" in self._log.read_text() or server.poll() is not None, "the server")
                yield report
                server.terminate()
                report.update(json.loads(server.communicate(timeout=30)[0]))
                assert server.returncode == 0
            finally:
                server.kill()
                print(self._log.read_text())

    def _command(self, arguments):
        return list(map(str, [*self._prefix, *arguments, *self._link]))


class VerbsBench:
    """Soft-RoCE, through --verbs."""

    def __init__(self, guest, build):
        self._guest, self._program = guest, build / "uroce"

    def start(self, *arguments):
        return self._guest.start([self._program, "bench", *arguments, "--verbs", self._guest.device, "--json"])

    def run(self, *arguments, status=0):
        result = self.start(*arguments).wait(180, check=False)
        assert result.returncode == status, result.stdout + result.stderr
        return json.loads(result.stdout)
