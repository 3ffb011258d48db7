"""Captures for the tests of `decode`, `check`, `explain` and `craft`."""
import json
import struct
from pathlib import Path

import icrc

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/softroce"
WRITES = FIXTURES / "rc_write.pcap"
# A WRITE First over IPv4: the IP header is at 14, UDP at 34 and the BTH at 42.
FRAME = icrc.read_pcap(WRITES)[0]
ARP = FRAME[:12] + b"\x08\x06" + bytes(46)


def pcap(frames, link_type=1, snap_length=65535, order="<", magic=0xA1B2C3D4, tick=0):
    """The frames are `tick` microseconds apart, or nanoseconds with that magic number."""
    header = struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, snap_length, link_type)
    return header + b"".join(
        struct.pack(order + "IIII", 0, index * tick, len(frame[:snap_length]), len(frame)) + frame[:snap_length]
        for index, frame in enumerate(frames))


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


def findings(report):
    return [(finding["frame"], finding["kind"]) for finding in report["findings"]]


def errors(report):
    return [(finding["frame"], finding["kind"]) for finding in report["findings"] if finding["severity"] == "error"]
