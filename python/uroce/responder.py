"""A responder for one RC or UC QP. It is small enough to read as a statement of the rules."""
from dataclasses import dataclass, field

from .frame import (ACK, NAK_ACCESS, NAK_INVALID, NAK_SEQUENCE, PSNS, RNR, UC, BadFrame, Opcode, Packet, cut,
                    distance)

_READ_RESPONSES = Opcode.READ_FIRST, Opcode.READ_MIDDLE, Opcode.READ_LAST, Opcode.READ_ONLY
_ATOMICS = Opcode.COMPARE_SWAP, Opcode.FETCH_ADD
_RNR_NAK = RNR | 1


@dataclass
class Region:
    rkey: int
    address: int
    data: bytearray
    #: Any of r, w and a, for READs, WRITEs and atomics.
    access: str = "rwa"


class _Refused(Exception):
    """Holds the NAK's syndrome."""


@dataclass
class Responder:
    qp: int
    peer_qp: int
    regions: list[Region]
    #: The PSN that it expects.
    psn: int = 0
    mtu: int = 1024
    is_uc: bool = False
    #: How many more SENDs and immediates it takes.
    receives: int = 1 << 30
    #: Those that it has taken: each SEND's data, and the immediate data or None.
    received: list[tuple[bytes, int | None]] = field(default_factory=list)
    has_failed: bool = False
    msn: int = 0

    def __post_init__(self) -> None:
        self._has_nakked = False
        self._first: Packet | None = None
        self._data = bytearray()
        self._originals: dict[int, int] = {}

    def receive(self, frame: bytes) -> list[bytes]:
        """Returns the frames that answer it."""
        try:
            packet = Packet.parse(frame)
        except BadFrame:
            return []
        is_own = packet.qp == self.qp and packet.pkey & 0x7FFF == 0x7FFF
        if not is_own or packet.opcode & 0xE0 != UC * self.is_uc or self.has_failed:
            return []
        packet.opcode &= ~UC
        if Opcode.READ_FIRST <= packet.opcode <= Opcode.ATOMIC_ACK:
            return []
        answers = self._take_unreliable(packet) if self.is_uc else self._take_reliable(packet)
        if packet.ecn == 3:
            answers.append(Packet(Opcode.CNP, self.peer_qp, payload=bytes(16)))
        for answer in answers:
            answer.source, answer.destination = packet.destination, packet.source
        return [answer.build() for answer in answers]

    def _take_unreliable(self, packet: Packet) -> list[Packet]:
        if packet.psn != self.psn or packet.opcode % 6 in (0, 4, 5):
            self._first = None
        self.psn = (packet.psn + 1) % PSNS
        try:
            if packet.opcode < Opcode.READ:
                self._place(packet)
        except _Refused:
            self._first = None
        return []

    def _take_reliable(self, packet: Packet) -> list[Packet]:
        ahead = distance(packet.psn, self.psn)
        if ahead > 0:
            naks = [] if self._has_nakked else [self._answer(self.psn, NAK_SEQUENCE)]
            self._has_nakked = True
            return naks
        try:
            if ahead < 0:
                return self._repeat(packet)
            self._has_nakked = False
            answers = self._execute(packet)
        except _Refused as refusal:
            self.has_failed, self._has_nakked = refusal.args[0] != _RNR_NAK, True
            return [self._answer(packet.psn, refusal.args[0])]
        self.psn = (self.psn + max(1, len(answers))) % PSNS
        return answers

    def _repeat(self, packet: Packet) -> list[Packet]:
        if packet.opcode == Opcode.READ:
            return self._read(packet)
        if packet.opcode in _ATOMICS:
            return [self._atomic_answer(packet)] if packet.psn in self._originals else []
        return [self._answer(self.psn - 1)] if packet.ack_request else []

    def _execute(self, packet: Packet) -> list[Packet]:
        if packet.opcode < Opcode.READ:
            self._place(packet)
            return [self._answer(packet.psn)] if packet.ack_request else []
        if self._first or packet.opcode not in (Opcode.READ, *_ATOMICS):
            raise _Refused(NAK_INVALID)
        self.msn += 1
        if packet.opcode == Opcode.READ:
            return self._read(packet)
        if packet.address % 8:
            raise _Refused(NAK_INVALID)
        word = self._memory(packet, 8, "a").cast("Q")
        self._originals[packet.psn] = word[0]
        if packet.opcode == Opcode.FETCH_ADD:
            word[0] = (word[0] + packet.operand) % 2**64
        elif word[0] == packet.compare:
            word[0] = packet.operand
        return [self._atomic_answer(packet)]

    def _place(self, packet: Packet) -> None:
        is_write, place = divmod(packet.opcode, 6)
        begins, ends, has_immediate = place in (0, 4, 5), place >= 2, place in (3, 5)
        first = packet if begins else self._first
        if first is None or (begins and self._first) or first.opcode // 6 != is_write:
            raise _Refused(NAK_INVALID)
        if len(packet.payload) > self.mtu or (not ends and len(packet.payload) != self.mtu):
            raise _Refused(NAK_INVALID)
        if (has_immediate if is_write else begins) and self.receives == 0:
            raise _Refused(_RNR_NAK)
        if begins:
            self._data = bytearray()
        start, end = len(self._data), len(self._data) + len(packet.payload)
        if is_write and (end != first.length if ends else end >= first.length):
            raise _Refused(NAK_INVALID)
        if is_write:
            self._memory(first, first.length, "w")[start:end] = packet.payload
        self._data += packet.payload
        self._first = None if ends else first
        self.msn += ends
        if ends and (has_immediate or not is_write):
            self.receives -= 1
            self.received.append((b"" if is_write else bytes(self._data), packet.immediate if has_immediate else None))

    def _read(self, packet: Packet) -> list[Packet]:
        pieces = cut(bytes(self._memory(packet, packet.length, "r")), self.mtu, _READ_RESPONSES)
        return [Packet(opcode, self.peer_qp, packet.psn + index, payload=payload, msn=self.msn)
                for index, (opcode, payload) in enumerate(pieces)]

    def _memory(self, packet: Packet, length: int, right: str) -> memoryview:
        if length == 0:
            return memoryview(bytearray())
        for region in self.regions:
            start = packet.address - region.address
            if region.rkey == packet.rkey and right in region.access and 0 <= start <= len(region.data) - length:
                return memoryview(region.data)[start:start + length]
        raise _Refused(NAK_ACCESS)

    def _answer(self, psn: int, syndrome: int = ACK) -> Packet:
        return Packet(Opcode.ACK, self.peer_qp, psn, syndrome=syndrome, msn=self.msn)

    def _atomic_answer(self, packet: Packet) -> Packet:
        return Packet(Opcode.ATOMIC_ACK, self.peer_qp, packet.psn, operand=self._originals[packet.psn], msn=self.msn)
