import os
import subprocess
from types import SimpleNamespace

import pytest

from choices import FULL
from guest import Guest
from networks import IPV4
from programs import NativeBench, VerbsBench
from puppets import UrocePuppet, VerbsPuppet
from support.namespace import Namespace, skip_unless_in_ci

collect_ignore = [] if FULL else ["test_dma_buf_daemon.py", "test_iser.py", "test_nic_doctor.py", "test_nic_queues.py",
                                  "test_nvme_faults.py", "test_conformance.py"]


@pytest.fixture(scope="session")
def guest(project, build, tmp_path_factory):
    """Soft-RoCE at the far end of `guest.tap`, which has no address and lies in `guest.namespace`.

    `guest.nic_tap` there leads to a PCI NIC that the guest's kernel leaves alone, and in a full run
    `guest.queues_tap` to one with four queues.
    """
    if os.geteuid() != 0:
        skip_unless_in_ci("the Soft-RoCE guest needs root, for its tap interface")
    script = project / "scripts/softroce-guest"
    subprocess.run([script, "prepare"], check=True, timeout=600)
    os.environ.setdefault("GUEST_SECONDS", "14400" if FULL else "1800")
    with Namespace() as namespace:
        namespace.ip("link set lo up")
        namespace.ip("tuntap add tap0 mode tap")
        namespace.ip(f"link set tap0 address 02:00:00:00:00:02 mtu {Guest.mtu} addrgenmode none")
        namespace.ip("link set tap0 txqueuelen 4096 up")
        for tap, kind in ("tap1", ""), ("tap2", "multi_queue"):
            namespace.ip(f"tuntap add {tap} mode tap {kind}")
            namespace.ip(f"link set {tap} mtu {Guest.mtu} addrgenmode none")
            namespace.ip(f"link set {tap} txqueuelen 4096 up")
        folder = tmp_path_factory.mktemp("guest")
        with Guest(script, namespace, "tap0", folder, shares=[build], nic_tap="tap1",
                   queues_tap="tap2" if FULL else "") as booted:
            yield booted


@pytest.fixture
def native(guest, build, tmp_path):
    return NativeBench(guest, build, tmp_path)


@pytest.fixture(scope="session")
def verbs(guest, build):
    return VerbsBench(guest, build)


@pytest.fixture(scope="session")
def running_verbs_server(verbs):
    with verbs.start("serve") as server:
        server.wait_for_output("serving on", 120)
        yield server


@pytest.fixture
def verbs_server(running_verbs_server):
    """`uroce bench serve --verbs` in the guest. One serves all tests, because the guest is slow to start programs."""
    told = len(running_verbs_server.stderr)
    yield running_verbs_server
    print(running_verbs_server.stderr[told:])


@pytest.fixture(scope="session")
def verbs_puppet(guest, build):
    with guest.start([build / "tests/interop/verbs_puppet"]) as job:
        yield VerbsPuppet(job)


@pytest.fixture
def puppets(guest, build, verbs_puppet):
    """`puppets(network, first)` gives both, also as `first` and `second`; `first` is "uroce" or "rxe"."""
    started = []

    def start(network=IPV4, first="uroce"):
        started.append(uroce := UrocePuppet(guest, build, network))
        verbs_puppet.address = network.guest
        ends = [uroce, verbs_puppet] if first == "uroce" else [verbs_puppet, uroce]
        return SimpleNamespace(uroce=uroce, rxe=verbs_puppet, first=ends[0], second=ends[1])

    yield start
    try:
        verbs_puppet.open(type="rc")  # closes its connection while uroce can still answer
    finally:
        for puppet in started:
            puppet.finish()
