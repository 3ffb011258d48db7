"""Scenarios on four hosts, which are network namespaces on a bridge: started by mpirun, or each by hand."""
import contextlib
import json
import os
import signal
import socket
import struct
import threading

import pytest

from processes import await_end, await_traffic, children_of, reported
from support.bridge import Bridge
from support.program import Program

FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"


@pytest.fixture(scope="module")
def bridge():
    with Bridge(4) as made:
        yield made


@pytest.fixture
def scenario(tmp_path):
    """Adds the hosts, of which the first captures."""
    def write(text, hosts=4):
        for host in range(hosts):
            text += f'\n[[host]]\nname = "h{host}"\nlink = "iface:eth0"\naddress = "192.0.2.{host + 1}/24"\n'
            text += f'capture = "{tmp_path}/h0.pcap"' if host == 0 else ""
        (tmp_path / "test.toml").write_text(text)
        return tmp_path / "test.toml"
    return write


@pytest.fixture
def mpirun(bridge, uroce, tmp_path):
    """The ranks talk through shared memory, and reach mpirun at the hub's address."""
    def start(file, *flags, ranks=4):
        command = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1",
                   "--mca", "btl", "self,vader", "--mca", "btl_vader_backing_directory", tmp_path, *flags]
        for host in bridge.hosts[:ranks]:
            command += ["-n", 1, "nsenter", f"--target={host.pid}", "--net", uroce.path, "traffic", file, "--json", ":"]
        reach = {"PMIX_MCA_ptl_base_if_include": "switch", "PMIX_MCA_ptl_base_remote_connections": "1"}
        return Program("mpirun").inside(bridge.hub).start(*command[:-1], env=os.environ | reach)
    return start


def test_an_incast_and_an_all_reduce_under_mpirun(mpirun, scenario):
    file = scenario('[[flow]]\nname = "incast"\nto = "h0"\ncount = 40\nverify = true\n'
                    '[[collective]]\noperation = "all-reduce"\nsize = "256k"\niterations = 3\n'
                    '[[variant]]\nname = "incast"\ncollective.enabled = false\n'
                    '[[variant]]\nname = "all-reduce"\nflow.enabled = false')
    with mpirun(file) as job:
        incast, all_reduce = json.loads(job.finish().stdout)["variants"]
    assert [(flow["source"], flow["messages"]) for flow in incast["flows"]] == [("h1", 40), ("h2", 40), ("h3", 40)]
    assert incast["verified"] and incast["hosts"][0]["counters"]["rx_write_requests"] == 120
    assert all_reduce["verified"] and all_reduce["groups"][0]["iterations"] == 3
    assert all_reduce["groups"][0]["bus_gbytes_per_second"] > 0


def test_too_few_ranks_are_told_so_once(mpirun, scenario):
    with mpirun(scenario("[[flow]]\ncount = 1"), ranks=2) as job:
        assert "4 hosts, and there are 2 processes" in json.loads(job.finish(2).stdout)["error"]


ENDLESS = 'duration = "60s"\n[[flow]]\nto = "h0"\nrate = "20Mbps"\nsize = "4k"'


@pytest.mark.parametrize("victim, flags, left", [
    ("mpirun", [], [True] * 4),
    ("rank 0", [], [False, True, True, True]),
    *[("rank 2", [], [True, True, False, True]),
      ("host 2", [], [True, True, False, True]),
      ("rank 0", ["--enable-recovery"], [False, True, True, True]),
      ("rank 2", ["--enable-recovery"], [True, True, False, True])] * FULL])
def test_ctrl_c_or_a_death_under_mpirun_gives_a_partial_report(mpirun, scenario, tmp_path, victim, flags, left):
    with mpirun(scenario(ENDLESS), *flags) as job:
        await_traffic(tmp_path / "h0.pcap")
        ranks = children_of(job.pid)
        hosts = [children_of(rank)[0] for rank in ranks]
        if victim == "mpirun":
            job.send_signal(signal.SIGINT)
        else:
            kind, index = victim.split()
            os.kill((ranks if kind == "rank" else hosts)[int(index)], signal.SIGKILL)
        result = job.finish(None)
    assert result.returncode != 0 or "--enable-recovery" in flags
    report = json.loads(result.stdout)
    assert (report["partial"], reported(report)) == (True, left)
    assert report["messages"] > 0
    await_end(ranks + hosts)


@contextlib.contextmanager
def by_hand(uroce, hosts, file, *options, last=()):
    """The first host is started last, since the others must wait for it."""
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(uroce.inside(host).start(
            "traffic", file, "--host", f"h{index}", "--meet", "198.51.100.1", *options, *(last if index else ())))
            for index, host in reversed(list(enumerate(hosts)))][::-1]


def test_hosts_started_by_hand_each_print_the_report_and_may_have_several_lcores(uroce, bridge, scenario):
    cpu = min(os.sched_getaffinity(0))
    file = scenario('[[flow]]\ncopies = 4\noperation = "write, read"\ncount = 20\nverify = true', hosts=2)
    with by_hand(uroce, bridge.hosts[:2], file, "--json", "--lcores", f"{cpu},{cpu}") as hosts:
        first, second = (json.loads(host.finish().stdout) for host in hosts)
    assert first == second and (first["messages"], first["verified"]) == (80, True)
    # A QP's lowest bit is its lcore.
    for end in "source_qps", "destination_qps":
        assert [flow[end][0] % 2 for flow in first["flows"]] == [0, 1, 0, 1]


@pytest.mark.parametrize("options, message", [(["--set", "seed=2"], "h1 has another scenario"),
                                              (["--address", "192.0.2.1/24"], "h0 and h1 both have the address"),
                                              (["--link", "iface:absent"], "h1: ")])
def test_all_hosts_tell_why_they_cannot_run_together(uroce, bridge, scenario, options, message):
    with by_hand(uroce, bridge.hosts[:2], scenario("[[flow]]\ncount = 1", hosts=2), last=options) as hosts:
        assert all(message in host.finish(2).stderr for host in hosts)


def test_a_host_that_outlives_the_first_reports_its_own_part(uroce, bridge, scenario, tmp_path):
    with by_hand(uroce, bridge.hosts[:2], scenario(ENDLESS, hosts=2), "--json") as (first, second):
        await_traffic(tmp_path / "h0.pcap")
        first.kill()
        report = json.loads(second.finish(1).stdout)
    assert (report["partial"], reported(report), report["error"][:3]) == (True, [False, True], "h0:")
    assert report["messages"] > 0


def remarked(frame):
    """With DSCP 10 and no ECN, if it is IPv4."""
    if frame[12:14] != b"\x08\x00":
        return frame
    header = bytearray(frame[14:34])
    header[1], header[10:12] = 10 << 2, b"\0\0"
    header[10:12] = struct.pack("!H", 0xFFFF - sum(struct.unpack("!10H", header)) % 0xFFFF)
    return frame[:14] + header + frame[34:]


@contextlib.contextmanager
def remarking_towards_second_host(bridge):
    """Takes that host off the bridge, and relays its frames."""
    hub, stop = bridge.hub, threading.Event()
    hub.ip("link set port1 nomaster")
    hub.ip("link add near up mtu 4200 master switch type veth peer far mtu 4200")
    hub.ip("link set far up")
    # The relay would pass on TCP's checksums unfinished.
    for host in bridge.hosts:
        host.run("ethtool", "-K", "eth0", "tx", "off")
    far, port = (hub.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in range(2))

    def relay(source, sink, change):
        while not stop.is_set():
            with contextlib.suppress(TimeoutError):
                sink.send(change(source.recv(65536)))

    for end, name in (far, "far"), (port, "port1"):
        end.bind((name, 3))
        end.settimeout(0.05)
    threads = [threading.Thread(target=relay, args=way) for way in [(far, port, remarked), (port, far, bytes)]]
    with far, port:
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()


def narrow_the_path_to_third_host(bridge):
    """Moves it to a second bridge, whose uplink has a small MTU."""
    for command in ["add outer up type bridge", "set port2 master outer",
                    "add uplink up mtu 1500 master switch type veth peer downlink mtu 1500",
                    "set downlink up master outer"]:
        bridge.hub.ip("link " + command)


def test_the_preflight_names_a_path_that_remarks_bleaches_or_has_a_small_mtu(uroce, scenario):
    file = scenario('[[flow]]\nfrom = "h0"\nsize = 512\ncount = 1\n'
                    '[[threshold]]\nmetric = "preflight_passed"\nmin = 1', hosts=3)
    with Bridge(3) as own, remarking_towards_second_host(own):
        narrow_the_path_to_third_host(own)
        with by_hand(uroce, own.hosts, file, "--preflight", last=["--json"]) as hosts:
            text, report = hosts[0].finish(1).stdout, json.loads(hosts[1].finish(1).stdout)
    assert (report["error"], report["messages"], report["preflight_passed"]) == (None, 2, False)
    assert [tuple(path.values()) for path in report["preflight"]] == [
        ("h0", "h1", 26, 10, "ect0", "off", 4096, 4096, "DSCP is remarked, ECN is bleached"),
        ("h1", "h0", 26, 26, "ect0", "ect0", 4096, 4096, None),
        ("h0", "h2", 26, 26, "ect0", "ect0", 4096, 1024, "the path's MTU is smaller"),
        ("h2", "h0", 26, 26, "ect0", "ect0", 4096, 1024, "the path's MTU is smaller")]
    assert "h0 > h1 DSCP is remarked, ECN is bleached 26 > 10 ect0 > off 4096 > 4096" in " ".join(text.split())
