"""A device for each port of a uroced."""
import contextlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.jobs import Jobs
from support.program import Program
from support.two_hosts import two_hosts
from support.waiting import wait_until

SUBNETS = "192.0.2", "198.51.100"
CONFIG = """
[[port]]
link = "iface:wire"
address = "192.0.2.{own}/25"
lcores = [{cpu}]

[[port]]
link = "iface:second"
address = "198.51.100.{own}/25"
gateway = "198.51.100.{other}"
lcores = [{cpu}]
"""
WATCH_BOTH = """
from pyverbs import device
contexts = [device.Context(name=f"uroce{index}") for index in range(2)]
print("open", flush=True)
print(*(context.get_async_event().event_type for context in contexts))
"""


class Host(Jobs):
    """A namespace with a uroced, and a runtime folder of its own."""

    def __init__(self, stack, build, namespace, config):
        self.namespace = namespace
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="uroce-test-")))
        prefix = [*namespace.prefix, "env", f"UROCE_RUNTIME_DIR={self.folder}"]
        super().__init__(Program(build / "uroce", prefix), self.folder)
        (self.folder / "uroced.toml").write_text(config)
        uroced = Program(build / "uroced", prefix)
        self.daemon = stack.enter_context(uroced.start("--config", self.folder / "uroced.toml"))
        self.daemon.await_line("serving on")

    def status(self):
        return json.loads(self.uroce("status", "--json").stdout)

    def port_file(self, device, name):
        return self.run(["cat", f"/sys/class/infiniband/uroce{device}/ports/1/{name}"]).stdout.strip()

    def frames_sent(self):
        return [int(self.port_file(device, "counters/port_xmit_packets")) for device in range(2)]


@pytest.fixture(scope="module")
def hosts(build):
    """Two wires join them. The kernels have no addresses on those, but reach each other at 192.0.2.129 and .130."""
    with two_hosts() as namespaces, contextlib.ExitStack() as stack:
        left, right = namespaces
        left.ip(f"link add second mtu 4200 type veth peer second mtu 4200 netns {right.pid}")
        left.ip(f"link add kernel type veth peer kernel netns {right.pid}")
        for number, namespace in enumerate(namespaces, 1):
            namespace.ip(f"address add 192.0.2.{128 + number}/30 dev kernel")
            for name in "second", "kernel", "lo":
                namespace.ip(f"link set {name} up")
        cpu = min(os.sched_getaffinity(0))
        yield [Host(stack, build, namespace, CONFIG.format(own=number, other=3 - number, cpu=cpu))
               for number, namespace in enumerate(namespaces, 1)]


@pytest.fixture
def on_memory_links(build, one_host):
    with contextlib.ExitStack() as stack:
        yield Host(stack, build, one_host, "".join(
            f'[[port]]\nlink = "memif:{index}"\naddress = "{subnet}.9/24"\n' for index, subnet in enumerate(SUBNETS)))


def between(hosts, server, client):
    with hosts[1].start(server) as serving:
        called = hosts[0].call(client, server_is_running=lambda: serving.poll() is None)
        return Jobs.finish(serving), called


def test_each_port_is_a_device(hosts):
    job = hosts[0].run("ibv_devinfo -v")
    first, second = (dict(re.findall(r"^\s*([^:\n]+):\s+(.*)", text, re.MULTILINE))
                     for text in job.stdout.split("hca_id:")[1:])
    assert re.findall(r"hca_id:\s+(\w+)", job.stdout) == ["uroce0", "uroce1"] and job.processes == 1
    assert first["node_guid"] != second["node_guid"] and first["state"] == second["state"] == "PORT_ACTIVE (4)"
    assert (first["active_mtu"], second["active_mtu"]) == ("1024 (3)", "4096 (5)")
    assert first["GID[  0]"] == "::ffff:192.0.2.1, RoCE v2" and "GID[  1]" in first
    assert second["GID[  0]"] == "::ffff:198.51.100.1, RoCE v2" and "GID[  1]" not in second
    assert hosts[0].run("cat /sys/class/infiniband/uroce1/node_guid").stdout.strip() == second["node_guid"]
    assert hosts[0].port_file(1, "gids/0").endswith("ffff:c633:6401")


@pytest.mark.parametrize("options", [[], ["--strict"]])
def test_one_program_uses_both(hosts, build, options):
    assert "PASSED  ] 8 tests" in hosts[0].run([build / "tests/client/two_devices"], options).stdout


def test_one_wildcard_server_answers_on_both(hosts):
    with hosts[1].start("rping -s -P"):
        for device, subnet in enumerate(SUBNETS):
            before = hosts[0].frames_sent()
            hosts[0].call(f"rping -c -a {subnet}.2 -C 5 -V")
            sent = [now - earlier for now, earlier in zip(hosts[0].frames_sent(), before)]
            assert sent[device] > 20 and sent[1 - device] == 0


@pytest.mark.parametrize("server, client", [
    ("ib_write_bw -d uroce1 -x 0 -n 20", "ib_write_bw -d uroce1 -x 0 -n 20 192.0.2.130"),
    ("ib_write_bw -d uroce1 -R -n 20", "ib_write_bw -d uroce1 -R -n 20 198.51.100.2"),
    ("rstream -T v -C 20 -I 1 -S 70000", "rstream -T v -C 20 -I 1 -S 70000 -s 198.51.100.2"),
], ids=["gid", "cm", "rsocket"])
def test_stock_programs_use_the_second(hosts, server, client):
    before = hosts[0].frames_sent()
    served, called = between(hosts, server, client)
    assert served.counters["rx_bytes"] > 20 * 65536
    assert hosts[0].frames_sent() == [before[0], before[1] + called.counters["tx_packets"]]


def test_a_program_attaches_only_to_the_port_that_it_uses(hosts):
    wait_until(lambda: hosts[0].status()["counts"]["programs"] == 0, "earlier programs to be forgotten")
    before = hosts[0].status()["services"]["programs_attached"]
    hosts[0].run("ibv_devices")
    hosts[0].run("ibv_devinfo -d uroce1")
    assert hosts[0].status()["services"]["programs_attached"] == before + 1
    with hosts[1].start("rping -s -P"):
        hosts[0].call("rping -c -a 198.51.100.2 -C 1")
        before = hosts[0].status()["services"]["programs_attached"]
        hosts[0].run("rping -c -a 198.51.100.2 -C 1")
    assert hosts[0].status()["services"]["programs_attached"] == before + 1


def test_the_options_of_a_job_cover_both(hosts, uroce, tmp_path):
    script = "rping -s -a {0}.1 -C 5 & rping -c -a {0}.1 -C 5; wait"
    job = hosts[0].run(["sh", "-c", ";".join(map(script.format, SUBNETS))],
                       ["--capture", tmp_path / "job.pcap", "--require-rdma"])
    frames = subprocess.run(["tshark", "-r", tmp_path / "job.pcap", "-T", "fields", "-e", "ip.src"],
                            capture_output=True, text=True, check=True).stdout.split()
    assert set(frames) == {"192.0.2.1", "198.51.100.1"} and len(frames) == job.counters["tx_packets"]


def test_an_attachment_chooses_its_port(hosts, build):
    program = build / "tests/client/attached"
    served, _ = between(hosts, ["env", "PORT=1", program], ["env", "PORT=1", program, "198.51.100.2"])
    assert served.stdout == "100000 bytes are right\n"
    assert "the daemon has no port 2" in hosts[0].run(["env", "PORT=2", program], status=1).stderr


def test_a_link_goes_down_and_comes_back(hosts):
    near, far = hosts
    with near.start("ibv_asyncwatch -d uroce0") as watcher:
        assert "async event FD" in watcher.stdout.readline()
        far.namespace.ip("link set wire down")
        try:
            assert "IBV_EVENT_PORT_ERR (10), port 1" in watcher.stdout.readline()
            assert re.findall(r"state:\s+(\w+)", near.run("ibv_devinfo").stdout) == ["PORT_DOWN", "PORT_ACTIVE"]
            assert [near.port_file(device, "state") for device in range(2)] == ["1: DOWN", "4: ACTIVE"]
            between(hosts, "rping -s -C 5", "rping -c -a 198.51.100.2 -C 5 -V")
        finally:
            far.namespace.ip("link set wire up")
        assert "IBV_EVENT_PORT_ACTIVE (9), port 1" in watcher.stdout.readline()
    between(hosts, "rping -s -C 5", "rping -c -a 192.0.2.2 -C 5 -V")


def test_ports_that_have_the_kernels_addresses(build):
    config = '[[port]]\nlink = "udp:wire"\n[[port]]\nlink = "udp:second"\n'
    with two_hosts(with_addresses=True) as namespaces, contextlib.ExitStack() as stack:
        namespaces[0].ip(f"link add second type veth peer second netns {namespaces[1].pid}")
        for number, namespace in enumerate(namespaces, 1):
            namespace.ip(f"address add 198.51.100.{number}/24 dev second")
            namespace.ip("link set second up")
        near, far = (Host(stack, build, namespace, config) for namespace in namespaces)
        assert ["198.51.100.1" in text for text in near.run("ibv_devinfo -v").stdout.split("hca_id:")[1:]] == [
            False, True]
        assert near.port_file(1, "gid_attrs/ndevs/0") == "second"
        # A datagram socket on the wildcard has its QP on the first device, so this peer must keep to UDP.
        for server, has_rdma in ("udpong -b 0.0.0.0", False), ("udpong -b 198.51.100.2", True):
            with far.start(server):
                wait_until(lambda: ":7174" in far.namespace.run("ss", "-uln").stdout, "the server")
                job = near.run("udpong -s 198.51.100.2 -C 50 -S 500 -T e")
            assert re.search("^custom +500 +100 ", job.stdout, re.MULTILINE)
            assert (job.counters["rx_packets"] > 40) == has_rdma
        assert near.frames_sent()[0] == 0


def test_a_memory_link_is_down_once_its_peer_has_left(on_memory_links):
    host = on_memory_links
    script = "cd /sys/class/infiniband; cat */ports/1/state; read _; cat /sys/class/infiniband/uroce1/ports/1/state"
    with host.start(["sh", "-c", script], stdin=subprocess.PIPE) as shell, \
            host.start("ibv_asyncwatch -d uroce1") as watcher:
        assert [shell.stdout.readline() for _ in range(2)] == ["4: ACTIVE\n"] * 2
        assert "async event FD" in watcher.stdout.readline()
        with host.uroce.start("bench", "serve", "--link", "memif:1", "--address", "198.51.100.2/24"):
            wait_until(lambda: host.status()["ports"][1]["up"], "the peer")
        assert "IBV_EVENT_PORT_ERR" in watcher.stdout.readline()
        shell.stdin.write("\n")
        shell.stdin.flush()
        assert shell.stdout.readline() == "1: DOWN\n"


def test_the_daemons_end_is_fatal_for_both(on_memory_links):
    with on_memory_links.start(["/usr/bin/python3", "-c", WATCH_BOTH]) as watcher:
        assert watcher.stdout.readline() == "open\n"
        on_memory_links.daemon.terminate()
        job = Jobs.finish(watcher)
    assert job.stdout == "8 8\n" and job.stderr.count("the daemon has ended") == 1  # IBV_EVENT_DEVICE_FATAL


def test_open_mpi_spreads_over_both(on_memory_links, monkeypatch):
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")
    mpirun = "mpirun --allow-run-as-root --oversubscribe -n 2 --mca pml ucx --mca btl self --mca osc ucx"
    mpirun += " --mca pml_ucx_tls any --mca pml_ucx_devices any"
    job = on_memory_links.run([*mpirun.split(), "/usr/bin/python3", "-B", Path(__file__).parent / "collectives.py"])
    assert job.stdout.count("is right") == 2
    assert all(int(on_memory_links.port_file(device, "counters/port_xmit_data")) * 4 > 2**17 for device in range(2))
