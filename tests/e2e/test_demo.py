"""`uroce demo`, and the example program."""
import json
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import icrc
import tshark
from support.program import Program

NOBODY = 65534


def test_the_ladder_shows_each_operation_and_a_recovery(uroce):
    output = uroce("demo").stdout
    expected = ["ARP", "CM REQ", "CM REP", "CM RTU", "SEND Only", "WRITE First", "Fetch and Add", "lost",
                "NAK, sequence error", "READ Response Last", "CM DREP", "All 5064 bytes are right", "Gb/s"]
    position = 0
    for words in expected:
        assert words in output[position:], f"no {words} in\n{output[position:]}"
        position = output.index(words, position)


def test_outside_judges_accept_its_capture(uroce, tmp_path):
    capture = tmp_path / "demo.pcap"
    result = json.loads(uroce("demo", "--capture", capture, "--json").stdout)
    assert result["verified"] and result["retransmitted_packets"] >= 2 and result["bandwidth"]["goodput_gbps"] > 0

    frames = tshark.fields(capture, "infiniband.bth.opcode", "infiniband.mad.attributeid", "ip.checksum.status",
                           "_ws.malformed", "infiniband.aeth.syndrome", "infiniband.cm.req.serviceid.dport")
    roce = [frame for frame in frames if "infiniband.bth.opcode" in frame]
    assert icrc.verdicts(capture) == [True] * len(roce)
    assert not [frame for frame in frames if "_ws.malformed" in frame]
    assert {frame["ip.checksum.status"] for frame in roce} == {"1"}
    assert {int(frame["infiniband.bth.opcode"]) for frame in roce} == {4, 6, 7, 8, 12, 13, 14, 15, 17, 18, 20, 100}
    messages = {int(frame["infiniband.mad.attributeid"], 0) for frame in roce if "infiniband.mad.attributeid" in frame}
    assert messages == {0x10, 0x13, 0x14, 0x15, 0x16}  # REQ, REP, RTU, DREQ, DREP
    assert int(roce[0]["infiniband.cm.req.serviceid.dport"], 0) == 7471
    assert "96" in [frame.get("infiniband.aeth.syndrome") for frame in roce]


def test_two_at_once_do_not_collide_and_leave_nothing(uroce, link_folder):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: uroce("demo", "--json"), range(2)))
    assert [json.loads(result.stdout)["verified"] for result in results] == [True, True]
    assert not list(link_folder.iterdir())


def test_it_needs_no_privilege_and_no_home(uroce):
    with tempfile.TemporaryDirectory() as folder:
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        if user:
            os.chown(folder, NOBODY, NOBODY)
        copy = Program(shutil.copy(uroce.path, folder))
        assert json.loads(copy("demo", "--json", env={"UROCE_RUNTIME_DIR": folder}, **user).stdout)["verified"]


def test_the_example_delivers_its_greeting(build, link_folder):
    hello = Program(build / "hello")
    with hello.start("serve") as server:
        hello("write")
        assert server.finish().stdout == "Hello over RDMA\n"


def test_the_api_links_neither_dpdk_nor_boost(build):
    below_the_api = ["base", "wire", "memory", "transport", "link", "engine", "control", "api"]
    archives = [build / f"liburoce_{name}.a" for name in below_the_api]
    symbols = subprocess.check_output(["nm", "-C", *archives], text=True)
    assert "uroce::QueuePair::QueuePair" in symbols
    assert not [line for line in symbols.splitlines() if " rte_" in line or "boost::" in line]
