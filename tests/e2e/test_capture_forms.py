"""Captures and hex as people bring them. Each form must read as the plain one does."""
import struct
import subprocess
import zlib

import pytest
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III, ERSPAN_PlatformSpecific
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment
from scapy.layers.l2 import GRE, Ether
from scapy.layers.vxlan import VXLAN

from captures import ARP, FRAMES, checked, crafted, errors, findings, objects, pcap, reading

OUTER = Ether(src="02:00:00:00:01:01", dst="02:00:00:00:01:02")
TUNNEL = OUTER / IP(src="198.51.100.1", dst="198.51.100.2")


@pytest.fixture
def read(uroce, tmp_path):
    return lambda content, *arguments: reading(uroce, tmp_path / "input", content, *arguments)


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
    "spectrum": lambda frame: TUNNEL / GRE(proto=0x8949) / (bytes(22) + frame),
    "spectrum, longer": lambda frame: TUNNEL / GRE(proto=0x8949) / (bytes(30) + frame),
    "arista, 64 bits": lambda frame: tagged(frame, "d28b 0001 0010 6b2e9be400000000"),
    "arista, 48 bits": lambda frame: tagged(frame, "d28b 0001 0020 9be400000000 81006064"),
    "geneve": lambda frame: TUNNEL / UDP(dport=6081) / (bytes.fromhex("01006558 00000500 01020300") + frame),
    "mpls": lambda frame: frame[:12] + bytes.fromhex("8847 00010140") + frame[14:],
    "ip in ip": lambda frame: OUTER / IP(src="198.51.100.1", dst="198.51.100.2", proto=4) / frame[14:],
    "vn-tag": lambda frame: tagged(frame, "8926 00010002"),
    "tzsp": lambda frame: TUNNEL / UDP(dport=37008) / (bytes.fromhex("0100000101") + frame),
    "twelve tags": lambda frame: tagged(frame, "81000064" * 12),
    "a header that nobody knows": lambda frame: frame[:12] + b"\x88\xb5" + bytes(range(37)) + frame,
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


def test_roce_v1_is_found_behind_an_unknown_header(uroce, read):
    frames = crafted(uroce, "write -s 3000 --roce-version 1")
    assert read(pcap([tagged(frame, "8926 00010002") for frame in frames])) == read(pcap(frames))


def test_a_packet_that_is_only_quoted_does_not_count(read):
    quotes = [TUNNEL / ICMP(type=3, code=3) / FRAMES[0][14:], TUNNEL / TCP() / FRAMES[0],
              OUTER / IPv6(src="2001:db8::a", dst="2001:db8::b") / ICMPv6DestUnreach() / FRAMES[0][14:]]
    hidden = [tagged(bytes(quote), "8926 00010002") for quote in quotes[::2]]
    assert read(pcap([*map(bytes, quotes), *hidden])) == ([], [], 0)


def test_an_sflow_sample_ends_where_its_record_does(read):
    samples = [bytes(TUNNEL / UDP(dport=6343) / (bytes(72) + struct.pack(">I", len(frame[:128])) + frame[:128]
                                                 + bytes(1200))) for frame in FRAMES]
    assert read(pcap(samples)) == read(pcap(FRAMES, snap_length=128))


@pytest.mark.parametrize("header, words", [(IPv6ExtHdrDestOpt(), "extension"), (IPv6ExtHdrFragment(m=1), "fragment")])
def test_roce_behind_an_ipv6_extension_header_is_malformed(uroce, tmp_path, header, words):
    frame = OUTER / IPv6(src="2001:db8::a", dst="2001:db8::b") / header / UDP(dport=4791) / FRAMES[0][42:]
    (path := tmp_path / "input").write_bytes(pcap([bytes(frame)]))
    report = checked(uroce, path)
    assert errors(report) == [(1, "malformed")] and words in report["findings"][0]["message"]
    assert words in uroce("explain", path).stdout


@pytest.mark.parametrize("size", [64, 96, 128, 150, 256])
def test_frames_that_a_mirror_port_cut_read_as_with_a_snap_length(read, size):
    assert read(pcap([frame[:size] for frame in FRAMES])) == read(pcap(FRAMES, snap_length=size))


def test_a_frame_that_was_sent_too_short_is_an_error(uroce, tmp_path):
    def malformed(frames):
        (tmp_path / "input").write_bytes(pcap(frames))
        return [number for number, kind in errors(checked(uroce, tmp_path / "input")) if kind == "malformed"]

    first, second, third = crafted(uroce, "send -s 3072")
    assert malformed([first[:128], second, third]) == [1]
    assert malformed([first, second, third[:128]]) == [3]
    assert malformed([first[:128], second[:128], third]) == [1, 2]
    assert malformed([first[:-4], second[:-4], third[:-4]]) == [1, 2, 3]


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
    assert "--port 5000" in uroce("check", path, status=2).stderr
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
