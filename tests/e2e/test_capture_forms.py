"""Captures and hex as people bring them. Each form must read as the plain one does."""
import bz2
import gzip
import lzma
import struct
import subprocess
import zlib

import pytest
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III, ERSPAN_PlatformSpecific
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Ether
from scapy.layers.vxlan import VXLAN

import icrc
from captures import ARP, FIXTURES, checked, findings, objects, pcap

FRAMES = [frame for name in ("rc_read", "rc_send_ipv6", "rc_rnr")
          for frame in icrc.read_pcap(FIXTURES / f"{name}.pcap")]
OUTER = Ether(src="02:00:00:00:01:01", dst="02:00:00:00:01:02")
TUNNEL = OUTER / IP(src="198.51.100.1", dst="198.51.100.2")


@pytest.fixture
def read(uroce, tmp_path):
    """What `decode` and `check` make of a file, but for its wrapping."""
    def run(content, *arguments):
        (path := tmp_path / "input").write_bytes(content)
        frames = objects(uroce("decode", path, "--json", *arguments))
        report = checked(uroce, path, *arguments)
        return ([[frame[key] for key in ("source", "dest_qp", "psn", "summary", "icrc_ok")] for frame in frames],
                [kind for _, kind in findings(report)], len(report["connections"]))
    return run


def with_fcs(frame):
    return frame + struct.pack("<I", zlib.crc32(frame))


def tagged(frame, tags):
    return frame[:12] + bytes.fromhex(tags) + frame[12:]


WRAPPINGS = {
    "fcs": with_fcs,
    "padding": lambda frame: frame + bytes(14),
    "two tags": lambda frame: tagged(frame, "88a800c8 81006064"),
    "two plain tags": lambda frame: tagged(frame, "810000c8 81006064"),
    "erspan 1": lambda frame: TUNNEL / GRE(proto=0x88BE) / frame,
    "erspan 2": lambda frame: TUNNEL / GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II(session_id=7) / frame,
    "erspan 2 with fcs": lambda frame: TUNNEL / GRE(proto=0x88BE, seqnum_present=1) / ERSPAN_II() / with_fcs(frame),
    "erspan 3": lambda frame: TUNNEL / GRE(proto=0x22EB, seqnum_present=1) / ERSPAN_III() / frame,
    "erspan 3, longer": lambda frame: TUNNEL / GRE(proto=0x22EB) / ERSPAN_III(o=1) / ERSPAN_PlatformSpecific() / frame,
    "gre": lambda frame: TUNNEL / GRE(proto=0x6558, key_present=1, key=9) / frame,
    "vxlan": lambda frame: TUNNEL / UDP(sport=50000, dport=4789) / VXLAN(flags=8, vni=5) / frame,
    "vxlan over ipv6": lambda frame: (OUTER / IPv6(src="2001:db8::a", dst="2001:db8::b") / UDP(sport=50000, dport=4789)
                                      / VXLAN(flags=8, vni=5) / frame),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_wrappings(read, name):
    assert read(pcap([bytes(WRAPPINGS[name](frame)) for frame in FRAMES])) == read(pcap(FRAMES))


def test_raw_ip_and_other_traffic(read):
    plain = read(pcap(FRAMES))
    assert len(plain[0]) == len(FRAMES) and plain[2] == 3
    assert read(pcap([frame[14:] for frame in FRAMES], link_type=101)) == plain
    others = [ARP, bytes(TUNNEL / UDP(sport=4791, dport=53) / bytes(40)), bytes(TUNNEL / GRE() / b"x"), b"\x01"]
    assert read(pcap([one for frame in FRAMES for one in (frame, *others)])) == plain


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("magic, seconds", [(0xA1B2C3D4, 7e-6), (0xA1B23C4D, 7e-9)])
def test_byte_orders_and_stamps(uroce, tmp_path, order, magic, seconds):
    (tmp_path / "old").write_bytes(pcap(FRAMES, order=order, magic=magic, tick=7))
    subprocess.run(["editcap", "-F", "pcapng", tmp_path / "old", tmp_path / "new"], check=True)
    old, new = (objects(uroce("decode", tmp_path / name, "--json")) for name in ("old", "new"))
    assert old == new and len(old) == len(FRAMES) and old[1]["time"] == pytest.approx(seconds)


def test_another_port_is_found_by_its_icrc_or_named(uroce, tmp_path):
    path = tmp_path / "moved.pcap"
    uroce("craft", "write", "-s", 3000, "destination_port=5000", "--capture", path)
    result = uroce("decode", path, "--json")
    assert [frame["icrc_ok"] for frame in objects(result)] == [True] * 3 and "5000" in result.stderr
    uroce("craft", "write", "destination_port=5000", "icrc=wrong", "--capture", path)
    assert "no RoCE" in uroce("decode", path).stderr
    assert findings(checked(uroce, path, "--port", 5000)) == [(1, "bad_icrc")]


@pytest.mark.parametrize("snap_length", [40, 54, 60, 70, 96, 128])
def test_a_short_snap_length_is_no_error(read, snap_length):
    frames, kinds, _ = read(pcap(FRAMES[:20], snap_length=snap_length))
    assert set(kinds) == {"truncated"}
    if snap_length >= 54:
        assert [frame[:3] for frame in frames] == [frame[:3] for frame in read(pcap(FRAMES[:20]))[0]]
        assert [frame[4] for frame in frames] == [len(frame) <= snap_length or None for frame in FRAMES[:20]]


def test_a_file_that_is_cut_off_gives_what_came_before(uroce, tmp_path):
    (path := tmp_path / "cut").write_bytes(pcap(FRAMES[:20])[:-10])
    report = checked(uroce, path)
    assert report["frames"] == 19 and findings(report) == [(20, "truncated")] and "cut off" in report["warnings"][0]


@pytest.mark.parametrize("packer, name", [(gzip, "gzip"), (bz2, "bzip2"), (lzma, "xz")])
def test_a_compressed_file_is_named(uroce, tmp_path, packer, name):
    (path := tmp_path / "packed").write_bytes(packer.compress(pcap(FRAMES)))
    for command in (["decode", path], ["check", path], ["explain", path, 1], ["craft", "--from", path]):
        assert f"compressed with {name}" in uroce(*command, status=2).stderr


@pytest.mark.parametrize("command", ["tshark -n -x -r PCAP", "tshark -n -P -x -r PCAP", "tcpdump -n -xx -r PCAP",
                                     "tcpdump -n -XX -r PCAP", "tcpdump -n -x -r PCAP", "tcpdump -n -vv -X -r PCAP"])
def test_hex_of_a_whole_capture(read, tmp_path, command):
    plain = read(pcap(FRAMES))
    with open(tmp_path / "input") as capture:
        text = subprocess.check_output(command.replace("PCAP", "-").split(), stdin=capture, stderr=subprocess.DEVNULL)
    assert read(text, "--hex") == plain
    assert read(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"), "--hex") == plain


@pytest.mark.parametrize("command", ["xxd", "xxd -p", "xxd -u -g1", "xxd -g4 -c32", "xxd -i", "xxd -a", "od -Ax -tx1"])
def test_hex_of_one_frame(read, command):
    for frame in FRAMES[0], FRAMES[-2]:
        assert read(subprocess.check_output(command.split(), input=frame), "--hex") == read(pcap([frame]))


@pytest.mark.parametrize("separator", ["", " ", ":"])
def test_hex_as_an_argument(uroce, separator):
    text = separator.join(f"{byte:02X}" for byte in FRAMES[0])
    assert objects(uroce("decode", "--hex", text, "--json"))[0]["icrc_ok"] is True


@pytest.mark.parametrize("text, words", [(FRAMES[0].hex() + "0", "odd"), ("0000  02 00\n0020  00 00\n", "line 2"),
                                         ("no hex at all", "hex")], ids=["odd", "hole", "none"])
def test_hex_that_is_ambiguous_is_refused(uroce, text, words):
    assert words in uroce("decode", "--hex", text, status=2).stderr
