"""Two namespaces, joined by a veth pair whose ends are both called `wire`."""
import contextlib

from support.namespace import Namespace
from support.program import Program
from support.waiting import wait_until

NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


@contextlib.contextmanager
def two_hosts(with_addresses=False):
    """The addresses are 192.0.2.1 and 2001:db8::1, and .2 and ::2."""
    with Namespace() as left, Namespace(beside=left) as right:
        left.ip(f"link add wire type veth peer wire netns {right.pid}")
        for number, host in (1, left), (2, right):
            if with_addresses:
                host.ip(f"address add 192.0.2.{number}/24 dev wire")
                host.ip(f"address add 2001:db8::{number}/64 dev wire nodad")
                host.ip("link set lo up")
            host.ip("link set wire up")
        wait_until(lambda: all("state UP" in host.ip("link show wire") for host in (left, right)), "the carrier")
        yield left, right


def unprivileged(path, host):
    """A program that runs on the host with no capability at all."""
    return Program(path, [*host.prefix, *NO_PRIVILEGE])
