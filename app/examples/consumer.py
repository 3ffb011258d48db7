#!/usr/bin/env python3
"""Follows uroced's event ring, and prints the start of each WRITE with immediate.

usage: consumer.py RING REGION_FILE REGION_ADDRESS [RECORD_FILE]

Nothing holds the sender back, so the region may hold a later message by the time that an event is read. This program
then says so, or takes the message from the record file, which keeps each one's own bytes.
"""
import mmap
import os
import struct
import sys
import time
import zlib
from collections.abc import Iterator
from typing import NamedTuple

BLOCK = 64
HEADER = struct.Struct("=8sII")
EVENT = struct.Struct("=QQQIIIIBBBxI16s")
HEAD_BYTES = 64
NOT_RECORDED = 2**64 - 1


class Event(NamedTuple):
    time_ns: int
    address: int
    record_offset: int
    length: int
    immediate: int
    qp: int
    rkey: int
    is_write: int
    has_immediate: int
    has_head_crc: int
    head_crc: int
    source: bytes


class Ring:
    def __init__(self, path: str, from_first: bool) -> None:
        with open(path, "rb") as file:
            self.status = os.fstat(file.fileno())
            self.memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        magic, self.lanes, self.entries = HEADER.unpack(self.memory[:HEADER.size].ljust(HEADER.size))
        if magic != b"UROCEEV1" or len(self.memory) < BLOCK * (1 + self.lanes * (1 + self.entries)):
            raise ValueError(f"{path} is not an event ring")
        self.counts = memoryview(self.memory).cast("Q")[BLOCK // 8::BLOCK // 8]
        self.positions = [0 if from_first else self.counts[lane] for lane in range(self.lanes)]

    def new_events(self) -> Iterator[Event]:
        for lane in range(self.lanes):
            end = self.counts[lane]
            while self.positions[lane] < end:
                start = BLOCK * (1 + self.lanes + lane * self.entries + self.positions[lane] % self.entries)
                event = Event(*EVENT.unpack_from(self.memory, start))
                # The daemon never waits, so only now can we tell that it had not overwritten the event.
                behind = self.counts[lane] - self.positions[lane]
                if behind < self.entries:
                    self.positions[lane] += 1
                    yield event
                else:
                    self.positions[lane] += behind
                    print(f"overrun: {behind} events lost", flush=True)

    def successor(self, path: str) -> "Ring | None":
        """A daemon that restarts with other `ring_entries` or `lcores` makes a new ring."""
        try:
            return None if os.path.samestat(os.stat(path), self.status) else Ring(path, from_first=True)
        except (OSError, ValueError):
            return None  # it is not ready yet


def events(path: str) -> Iterator[Event]:
    ring = Ring(path, from_first=False)
    print("following", file=sys.stderr, flush=True)
    while True:
        successor = ring.successor(path)
        yield from ring.new_events()
        ring = successor or ring
        time.sleep(0.001)


def head_of(event: Event, path: str, offset: int) -> bytes | None:
    """The message's first bytes, if the file still holds them there.

    To use a whole message, copy it and call this afterwards: a later WRITE to the same address changes these first.
    """
    try:
        with open(path, "rb", buffering=0) as file:  # by name, because a reload may have given the region a new file
            head = os.pread(file.fileno(), min(event.length, HEAD_BYTES), offset)
    except (OSError, OverflowError):
        return None
    return head if event.has_head_crc and zlib.crc32(head) == event.head_crc else None


def main(ring_path: str, region_path: str, region_address: str, record_path: str = "") -> None:
    os.stat(region_path)  # a mistyped name is an error now
    for event in events(ring_path):
        head: bytes | None = b""
        if event.is_write and event.length:
            head = head_of(event, region_path, event.address - int(region_address, 0))
        if head is None and record_path and event.record_offset != NOT_RECORDED:
            head = head_of(event, record_path, event.record_offset)
        shown = "(overwritten, or in another region)" if head is None else head[:16].hex()
        print(f"QP {event.qp:#x}: immediate {event.immediate}, {event.length} bytes {shown}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
