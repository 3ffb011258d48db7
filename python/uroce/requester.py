"""A requester for one RC or UC QP, with go-back-N. It reads no clock: each call is given the time in nanoseconds."""
from dataclasses import dataclass, field, replace

from .frame import NAK_SEQUENCE, PSNS, RNR, UC, Address, BadFrame, Opcode, Packet, cut, distance

_ANSWERED = Opcode.READ, Opcode.COMPARE_SWAP, Opcode.FETCH_ADD


@dataclass
class Requester:
    qp: int
    peer_qp: int
    own: Address = Address("192.0.2.2", "02:00:00:00:00:02")
    peer: Address = Address("192.0.2.1", "02:00:00:00:00:01")
    #: The first PSN that is not acknowledged.
    psn: int = 0
    mtu: int = 1024
    is_uc: bool = False
    timeout_ns: int = 1_000_000
    retries: int = 7
    rnr_retries: int = 7
    max_reads: int = 1
    #: The data of all READs, and the original values of all atomics, in order.
    fetched: bytearray = field(default_factory=bytearray)
    originals: list[int] = field(default_factory=list)
    #: Why it has stopped, if it has.
    error: str = ""

    def __post_init__(self) -> None:
        self._packets: list[Packet] = []
        self._end, self._sent_end = self.psn, self.psn
        self._sent = self._retries_used = self._rnr_retries_used = self._not_before = 0
        self._deadline: int | None = None

    @property
    def is_done(self) -> bool:
        return not self._packets or bool(self.error)

    def send(self, data: bytes, immediate: int | None = None) -> None:
        self._post_data(Opcode.SEND_FIRST, data, immediate, Packet(0, 0))

    def write(self, data: bytes, address: int, rkey: int, immediate: int | None = None) -> None:
        self._post_data(Opcode.WRITE_FIRST, data, immediate, Packet(0, 0, address=address, rkey=rkey, length=len(data)))

    def read(self, length: int, address: int, rkey: int) -> None:
        self._post(Packet(Opcode.READ, 0, address=address, rkey=rkey, length=length), max(1, -(-length // self.mtu)))

    def atomic(self, address: int, rkey: int, operand: int, compare: int | None = None) -> None:
        """Compare-and-swap, or with no `compare` fetch-and-add."""
        opcode = Opcode.FETCH_ADD if compare is None else Opcode.COMPARE_SWAP
        self._post(Packet(opcode, 0, address=address, rkey=rkey, operand=operand, compare=compare or 0))

    def poll(self, now: int) -> list[bytes]:
        """Runs the timers, and returns the frames to send."""
        if self._deadline is not None and now >= self._deadline:
            self._retry()
        frames: list[bytes] = []
        while not self.error and now >= self._not_before and self._sent < len(self._packets):
            if sum(packet.opcode in _ANSWERED for packet in self._packets[:self._sent + 1]) > self.max_reads:
                break
            packet = self._packets[self._sent]
            frames.append(replace(packet, opcode=packet.opcode + UC * self.is_uc).build())
            self._sent += 1
            following = self._packets[self._sent].psn if self._sent < len(self._packets) else self._end
            self._sent_end = following if distance(following, self._sent_end) > 0 else self._sent_end
            self._deadline = self._deadline or now + self.timeout_ns
        if self.is_uc:
            self._acknowledge_before(self._end, now)
        return frames

    def receive(self, frame: bytes, now: int) -> None:
        try:
            packet = Packet.parse(frame)
        except BadFrame:
            return
        is_answer = packet.qp == self.qp and Opcode.READ_FIRST <= packet.opcode <= Opcode.ATOMIC_ACK
        is_awaited = 0 <= distance(packet.psn, self.psn) < distance(self._sent_end, self.psn)
        if not is_answer or not is_awaited or self.is_done:
            return
        is_ack = packet.opcode == Opcode.ACK and packet.syndrome < RNR
        end = packet.psn + is_ack
        self._acknowledge_before(end, now)
        if self.psn != end % PSNS:
            # A response is missing. Ask once, and leave the rest to the timer.
            if self._retries_used == 0:
                self._retry()
        elif packet.opcode != Opcode.ACK:
            self._take_response(packet, now)
        elif packet.syndrome == NAK_SEQUENCE:
            self._retry()
        elif packet.syndrome > NAK_SEQUENCE:
            self.error = f"NAK {packet.syndrome:#x}"
        elif not is_ack:
            self._wait_for_receive(packet.syndrome & 0x1F or 32, now)

    def _post_data(self, first: int, data: bytes, immediate: int | None, fields: Packet) -> None:
        extra = immediate is not None
        for opcode, payload in cut(data, self.mtu, (first, first + 1, first + 2 + extra, first + 4 + extra)):
            self._post(replace(fields, opcode=opcode, payload=payload, immediate=immediate or 0,
                               ack_request=opcode > first + 1 and not self.is_uc))

    def _post(self, packet: Packet, psns: int = 1) -> None:
        self._packets.append(replace(packet, qp=self.peer_qp, psn=self._end, source=self.own, destination=self.peer))
        self._end = (self._end + psns) % PSNS

    def _acknowledge_before(self, end: int, now: int) -> None:
        while distance(end, self.psn) > 0 and self._packets[0].opcode not in _ANSWERED:
            self._advance(now, True)

    def _take_response(self, packet: Packet, now: int) -> None:
        request = self._packets[0]
        is_read = request.opcode == Opcode.READ
        if request.opcode not in _ANSWERED or is_read == (packet.opcode == Opcode.ATOMIC_ACK) or len(
                packet.payload) != min(request.length, self.mtu):
            self.error = "a response that does not fit its request"
            return
        self.fetched += packet.payload
        self.originals += [] if is_read else [packet.operand]
        # What is left of a READ is what would be asked for again.
        request.psn, request.address = (request.psn + 1) % PSNS, request.address + len(packet.payload)
        request.length -= len(packet.payload)
        self._advance(now, request.length == 0)

    def _advance(self, now: int, ends_packet: bool) -> None:
        self.psn = (self.psn + 1) % PSNS
        if ends_packet:
            del self._packets[0]
            self._sent = max(0, self._sent - 1)
        self._retries_used = self._rnr_retries_used = 0
        self._deadline = now + self.timeout_ns if self._sent else None

    def _retry(self) -> None:
        self._retries_used += 1
        if self._retries_used > self.retries:
            self.error = "the retries are used up"
        self._sent, self._deadline = 0, None

    def _wait_for_receive(self, code: int, now: int) -> None:
        self._rnr_retries_used += 1
        if self._rnr_retries_used > self.rnr_retries != 7:
            self.error = "the RNR retries are used up"
        self._sent, self._deadline = 0, None
        self._not_before = now + 10_000 * (1 if code == 1 else (2 + code % 2) << (code // 2 - 1))
