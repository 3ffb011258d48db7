"""Single operations between the C++ API and libibverbs, judged by every byte of both ends' memory."""
import struct
import subprocess
import sys
from ipaddress import ip_address
from pathlib import Path

import pytest

from choices import cases
from networks import IPV4, NETWORKS
from puppets import REMOTE_ACCESS_ERROR, REMOTE_INVALID_REQUEST, REMOTE_OPERATION_ERROR, SUCCESS, UrocePuppet, connect

IMMEDIATE = 0x11223344
LONG = 9001


class End:
    """A connected puppet, and what its memory should hold."""

    def __init__(self, puppet):
        self.puppet, self._region = puppet, puppet.region()
        self.memory = bytearray(self._region.data)

    def at(self, offset, rkey=None):
        return {"address": self._region.address + offset, "rkey": rkey or self._region.rkey}

    def do(self, op, **request):
        assert self.puppet.complete(op=op, **request) == SUCCESS

    def received(self):
        done = self.puppet.wait()
        assert done.status == SUCCESS
        return done

    def gains(self, offset, data):
        self.memory[offset:offset + len(data)] = data

    def bind(self, window_type, offset, length):
        key = self.puppet.bind(type=window_type, offset=offset, length=length).rkey
        assert self.puppet.wait().status == SUCCESS
        return key

    def check(self):
        assert self.puppet.region().data == self.memory


def messages(requester, target):
    for op, length, immediate in ("send", LONG, 0), ("send_immediate", 2, IMMEDIATE), ("send", 0, 0):
        target.puppet.receive(offset=length, length=LONG)
        requester.do(op, offset=1, length=length, immediate=immediate)
        done = target.received()
        assert (done.length, done.immediate) == (length, immediate)
        target.gains(length, requester.memory[1:1 + length])
    target.puppet.receive(length=1)
    requester.do("write_immediate", length=LONG, immediate=IMMEDIATE, **target.at(20001))
    done = target.received()
    assert (done.length, done.immediate) == (LONG, IMMEDIATE)
    target.gains(20001, requester.memory[:LONG])


def atomics(requester, target):
    (first,) = struct.unpack_from("=Q", target.memory, 64)
    second = (first + 0x0102030405060708) % 2**64
    requester.do("fetch_add", offset=0, length=8, operand=0x0102030405060708, **target.at(64))
    requester.do("compare_swap", offset=8, length=8, compare=first, operand=1, **target.at(64))
    requester.do("compare_swap", offset=16, length=8, compare=second, operand=0xA1A2A3A4, **target.at(64))
    requester.do("atomic_write", operand=0xB1B2B3B4B5B6B7B8, **target.at(128))
    requester.gains(0, struct.pack("=QQQ", first, second, second))
    target.gains(64, struct.pack("=Q", 0xA1A2A3A4))
    target.gains(128, struct.pack("=Q", 0xB1B2B3B4B5B6B7B8))


def through_window(requester, target, window_type):
    key = target.bind(window_type, 1000, 2 * LONG)
    requester.do("write", length=LONG, **target.at(1000, key))
    target.gains(1000, requester.memory[:LONG])
    requester.do("read", offset=20000, length=LONG, **target.at(1000 + LONG, key))
    requester.gains(20000, target.memory[1000 + LONG:1000 + 2 * LONG])
    return key


def window_1(requester, target):
    key = through_window(requester, target, 1)
    # Soft-RoCE checks the region's bounds, and not the window's.
    return target.at(999, key) if isinstance(target.puppet, UrocePuppet) else None


def window_2_and_invalidate(requester, target):
    key = through_window(requester, target, 2)
    target.puppet.receive(offset=22000, length=LONG)
    requester.do("send_invalidate", length=LONG, invalidate=key)
    assert target.received().invalidated == key
    target.gains(22000, requester.memory[:LONG])
    return target.at(1000, key)


# Each may return a place that the target must now refuse.
STORIES = {story.__name__: story for story in (messages, atomics, window_1, window_2_and_invalidate)}


@cases(story=STORIES, network=NETWORKS, connector=["uroce", "rxe"], requester=["from_uroce", "from_rxe"],
       mtu=[1024, 4096], link=["clean", "lossy"])
def test_rc(guest, puppets, case):
    ends = puppets(case.network, case.connector)
    with guest.link_mtu(1500 if case.mtu == 1024 else guest.mtu):
        assert connect(ends.first, ends.second, mtu=case.mtu)[ends.uroce].mtu == case.mtu
        requester, target = map(End, [ends.uroce, ends.rxe][::1 if case.requester == "from_uroce" else -1])
        ends.uroce.lose(percent=5 if case.link == "lossy" else 0)
        forbidden = STORIES[case.story](requester, target)
        # A NAK is sent once, so with loss a refusal may end as a timeout.
        assert (ends.uroce.lose(percent=0).lost > 0) == (case.link == "lossy")
        if forbidden:
            assert requester.puppet.complete(op="write", offset=5, length=8, **forbidden) == REMOTE_ACCESS_ERROR
        requester.check()
        target.check()


@pytest.fixture
def flush_relay(guest):
    command = [*guest.namespace.prefix, sys.executable, Path(__file__).with_name("flush_relay.py"), guest.tap]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as relay:
        assert relay.stdout.readline() == "relaying\n"
        yield
        relay.kill()


@cases(network=NETWORKS, link=["clean", "lossy"])
def test_flush(puppets, flush_relay, case):
    """From uroce only: Debian 12's libibverbs cannot post one."""
    ends = puppets(case.network)
    connect(ends.uroce, ends.rxe)
    requester, target = End(ends.uroce), End(ends.rxe)
    ends.uroce.lose(percent=5 if case.link == "lossy" else 0)
    requester.do("flush", length=LONG, **target.at(3))
    requester.do("write", length=LONG, **target.at(3))
    requester.do("flush", length=LONG, **target.at(3))
    target.gains(3, requester.memory[:LONG])
    target.check()


@pytest.mark.parametrize("connector", ["uroce", "rxe"])
def test_uc_through_the_connection_manager(puppets, connector):
    ends = puppets(first=connector)
    connect(ends.first, ends.second, "uc")
    one, other = End(ends.first), End(ends.second)
    messages(one, other)
    messages(other, one)
    one.check()
    other.check()


@pytest.mark.parametrize("sender, refusal", [("uroce", REMOTE_OPERATION_ERROR), ("rxe", REMOTE_INVALID_REQUEST)])
def test_send_waits_for_a_late_receive_and_fails_on_a_short_one(puppets, sender, refusal):
    ends = puppets(first=sender)
    connect(ends.first, ends.second)
    requester, target = End(ends.first), End(ends.second)
    ends.first.post(op="send", length=LONG)
    target.check()
    ends.second.receive(length=LONG)
    assert (target.received().length, ends.first.wait().status) == (LONG, SUCCESS)
    target.gains(0, requester.memory[:LONG])
    target.check()
    ends.second.receive(length=10)
    assert ends.first.complete(op="send", length=11) == refusal


def check_datagram(sender, receiver, destination):
    receiver.receive(length=2000)
    assert sender.complete(op="send_immediate", offset=4000, length=1001, immediate=IMMEDIATE) == SUCCESS
    done, sent, arrived = receiver.wait(), sender.region(), receiver.region().data
    assert (done.status, done.length, done.immediate, done.source_qp) == (SUCCESS, 1041, IMMEDIATE, sent.qp)
    # The 40 bytes in front end with the IP header's addresses.
    assert arrived[:1041].endswith(ip_address(sender.address).packed + ip_address(destination).packed +
                                   sent.data[4000:5001])


@pytest.mark.parametrize("network", NETWORKS, ids=str)
@pytest.mark.parametrize("sender", ["uroce", "rxe"])
def test_ud_to_a_qp_found_by_sidr(puppets, network, sender):
    ends = puppets(network, sender)
    connect(ends.first, ends.second, "ud")
    check_datagram(ends.first, ends.second, ends.second.address)


@pytest.mark.parametrize("sender", ["uroce", "rxe"])
def test_multicast(puppets, sender):
    """IPv4 only: Linux's connection manager joins no IPv6 group on RoCEv2."""
    ends, group = puppets(IPV4, sender), "233.252.0.1"
    for end in ends.first, ends.second:
        end.open(type="ud")
        end.join(group=group, address=end.address)
    check_datagram(ends.first, ends.second, group)
