"""An ICRC check that shares no code with uroce."""
import struct
import zlib
from pathlib import Path


def read_pcap(path):
    """The frames of a little-endian pcap file."""
    data = Path(path).read_bytes()
    assert data[:4] in (b"\xd4\xc3\xb2\xa1", b"\x4d\x3c\xb2\xa1"), f"{path} is not a little-endian pcap file"
    frames, at = [], 24
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        frames.append(data[at + 16:at + 16 + size])
        at += 16 + size
    return frames


def icrc_ok(frame):
    """Whether an Ethernet frame's ICRC is right, or None if the frame is not RoCE."""
    start = 18 if frame[12:14] == b"\x81\x00" else 14
    ether_type, packet = frame[start - 2:start].hex(), bytearray(frame[start:])
    if ether_type == "0800" and packet[9] == 17 and packet[22:24] == b"\x12\xb7":
        length, variant = int.from_bytes(packet[2:4], "big"), [1, 8, 10, 11, 26, 27, 32]
    elif ether_type == "86dd" and packet[6] == 17 and packet[42:44] == b"\x12\xb7":
        length, variant = 40 + int.from_bytes(packet[4:6], "big"), [1, 2, 3, 7, 46, 47, 52]
    elif ether_type == "8915":
        length, variant = 40 + int.from_bytes(packet[4:6], "big"), [1, 2, 3, 7, 44]
    else:
        return None
    # A switch that trims a packet cuts its ICRC off, and leaves the UDP length as it was.
    if ether_type == "0800" and packet[1] >> 2 in (50, 51) and int.from_bytes(packet[24:26], "big") > length - 20:
        return None
    for offset in variant:
        packet[offset] = 0xFF
    if ether_type != "0800":
        packet[0] |= 0x0F
    return zlib.crc32(b"\xff" * 8 + packet[:length - 4]).to_bytes(4, "little") == packet[length - 4:length]


def verdicts(path):
    """`icrc_ok` of each RoCE frame in a pcap file."""
    return [verdict for verdict in map(icrc_ok, read_pcap(path)) if verdict is not None]
