"""uroce in the guest, on a PCI NIC behind an IOMMU: the NIC can fetch only what was mapped for it."""
import json
import math

import pytest

from support.program import Program

LINK = "pci:0000:00:08.0"


@pytest.fixture(scope="module")
def nic(guest, build):
    """Prepares the guest as an operator would, and keeps what uroce said before each step."""
    def ask():
        refused = guest.run([build / "uroce", "bench", "serve", "--link", LINK, "-D", 1], check=False)
        return refused.returncode, refused.stderr

    advice = [ask()]
    guest.bind(LINK.removeprefix("pci:"), "vfio-pci")
    advice.append(ask())
    with guest.hugepages(96):
        yield advice


def test_says_what_the_machine_lacks(nic):
    for (status, said), lack in zip(nic, ("vfio-pci", "hugepages")):
        assert status == 1 and lack in said and "uroce doctor" in said


def test_sends_from_registered_memory_and_unmaps_it_on_an_idle_port(guest, nic, build):
    peer = build / "tests/host/host_peer"
    with Program(peer).inside(guest.namespace).start("serve", f"iface:{guest.nic_tap}", 0, 0) as outside:
        outside.await_line("ready")
        inside = json.loads(guest.run([peer, "connect", LINK, 0, 0], timeout=180).stdout)
        outside.finish()
    # Each message's region has the address of the last, so a stale mapping would have sent the wrong bytes.
    assert inside["zero_copy"] == math.ceil(inside["bytes"] / 4096) and inside["retransmitted"] == 0
    before, during, after = inside["locked_kib"]
    assert during > before == after


def test_bench_verifies_data_both_ways(guest, nic, build, uroce):
    serve = "bench", "serve", "--link", f"iface:{guest.nic_tap}", "--address", "192.0.2.1/24", "-D", 300
    with uroce.inside(guest.namespace).start(*serve) as outside:
        outside.await_line("serving on")
        write = "bench", "write", "192.0.2.1", "--link", LINK, "--address", "192.0.2.2/24", "-b", "-n", 40, "-t", 8
        result = json.loads(guest.run([build / "uroce", *write, "--verify", "--json"], timeout=180).stdout)
    assert result["verified"] and result["path_mtu"] == 4096
    # What follows a retransmission in its burst is copied too.
    copied = 40 * 16 - result["counters"]["zero_copy_packets"]
    assert 0 <= copied <= 31 * result["retransmitted_packets"]
