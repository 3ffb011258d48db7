import pytest

from daemon import FIXED, Daemon
from fpga import Fpga
from support.namespace import Namespace
from support.program import Program
from support.waiting import wait_until


@pytest.fixture(scope="session")
def uroced(build):
    return Program(build / "uroced")


@pytest.fixture
def host():
    """A namespace with loopback, and a veth pair whose veth0 is for the daemon."""
    with Namespace() as namespace:
        namespace.ip("link add veth0 type veth peer veth1")
        for name in "veth0", "veth1":
            namespace.ip(f"link set {name} addrgenmode none")
        for name in "lo", "veth0", "veth1":
            namespace.ip(f"link set {name} up")
        wait_until(lambda: namespace.ip("link show").count("state UP") == 2, "the carrier")
        yield namespace


@pytest.fixture
def start(uroce, uroced, host, link_folder, tmp_path):
    """Starts a daemon on `host` with a configuration's text. At the end it must stop cleanly."""
    daemons = []

    def start_daemon(config=FIXED, prefix=()):
        program = Program(uroced.path, [*host.prefix, *prefix])
        daemons.append(Daemon(program, uroce.inside(host), tmp_path, config))
        daemons[-1].await_log("serving on")
        return daemons[-1]

    yield start_daemon
    for daemon in daemons:
        with daemon.process:
            if daemon.process.returncode is None:
                daemon.stop()


@pytest.fixture
def fpga(host):
    with Fpga(host, "veth1", host.ip("-brief link show veth0").split()[2]) as peer:
        yield peer
