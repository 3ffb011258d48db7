"""The capture tools on MRC and Ultra Ethernet. The bytes are packed here, from the specifications' field tables."""
import json
import struct

import pytest

import icrc
from captures import crafted, objects, pcap

BTH = 42


def udp(port, body):
    ip = struct.pack(">BBHHHBBH4s4s", 0x45, 0, 28 + len(body), 0, 0x4000, 64, 17, 0, bytes([192, 0, 2, 1]),
                     bytes([192, 0, 2, 2]))
    return bytes(12) + b"\x08\x00" + ip + struct.pack(">HHHH", 50000, port, 8 + len(body), 0) + body


def explained(uroce, frame):
    result = json.loads(uroce("explain", "--hex", frame.hex(), "--json").stdout)
    fields = result["fields"]
    assert all(field["bit_offset"] + field["bits"] == after["bit_offset"] for field, after in zip(fields, fields[1:]))
    return result, {field["name"]: field["value"] for field in fields}


def test_each_packet_of_a_write_has_a_meth_and_its_own_address(uroce):
    frames = crafted(uroce, "mrc-write -s 2500 reth.address=0x7000 reth.rkey=9")
    assert [(frame[BTH], *struct.unpack_from(">QII", frame, BTH + 16)) for frame in frames] == [
        (0xC6, 0x7000, 9, 2500), (0xC7, 0x7400, 9, 2500), (0xC8, 0x7800, 9, 2500)]
    assert all(map(icrc.icrc_ok, frames))


def test_a_sack_is_read_field_by_field(uroce):
    seth = struct.pack(">BBhIHHIBBhQ", 0, 0x20, 3, 0xC0120000, 0x11, 0x22, 100, 0, 0, 2, 0b1011)
    (frame,) = crafted(uroce, f"mrc-sack psn=100 --payload {(seth + struct.pack('>HHI', 0, 3, 77)).hex()}")
    result, fields = explained(uroce, frame)
    assert result["summary"] == "MRC SACK, PSN 100, has 102-103, 105-105, path congested"
    assert (fields["Cumulative PSN"], fields["Trigger"], fields["Bytes received"]) == (100, 3, 77)


def test_a_trimmed_packet_is_said_to_have_lost_its_icrc(uroce):
    frame = bytearray(crafted(uroce, "mrc-write -s 2500")[0][:BTH + 32])
    frame[15] = 50 << 2
    struct.pack_into(">H", frame, 16, len(frame) - 14)
    assert "a switch trimmed it off" in " ".join(uroce("explain", "--hex", frame.hex()).stdout.split())


def test_check_takes_any_order_for_granted(uroce, tmp_path):
    first, second, third = crafted(uroce, "mrc-write -s 2500")
    (tmp_path / "mrc.pcap").write_bytes(pcap([third, first, second]))
    assert "no errors, no notes" in uroce("check", tmp_path / "mrc.pcap").stdout


@pytest.mark.parametrize("body, summary", [
    (struct.pack(">HHIHHBBH36xI", 2 << 11 | 3 << 7 | 8, 0, 77, 5, 6, 1, 3, 9, 4096),
     "UET RUD request, PSN 77, write of 4096 bytes, message 9"),
    (struct.pack(">HHIHHBBH8x", 7 << 11 | 4 << 7, 0, 78, 6, 5, 0, 1, 9), "UET ACK, PSN 78, response to message 9"),
    (struct.pack(">HBBIHH4x", 10 << 11, 1, 0, 79, 6, 5), "UET NACK, PSN 79, trimmed")])
def test_ultra_ethernet_is_decoded_and_no_length_breaks_that(uroce, tmp_path, body, summary):
    result, _ = explained(uroce, udp(4793, body))
    assert (result["summary"], result["source"]) == (summary, "192.0.2.1") and "malformed" not in result
    (tmp_path / "uet.pcap").write_bytes(pcap([udp(4793, body[:size]) for size in range(2, len(body) + 1)]))
    assert uroce("decode", "-v", tmp_path / "uet.pcap").stdout.count("192.0.2.1 > 192.0.2.2  UET") == len(body) - 1
    listed = objects(uroce("decode", "--json", "--opcode", "uet", "--address", "192.0.2.2", tmp_path / "uet.pcap"))
    assert listed[-1]["summary"] == summary
