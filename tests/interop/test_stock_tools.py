"""Programs that know nothing of uroce, in the guest."""
import struct

import pytest

from networks import IPV4, NETWORKS


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_answers_ping(guest, native, network):
    with native.serving(*network.options):
        ping = f"/boot/busybox ip neigh flush all; /boot/busybox ping -c 1 -W 30 -s 4000 {network.uroce}"
        assert "4008 bytes from" in guest.run(ping).stdout


def test_rping_is_told_that_nobody_listens(guest, native):
    with native.serving(*IPV4.options):
        result = guest.run(["rping", "-c", "-a", IPV4.uroce, "-p", 7174, "-C", 1], check=False)
    assert "RDMA_CM_EVENT_REJECTED, error 8" in result.stderr


def test_serves_rping(guest, puppets):
    """rping names a buffer to READ and then one to WRITE, and checks that it gets back what it offered."""
    uroce = puppets().uroce
    uroce.open(type="rc")
    uroce.listen(port=7174)
    with guest.start(["rping", "-c", "-a", IPV4.uroce, "-p", 7174, "-C", 1, "-S", 5000, "-V", "-v"]) as rping:
        uroce.request()
        uroce.receive(offset=0, length=16)
        uroce.receive(offset=0, length=16)
        uroce.accept()
        for op in "read", "write":
            assert uroce.wait().length == 16
            address, rkey, length = struct.unpack_from(">QII", uroce.region().data)
            assert uroce.complete(op=op, offset=64, length=length, address=address, rkey=rkey) == 0
            assert uroce.complete(op="send", length=16) == 0
        assert "ping data: rdma-ping-0: ABC" in rping.wait().stdout
