"""`uroce decode`, and the rules for output and errors that every command shares."""
import os
import struct
import subprocess

import pytest

import icrc
import tshark
import tshark_fields
from captures import ARP, FIXTURES, FRAME, WRITES, objects, pcap

TSHARK_NUMBERS = {
    "frame": "frame.number", "opcode": "infiniband.bth.opcode", "dest_qp": "infiniband.bth.destqp",
    "psn": "infiniband.bth.psn", "ack_request": "infiniband.bth.a", "vlan": "vlan.id", "address": "infiniband.reth.va",
    "rkey": "infiniband.reth.r_key", "length": "infiniband.reth.dmalen", "syndrome": "infiniband.aeth.syndrome",
    "msn": "infiniband.aeth.msn", "qkey": "infiniband.deth.q_key", "source_qp": "infiniband.deth.srcqp",
}


def changed(offset, value):
    return FRAME[:offset] + bytes([value]) + FRAME[offset + 1:]


@pytest.fixture
def decode(uroce, tmp_path):
    def run(content, *arguments, **options):
        (tmp_path / "input").write_bytes(content)
        return uroce("decode", tmp_path / "input", *arguments, **options)
    return run


@pytest.fixture(scope="module")
def every_fixture(tmp_path_factory):
    """As one pcapng file, since tshark is slow to start."""
    path = tmp_path_factory.mktemp("decode") / "all.pcapng"
    subprocess.run(["mergecap", "-a", "-F", "pcapng", "-w", path, *sorted(FIXTURES.glob("*.pcap"))], check=True)
    return path


def test_agrees_with_tshark_on_every_fixture(uroce, every_fixture):
    ours = objects(uroce("decode", every_fixture, "--json"))
    theirs = tshark.fields(every_fixture, "ip.src", "ipv6.src", "frame.time_relative", *TSHARK_NUMBERS.values())
    assert len(ours) == sum(len(icrc.read_pcap(path)) for path in FIXTURES.glob("*.pcap")) > 0
    for frame, fields in zip(ours, theirs, strict=True):
        assert frame["icrc_ok"] is True and "malformed" not in frame
        assert frame["source"] == fields.get("ip.src", fields.get("ipv6.src"))
        assert frame["time"] == pytest.approx(float(fields["frame.time_relative"]))
        assert ({key: frame[key] for key in TSHARK_NUMBERS if key in frame}
                == {key: int(fields[name], 0) for key, name in TSHARK_NUMBERS.items() if name in fields})


def test_agrees_with_tshark_on_every_field(uroce, every_fixture):
    assert tshark_fields.compare(uroce, every_fixture) > 6000


@pytest.mark.parametrize("filters, frames", [
    ("--opcode read-request", [6, 18]),
    ("--opcode 0x0c,RDMA_WRITE_ONLY", [6, 12, 18, 24]),
    ("--opcode req --opcode CM-DREP", [1, 29]),
    ("--opcode cm --address 192.0.2.0/24", [1, 2, 3, 28, 29]),
    ("--qp 0x18 --opcode read", [6, 18]),
    ("--qp 27 --opcode read --address 02:00:00:00:00:01", [7, 19]),
    ("--address 2001:db8::1", []),
])
def test_filters(uroce, filters, frames):
    result = uroce("decode", FIXTURES / "cm_rping.pcap", "--json", *filters.split())
    assert [frame["frame"] for frame in objects(result)] == frames
    assert ("no frame matches" in result.stderr) == (frames == [])


@pytest.mark.parametrize("filters, words", [
    ("--qp 0x1000000", "24 bits"), ("--opcode wirte", "no opcode is called"), ("--address 192.0.2", "192.0.2")])
def test_refuses_a_bad_filter(uroce, filters, words):
    assert words in uroce("decode", WRITES, *filters.split(), status=2).stderr


def test_the_independent_icrc_check_tells_good_from_bad():
    assert {verdict for path in FIXTURES.glob("*.pcap") for verdict in icrc.verdicts(path)} == {True}
    assert [icrc.icrc_ok(frame) for frame in (changed(100, FRAME[100] ^ 1), ARP)] == [False, None]


def test_prints_a_line_for_each_frame(uroce):
    lines = uroce("decode", FIXTURES / "cm_rping.pcap").stdout.splitlines()
    assert len(lines) == 29 and all(line.endswith("[ICRC ok]") for line in lines)
    assert "192.0.2.2 > 192.0.2.1" in lines[0] and "CM REQ, port 7174" in lines[0]
    assert "RC READ Request, PSN 8942185, for 64 bytes, at 0x55a5af470370, R_Key 0xc9c" in lines[5]


def test_reads_standard_input(uroce):
    with subprocess.Popen(["cat", WRITES], stdout=subprocess.PIPE) as cat:
        assert uroce("decode", "-", stdin=cat.stdout).stdout == uroce("decode", WRITES).stdout


@pytest.mark.parametrize("fixture", ["rc_read", "rc_send_vlan", "rc_send_ipv6"])
def test_reads_linux_cooked_captures(decode, fixture):
    frames = icrc.read_pcap(FIXTURES / f"{fixture}.pcap")
    first = [struct.pack(">HHH8s", 0, 1, 6, frame[6:12]) + frame[12:] for frame in frames]
    second = [struct.pack(">2sHIHBB8s", frame[12:14], 0, 2, 1, 0, 6, frame[6:12]) + frame[14:] for frame in frames]
    expected = decode(pcap(frames)).stdout
    assert decode(pcap(first + [b"short"], link_type=113)).stdout == expected
    assert decode(pcap(second + [b"short"], link_type=276)).stdout == expected


def test_leaves_other_frames_out_but_counts_them(decode):
    other_port = changed(37, 53)
    assert [frame["frame"] for frame in objects(decode(pcap([ARP, FRAME, other_port, b"", FRAME]), "--json"))] == [2, 5]


@pytest.mark.parametrize("frames", [[], [ARP]])
def test_says_when_there_is_no_roce(decode, frames):
    result = decode(pcap(frames))
    assert result.stdout == "" and "no RoCE" in result.stderr


def test_shows_a_bad_icrc_beside_the_right_one(decode):
    content = pcap([FRAME[:-4] + bytes(4)])
    assert objects(decode(content, "--json"))[0]["icrc_ok"] is False
    assert f"ICRC BAD: 0x00000000, should be 0x{FRAME[-4:].hex()}" in decode(content).stdout


@pytest.mark.parametrize("frame, kind, icrc_ok", [
    (FRAME[:50], "truncated", None),
    (FRAME[:-1], "truncated", None),
    (changed(20, 0x20), "ip_fragment", None),
    (changed(22, 1), "bad_ip_checksum", True),
    (changed(39, 0), "bad_udp_length", False),
    (changed(42, 0x1F), "unknown_opcode", False),
    (changed(42, 0x11), "bad_length", False),
    (changed(43, 0x01), "bad_version", False),
], ids=lambda value: value if isinstance(value, str) else "")
def test_shows_why_a_frame_is_malformed(decode, frame, kind, icrc_ok):
    (decoded,) = objects(decode(pcap([frame]), "--json"))
    assert (decoded["malformed"]["kind"], decoded["icrc_ok"]) == (kind, icrc_ok)
    assert f"MALFORMED: {decoded['malformed']['message']}" in decode(pcap([frame])).stdout


def test_does_not_judge_what_a_snap_length_cut(decode):
    (whole,) = objects(decode(pcap([FRAME]), "--json"))
    assert objects(decode(pcap([FRAME], snap_length=96), "--json")) == [whole | {"icrc_ok": None, "cut": True}]
    assert "ICRC not checked: cut by the capture's snap length" in decode(pcap([FRAME], snap_length=96)).stdout


@pytest.mark.parametrize("content, words", [
    (b"", "is empty"),
    (b"hello, this is not a capture at all\n", "not a pcap or pcapng capture"),
    (pcap([])[:10], "header is damaged"),
    (pcap([FRAME], link_type=105), "802.11"),
    (pcap([]) + b"\xff" * 40, "from frame 1 on"),
], ids=["empty", "text", "short", "wifi", "garbage"])
def test_refuses_a_file_that_is_no_use(decode, content, words):
    result = decode(content, status=2)
    assert result.stdout == "" and words in result.stderr
    (failure,) = objects(decode(content, "--json", status=2))
    assert failure["ok"] is False and words in failure["error"]


def test_refuses_a_missing_file_and_a_folder(uroce, tmp_path):
    assert "No such file" in uroce("decode", tmp_path / "absent", status=2).stderr
    assert "Is a directory" in uroce("decode", tmp_path, status=2).stderr
    assert "standard input is empty" in uroce("decode", "-", status=2).stderr


def test_keeps_the_frames_before_a_cut_as_tshark_does(decode, tmp_path, every_fixture):
    for content in (WRITES.read_bytes()[:5000], every_fixture.read_bytes()[:5001]):
        result = decode(content, "--json")
        frames = objects(result)
        theirs = subprocess.run(["tshark", "-n", "-r", tmp_path / "input"], capture_output=True, text=True)
        assert len(frames) == len(theirs.stdout.splitlines()) > 0
        assert f"cut off in the middle of frame {len(frames) + 1};" in result.stderr


def test_a_hostile_file_name_reaches_neither_the_terminal_nor_the_json(uroce):
    result = uroce("decode", os.fsdecode(b'\x1b[2J"\xff'), "--json", status=2)
    assert "\x1b" not in result.stderr and objects(result)[0]["ok"] is False


@pytest.mark.parametrize("arguments, words", [
    ([], "name a command"),
    (["dekode"], "dekode"),
    (["decode"], "FILE is required; see `uroce decode --help`"),
    (["decode", WRITES, "--jsn"], "--jsn"),
    (["decode", WRITES, "another"], "another"),
])
def test_bad_usage_is_status_2(uroce, arguments, words):
    result = uroce(*arguments, status=2)
    assert result.stdout == "" and words in result.stderr
    (failure,) = objects(uroce(*arguments, "--json", status=2))
    assert failure["ok"] is False and words in failure["error"]


def test_help_and_version(uroce):
    assert "decode" in uroce("--help").stdout
    assert "pcapng" in uroce("decode", "--help").stdout
    assert uroce("--version").stdout.startswith("uroce 0.")


@pytest.mark.parametrize("arguments", [["--version"], ["decode", WRITES], ["decode", WRITES, "--json"]])
def test_output_that_cannot_be_written_is_a_failed_run(uroce, arguments):
    with open("/dev/full", "w") as full:
        assert "No space left" in uroce(*arguments, stdout=full, status=1).stderr
    assert "standard output" in uroce(*arguments, preexec_fn=lambda: os.close(1), status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as abandoned:
        assert uroce(*arguments, stdout=abandoned, status=1).stderr == ""
