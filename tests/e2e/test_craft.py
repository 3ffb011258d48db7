"""`uroce craft` and `uroce explain`, judged by scapy, tshark and the independent ICRC check."""
import json
import re
import struct
import zlib

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether

import icrc
import tshark
import tshark_fields
from captures import ARP, FIXTURES, FRAME, WRITES, checked, crafted, objects, pcap

CONNECTED = "send send-imm write write-imm"
RELIABLE = CONNECTED + " send-inv read read-response read-response-only fetch-add compare-swap ack atomic-ack"
KINDS = [*RELIABLE.split(), *(f"uc-{kind}" for kind in CONNECTED.split()), "ud-send", "ud-send-imm", "nak", "rnr",
         "req", "rep", "rtu", "rej", "mra", "dreq", "drep", "sidr-req", "sidr-rep", "cnp"]


@pytest.mark.parametrize("form", ["", "-6 vlan=7 priority=3", "--roce-version 1"])
def test_every_kind_is_what_tshark_takes_it_for(uroce, tmp_path, form):
    sizes = {kind: "-s 2501" for kind in KINDS if re.match("(uc-)?(send|write|read)", kind) and "only" not in kind}
    frames = [frame for number, kind in enumerate(KINDS)
              for frame in crafted(uroce, f"{kind} {sizes.get(kind, '')} {form}" + f" bth.psn={10 * number}")]
    assert {icrc.icrc_ok(frame) for frame in frames} == {True}
    (path := tmp_path / "all").write_bytes(pcap(frames + crafted(uroce, "pfc time_2=7 time_5=9")))
    assert tshark_fields.compare(uroce, path) > 20 * len(frames)
    opcodes = {int(value) for fields in tshark.fields(path, "infiniband.bth.opcode") for value in fields.values()}
    assert opcodes >= {0, 1, 2, 3, 6, 7, 8, 9, *range(0x0C, 0x15), 0x16, 0x20, 0x23, 0x26, 0x29, 0x64, 0x65, 0x81}
    assert checked(uroce, path)["errors"] == 0


def test_xrc_has_its_header_before_the_others(uroce):
    first, last = crafted(uroce, "xrc-write-imm -s 1025 srq=0xabc address=0x1122 rkey=0x33 immediate=0x44")
    assert (first[42], first[54:74]) == (0xA6, struct.pack(">IQII", 0xABC, 0x1122, 0x33, 1025))
    assert (last[42], last[54:62]) == (0xA9, struct.pack(">II", 0xABC, 0x44))
    (frame,) = objects(uroce("decode", "--hex", first.hex(), "-v", "--json"))
    assert frame["summary"].startswith("XRC WRITE First") and frame["fields"]["xrceth.srq"] == 0xABC


def test_check_knows_the_rules_of_xrc(uroce, tmp_path):
    kinds = ["xrc-send-first srq=1 psn=0", "xrc-send-last srq=2 psn=1", "xrc-nak psn=1 syndrome=0x61"]
    (path := tmp_path / "xrc").write_bytes(pcap([frame for kind in kinds for frame in crafted(uroce, kind)]))
    changed, nak = checked(uroce, path)["findings"]
    assert changed["kind"] == "opcode_order" and "names SRQ 0x2, but its message began in SRQ 0x1" in changed["message"]
    assert nak["kind"] == "nak" and "XRC domain" in nak["message"]


def test_named_fields_land_where_scapy_finds_them(uroce):
    (frame,) = crafted(uroce, "send-only qp=0x123456 PSN=0xffffff solicited=1 pkey=0x8001 ttl=3 dscp=26 ecn=3 "
                       "source=198.51.100.7 eth.source=02:00:00:00:00:09 source_port=50000 --payload de:ad:be")
    packet = Ether(frame)
    assert (packet.src, packet["IP"].src, packet.ttl, packet.tos, packet.sport) == (
        "02:00:00:00:00:09", "198.51.100.7", 3, 26 * 4 + 3, 50000)
    assert (packet.dqpn, packet.psn, packet.solicited, packet.pkey, packet.padcount) == (
        0x123456, 0xFFFFFF, 1, 0x8001, 1)
    assert frame[54:-4] == b"\xde\xad\xbe\x00"
    del packet["IP"].chksum
    packet[BTH].icrc = None
    assert bytes(packet) == frame


def test_qp_is_the_innermost_one(uroce):
    (frame,) = objects(uroce("decode", "--hex", crafted(uroce, "req qp=0x99")[0].hex(), "-v", "--json"))
    assert (frame["dest_qp"], frame["fields"]["cm.qp"]) == (1, 0x99)


def test_a_message_is_cut_to_the_mtu_across_the_psn_wrap(uroce, tmp_path):
    (tmp_path / "data").write_bytes(data := bytes(range(251)) * 3)
    frames = crafted(uroce, f"send --payload-file {tmp_path / 'data'} -m 256 psn=0xfffffe")
    assert [(Ether(frame).opcode, Ether(frame).psn) for frame in frames] == [(0, 0xFFFFFE), (1, 0xFFFFFF), (2, 0)]
    assert b"".join(frame[54:-4] for frame in frames) == data + bytes(3)


def test_a_wrong_icrc_is_the_one_that_was_asked_for(uroce):
    (right,) = crafted(uroce, "send")
    names = "zero", "bytes-swapped", "no-inversion", "0x01020304"
    assert [crafted(uroce, f"send icrc={name}")[0][-4:] for name in names] == [
        bytes(4), right[-4:][::-1], bytes(byte ^ 0xFF for byte in right[-4:]), b"\x01\x02\x03\x04"]


@pytest.mark.parametrize("shape, width, step", [([], 1, 1), (["--word-bytes", 64, "--low-byte-first"], 64, -1)])
def test_readmemh_holds_the_same_bytes(uroce, shape, width, step):
    frames = crafted(uroce, "write -s 1500")
    text = uroce("craft", "write", "-s", 1500, "--format", "readmemh", *shape).stdout
    words = [bytes.fromhex(word)[::step] for line in text.splitlines() for word in line.split("//")[0].split()]
    assert {len(word) for word in words} == {width}
    assert b"".join(words) == b"".join(frame + bytes(-len(frame) % width) for frame in frames)
    assert [frame["icrc_ok"] for frame in objects(uroce("decode", "--hex", text, "--json"))] == [True, True]


def test_adds_an_fcs(uroce):
    (plain,), (longer,) = crafted(uroce, "send"), crafted(uroce, "send --fcs")
    assert longer == plain + struct.pack("<I", zlib.crc32(plain))


def test_edits_a_capture_by_its_original_numbers(uroce):
    frames = icrc.read_pcap(WRITES)
    assert crafted(uroce, f"--from {WRITES}") == frames
    assert crafted(uroce, f"--from {WRITES} --drop 2,6-20 --duplicate 3 --reorder 1:4") == [
        frames[index - 1] for index in (3, 3, 4, 1, 5)]
    altered, *rest = crafted(uroce, f"--from {WRITES} --alter 1:qp=9,ipv4.id=1")
    assert rest == frames[1:] and Ether(altered).dqpn == 9 and icrc.icrc_ok(altered)


@pytest.mark.parametrize("arguments, words", [
    ("", "name either"), ("wirte", "no opcode is called"), ("write pns=1", 'no field "pns"'),
    ("write psn=0x1000000", "24 bits"), ("write qp", "FIELD=VALUE"), ("psn=1", "before its fields"),
    ("ack -s 8", "no payload"), ("write -s 1GiB", "64 MiB"), ("ud-send -s 2000", "one packet"),
    ("send immediate=5", "send-imm"), ("write -m 1000", "MTU"),
    ("send icrc=bogus", "no-prefix"), ("send -s 8 icrc=pad-left-out", "gives the right ICRC"),
    (f"--from {WRITES} --drop 21", "21"), (f"--from {WRITES} --alter 2:rkey=1", 'no field "rkey"'),
    (f"--from {WRITES} --reorder 4:2", "--reorder"),
], ids=lambda text: text.replace(str(WRITES), "FILE"))
def test_refuses_and_keeps_the_old_file(uroce, tmp_path, arguments, words):
    (path := tmp_path / "old").write_text("precious")
    assert words in uroce("craft", *arguments.split(), "--capture", path, status=2).stderr
    assert path.read_text() == "precious" and list(tmp_path.iterdir()) == [path]


def test_explain_accounts_for_every_bit(uroce):
    for name, number in ("rc_write", 3), ("cm_rping_ipv6", 1), ("rc_send_vlan", 1), ("rc_fetch_add", 1):
        frame = icrc.read_pcap(FIXTURES / f"{name}.pcap")[number - 1]
        result = json.loads(uroce("explain", FIXTURES / f"{name}.pcap", number, "--json").stdout)
        bits, at = "".join(f"{byte:08b}" for byte in frame), 0
        for field in result["fields"]:
            assert field["bit_offset"] == at and (field["purpose"].endswith(".") or "eserved" in field["name"])
            at += field["bits"]
            if isinstance(field["value"], int):
                assert field["value"] == int(bits[field["bit_offset"]:at], 2)
        assert at == len(bits)
        assert struct.pack("<I", zlib.crc32(bytes.fromhex(result["icrc_input"]))) == frame[-4:]


def test_explain_shows_the_overhead_and_colours_only_when_asked(uroce):
    text = uroce("explain", WRITES, 2).stdout
    assert re.search("58 bytes of overhead with the ICRC .* 62 with .* FCS too. InfiniBand has 26",
                     " ".join(text.split()))
    coloured = uroce("explain", WRITES, 2, "--color", "always").stdout
    assert "\x1b" not in text and coloured != text and re.sub("\x1b\\[[0-9;]*m", "", coloured) == text


def test_explain_counts_no_payload_in_a_cnp(uroce):
    result = json.loads(uroce("explain", "--hex", crafted(uroce, "cnp")[0].hex(), "--json").stdout)
    assert result["overhead"]["with_icrc"] == 74


def test_explain_names_the_mistake_in_an_icrc(uroce):
    (frame,) = crafted(uroce, "send icrc=no-prefix")
    assert "0xFF bytes was left out" in " ".join(uroce("explain", "--hex", frame.hex()).stdout.split())


def test_explain_says_when_a_frame_is_absent_or_not_roce(uroce, tmp_path):
    (path := tmp_path / "two").write_bytes(pcap([ARP, FRAME]))
    assert "2 frames" in uroce("explain", path, 3, status=2).stderr
    assert "not RoCE" in uroce("explain", path, 1).stderr
