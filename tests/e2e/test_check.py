"""`uroce check`: no error in correct traffic, and each fault that `craft` plants is found."""
import os
import re
import subprocess

import pytest

import icrc
from captures import FIXTURES, WRITES, checked, crafted, errors, findings, pcap

# Frames 1 to 3 of rc_write are a WRITE's First, Middle and Last. Frame 1 of rc_read is a request.
READS = FIXTURES / "rc_read.pcap"
ICRC_MISTAKES = {
    "zero": "left it zero", "no-inversion": "inversion", "bytes-swapped": "swapped", "bits-reversed": "reverse",
    "no-prefix": "0xFF bytes was left out", "zero-prefix": "zero bytes", "pad-left-out": "pad",
    "ethernet-included": "Ethernet", "starts-at-bth": "in front of the BTH", "traffic-class-unmasked": "DSCP",
    "ttl-unmasked": "TTL", "udp-checksum-unmasked": "UDP checksum", "fecn-becn-unmasked": "FECN",
    "nothing-masked": "every field", "masked-with-zeros": "with zeros"}


@pytest.fixture
def check(uroce, tmp_path):
    """Takes frames, and the arguments of `craft` calls that make some."""
    def run(*parts, tick=1, arguments=()):
        frames = [frame for part in parts for frame in (crafted(uroce, part) if isinstance(part, str) else [part])]
        (tmp_path / "input").write_bytes(pcap(frames, tick=tick))
        return checked(uroce, tmp_path / "input", *arguments)
    return run


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.pcap")), ids=lambda path: path.stem)
def test_soft_roce_has_no_error_whatever_part_is_captured(check, path):
    frames = icrc.read_pcap(path)
    one_way = [frame for frame in frames if frame[6:12] == frames[0][6:12]]
    parts = [frames, frames[1:], frames[2:], frames[::2], frames[1::3], one_way, frames + frames,
             [frame for frame in frames if frame not in one_way]]
    assert [errors(check(*part)) for part in parts] == [[]] * len(parts)


@pytest.mark.parametrize("name, notes", [
    ("rc_write", []), ("rc_psn_wrap", []), ("rc_read", []), ("cm_rping", []), ("ud_send", []),
    ("rc_bad_rkey", [(3, "nak")]), ("rc_sequence_nak", [(2, "nak"), (3, "duplicate"), (4, "duplicate")]),
    ("rc_rnr", [(2, "rnr"), (3, "duplicate"), (4, "rnr"), (5, "duplicate"), (6, "rnr")])])
def test_notes_soft_roces_events(uroce, name, notes):
    assert findings(checked(uroce, FIXTURES / f"{name}.pcap")) == notes


@pytest.mark.parametrize("source, change, expected", [
    (WRITES, "--alter 2:icrc=wrong", [(2, "bad_icrc")]),
    (WRITES, "--alter 2:payload=ff,icrc=keep", [(2, "bad_icrc")]),
    (WRITES, "--alter 2:psn=5,icrc=keep", [(2, "bad_icrc"), (3, "psn_gap")]),
    (WRITES, "--alter 2:opcode=send-middle", [(2, "opcode_order"), (3, "opcode_order")]),
    (WRITES, "--alter 2:opcode=write-last", [(2, "length_mismatch"), (3, "opcode_order")]),
    (WRITES, "--alter 1:reth.length=9000", [(3, "length_mismatch")]),
    (WRITES, "--alter 1:reth.length=9000 --drop 2", [(2, "psn_gap"), (2, "length_mismatch")]),
    (WRITES, "--alter 1:bth.version=1", [(1, "malformed")]),
    (WRITES, "--alter 1:ipv4.checksum=1", [(1, "malformed")]),
    (WRITES, "--drop 2", [(2, "psn_gap")]),
    (WRITES, "--duplicate 2", [(3, "duplicate")]),
    (WRITES, "--reorder 2:3", [(2, "psn_gap")]),
    (WRITES, "--snap 2:100", [(2, "truncated")]),
    (WRITES, "--alter all:ttl=3,ecn=3,dscp=1", []),
    (READS, "--alter 1:reth.length=2500", [(None, "length_mismatch")]),
])
def test_finds_each_planted_fault(uroce, tmp_path, source, change, expected):
    uroce("craft", "--from", source, *change.split(), "--capture", tmp_path / "changed")
    found = findings(checked(uroce, tmp_path / "changed"))
    assert [(frame if wanted else None, kind) for (frame, kind), (wanted, _) in zip(found, expected)] == expected
    assert len(found) == len(expected)


@pytest.mark.parametrize("packets, kind", [
    (["write-only", "write-middle psn=1"], "opcode_order"),
    (["send-first", "send-first psn=1"], "opcode_order"),
    (["send-first", "fetch-add psn=1"], "opcode_order"),
    (["uc-send-only", "uc-send-last psn=1"], "opcode_order"),
    (["req", "rep", "rtu", "send-last"], "opcode_order"),
    (["send-first -s 1000"], "length_mismatch"),
    (["send-first", "send-middle psn=1 -s 512"], "length_mismatch"),
    (["send-first", "send-last psn=1 -s 1028"], "length_mismatch"),
    (["send-only -s 4100"], "length_mismatch"),
    (["write-only -s 16 reth.length=20"], "length_mismatch"),
    (["read -s 100", "read-response-only -s 96"], "length_mismatch"),
    (["0x1f"], "malformed"),
    (["ack syndrome=0x40"], "malformed"),
    (["send-only -s 8 udp.length=40"], "malformed"),
    (["send-only more_fragments=1"], "malformed"),
    (["write-only -s 0 pad_count=3"], "malformed"),
])
def test_finds_each_error_in_new_packets(check, packets, kind):
    assert errors(check(*packets)) == [(len(packets), kind)]


@pytest.mark.parametrize("form, more", [("", {"ip-checksum-unmasked": "IP checksum"}),
                                        ("-6", {"flow-label-unmasked": "flow label", "ttl-unmasked": "hop limit"})])
def test_names_the_mistake_in_an_icrc(check, form, more):
    mistakes = ICRC_MISTAKES | more
    report = check(*(f"send -s 5 psn={psn} icrc={name} {form}" for psn, name in enumerate(mistakes)))
    assert findings(report) == [(frame + 1, "bad_icrc") for frame in range(len(mistakes))]
    for finding, words in zip(report["findings"], mistakes.values()):
        assert words in finding["message"]


def test_names_a_byte_that_was_damaged(check):
    frame = bytearray(icrc.read_pcap(WRITES)[0])
    frame[200] ^= 0x10
    assert "byte 200" in check(bytes(frame))["findings"][0]["message"]


def test_leaves_a_vendors_opcodes_and_an_offloaded_checksum_alone(check):
    report = check("0xc7 -s 12", "0xe0 -s 4", "send ipv4.checksum=0")
    assert (report["findings"], report["foreign_packets"]) == ([], 2)


def test_sums_a_connection_up(check):
    report = check("write -s 2500 psn=10", "ack psn=12", "send psn=13 ecn=3", "rnr psn=13", "cnp", "send psn=13",
                   "ack psn=13", "read -s 2048 psn=14", "read-response -s 2048 psn=14", tick=2)
    assert findings(report) == [(6, "rnr"), (7, "cnp"), (8, "duplicate")]
    (connection,) = report["connections"]
    assert (connection["transport"], connection["mtu"], connection["paired_by"]) == ("RC", 1024, "psns")
    asking, answering = connection["directions"]
    assert {name: count for name, count in asking["operations"].items() if count} == {"write": 1, "send": 1, "read": 1}
    assert [asking[key] for key in ("packets", "payload_bytes", "retransmitted_packets", "ce_marks")] == [6, 2516, 1, 1]
    assert asking["round_trips"] == {"count": 3, "min_us": 2, "mean_us": 2, "max_us": 2}
    assert [answering[key] for key in ("payload_bytes", "acks", "rnr_naks", "cnps")] == [2048, 2, 1, 1]
    assert answering["ce_to_cnp"]["mean_us"] == 4 and answering["round_trips"]["mean_us"] is None


def test_pairs_many_connections_between_two_hosts(check):
    report = check(*(f"send qp={0x20 + n} psn={1000 * n}" for n in range(4)),
                   *(f"ack qp={0x40 - n} psn={1000 * n}" for n in (2, 0, 3, 1)))
    assert sorted([one["dest_qp"] for one in connection["directions"]] for connection in report["connections"]) == [
        [0x20 + n, 0x40 - n] for n in range(4)]


def test_pairs_by_the_cm_exchange(uroce):
    (connection,) = checked(uroce, FIXTURES / "cm_rping.pcap")["connections"]
    assert connection["paired_by"] == "cm" and [one["dest_qp"] for one in connection["directions"]] == [0x1b, 0x18]


def test_counts_the_time_paused(check):
    frames = ["send dscp=26", "pfc time_3=1000", "pfc time_3=0", "send dscp=26 psn=1"]
    # 1,000 quanta are 5.12 µs at 100 Gb/s. At 1 Gb/s the resume cuts them short.
    for arguments, paused in ((), 5.12), (("--line-rate", "1G"), 100):
        report = check(*frames, tick=100, arguments=arguments)
        assert findings(report) == [(2, "pause")] and report["pauses"][0]["paused_us"] == pytest.approx(paused)
        assert report["connections"][0]["directions"][0]["paused_us"] == pytest.approx(paused)


@pytest.mark.parametrize("options", ["write", "read --recovery selective"])
def test_a_live_run_under_loss_has_only_notes(uroce, link_folder, tmp_path, options):
    uroce("bench", *options.split(), "-n", 100, "-s", 5000, "-m", 1024, "-q", 3, "--impair", "loss=0.03,seed=1",
          "--capture", tmp_path / "run")
    report = checked(uroce, tmp_path / "run")
    assert report["errors"] == 0 and report["notes"] > 0


def test_text_lists_the_first_findings_and_counts_the_rest(uroce, tmp_path):
    uroce("craft", "write", "-s", "30k", "icrc=zero", "--capture", tmp_path / "bad")
    text = uroce("check", tmp_path / "bad", status=1).stdout
    assert text.count("error bad_icrc") == 10 and "20 more" in text and "30 errors (30 bad_icrc)" in text
    assert uroce("check", tmp_path / "bad", "--all", status=1).stdout.count("error bad_icrc") == 30


def test_damage_after_good_frames_keeps_their_report(uroce, tmp_path):
    (tmp_path / "damaged").write_bytes(WRITES.read_bytes() + b"\xff" * 40)
    result = uroce("check", tmp_path / "damaged", status=2)
    assert "5 WRITEs" in result.stdout and "from frame 21 on" in result.stderr


def test_memory_does_not_grow_with_frames(uroce, build, tmp_path):
    def peak_kib(size):
        uroce("craft", "write", "-s", size, "-m", 256, "--duplicate", "all", "--capture", tmp_path / "long")
        # A sanitizer would keep freed memory back.
        environment = os.environ | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        command = ["/usr/bin/time", "-f", "peak %M", build / "uroce", "check", tmp_path / "long", "--json"]
        result = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
        return int(re.search(r"peak (\d+)", result.stderr)[1])

    assert peak_kib("16MiB") < peak_kib("1MiB") + 1024
