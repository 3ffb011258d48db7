"""Four lcores in the guest on a NIC with four queues: under vfio with RSS, or shared with the kernel by flow rules."""
import contextlib
import json
import time

import pytest

from support.program import Program

DEVICE = "0000:00:09.0"
KERNEL_ADDRESS = "198.51.100.129"
CPUS = 0, 0, 0, 0
LINKS = {"virtio": f"pci:{DEVICE}", "tap": "vdev:net_tap0,iface=dtap0,remote=eth1"}


@pytest.fixture(scope="module", params=LINKS)
def driver(request, guest):
    if request.param == "virtio":
        guest.bind(DEVICE, "vfio-pci")
    else:
        guest.bind(DEVICE, "virtio-pci")
        guest.run(f"ip link set eth1 up; ip address add {KERNEL_ADDRESS}/25 dev eth1")
    with guest.hugepages(160):
        yield request.param
    if request.param == "virtio":  # with the tap, the kernel's driver does the DMA
        assert "DMAR: [DMA" not in guest.run("dmesg").stdout and "vtd_" not in guest.logs(), "an unmapped address"


@contextlib.contextmanager
def load(guest, build, driver, role):
    peer = build / "tests/host/load_peer"
    with Program(peer).inside(guest.namespace).start("serve", f"iface:{guest.queues_tap}", 0) as outside:
        outside.await_line("ready")
        with guest.start([peer, role, LINKS[driver], *CPUS]) as inside:
            yield inside


def check_queues_and_memory(result, driver):
    print(result)
    # RSS has twelve flows to spread, so it may leave a queue out. The tap's RSS is a BPF program that does not load.
    assert sum(frames > 16 for frames in result["received"]) >= (2 if driver == "virtio" else 1)
    assert min(result["sent"]) > 100
    assert (result["zero_copy"] > 0) == (driver == "virtio")
    before, after = result["locked_kib"]
    assert before == after


def check_kernel_keeps_its_frames(guest):
    """The guest's kernel must hear ARP's answer and a ping's, on the interface that uroce shares."""
    guest.namespace.ip(f"address add 198.51.100.130/25 dev {guest.queues_tap}")
    try:
        guest.run(f"busybox ping -c 1 -W 30 -I {KERNEL_ADDRESS} 198.51.100.130")
        assert "dst_port 4791" in guest.run("tc filter show dev eth1 ingress").stdout
    finally:
        guest.namespace.ip(f"address flush dev {guest.queues_tap}")


# Under the kernel's driver, the emulated NIC itself loses a few frames.
@pytest.mark.parametrize("driver", ["virtio"], indirect=True)
def test_deregistration_under_load_loses_no_frame(guest, build, driver):
    with load(guest, build, driver, "load") as inside:
        result = json.loads(inside.wait(90).stdout)
    check_queues_and_memory(result, driver)
    assert result["retransmitted"] == 0


def test_traffic_carries_on_when_the_link_comes_back(guest, build, driver):
    with load(guest, build, driver, "outage") as inside:
        for lcore in range(len(CPUS)):
            inside.wait_for_output(f"lcore {lcore} is running", 90)
        if driver == "tap":
            check_kernel_keeps_its_frames(guest)
        guest.monitor("set_link queues off")
        try:
            inside.wait_for_output("link down")
            time.sleep(1)  # so that the lcores send into it
        finally:
            guest.monitor("set_link queues on")
        done = inside.wait(90)
    result = json.loads(done.stdout)
    check_queues_and_memory(result, driver)
    assert "link up" in done.stderr and result["retransmitted"] > 0
