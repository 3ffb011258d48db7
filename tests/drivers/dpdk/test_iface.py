"""Kernel interfaces: the two ends of a veth pair, in a namespace of their own."""
import signal
import sys

import pytest

from support.namespace import Namespace
from support.waiting import wait_until

LEFT, RIGHT = "02:00:00:00:00:0a", "02:00:00:00:00:0b"
TO_RIGHT = (RIGHT + LEFT).replace(":", "")


@pytest.fixture
def namespace():
    with Namespace() as namespace:
        namespace.ip(f"link add left address {LEFT} mtu 4200 type veth peer right address {RIGHT} mtu 4200")
        for name in "left", "right":
            namespace.ip(f"link set {name} addrgenmode none")
            namespace.ip(f"link set {name} up")
        wait_until(lambda: namespace.ip("link show").count("state UP") == 2, "the carrier")
        yield namespace


@pytest.fixture
def attach(start, namespace):
    def attach_to(*names):
        peers = [start(f"iface:{name}", prefix=namespace.prefix) for name in names]
        for peer in peers:
            peer.wait(lambda state: state.up)
        return peers

    return attach_to


def set_mtu(namespace, mtu):
    for name in "left", "right":
        namespace.ip(f"link set {name} mtu {mtu}")


def send_from_kernel(namespace, interface, frame):
    program = f"from socket import *; socket(AF_PACKET, SOCK_RAW).sendto({frame}, ({interface!r}, 0))"
    namespace.run(sys.executable, "-c", program)


@pytest.mark.parametrize("mtu, usable", [(1500, 1500), (4200, 4192), (9000, 4192)])
def test_carries_frames_up_to_the_mtu(namespace, attach, mtu, usable):
    set_mtu(namespace, mtu)
    left, right = attach("left", "right")
    for total in range(500, 3001, 500):  # several times around the rings
        left.ask("stream 500")
        state = right.wait(lambda state: state.received == total)
    assert (state.mac, state.mtu, state.corrupt, state.gaps, state.missed) == (RIGHT, usable, 0, 0, 0)
    assert left.ask().received == 0
    left.finish()
    right.finish()


def test_keeps_tags_and_short_frames_as_they_were_sent(attach):
    left, right = attach("left", "right")
    frames = [TO_RIGHT + "8100" + "6064" + "88b6" + "ab" * 4192,  # priority 3, VLAN 100, the longest
              TO_RIGHT + "8100" + "a000" + "88b6" + "cd" * 50,  # a priority alone
              TO_RIGHT + "88b6" + "ef"]
    for frame in frames:
        left.ask(f"send {frame}")
    assert right.wait(lambda state: len(state.frames) == len(frames)).frames == frames


def test_cuts_off_a_frame_that_no_buffer_holds(namespace, attach):
    set_mtu(namespace, 9000)
    (right,) = attach("right")
    frame = bytes.fromhex(TO_RIGHT + "88b6") + b"x" * 9000
    send_from_kernel(namespace, "left", frame)
    (received,) = map(bytes.fromhex, right.wait(lambda state: state.frames).frames)
    assert 4210 < len(received) < len(frame) and frame.startswith(received)


def test_drops_and_counts_a_frame_that_the_kernel_refuses_and_sends_the_rest(namespace, attach):
    namespace.ip("link set left mtu 9000")
    namespace.ip("link set right mtu 1500")
    left, right = attach("left", "right")
    short, long = TO_RIGHT + "88b6" + "ab" * 50, TO_RIGHT + "88b6" + "cd" * 4000
    for frame in long, short:  # the other end refuses it
        left.ask(f"send {frame}")
    namespace.ip("link set left mtu 1500")
    for frame in long, short:  # this end does
        left.ask(f"send {frame}")
    assert right.wait(lambda state: len(state.frames) == 2).frames == [short, short]
    assert left.ask().discarded == 2


def test_loses_nothing_to_a_full_queue(namespace, attach):
    namespace.run("tc", "qdisc", "add", "dev", "left", "root", "tbf", "rate", "50mbit", "burst", "8k", "limit", "16k")
    left, right = attach("left", "right")
    left.ask("stream 500")
    assert right.wait(lambda state: state.received == 500).gaps == 0 == left.ask().discarded


def test_does_not_receive_what_its_own_host_sends(namespace, attach):
    (left,) = attach("left")
    inward = (LEFT + RIGHT).replace(":", "") + "88b601"
    left.ask(f"send {TO_RIGHT}88b602")
    send_from_kernel(namespace, "left", bytes.fromhex(TO_RIGHT + "88b603"))
    send_from_kernel(namespace, "right", bytes.fromhex(inward))
    assert left.wait(lambda state: state.frames).frames == [inward]


@pytest.mark.parametrize("promiscuous", ["on", "off"])
def test_never_changes_the_interface(namespace, attach, promiscuous):
    namespace.ip(f"link set left promisc {promiscuous}")
    before = namespace.ip("-details link show left")
    (left,) = attach("left")
    assert namespace.ip("-details link show left") == before
    left.finish()
    assert namespace.ip("-details link show left") == before


def test_is_a_member_of_a_group_only_while_it_lives(namespace, attach):
    group = "01:00:5e:01:02:03"
    (left,) = attach("left")
    left.ask(f"join {group}")
    assert group in namespace.ip("maddress show dev left")
    left.kill()
    assert group not in namespace.ip("maddress show dev left")


def test_counts_frames_that_met_a_full_ring(attach):
    left, right = attach("left", "right")
    right.process.send_signal(signal.SIGSTOP)
    left.ask("stream 3000")
    left.wait(lambda state: state.sent == 3000)
    right.process.send_signal(signal.SIGCONT)
    assert right.wait(lambda state: state.received + state.missed == 3000).missed > 0


@pytest.mark.parametrize("end", ["left", "right"])
def test_follows_an_interface_down_and_up_in_mid_stream(namespace, attach, end):
    left, right = attach("left", "right")
    left.stream_without_end()
    right.wait(lambda state: state.received > 0)
    namespace.ip(f"link set {end} down")
    left.wait(lambda state: not state.up and state.discarded > 0)
    received = right.wait(lambda state: not state.up).received
    namespace.ip(f"link set {end} up")
    assert right.wait(lambda state: state.received > received + 2000).corrupt == 0
    namespace.ip("link del left")
    left.wait(lambda state: not state.up)
    left.finish()


def test_needs_cap_net_raw_and_no_more(start, namespace):
    def with_only(capabilities):
        return start("iface:left", prefix=[*namespace.prefix, "setpriv", f"--bounding-set=-all,{capabilities}"])

    assert "needs CAP_NET_RAW" in with_only("+dac_override").refusal(1)
    assert with_only("+dac_override,+net_raw").ask().up


def test_explains_an_unusable_interface(start, namespace):
    def refusal(name, status):
        return start(f"iface:{name}", prefix=namespace.prefix).refusal(status)

    assert "there is no interface absent" in refusal("absent", 2)
    assert "loopback" in refusal("lo", 2)
    namespace.ip("link set left down")
    assert "ip link set left up" in refusal("left", 1)
