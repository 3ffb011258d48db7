"""The udp link between two namespaces, for programs that have no privilege."""
import contextlib
import json
import os
import signal
import socket
import struct

import pytest

from icrc import icrc_ok
from support.two_hosts import two_hosts, unprivileged
from support.waiting import wait_until

SERVER, SERVER6 = "192.0.2.1", "2001:db8::1"
CPU = min(os.sched_getaffinity(0))


@pytest.fixture
def hosts(link_folder):
    with two_hosts(with_addresses=True) as both:
        yield both


@pytest.fixture
def ends(build, hosts):
    return [unprivileged(build / "uroce", host) for host in hosts]


def serve(uroce, *options):
    server = uroce.start("bench", "serve", "--link", "udp", "-D", 120, *options)
    server.await_line("serving on")
    return server


def bench(uroce, *arguments, status=0):
    return json.loads(uroce("bench", *arguments, "--link", "udp", "--verify", "--json", status=status).stdout)


@contextlib.contextmanager
def overheard(host):
    """Afterwards, the list holds the RoCE frames that reached the host."""
    frames = []
    with host.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
        tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        tap.bind(("wire", 3))
        yield frames
        tap.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                frame, (_, _, kind, *_) = tap.recvfrom(70000)
                if kind == socket.PACKET_HOST and icrc_ok(frame) is not None:
                    frames.append(frame)


@pytest.mark.parametrize("peer", [SERVER, SERVER6])
def test_every_operation_arrives_whole(ends, peer):
    with serve(ends[0]):
        for operation in "write", "send", "read":
            result = bench(ends[1], operation, peer, "-s", 70001, "-n", 100, "-q", 3)
            assert result["verified"] and result["path_mtu"] == 1024 and result["retransmitted_packets"] == 0
            assert result["link"] == {"rx_missed": 0, "tx_discarded": 0, "rx_not_allowed": 0, "handed_off": 0}


def test_jumbo_frames_and_several_lcores(hosts, ends):
    for host in hosts:
        host.ip("link set wire mtu 9000")
    with serve(ends[0], "--lcores", f"{CPU},{CPU}"):
        result = bench(ends[1], "write", SERVER, "-s", "256k", "-n", 20, "-q", 4, "--lcores", f"{CPU},{CPU}")
    assert result["verified"] and result["path_mtu"] == 4096


@pytest.mark.parametrize("peer", [SERVER, SERVER6])
def test_frames_are_right_as_linux_cuts_them_up(hosts, ends, peer):
    hosts[1].run("ethtool", "-K", "wire", "tx-udp-segmentation", "off")
    with serve(ends[0]), overheard(hosts[0]) as frames:
        bench(ends[1], "write", peer, "-s", "16k", "-n", 3, "--dscp", 26)
    assert len(frames) > 48 and all(map(icrc_ok, frames))
    data = [frame for frame in frames if len(frame) > 1024]
    if peer == SERVER6:
        assert {struct.unpack_from(">H", frame, 14)[0] >> 4 & 0xFF for frame in data} == {26 << 2 | 2}
        return
    assert {struct.unpack_from(">xB4xH12xHH", frame, 14) for frame in data} == {(26 << 2 | 2, 0x4000, 4791, 4791)}
    ids = {struct.unpack_from(">H", frame, 18)[0] for frame in data}
    assert set(range(8)) <= ids <= set(range(64))


def test_a_datagram_spans_bursts_and_its_frames_stay_right(hosts, ends):
    hosts[1].run("ethtool", "-K", "wire", "tx-udp-segmentation", "off")
    with serve(ends[0]), overheard(hosts[0]) as frames:
        bench(ends[1], "write", SERVER, "-s", "64k", "-n", 1)
    assert all(map(icrc_ok, frames))
    assert 32 < max(struct.unpack_from(">H", frame, 18)[0] for frame in frames if len(frame) > 1024) < 64


@pytest.mark.parametrize("peer", [SERVER, SERVER6])
def test_a_congestion_mark_crosses_and_is_answered(ends, peer):
    with serve(ends[0]):
        result = bench(ends[1], "write", peer, "-s", "16k", "-n", 50, "--impair", "ce=5%,seed=1")
    assert result["counters"]["rp_cnp_handled"] > 0


def test_damaged_and_lost_frames_are_sent_again(ends):
    with serve(ends[0]):
        result = bench(ends[1], "write", SERVER, "-s", "16k", "-n", 100, "--impair", "corrupt=1%,loss=1%,seed=1")
    assert result["verified"] and result["retransmitted_packets"] > 0


def test_only_allowed_subnets_are_heard_or_called(hosts, ends):
    hosts[1].ip("address add 198.51.100.2/24 dev wire")
    hosts[0].ip("route add 198.51.100.0/24 via 192.0.2.2")
    from_afar = "write", SERVER, "-n", 5, "--address", "198.51.100.2/24"
    with serve(ends[0]) as server, ends[1].start("bench", *from_afar, "--link", "udp"):
        assert "--allow" in server.await_line("dropped a frame from 198.51.100.2")
    with serve(ends[0], "--allow", "198.51.100.0/24"):
        assert bench(ends[1], *from_afar)["verified"]
    assert "on no allowed subnet" in bench(ends[0], "write", "198.51.100.2", status=1)["error"]
    assert "ip route" in bench(ends[1], "write", "2001:db8:1::1", status=1)["error"]


def test_datagrams_that_are_no_roce_do_no_harm(hosts, ends):
    with serve(ends[0]), hosts[1].socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
        for size in 0, 1, 15, 16, 17, 1400, 5000, 65507:
            stranger.sendto(b"\x04" * size, (SERVER, 4791))
        assert bench(ends[1], "write", SERVER, "-n", 5)["verified"]


def test_two_ends_share_a_host_on_addresses_of_their_own(ends):
    with serve(ends[0], "--address", "127.0.0.1/8"):
        assert bench(ends[0], "write", "127.0.0.1", "-n", 5, "--address", "127.0.0.2/8")["verified"]
        assert "cannot take UDP port 4791" in bench(ends[0], "write", "192.0.2.2", status=1)["error"]


@pytest.mark.parametrize("options, words", [
    (["--link", "udp", "--vlan", 7], "udp:eth0.100"),
    (["--link", "udp", "--pfc", 3], "pause frames"),
    (["--link", "udp", "--address", "192.0.2.9/24"], "192.0.2.9 is not one on this host"),
    (["--link", "udp:nothing"], "there is no interface nothing"),
    (["--link", "udp:lo"], "no address that another host could reach"),
    (["--link", "udp", "--allow", "192.0.2.0/33"], "--allow"),
    (["--link", "shm", "--allow", "192.0.2.0/24"], "only a udp link"),
])
def test_what_a_socket_cannot_do_is_refused(ends, options, words):
    assert words in ends[0]("bench", "serve", "-D", 1, *options, status=2).stderr


def test_uroced_serves_regions_on_it(build, hosts, ends, link_folder):
    config, sent, got = (link_folder / name for name in ("uroced.toml", "sent", "got"))
    config.write_text("""port = {link = "udp:wire", allow = "192.0.2.2"}
                         metrics.enabled = false
                         region = [{name = "r", size = "1MiB", access = ["read", "write"], allow = "192.0.2.2"}]""")
    sent.write_bytes(os.urandom(1 << 20))
    with unprivileged(build / "uroced", hosts[0]).start("--config", config) as daemon:
        daemon.await_line("serving on udp:wire")
        ends[1]("put", sent, SERVER, "r", "--link", "udp")
        ends[1]("get", got, SERVER, "r", "--link", "udp")
    assert got.read_bytes() == sent.read_bytes()


def test_a_scenario_runs_on_it(ends, link_folder):
    scenario = link_folder / "scenario.toml"
    scenario.write_text("""host = [{name = "a", link = "udp"}, {name = "b", link = "udp", allow = "192.0.2.0/24"}]
                           flow = [{from = "a", to = "b", size = "32KiB", count = 50, verify = true}]""")
    with ends[1].start("traffic", scenario, "--host", "b", "--meet", SERVER) as follower:
        report = json.loads(ends[0]("traffic", scenario, "--host", "a", "--meet", SERVER, "--json").stdout)
        follower.finish()
    assert report["flows"][0]["messages"] == 50


@pytest.mark.parametrize("link", ["udp", "iface:wire"])
def test_a_receiver_that_stops_for_a_while_is_not_overrun(uroce, hosts, link):
    def received():
        return json.loads(hosts[0].ip("-json -stats link show wire"))[0]["stats64"]["rx"]["bytes"]

    with uroce.inside(hosts[0]).start("bench", "serve", "--link", link, "-D", 120) as server:
        server.await_line("serving on")
        command = "bench", "write", SERVER, "--link", link, "-s", "64k", "-q", 8, "-D", 1, "--json"
        with uroce.inside(hosts[1]).start(*command) as client:
            wait_until(lambda: received() > 1 << 20, "the transfer")
            server.send_signal(signal.SIGSTOP)
            seen = [-1]
            wait_until(lambda: seen.append(received()) or seen[-1] == seen[-2], "the sender to wait")
            server.send_signal(signal.SIGCONT)
            assert json.loads(client.finish().stdout)["counters"]["packet_seq_err"] == 0
