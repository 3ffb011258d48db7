"""Captures for the tests of `decode`, `check`, `explain` and `craft`."""
import json
import struct
from pathlib import Path

import icrc

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/softroce"
WRITES = FIXTURES / "rc_write.pcap"
# A WRITE First over IPv4: the IP header is at 14, UDP at 34 and the BTH at 42.
FRAME = icrc.read_pcap(WRITES)[0]
FRAMES = [frame for name in ("rc_read", "rc_send_ipv6", "rc_rnr")
          for frame in icrc.read_pcap(FIXTURES / f"{name}.pcap")]
ARP = FRAME[:12] + b"\x08\x06" + bytes(46)


def pcap(frames, link_type=1, snap_length=65535, order="<", magic=0xA1B2C3D4, tick=0):
    """The frames are `tick` microseconds apart, or nanoseconds with that magic number."""
    header = struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap_length, link_type)
    return header + b"".join(
        struct.pack(order + "IIII", 0, index * tick, len(frame[:snap_length]), len(frame)) + frame[:snap_length]
        for index, frame in enumerate(frames))


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    return struct.pack(order + "II", kind, len(body) + 12) + body + struct.pack(order + "I", len(body) + 12)


def pcapng(link_types, frames, order="<", options=b"", tick=1):
    """Each frame comes with the index of its interface. Their snap lengths differ."""
    return b"".join([
        block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order),
        *(block(1, struct.pack(order + "HHI", link_type, 0, 9000 + index) + options, order)
          for index, link_type in enumerate(link_types)),
        *(block(6, struct.pack(order + "5I", interface, 0, index * tick, len(frame), len(frame)) + frame, order)
          for index, (interface, frame) in enumerate(frames))])


def erf(frame, kind, extension=b""):
    body = extension + (bytes(2) if kind == 2 else b"") + frame
    body += bytes(-len(body) % 8)
    return struct.pack("<Q", 1_700_000_000 << 32) + struct.pack(
        ">BBHHH", kind | (0x80 if extension else 0), 4, 16 + len(body), 0, len(frame)) + body


def cooked(frame, interface=None):
    """As `tcpdump -i any` has it: link type 276, or 113 with no interface."""
    if interface is None:
        return struct.pack(">HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]
    return struct.pack(">2sHIHBB8s", frame[12:14], 0, interface, 1, 0, 6, frame[6:12]) + frame[14:]


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def crafted(uroce, arguments):
    return [bytes.fromhex(line) for line in uroce("craft", *arguments.split()).stdout.split()]


def checked(uroce, path, *arguments):
    """The report of `check`, whose exit status must agree with it."""
    result = uroce("check", path, "--json", *arguments, status=None)
    report = json.loads(result.stdout)
    assert result.returncode == (1 if errors(report) else 0), result.stderr
    assert report["ok"] == (not errors(report)) and report["errors"] == len(errors(report))
    return report


def reading(uroce, path, content, *arguments):
    """What `decode` and `check` make of a file, but for its wrapping."""
    path.write_bytes(content)
    frames = objects(uroce("decode", path, "--json", *arguments))
    report = checked(uroce, path, *arguments)
    return ([[frame[key] for key in ("source", "dest_qp", "psn", "summary", "icrc_ok")] for frame in frames],
            [kind for _, kind in findings(report)], len(report["connections"]))


def findings(report):
    return [(finding["frame"], finding["kind"]) for finding in report["findings"]]


def errors(report):
    return [(finding["frame"], finding["kind"]) for finding in report["findings"] if finding["severity"] == "error"]
