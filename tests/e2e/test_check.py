"""`uroce check`: no error in correct traffic, and each fault that `craft` plants is found."""
import os
import re
import subprocess

import pytest

import icrc
from captures import FIXTURES, WRITES, checked, cooked, crafted, errors, findings, objects, pcap, pcapng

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
    report = check("send -s 12 bth.opcode=0xc7", "0xe0 -s 4", "send ipv4.checksum=0")
    assert (report["findings"], report["foreign_packets"]) == ([], 2)


@pytest.mark.parametrize("packet", [
    "0xc0 -s 12", "0xc0 -s 40 --payload a5", "0xc0 -s 0", "0xc1 -s 4", "0xc1 -s 64", "0xc7 -s 12 bth.version=1",
    "0xff -s 8", "0x44 -s 24", "0x57 -s 24"])
def test_a_vendors_packet_is_named_as_such(uroce, check, tmp_path, packet):
    report = check("send", f"{packet} psn=900", "send psn=1", "ack psn=1")
    assert (report["findings"], report["foreign_packets"]) == ([], 1)
    frame = objects(uroce("decode", tmp_path / "input", "--json"))[1]
    assert "vendor" in frame["summary"] and "malformed" not in frame and frame["icrc_ok"]
    text = uroce("explain", tmp_path / "input", 2).stdout
    assert "vendor" in text and "Selective" not in text and "Probe" not in text


def test_our_own_opcodes_count_unless_the_hosts_use_a_vendors(check):
    assert check("send", "probe psn=1", "selective-ack")["foreign_packets"] == 0
    assert check("send", "0xc4", "probe psn=1", "selective-ack")["foreign_packets"] == 3


def writes_with_acks(psns=(), msns=(), first=1000, qp=0x11):
    """Six WRITEs of two packets, each with its ACK, whose PSN and MSN may be given by its index."""
    return [part for n in range(6) for part in (
        f"write -s 300 -m 256 psn={(first + 2 * n) % 2**24} qp={qp}",
        f"ack psn={(first + dict(psns).get(n, 2 * n + 1)) % 2**24} msn={dict(msns).get(n, n + 1)} qp={qp + 0x100}")]


@pytest.mark.parametrize("change, frames", [
    ({}, []),
    ({"first": 2**24 - 5, "msns": enumerate([2**24 - 2, 2**24 - 1, 0, 1, 2, 3])}, []),
    ({"psns": {2: 4}, "msns": {2: 2}}, []),  # in mid-message
    ({"psns": {5: 105}}, []),  # for all that anyone can tell, the capture ended early
    ({"psns": {2: 105}}, [12]),
    ({"psns": {0: 105}}, [6]),
    ({"psns": {2: 7}}, [12]),
    ({"psns": {2: 105}, "first": 2**24 - 9}, [12]),
    ({"psns": {2: 9_000_000}}, [12]),
    ({"psns": {1: 105}, "msns": {1: 50}}, [15]),
    ({"msns": dict.fromkeys(range(6), 0)}, [6, 9, 12, 15, 18]),
    ({"msns": {n: 2 * n + 2 for n in range(6)}}, [6, 9, 12, 15, 18]),
    ({"msns": {5: 1}}, [18]),
])
def test_judges_acks_by_the_requests(check, change, frames):
    change = {key: value if key == "first" else dict(value) for key, value in change.items()}
    report = check(*writes_with_acks(**change))
    assert errors(report) == [(frame, "bad_ack") for frame in frames]
    assert all("MSN" in finding["message"] for finding in report["findings"] if finding["severity"] == "error")


def test_acks_for_requests_that_the_capture_missed_are_no_error(check):
    parts = writes_with_acks()
    for missed in [4], [4, 6], [4, 5, 6], [0], [10]:
        assert errors(check(*(part for index, part in enumerate(parts) if index not in missed))) == []


def test_judges_the_acks_of_each_of_several_qps(check):
    stuck = writes_with_acks(msns=dict.fromkeys(range(6), 0), first=5000, qp=0x12)
    report = check(*(part for both in zip(writes_with_acks(), stuck) for part in both))
    assert errors(report) == [(frame, "bad_ack") for frame in (18, 24, 30, 36)]


@pytest.mark.parametrize("name", ["rc_write", "rc_rnr", "rc_sequence_nak", "rc_send_ipv6", "cm_rping", "ud_send"])
@pytest.mark.parametrize("form", [
    lambda frames: pcap([cooked(frame, interface) for frame in frames for interface in (4, 2, 7)], link_type=276),
    lambda frames: pcap([cooked(frame) for frame in frames for _ in range(2)], link_type=113, tick=3),
    lambda frames: pcapng([1, 1], [(interface, frame) for interface in (1, 0) for frame in frames]),
], ids=["any", "any, first form", "pcapng"])
def test_a_packet_at_several_interfaces_counts_once(uroce, tmp_path, name, form):
    def totals(report):
        return [kind for _, kind in findings(report)], report["cm_messages"], [
            {key: value for key, value in direction.items() if key not in ("first_frame", "round_trips")}
            for connection in report["connections"] for direction in connection["directions"]]

    (tmp_path / "input").write_bytes(form(icrc.read_pcap(FIXTURES / f"{name}.pcap")))
    report, plain = checked(uroce, tmp_path / "input"), checked(uroce, FIXTURES / f"{name}.pcap")
    assert totals(report) == totals(plain) and report["frames"] - report["copies"] == plain["frames"]


def test_a_copy_still_shows_what_happened_on_the_way(uroce, tmp_path):
    sent, marked, damaged = (crafted(uroce, f"send {more}")[0] for more in ("", "ecn=3 ttl=9", "icrc=wrong"))
    (tmp_path / "input").write_bytes(pcapng([1, 1], [(0, sent), (1, marked), (0, sent), (1, sent)]))
    (direction,) = checked(uroce, tmp_path / "input")["connections"][0]["directions"]
    assert [direction[key] for key in ("packets", "retransmitted_packets", "ce_marks")] == [2, 1, 1]
    (tmp_path / "input").write_bytes(pcapng([1, 1], [(0, sent), (1, damaged)]))
    assert errors(checked(uroce, tmp_path / "input")) == [(2, "bad_icrc")]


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
