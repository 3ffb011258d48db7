#!/usr/bin/env python3
"""Follows uroced's event ring, and prints the start of each WRITE as it lies in the region's file.

usage: consumer.py RING REGION_FILE REGION_ADDRESS
"""
import mmap
import struct
import sys
import time
from collections.abc import Iterator

BLOCK = 64
EVENT = struct.Struct("=QQQIIIIBB6x16s")


def mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def events(ring: mmap.mmap) -> Iterator[bytes]:
    magic, lanes, entries = struct.unpack_from("=8sII", ring)
    if magic != b"UROCEEV1":
        sys.exit("that is not an event ring")
    words = memoryview(ring).cast("Q")
    counts = words[BLOCK // 8::BLOCK // 8]
    positions = list(counts[:lanes])
    print("following", file=sys.stderr, flush=True)
    while True:
        for lane in range(lanes):
            while positions[lane] < counts[lane]:
                start = BLOCK * (1 + lanes + lane * entries + positions[lane] % entries)
                event = ring[start:start + BLOCK]
                # The daemon never waits, so only now can we tell that it had not overwritten the event.
                behind = counts[lane] - positions[lane]
                if behind < entries:
                    positions[lane] += 1
                    yield event
                else:
                    positions[lane] += behind
                    print(f"overrun: {behind} events lost", flush=True)
        time.sleep(0.001)


def main(ring_path: str, region_path: str, region_address: str) -> None:
    region = mapped(region_path)
    for event in events(mapped(ring_path)):
        _time_ns, address, _recorded_at, length, immediate, qp, _rkey, is_write, *_ = EVENT.unpack(event)
        offset = address - int(region_address, 0)
        start = region[offset:offset + min(length, 16)] if is_write else b""
        print(f"QP {qp:#x}: immediate {immediate}, {length} bytes {start.hex()}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        pass
