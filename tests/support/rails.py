"""Two hosts with two ports each. Each pair of ports is on a bridge of its own, which can be cut at either side."""
import contextlib
import json

from support.namespace import Namespace
from support.waiting import wait_until

SUBNETS = "192.0.2", "198.51.100"
SERVER = ",".join(f"{subnet}.1" for subnet in SUBNETS)


class Rails(contextlib.ExitStack):
    """Both have `eth0` and `eth1`. The server's addresses end in .1, and the client's in .2."""

    def __init__(self):
        super().__init__()
        self._hub = self.enter_context(Namespace())
        self.server, self.client = (self.enter_context(Namespace(beside=self._hub)) for _ in range(2))
        for rail, subnet in enumerate(SUBNETS):
            self._hub.ip(f"link add rail{rail} up type bridge")
            for number, name in enumerate(("server", "client"), 1):
                host = getattr(self, name)
                self._hub.ip(f"link add {name}{rail} up master rail{rail} type veth peer eth{rail} netns {host.pid}")
                host.run("sh", "-ec", f"ip address add {subnet}.{number}/24 dev eth{rail}; ip link set eth{rail} up; "
                                      "ip link set lo up")
        wait_until(lambda: self._hub.run("bridge", "link").stdout.count("forwarding") == 4, "the bridges")

    def cut(self, side, rail, after_bytes=0):
        """That side's port loses its carrier. The other side only hears nothing more."""
        def carried():
            counts = json.loads(self._hub.ip(f"-json -statistics link show {side}{rail}"))[0]["stats64"]
            return counts["rx"]["bytes"] + counts["tx"]["bytes"]

        wait_until(lambda: carried() >= after_bytes, "traffic on the rail", timeout=60)
        self._hub.ip(f"link set {side}{rail} down")


def links(kind, *each):
    """The options for both ports. `each` follows each --link."""
    return [word for rail in range(2) for word in ("--link", f"{kind}:eth{rail}", *each)]
