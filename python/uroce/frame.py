"""Building and reading RC and UC packets, over IPv4 or IPv6."""
import ipaddress
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

UDP_PORT = 4791
PSNS = 1 << 24
#: Add it to an opcode for UC's.
UC = 0x20
ACK, RNR, NAK_SEQUENCE, NAK_INVALID, NAK_ACCESS = 0x1F, 0x20, 0x60, 0x61, 0x62


class Opcode(IntEnum):
    SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM = range(0x00, 0x06)
    WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMM, WRITE_ONLY, WRITE_ONLY_IMM = range(0x06, 0x0C)
    READ, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY = range(0x0C, 0x11)
    ACK, ATOMIC_ACK, COMPARE_SWAP, FETCH_ADD = range(0x11, 0x15)
    CNP = 0x81


# Each extension header, in order: its format, its fields, and the opcodes that have it.
_EXTENSIONS = (("QII", ("address", "rkey", "length"), {0x06, 0x0A, 0x0B, 0x0C}),
               ("QIQQ", ("address", "rkey", "operand", "compare"), {0x13, 0x14}),
               ("I", ("aeth",), {0x0D, 0x0F, 0x10, 0x11, 0x12}),
               ("Q", ("operand",), {0x12}),
               ("I", ("immediate",), {0x03, 0x05, 0x09, 0x0B}))


class BadFrame(ValueError):
    """It is no RoCEv2 packet, or a damaged one."""


@dataclass(frozen=True)
class Address:
    ip: str
    mac: str = "02:00:00:00:00:00"


def distance(psn: int, other: int) -> int:
    """How far `psn` is ahead of `other`. It is negative if it is behind."""
    return (psn - other + PSNS // 2) % PSNS - PSNS // 2


def _ip_packet(frame: bytes) -> tuple[bytes, int]:
    """The IP packet without Ethernet's pad, and the size of its header."""
    start = 18 if frame[12:14] == b"\x81\x00" else 14
    kind, ip = frame[start - 2:start], frame[start:]
    if kind == b"\x08\x00" and len(ip) >= 44 and ip[0] == 0x45 and ip[9] == 17:
        header, size = 20, int.from_bytes(ip[2:4], "big")
    elif kind == b"\x86\xdd" and len(ip) >= 64 and ip[6] == 17:
        header, size = 40, 40 + int.from_bytes(ip[4:6], "big")
    else:
        raise BadFrame("it is not UDP, or too short for RoCE")
    if not header + 24 <= size <= len(ip) or struct.unpack_from(">HH", ip, header + 2) != (UDP_PORT, size - header):
        raise BadFrame(f"its lengths disagree, or it is not for port {UDP_PORT}")
    return ip[:size], header


def icrc(frame: bytes) -> bytes:
    """The four bytes that should end this Ethernet frame's packet. What it has there is left out of the sum."""
    packet, header = _ip_packet(frame)
    covered = bytearray(packet[:-4])
    if header == 40:
        covered[0] |= 0x0F
    for at in (*((1, 8, 10, 11) if header == 20 else (1, 2, 3, 7)), header + 6, header + 7, header + 12):
        covered[at] = 0xFF
    return zlib.crc32(b"\xff" * 8 + covered).to_bytes(4, "little")


def icrc_is_right(frame: bytes) -> bool:
    return _ip_packet(frame)[0][-4:] == icrc(frame)


@dataclass
class Packet:
    """The opcode says which of the fields after `payload` are used."""
    opcode: int
    qp: int
    psn: int = 0
    ack_request: bool = False
    payload: bytes = b""
    address: int = 0
    rkey: int = 0
    length: int = 0
    #: To add or to swap in; in an answer, the original value.
    operand: int = 0
    compare: int = 0
    immediate: int = 0
    syndrome: int = ACK
    msn: int = 0
    pkey: int = 0xFFFF
    ecn: int = 0
    source: Address = Address("192.0.2.2", "02:00:00:00:00:02")
    destination: Address = Address("192.0.2.1", "02:00:00:00:00:01")

    def build(self) -> bytes:
        """An Ethernet frame, without its FCS."""
        pad = -len(self.payload) % 4
        becn = 0x40 if self.opcode == Opcode.CNP else 0
        body = struct.pack(">BBHII", self.opcode, pad << 4, self.pkey, becn << 24 | self.qp,
                           self.ack_request << 31 | self.psn % PSNS)
        values = vars(self) | {"aeth": self.syndrome << 24 | self.msn % PSNS}
        for layout, names, opcodes in _EXTENSIONS:
            if self.opcode & ~UC in opcodes:
                body += struct.pack(">" + layout, *(values[name] for name in names))
        body += self.payload + bytes(pad + 4)
        udp = struct.pack(">HHHH", 0xC000 | self.qp & 0x3FFF, UDP_PORT, 8 + len(body), 0) + body
        addresses = b"".join(ipaddress.ip_address(end.ip).packed for end in (self.source, self.destination))
        if len(addresses) == 8:
            ip = bytearray(struct.pack(">BBHHHBBH", 0x45, self.ecn, 20 + len(udp), 0, 0x4000, 64, 17, 0) + addresses)
            ip[10:12] = (-sum(struct.unpack(">10H", ip)) % 0xFFFF).to_bytes(2, "big")
            network = b"\x08\x00" + ip
        else:
            network = b"\x86\xdd" + struct.pack(">IHBB", 6 << 28 | self.ecn << 20, len(udp), 17, 64) + addresses
        frame = bytes.fromhex((self.destination.mac + self.source.mac).replace(":", "")) + network + udp
        return (frame[:-4] + icrc(frame)).ljust(60, b"\0")

    @classmethod
    def parse(cls, frame: bytes) -> "Packet":
        """Raises BadFrame, also for a wrong ICRC."""
        ip, header = _ip_packet(frame)
        if not icrc_is_right(frame):
            raise BadFrame(f"its ICRC is {ip[-4:].hex()}, and should be {icrc(frame).hex()}")
        opcode, flags, pkey, qp, psn = struct.unpack_from(">BBHII", ip, header + 8)
        if flags & 0x0F:
            raise BadFrame("its transport version is not 0")
        source, destination = (ip[12:16], ip[16:20]) if header == 20 else (ip[8:24], ip[24:40])
        packet = cls(opcode, qp % PSNS, psn % PSNS, psn >> 31 == 1, pkey=pkey,
                     ecn=ip[1] & 3 if header == 20 else ip[1] >> 4 & 3,
                     source=Address(str(ipaddress.ip_address(source)), frame[6:12].hex(":")),
                     destination=Address(str(ipaddress.ip_address(destination)), frame[:6].hex(":")))
        rest, pad = ip[header + 20:-4], flags >> 4 & 3
        values: dict[str, int] = {}
        for layout, names, opcodes in _EXTENSIONS:
            if opcode & ~UC in opcodes:
                size = struct.calcsize(">" + layout)
                if len(rest) < size + pad:
                    raise BadFrame("it ends within its headers")
                values.update(zip(names, struct.unpack_from(">" + layout, rest)))
                rest = rest[size:]
        if "aeth" in values:
            values["syndrome"], values["msn"] = divmod(values.pop("aeth"), PSNS)
        vars(packet).update(values, payload=rest[:max(0, len(rest) - pad)])
        return packet


def cut(data: bytes, mtu: int, opcodes: tuple[int, int, int, int]) -> list[tuple[int, bytes]]:
    """A message's opcodes and payloads. `opcodes` are its First, Middle, Last and Only."""
    pieces = [data[at:at + mtu] for at in range(0, len(data), mtu)] or [b""]
    first, middle, last, only = opcodes
    return list(zip([first, *[middle] * (len(pieces) - 2), last] if len(pieces) > 1 else [only], pieces))
