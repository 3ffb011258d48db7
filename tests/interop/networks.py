"""The networks on which uroce meets the guest."""
from typing import NamedTuple

from guest import Guest


class Network(NamedTuple):
    name: str
    guest: str
    uroce: str
    prefix_length: int
    vlan: int = 0

    def __str__(self):
        return self.name

    @property
    def subnet(self):
        return f"{self.uroce}/{self.prefix_length}"

    @property
    def options(self):
        """What puts the uroce program on it."""
        return ["--address", self.subnet, *(["--vlan", self.vlan] if self.vlan else [])]


IPV4 = Network("ipv4", Guest.ipv4, "192.0.2.2", 24)
IPV6 = Network("ipv6", Guest.ipv6, "2001:db8::2", 64)
VLAN = Network("vlan", Guest.vlan_ipv4, "198.51.100.2", 24, Guest.vlan)
NETWORKS = [IPV4, IPV6, VLAN]
