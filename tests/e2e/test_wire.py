"""Frames that FrameBuilder builds, judged by code that shares nothing with it."""
import subprocess

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether

import icrc
import tshark

# The values in tests/stack/wire/write_frames.cpp, as each extension header carries them.
HEADERS = {
    "RETH": "0102030405060708 11121314 21222324",
    "AETH": "05 616263",
    "AtomicETH": "0102030405060708 11121314 3132333435363738 4142434445464748",
    "AtomicAckETH": "3132333435363738",
    "ImmDt": "51525354",
    "IETH": "11121314",
    "DETH": "71727374 00 818283",
    "XRCETH": "00 818283",
    "FETH": "00000012",
    "METH": "0000 6263",
    "payload": "",
}
RC = {
    0x00: "payload", 0x01: "payload", 0x02: "payload", 0x03: "ImmDt payload", 0x04: "payload", 0x05: "ImmDt payload",
    0x06: "RETH payload", 0x07: "payload", 0x08: "payload", 0x09: "ImmDt payload", 0x0A: "RETH payload",
    0x0B: "RETH ImmDt payload", 0x0C: "RETH", 0x0D: "AETH payload", 0x0E: "payload", 0x0F: "AETH payload",
    0x10: "AETH payload", 0x11: "AETH", 0x12: "AETH AtomicAckETH", 0x13: "AtomicETH", 0x14: "AtomicETH",
    0x16: "IETH payload", 0x17: "IETH payload", 0x1C: "FETH RETH", 0x1D: "RETH payload",
}
LAYOUTS = (RC | {0x20 + code: RC[code] for code in range(0x0C)}
           | {0x60 + code: "DETH " + RC[code] for code in (0x04, 0x05)}
           | {0xA0 + code: ("" if 0x0D <= code <= 0x12 else "XRCETH ") + RC[code] for code in RC if code <= 0x17}
           | {0xC0: "AETH payload", 0xD1: "AETH"}
           | {code: "payload" for code in (0xC1, 0xC2, 0xC3, 0xD8, 0xD9, 0xDC, 0xDD, 0xDE)}
           | {code: f"METH RETH {'ImmDt' * (code in (0xC9, 0xCB))} payload" for code in range(0xC6, 0xCC)})
CNP = 0x81
SIZES = [*range(8), 1023, 1024, 1025, 4095, 4096]
PACKETS = [(opcode, size) for opcode, layout in LAYOUTS.items() for size in (SIZES if "payload" in layout else [0])]
PACKETS = sorted(PACKETS) + [(CNP, 16)]
# For each frame of the capture in turn: its kind of path, whether it is tagged, its opcode and its payload's size.
FRAMES = [(kind, tagged, *packet) for tagged in (False, True) for kind in ("ipv4", "ipv6", "v1") for packet in PACKETS]
BTH_OFFSETS = {"ipv4": 42, "ipv6": 62, "v1": 54}

TSHARK_FIELDS = {
    "RETH": {"reth.va": 0x0102030405060708, "reth.r_key": 0x11121314, "reth.dmalen": 0x21222324},
    "AETH": {"aeth.syndrome": 5, "aeth.msn": 0x616263},
    "AtomicETH": {"atomiceth.swapdt": 0x3132333435363738, "atomiceth.cmpdt": 0x4142434445464748},
    "AtomicAckETH": {"atomicacketh.origremdt": 0x3132333435363738},
    "DETH": {"deth.q_key": 0x71727374, "deth.srcqp": 0x818283},
}


@pytest.fixture(scope="module")
def capture(build, tmp_path_factory):
    path = tmp_path_factory.mktemp("wire") / "frames.pcap"
    subprocess.run([build / "tests/stack/wire/write_frames", path], check=True, timeout=60)
    return path


def transport_bytes(opcode, size):
    """From the BTH through the pad."""
    if opcode == CNP:
        return bytes.fromhex("81 00 ffff 40 123456 00000000") + bytes(16)
    pad = -size % 4
    extensions = "".join(HEADERS[name] for name in LAYOUTS[opcode].split())
    return (bytes([opcode, 0xC0 | pad << 4]) + bytes.fromhex("8001 00 123456 80 abcdef" + extensions)
            + bytes(1 + i % 251 for i in range(size)) + bytes(pad))


def expected_fields(kind, tagged, opcode, size):
    """What tshark should find, as numbers. Version 4.0 knows the extension headers of neither XRC nor FLUSH."""
    length = len(transport_bytes(opcode, size)) + 4
    udp = {"udp.srcport": 0xE341, "udp.dstport": 4791, "udp.length": 8 + length, "udp.checksum": 0}
    fields = {
        "ipv4": udp | {"ip.dsfield": 106, "ip.ttl": 63, "ip.flags.df": 1, "ip.len": 28 + length,
                       "ip.checksum.status": 1},
        "ipv6": udp | {"ipv6.tclass": 106, "ipv6.hlim": 63, "ipv6.flow": 0x12345, "ipv6.plen": 8 + length},
        "v1": {"infiniband.grh.tclass": 106, "infiniband.grh.hoplmt": 63, "infiniband.grh.flowlabel": 0x12345,
               "infiniband.grh.paylen": length, "infiniband.grh.nxthdr": 0x1B},
    }[kind] | ({"vlan.id": 100, "vlan.priority": 3} if tagged else {})
    transport = {"bth.opcode": opcode, "bth.destqp": 0x123456, "bth.padcnt": -size % 4}
    if opcode != CNP:
        transport |= {"bth.psn": 0xABCDEF, "bth.p_key": 0x8001, "bth.se": 1, "bth.a": 1}
    if opcode < CNP and opcode not in (0x1C, 0x1D):
        for name in LAYOUTS[opcode].split():
            transport |= TSHARK_FIELDS.get(name, {})
    return fields | {f"infiniband.{name}": value for name, value in transport.items()}


def test_every_icrc_is_right(capture):
    assert icrc.verdicts(capture) == [True] * len(FRAMES)


def test_scapy_computes_the_same_icrc_over_ipv4(capture):
    for (kind, tagged, opcode, size), frame in zip(FRAMES, icrc.read_pcap(capture), strict=True):
        if kind == "ipv4":
            end = BTH_OFFSETS[kind] + 4 * tagged + len(transport_bytes(opcode, size)) + 4
            assert Ether(frame[:end])[BTH].compute_icrc(b"") == frame[end - 4:end]


def test_transport_bytes_are_as_the_standard_lays_them_out(capture):
    for (kind, tagged, opcode, size), frame in zip(FRAMES, icrc.read_pcap(capture), strict=True):
        start, expected = BTH_OFFSETS[kind] + 4 * tagged, transport_bytes(opcode, size)
        assert frame[start:start + len(expected)] == expected, (kind, tagged, opcode, size)
        assert len(frame) == max(60, start + len(expected) + 4)


def test_tshark_reads_the_fields_that_were_given(capture):
    expectations = [expected_fields(*frame) for frame in FRAMES]
    for expected, found in zip(expectations, tshark.fields(capture, *set().union(*expectations)), strict=True):
        assert {name: int(found.get(name, "-1"), 0) for name in expected} == expected
