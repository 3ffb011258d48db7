"""Transfers over two ports, of which one fails."""
import contextlib
import json
import os

import pytest

from daemon import Daemon
from support.rails import SERVER, Rails, links

FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"
SIZE = 6_000_001
CONFIG = """\
[[port]]
link = "{kind}:eth0"

[[port]]
link = "{kind}:eth1"

[[region]]
name = "disk"
size = {size}
file = "disk.bin"
access = ["read", "write"]
allow = ["192.0.2.0/24", "198.51.100.0/24"]

[bench]
allow = ["192.0.2.0/24", "198.51.100.0/24"]
"""
# Cut at the client, the port sees its link go down. Cut at the server, only its retries run out.
CUTS = [("iface", "client", 0), ("iface", "server", 1), ("udp", "server", 0), ("udp", "client", 1)]


@pytest.fixture
def rails():
    with Rails() as made:
        yield made


@pytest.fixture
def serve(rails, uroce, uroced, link_folder, tmp_path):
    with contextlib.ExitStack() as stack:
        def start(kind):
            daemon = Daemon(uroced.inside(rails.server), uroce, tmp_path, CONFIG.format(kind=kind, size=SIZE))
            stack.enter_context(daemon.process)
            daemon.await_log("serving on")
            return daemon
        yield start


def run_with_cut(uroce, rails, side, rail, *arguments, status=0):
    with uroce.inside(rails.client).start(*arguments, "--json") as client:
        rails.cut(side, rail, after_bytes=700_000)
        result = client.finish(status)
    report = json.loads(result.stdout)
    lost, kept = report["paths"][rail], report["paths"][1 - rail]
    assert lost["error"] and kept["error"] is None and f"going on without {lost['link']}" in result.stderr
    return report, lost, kept


@pytest.mark.parametrize("kind, side, rail", CUTS if FULL else CUTS[1:2])
def test_put_carries_on(uroce, rails, serve, tmp_path, kind, side, rail):
    serve(kind)
    (tmp_path / "sent").write_bytes(data := os.urandom(SIZE))
    report, lost, kept = run_with_cut(uroce, rails, side, rail,
                                      "put", tmp_path / "sent", SERVER, "disk", *links(kind), "--rate", "25Mbps")
    assert report["durable"] and report["bytes"] == lost["bytes"] + kept["bytes"] == SIZE and lost["bytes"] > 0
    assert (tmp_path / "disk.bin").read_bytes() == data


@pytest.mark.parametrize("kind, side, rail", CUTS if FULL else CUTS[:1])
def test_get_carries_on(uroce, rails, serve, tmp_path, kind, side, rail):
    (tmp_path / "disk.bin").write_bytes(data := os.urandom(SIZE))
    serve(kind)
    slowly = [*links(kind, "--impair", "delay=25ms"), "--window", "128KiB"]
    report, lost, kept = run_with_cut(uroce, rails, side, rail, "get", tmp_path / "got", SERVER, "disk", *slowly)
    assert report["bytes"] == lost["bytes"] + kept["bytes"] == SIZE
    assert (tmp_path / "got").read_bytes() == data


@pytest.mark.parametrize("kind, side, rail", CUTS if FULL else CUTS[:1])
def test_bench_sends_a_lost_share_again_and_verifies_it(uroce, rails, serve, kind, side, rail):
    serve(kind)
    report, lost, kept = run_with_cut(uroce, rails, side, rail, "bench", "write", SERVER, *links(kind),
                                      "-q", 2, "-n", 60, "--rate", "40Mbps", "--verify")
    assert report["verified"] and (report["qps"], report["messages"]) == (2, 120)
    assert (lost["bytes"], kept["bytes"]) == (0, 120 * 65536)


def test_bench_without_verify_keeps_what_the_lost_port_had_done(uroce, rails, serve):
    serve("iface")
    report, lost, _ = run_with_cut(uroce, rails, "client", 1, "bench", "read", SERVER, *links("iface"),
                                   "-n", 60, "--rate", "40Mbps")
    assert report["messages"] == 120 and 0 < lost["bytes"] < 60 * 65536


def test_the_loss_of_both_ports_names_each(uroce, rails, serve):
    serve("iface")
    with uroce.inside(rails.client).start("bench", "write", SERVER, *links("iface"), "-D", 60) as client:
        for rail in 0, 1:
            rails.cut("client", rail, after_bytes=300_000)
        said = client.finish(1).stderr
    assert "going on without iface:eth" in said and said.count("the link went down") == 2


def test_put_refuses_to_scatter_a_file_over_two_daemons(uroce, uroced, rails, link_folder, tmp_path):
    (tmp_path / "sent").write_bytes(bytes(SIZE))
    with contextlib.ExitStack() as stack:
        for rail in 0, 1:
            (folder := tmp_path / str(rail)).mkdir()
            config = CONFIG.format(kind="udp", size=SIZE).replace(f'[[port]]\nlink = "udp:eth{1 - rail}"', "")
            config = config.replace("access", "rkey = 5\naccess") + f'[control]\nsocket = "{link_folder}/{rail}"'
            daemon = Daemon(uroced.inside(rails.server), uroce, folder, config)
            stack.enter_context(daemon.process)
            daemon.await_log("serving on")
        put = "put", tmp_path / "sent", SERVER, "disk", *links("udp"), "--rate", "5Mbps"
        assert "do not lead to one region of one daemon" in uroce.inside(rails.client)(*put, status=1).stderr
