"""A running uroced."""
import json
import signal
import socket
from pathlib import Path

from support.waiting import wait_until

ADDRESS = "192.0.2.1"
VETH = ("--link", "iface:veth1", "--address", "192.0.2.2/24")

FIXED = """\
[port]
link = "iface:veth0"
address = "192.0.2.1/24"

[[region]]
name = "frames"
size = "64KiB"
address = 0x10000000      # as peers see it; optional, like rkey
rkey = 0x1234
access = ["read", "write", "atomic"]

[[qp]]                    # fixed, for peers with no connection manager; receives stay posted
number = 0x100
type = "rc"
peer = "192.0.2.2"
peer_qp = 0x700
receive_psn = 0
mtu = 1024
regions = ["frames"]
"""
FILED = FIXED.replace('size = "64KiB"', 'size = "64KiB"\nfile = "frames.bin"')

NAMED = """\
[port]
link = "memif"

[[region]]
name = "scratch"
size = "4MiB"
access = ["read", "write"]
allow = ["192.0.2.0/25"]

[bench]
allow = ["192.0.2.0/25"]
"""

TWO_PORTS = NAMED.replace('[port]\nlink = "memif"', '[[port]]\nlink = "memif:a"\n\n[[port]]\nlink = "memif:b"')


def on_small_disk(folder):
    """A prefix that gives a program a file system of 1 MiB there."""
    folder.mkdir()
    return ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1M none "$0" && exec "$@"', folder]


def http_get(host, request=b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"):
    with host.socket(socket.AF_INET, socket.SOCK_STREAM) as connection:
        connection.connect(("127.0.0.1", 9479))
        connection.sendall(request)
        head, _, body = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


class Daemon:
    def __init__(self, program, uroce, folder, config):
        self.uroce = uroce
        self.folder = folder
        self.config = folder / "uroced.toml"
        self.config.write_text(config)
        with open(folder / "log", "w") as log:
            self.process = program.start("--config", self.config, stderr=log)

    def log(self):
        return (self.folder / "log").read_text()

    def await_log(self, words):
        wait_until(lambda: self.process.poll() is not None or words in self.log(), f"{words!r} in the log")
        assert words in self.log(), self.log()

    def ask(self, *arguments, status=0):
        """The JSON of a uroce command on the daemon's host."""
        return json.loads(self.uroce(*arguments, "--json", status=status).stdout)

    def status(self):
        return self.ask("status")

    def wait(self, condition, timeout=60):
        """Returns the first status that meets the condition."""
        return wait_until(lambda: status if condition(status := self.status()) else None, "a status", timeout)

    def reload(self, config):
        """Returns why it was refused, or None."""
        def tries(status):
            return status["services"]["reloads"] + status["services"]["failed_reloads"]

        before = tries(self.status())
        self.config.write_text(config)
        self.process.send_signal(signal.SIGHUP)
        return self.wait(lambda status: tries(status) > before)["reload_error"]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def resident_mib(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) / 256
