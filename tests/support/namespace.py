"""A network namespace of a test's own."""
import contextlib
import os
import socket
import subprocess
import sys

import pytest


def skip_unless_in_ci(reason):
    """In CI a test that cannot run is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


class Namespace:
    """Has no name and no link to the outside. It lasts as long as a process that ends when this one does."""

    def __init__(self, beside=None):
        """A veth pair can join it to the namespace that it is made `beside`."""
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        unshare = [*beside.prefix, "unshare"] if beside else ["unshare", *as_root]
        self._holder = subprocess.Popen(
            [*unshare, "--net", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        if not self._holder.stdout.readline():
            skip_unless_in_ci(f"cannot make a network namespace: {self._holder.communicate()[1].strip()}")
        self.pid = self._holder.pid
        #: Put it before a command to run that command inside.
        self.prefix = ["nsenter", f"--target={self.pid}", "--net"]
        if as_root:
            self.prefix += ["--user", "--preserve-credentials"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def run(self, *command, check=True, timeout=60):
        result = subprocess.run([*self.prefix, *map(str, command)], capture_output=True, text=True, timeout=timeout)
        assert result.returncode == 0 or not check, f"{command} exited {result.returncode}: {result.stderr}"
        return result

    def ip(self, arguments):
        return self.run("ip", *arguments.split()).stdout

    def socket(self, *kind):
        """A socket that belongs to the namespace. `kind` is as for socket.socket."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            code = (f"import socket; made = socket.socket(*{tuple(map(int, kind))}); "
                    f"socket.send_fds(socket.socket(fileno={theirs.fileno()}), [b'.'], [made.fileno()])")
            subprocess.run([*self.prefix, sys.executable, "-Sc", code], pass_fds=[theirs.fileno()], check=True)
            made = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])
        made.settimeout(30)
        return made


@contextlib.contextmanager
def one_host_namespace():
    """A namespace with loopback and the addresses 192.0.2.1 and 2001:db8::1, which lead nowhere."""
    with Namespace() as namespace:
        namespace.ip("link add veth0 type veth peer veth1")
        namespace.ip("address add 192.0.2.1/24 dev veth0")
        namespace.ip("address add 2001:db8::1/64 dev veth0 nodad")
        for name in "veth0", "veth1":
            namespace.ip(f"link set {name} addrgenmode none")
        for name in "lo", "veth0", "veth1":
            namespace.ip(f"link set {name} up")
        yield namespace
