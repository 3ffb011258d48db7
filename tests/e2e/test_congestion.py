"""DCQCN and selective recovery between two `uroce bench` processes, judged from their capture."""
import json
from collections import Counter

import pytest

import icrc
import tshark

SELECTIVE_ACK, PROBE, CNP = 0xC0, 0xC1, 0x81


def bench(uroce, *arguments, **options):
    return json.loads(uroce("bench", *arguments, "--json", **options).stdout)


@pytest.mark.parametrize("operation", ["write", "read", "send", "atomic"])
def test_selective_recovery_verifies_under_every_harm(uroce, operation):
    result = bench(uroce, operation, "--recovery", "Selective", "--verify", "-b", "-q", 2, "-n", 100,
                   "--impair", "loss=0.03,reorder=0.03,duplicate=0.01,corrupt=0.01,seed=1")
    assert (result["recovery"], result["verified"], result["messages"]) == ("selective", True, 400)
    assert result["counters"]["early_packets"] > 0 and result["counters"]["packet_seq_err"] == 0


def test_selective_recovery_keeps_data_packets_standard(uroce, tmp_path):
    capture = tmp_path / "selective.pcap"
    bench(uroce, "write", "--recovery", "selective", "-n", 100, "--impair", "loss=0.02,seed=2", "--capture", capture)
    assert all(icrc.verdicts(capture))
    frames = tshark.fields(capture, "infiniband.bth.opcode", "_ws.malformed")
    assert not [frame for frame in frames if "_ws.malformed" in frame]
    opcodes = Counter(int(frame["infiniband.bth.opcode"]) for frame in frames if frame)
    assert set(opcodes) - {0x04, 0x06, 0x07, 0x08, 0x11, 0x64, PROBE} == {SELECTIVE_ACK}
    assert opcodes[0x06] + opcodes[0x07] + opcodes[0x08] < 1.1 * 1600
    assert "uroce Selective ACK" in uroce("decode", capture).stdout


@pytest.mark.parametrize("congestion, ecn, handled", [("connectx", "2", True), ("none", "0", False)])
def test_marks_bring_cnps_of_their_own_class(uroce, tmp_path, congestion, ecn, handled):
    capture = tmp_path / "cnp.pcap"
    result = bench(uroce, "write", "-b", "-n", 20, "--dscp", 26, "--congestion", f"{congestion},cnp_dscp=40",
                   "--impair", "ce=0.02,seed=1", "--capture", capture)
    assert result["counters"]["rp_cnp_handled" if handled else "rp_cnp_ignored"] > 0
    frames = tshark.fields(capture, "ip.src", "infiniband.bth.opcode", "ip.dsfield.dscp", "ip.dsfield.ecn")
    sent = {(int(frame["infiniband.bth.opcode"]), frame["ip.dsfield.dscp"], frame["ip.dsfield.ecn"])
            for frame in frames if frame.get("ip.src") == "192.0.2.2"}
    assert {row for row in sent if row[0] in (0x07, CNP)} == {(0x07, "26", ecn), (CNP, "40", "0")}


@pytest.mark.parametrize("arguments, words", [
    ("--congestion dcqcn,gian=0.1", 'did you mean "gain"?'),
    ("--congestion gain=2", "--congestion: gain:"),
    ("--congestion alpha_period=0us", "from 1us to 10s"),
    ("--window 1k", "--window: the size is 1024"),
    ("--pfc 9", "no priority 9"),
    ("--pfc 3,xon=1MiB", "must be below xoff"),
    ("--ets 3:70,4:40", "add up to 110"),
    ("--recovery selective -c uc", "only RC"),
])
def test_a_wrong_setting_is_refused(uroce, arguments, words):
    assert words in uroce("bench", "write", *arguments.split(), status=2).stderr
