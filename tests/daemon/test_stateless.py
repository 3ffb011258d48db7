"""`uroce emit` and `uroce replay`, judged by tshark, an outside ICRC check, and a fixed QP that takes the frames."""
import json

import pytest

import icrc
import tshark
from daemon import ADDRESS, FILED, VETH

TARGET = ("--peer-qp", "0x100", "--rkey", "0x1234", "--remote-address", "0x10000000")
FIELDS = ["eth.dst", "ip.src", "ip.dst", "ip.dsfield", "ip.checksum.status", "udp.srcport", "_ws.malformed",
          "infiniband.bth.opcode", "infiniband.bth.destqp", "infiniband.bth.psn", "infiniband.reth.r_key"]


@pytest.fixture
def send(uroce, host, tmp_path):
    """Runs a command on the veth. Returns its report, and tshark's reading of the RoCE frames that it sent."""
    def run(*arguments):
        capture = tmp_path / "sent.pcap"
        report = json.loads(uroce.inside(host)(*arguments, *VETH, "--capture", capture, "--json").stdout)
        assert all(icrc.verdicts(capture))
        frames = [frame for frame in tshark.fields(capture, *FIELDS) if frame.get("ip.src") == "192.0.2.2"]
        assert all(frame["ip.checksum.status"] == "1" and "_ws.malformed" not in frame for frame in frames)
        assert len(frames) == report["frames"]
        return report, frames

    return run


def column(frames, name):
    return [int(frame[name if "." in name else f"infiniband.bth.{name}"], 0) for frame in frames]


def test_messages_are_segmented_and_qps_take_turns_with_nobody_listening(send):
    report, frames = send("emit", "write", ADDRESS, "--peer-mac", "02:00:00:00:00:09", "-s", 2500, "-q", 2, "-n", 2,
                          "--psn", 0xFFFFFE, "--dscp", 26, "--ecn", 3, "--source-port", 49152, "--pps", 1000)
    assert column(frames, "opcode") == [6, 7, 8] * 4
    assert column(frames, "destqp") == ([0x100] * 3 + [0x101] * 3) * 2
    assert column(frames, "udp.srcport") == ([49152] * 3 + [49153] * 3) * 2
    assert column(frames, "psn") == [0xFFFFFE, 0xFFFFFF, 0] * 2 + [1, 2, 3] * 2
    assert {(frame["eth.dst"], frame["ip.dsfield"]) for frame in frames} == {("02:00:00:00:00:09", "0x6b")}
    assert report["frames_per_second"] <= 1000


def test_a_fixed_qp_takes_what_is_emitted(start, send):
    daemon = start(FILED)
    send("emit", "write", ADDRESS, *TARGET, "-s", 2048, "-n", 5)
    daemon.wait(lambda status: status["counters"]["rx_write_requests"] == 5)
    assert (daemon.folder / "frames.bin").read_bytes()[:2049] == bytes(range(256)) * 8 + b"\0"


def test_a_fixed_qp_takes_soft_roces_writes_replayed_twice(start, send, project):
    daemon = start(FILED)
    captured = project / "tests/fixtures/softroce/rc_psn_wrap.pcap"
    report, frames = send("replay", captured, ADDRESS, *TARGET, "--psn", 0, "--loop", 2, "--speed", "max")
    assert column(frames, "psn") == list(range(len(frames))) and set(column(frames, "destqp")) == {0x100}
    assert report["left_out"]["other_senders"] > 0
    messages = sum(opcode in (8, 10) for opcode in column(frames, "opcode"))
    status = daemon.wait(lambda status: status["counters"]["rx_write_requests"] == messages)
    assert messages >= 2 and status["counters"]["rx_icrc_encapsulated"] == 0


def test_ipv6_frames_are_replayed_over_ipv4_without_their_connection_messages(send, project):
    report, frames = send("replay", project / "tests/fixtures/softroce/cm_rping_ipv6.pcap", ADDRESS,
                          "--peer-mac", "02:00:00:00:00:09", "--speed", "max")
    assert frames and 1 not in column(frames, "destqp") and report["left_out"]["connection_messages"] > 0


@pytest.mark.parametrize("arguments, words", [
    ("emit read 192.0.2.1 -c ud", "UD has no such operation"),
    ("emit read 192.0.2.1 --rate 1G", "give --pps"),
    ("emit write 192.0.2.1 -m 4096", "link MTU"),
    ("replay {fixtures}/rc_write.pcap 192.0.2.1 --from 192.0.2.77", "no whole RoCE frame from 192.0.2.77"),
    ("replay {fixtures}/README.md 192.0.2.1", "README.md"),
])
def test_what_cannot_be_sent_is_refused(uroce, host, project, arguments, words):
    command = arguments.format(fixtures=project / "tests/fixtures/softroce").split()
    assert words in uroce.inside(host)(*command, *VETH, status=2).stderr
