"""`uroce bench` on kernel interfaces: a veth pair between two namespaces."""
import json

import pytest

from support.namespace import Namespace
from support.two_hosts import two_hosts


@pytest.fixture
def hosts():
    with two_hosts() as both:
        yield both


def serve(uroce, host, *arguments):
    server = uroce.inside(host).start("bench", "serve", "--link", "iface:wire", "-D", 120, *arguments)
    server.await_line("serving on")
    return server


def write(uroce, host, *arguments, status=0):
    command = "bench", "write", "--link", "iface:wire", "-n", 50, "--verify", "--json", *arguments
    return json.loads(uroce.inside(host)(*command, status=status).stdout)


@pytest.mark.parametrize("server, client", [("192.0.2.1/24", "192.0.2.2/24"), ("2001:db8::1/64", "2001:db8::2/64")])
def test_an_address_of_its_own_answers_the_kernels_ping_and_serves_the_kernels_address(uroce, hosts, server, client):
    left, right = hosts
    right.ip(f"address add {client} dev wire" + (" nodad" if ":" in client else ""))
    peer = server.partition("/")[0]
    with serve(uroce, left, "--address", server):
        right.run("ping", "-c1", "-w20", peer)
        result = write(uroce, right, peer)
    assert result["verified"] and result["path_mtu"] == 1024


def test_sharing_the_kernels_address_silences_port_unreachable_and_is_exclusive(uroce, hosts):
    left, right = hosts
    left.ip("address add 192.0.2.1/24 dev wire")
    with serve(uroce, left):
        assert write(uroce, right, "192.0.2.1", "--address", "192.0.2.2/24")["verified"]
        assert "4791" in uroce.inside(left)("bench", "serve", "--link", "iface:wire", "-D", 1, status=1).stderr
    names, values = [line.split() for line in left.run("grep", "Icmp:", "/proc/net/snmp").stdout.splitlines()]
    assert values[names.index("OutDestUnreachs")] == "0"


@pytest.mark.parametrize("routes_from", ["options", "kernel"])
def test_a_linux_router_lies_between(uroce, hosts, routes_from):
    router, near = hosts
    with Namespace(beside=router) as far:
        router.ip(f"link add other type veth peer wire netns {far.pid}")
        router.ip("link set other up")
        far.ip("link set wire up")
        router.ip("address add 192.0.2.254/24 dev wire")
        router.ip("address add 198.51.100.254/24 dev other")
        router.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        options = ["--address", "192.0.2.2/24", "--gateway", "192.0.2.254"]
        if routes_from == "kernel":
            near.ip("address add 192.0.2.2/24 dev wire")
            near.ip("route add 198.51.100.0/24 via 192.0.2.254")
            options = []
        with serve(uroce, far, "--address", "198.51.100.1/24", "--gateway", "198.51.100.254"):
            assert write(uroce, near, "198.51.100.1", *options)["verified"]


def test_mistakes_are_named(uroce, hosts):
    host, own = hosts[0], ("--address", "192.0.2.2/24")
    assert "1500" in write(uroce, host, "192.0.2.1", *own, "-m", 4096, status=2)["error"]
    assert "gateway" in write(uroce, host, "198.51.100.1", *own, status=1)["error"]
