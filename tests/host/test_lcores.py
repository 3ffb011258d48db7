"""Several lcores on one port. A CPU may repeat, so these need no more cores than there are."""
import json
import os

import pytest

from support.namespace import Namespace
from support.program import Program
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("link_folder")


def cpus(count):
    allowed = sorted(os.sched_getaffinity(0))
    return [allowed[index % len(allowed)] for index in range(count)]


def lcores(count):
    return "--lcores", ",".join(map(str, cpus(count)))


@pytest.fixture
def peer(build):
    return Program(build / "tests/host/host_peer")


def test_frames_sent_to_the_wrong_queue_are_handed_off_and_never_sent_again(peer):
    with peer.start("serve", "memif", *cpus(2)) as server:
        server.await_line("ready")
        ends = [json.loads(end.stdout) for end in (peer("connect", "memif", *cpus(2)), server.finish())]
    for end in ends:
        assert end["handed_off"] >= end["bytes"] / 4096
        assert (end["retransmitted"], end["unknown_qp"], end["zero_copy"]) == (0, 0, 0)


def test_an_exception_on_one_lcore_stops_the_others_and_is_the_one_reported(peer):
    assert "0x100 belongs to another lcore" in peer("fail", "memif", *cpus(3), status=1).stderr


def test_bench_divides_its_qps_and_adds_up_the_results(uroce):
    result = json.loads(uroce("bench", "send", *lcores(4), "-q", 5, "-n", 40, "-s", "8k", "--verify", "--json").stdout)
    assert (result["qps"], result["messages"], result["verified"]) == (5, 200, True)
    assert result["counters"]["tx_packets"] >= 400 and result["latency_us"]["p50"] > 0


def test_memif_ends_with_different_numbers_of_lcores_come_and_go(uroce):
    def write(count):
        arguments = "192.0.2.1", *lcores(count), "-q", 2, "-n", 30, "--verify", "--json"
        result = json.loads(uroce("bench", "write", *arguments).stdout)
        assert result["verified"] and result["qps"] == max(2, count)
        return result["link"]["handed_off"]

    with uroce.start("bench", "serve", *lcores(3), "--runs", 19, "-D", 120, "--json") as server:
        server.await_line("serving on")
        handed_off = [write(count) for count in (1, 16, 2)]
        served = json.loads(server.finish().stdout)
    assert handed_off[0] == 0 and handed_off[1] > 0
    assert (served["runs"], served["messages"], served["drops"]["unknown_qp"]) == (19, 30 * 20, 0)


def test_lcores_survive_a_peer_that_is_killed_in_mid_stream(uroce):
    with uroce.start("bench", "serve", *lcores(2), "-D", 120) as server:
        server.await_line("serving on")
        for _ in range(2):
            with uroce.start("bench", "read", "192.0.2.1", *lcores(2), "-D", 60, "--capture", "/dev/stderr") as client:
                client.stderr.buffer.read(4 << 20)
                client.kill()
        assert json.loads(uroce("bench", "read", "192.0.2.1", "-n", 20, "--verify", "--json").stdout)["verified"]


def test_lcores_share_the_one_queue_of_a_kernel_interface(uroce):
    with Namespace() as left, Namespace(beside=left) as right:
        left.ip(f"link add wire type veth peer wire netns {right.pid}")
        for host in left, right:
            host.ip("link set wire up")
        wait_until(lambda: all("state UP" in host.ip("link show wire") for host in (left, right)), "the carrier")
        port = "--link", "iface:wire", *lcores(2), "--address"
        with uroce.inside(left).start("bench", "serve", *port, "192.0.2.1/24", "-D", 120) as server:
            server.await_line("serving on")
            run = "bench", "write", "192.0.2.1", *port, "192.0.2.2/24", "-b", "-n", 30, "--verify", "--json"
            result = json.loads(uroce.inside(right)(*run).stdout)
    assert result["verified"] and result["messages"] == 120 and result["link"]["handed_off"] > 0


@pytest.mark.parametrize("arguments, status, words", [
    (("serve", *lcores(17)), 2, "at most 16 lcores"),
    (("write", "--lcores", "1-0"), 2, "counts upwards"),
    (("write", "--lcores", "0-99999999999"), 2, "not one of this process's"),
    (("serve", "--link", "pci:eth0"), 2, "pci:0000:03:00.0"),
    (("serve", "--link", "pci:ffff:ff:1f.7"), 1, "there is no PCI device ffff:ff:1f.7"),
])
def test_bad_lcores_and_nics_are_explained(uroce, arguments, status, words):
    assert words in uroce("bench", *arguments, status=status).stderr
