"""Hosts on a bridge, each in a network namespace of its own."""
import contextlib

from support.namespace import Namespace
from support.waiting import wait_until


class Bridge(contextlib.ExitStack):
    """Host N has `eth0`, whose other end is `portN` in `hub`. Its kernel is 198.51.100.N+1, and the hub's is .254."""

    def __init__(self, count):
        super().__init__()
        self.hub = self.enter_context(Namespace())
        self.hosts = [self.enter_context(Namespace(beside=self.hub)) for _ in range(count)]
        self.hub.ip("link set lo up")
        self.hub.ip("link add switch up type bridge")
        self.hub.ip("address add 198.51.100.254/24 dev switch")
        for index, host in enumerate(self.hosts):
            self.hub.ip(f"link add port{index} up mtu 4200 master switch type veth peer eth0 mtu 4200 netns {host.pid}")
            # The kernel's own traffic must get through a port whose MTU a test has lowered.
            host.run("sh", "-ec", f"ip address add 198.51.100.{index + 1}/32 dev eth0; ip link set eth0 up; "
                                  "ip route add 198.51.100.0/24 dev eth0 mtu 1500")
        wait_until(lambda: self.hub.run("bridge", "link").stdout.count("forwarding") == count, "the bridge")
