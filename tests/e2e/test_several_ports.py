"""`bench` and scenario hosts on several ports. tests/daemon has the loss of one."""
import json

import pytest

from support.rails import SERVER, Rails, links
from tshark import fields

OPCODE = "infiniband.bth.opcode"
WRITE_FIRST = "6"


@pytest.mark.parametrize("kinds", [("memif", "memif"), ("shm", "memif", "shm", "memif")])
def test_bench_starts_a_peer_with_as_many_ports(uroce, link_folder, kinds):
    ports = [word for kind in kinds for word in ("--link", kind)]
    report = json.loads(uroce("bench", "write", *ports, "-n", 20, "--verify", "--json").stdout)
    assert report["verified"] and report["medium"] == "+".join(kinds) and report["qps"] == len(kinds)
    assert [path["bytes"] for path in report["paths"]] == [20 * 65536] * len(kinds)
    assert report["counters"]["tx_bytes"] > len(kinds) * 20 * 65536


def test_each_port_has_the_options_that_follow_its_link(uroce, link_folder, tmp_path):
    with Rails() as rails, uroce.inside(rails.server).start("bench", "serve", *links("iface"), "-D", 60) as server:
        server.await_line("serving on")
        client = ("--link", "iface:eth1", "--address", "198.51.100.7/24", "--capture", tmp_path / "1.pcap",
                  "--link", "iface:eth0", "--capture", tmp_path / "0.pcap")
        text = uroce.inside(rails.client)("bench", "send", SERVER, *client, "-n", 5, "--verify").stdout
    assert "iface:eth1 to 198.51.100.1: 327680 bytes" in text
    for rail, ends in enumerate([{"192.0.2.1", "192.0.2.2"}, {"198.51.100.1", "198.51.100.7"}]):
        frames = fields(tmp_path / f"{rail}.pcap", "ip.src", OPCODE)
        assert {frame["ip.src"] for frame in frames if OPCODE in frame} == ends


@pytest.mark.parametrize("arguments, words", [
    (["--lcores", "0", "--link", "memif", "--link", "shm"], "put --lcores after the --link that it belongs to"),
    (["--vlan", "1", "--vlan", "2"], "--vlan is given twice for one port"),
    (["--link", "memif:a", "--link", "memif:a"], "two ports have the link memif:a"),
    (["--link", "memif"] * 5, "--link options"),
    (["192.0.2.1,192.0.2.1"], "192.0.2.1 is there twice"),
    (["192.0.2.1,"], "PEER"),
    (["192.0.2.1,192.0.2.3", "--peer-qp", "5", "--local-qp", "5", "--rkey", "1"], "one path"),
])
def test_refuses_ports_that_cannot_work(uroce, link_folder, arguments, words):
    assert words in uroce("bench", "write", *arguments, status=2).stderr


SCENARIO = """\
[[flow]]
from = "client"
to = "server"
copies = 4
count = 5
verify = true

[[host]]
name = "server"
[[host.port]]
link = "iface:eth1"
capture = "1.pcap"
[[host.port]]
link = "iface:eth0"
lcores = "0,0"
capture = "0.pcap"

[[host]]
name = "client"
"""


def test_a_scenarios_flows_are_spread_over_ports_that_share_a_subnet(uroce, link_folder, tmp_path):
    (tmp_path / "test.toml").write_text(SCENARIO)
    command = "traffic", tmp_path / "test.toml", "--meet", "192.0.2.1", "--json", "--host"
    with Rails() as rails, uroce.inside(rails.server).start(*command, "server", cwd=tmp_path) as server:
        uroce.inside(rails.client)(*command, "client", *links("iface"))
        report = json.loads(server.finish().stdout)
    assert report["verified"] and [flow["messages"] for flow in report["flows"]] == [5] * 4
    for rail in 0, 1:
        frames = fields(tmp_path / f"{rail}.pcap", "infiniband.bth.destqp", OPCODE)
        assert len({frame["infiniband.bth.destqp"] for frame in frames if frame.get(OPCODE) == WRITE_FIRST}) == 2


def test_a_host_with_port_tables_has_no_link_of_its_own(uroce, tmp_path):
    (tmp_path / "test.toml").write_text(SCENARIO.replace('"server"\n[[', '"server"\nlink = "udp"\n[['))
    assert ':10: "link" in [[host]]: this host has [[host.port]]' in uroce("traffic", tmp_path / "test.toml",
                                                                           status=2).stderr
