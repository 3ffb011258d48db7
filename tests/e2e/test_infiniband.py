"""Native InfiniBand, as ibdump captures it."""
import json
import struct
import zlib

import pytest

import icrc
import tshark
from captures import FIXTURES, checked, erf, errors, findings, objects, pcap, pcapng


def native(frame, with_grh):
    """The same transport bytes as in an untagged IPv4 frame, between LIDs 1 and 2."""
    source, destination, transport = frame[29], frame[33], frame[42:14 + int.from_bytes(frame[16:18], "big") - 4]
    gids = b"".join(b"\xfe\x80" + bytes(13) + bytes([lid]) for lid in (source, destination))
    grh = struct.pack(">IHBB", 0x60100007, len(transport) + 4, 0x1B, 9) + gids if with_grh else b""
    lrh = struct.pack(">BBHHH", 0x30, 0x12 + with_grh, destination, (12 + len(grh + transport)) // 4, source)
    masked = b"\xff" * 8 + b"\x6f\xff\xff\xff" + grh[4:7] + b"\xff" + gids if with_grh else b"\xf0" + lrh[1:]
    crc = zlib.crc32(masked + transport[:4] + b"\xff" + transport[5:])
    return lrh + grh + transport + struct.pack("<I", crc) + b"\xab\xcd"


def ibdump(packets, **options):
    return pcap([erf(packet, 21) for packet in packets], link_type=197, **options)


@pytest.fixture(params=[False, True], ids=["local", "global"])
def packets(request):
    return [native(frame, request.param) for frame in icrc.read_pcap(FIXTURES / "cm_rping.pcap")]


@pytest.mark.parametrize("container", [
    ibdump, lambda packets: b"".join(erf(packet, 21) for packet in packets),
    lambda packets: pcapng([1, 247], [(1, packet) for packet in packets])], ids=["ibdump", "erf", "pcapng"])
def test_reads_as_the_same_packets_do_over_ethernet(uroce, tmp_path, packets, container):
    (path := tmp_path / "input").write_bytes(container(packets))
    ours, plain = (objects(uroce("decode", one, "--json")) for one in (path, FIXTURES / "cm_rping.pcap"))
    assert [(frame["summary"], frame["icrc_ok"]) for frame in ours] == [(frame["summary"], True) for frame in plain]
    assert {frame["source"] for frame in ours} in ({"LID 1", "LID 2"}, {"fe80::1", "fe80::2"})
    report = checked(uroce, path, "--html", tmp_path / "page.html")
    assert findings(report) == [] and report["infiniband_frames"] == len(packets)
    assert [connection["paired_by"] for connection in report["connections"]] == ["cm"]


def test_fields_agree_with_tshark(uroce, tmp_path, packets):
    names = {"lrh.source": "lrh.slid", "lrh.destination": "lrh.dlid", "lrh.virtual_lane": "lrh.vl",
             "lrh.service_level": "lrh.sl", "lrh.packet_length": "lrh.pktlen", "bth.psn": "bth.psn",
             "icrc": "invariant.crc"}
    (path := tmp_path / "input").write_bytes(ibdump(packets))
    theirs = tshark.fields(path, *(f"infiniband.{name}" for name in names.values()))
    for frame, fields in zip(objects(uroce("decode", path, "-v", "--json")), theirs, strict=True):
        assert [frame["fields"][key] for key in names] == [int(value, 0) for value in fields.values()]
    explained = json.loads(uroce("explain", path, 4, "--json").stdout)
    assert sum(field["bits"] for field in explained["fields"]) == len(packets[3]) * 8
    assert struct.pack("<I", zlib.crc32(bytes.fromhex(explained["icrc_input"]))) == packets[3][-6:-2]


def test_finds_damage_but_not_in_a_snap_length(uroce, tmp_path, packets):
    (path := tmp_path / "input").write_bytes(ibdump(packets, snap_length=96))
    assert {kind for _, kind in findings(checked(uroce, path))} == {"truncated"}
    packets[3] = packets[3][:-8] + b"?" + packets[3][-7:]
    packets[11] = packets[11][:-20]
    path.write_bytes(ibdump(packets))
    assert errors(checked(uroce, path)) == [(4, "bad_icrc"), (12, "malformed")]


def test_craft_refuses_to_pass_it_off_as_ethernet(uroce, tmp_path, packets):
    (path := tmp_path / "input").write_bytes(ibdump(packets))
    assert "native InfiniBand" in uroce("craft", "--from", path, status=2).stderr
