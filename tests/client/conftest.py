import pytest

from support.jobs import Jobs
from support.namespace import Namespace


@pytest.fixture(scope="session")
def one_host():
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


@pytest.fixture
def jobs(uroce, one_host, link_folder):
    return Jobs(uroce.inside(one_host), link_folder)
