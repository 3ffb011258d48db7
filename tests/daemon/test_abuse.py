"""Whatever arrives, the daemon goes on serving, in the same memory."""
import contextlib
import json
import os
import random
import socket

import pytest

from fpga import WRITE, reth
from test_operation import http_get

#: AddressSanitizer holds freed memory and finished stack frames back, which would look like growth.
NO_QUARANTINE = [
    "env", f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1:detect_stack_use_after_return=0"]


def test_a_million_malformed_frames(start, fpga):
    daemon, choose = start(prefix=NO_QUARANTINE), random.Random(1)
    good = [fpga.frame(WRITE, 0, reth(64) + bytes(64)), fpga.frame(0x64, 0, bytes(264), qp=1)]
    frames = []
    for _ in range(500):
        frame = bytearray(choose.choice(good))
        frame[choose.randrange(54, len(frame))] ^= 1
        for _ in range(choose.randrange(4)):
            frame[choose.randrange(12, 54)] = choose.randrange(256)
        frames.append(frame[:choose.choice([len(frame), choose.randrange(14, len(frame))])])
    frames.append(fpga.frame(0x64, 0, bytes.fromhex("8001000000000001") + choose.randbytes(256), qp=1))

    def flood_until(count):
        while (status := daemon.status())["counters"]["rx_packets"] < count:
            for frame in frames * 200:
                fpga.socket.send(frame)
        return status

    flood_until(100_000)
    before = daemon.resident_mib()
    status = flood_until(1_100_000)
    assert daemon.resident_mib() < before + 4
    assert sum(status["drops"].values()) > 1_000_000
    assert len(daemon.log().splitlines()) <= 55 + 5 * daemon.status()["uptime_seconds"]
    assert fpga.read(0, 64) == bytes(64)


def test_garbage_and_stalled_clients_on_both_sockets(start, host, link_folder):
    daemon, choose = start(prefix=NO_QUARANTINE), random.Random(2)

    def to_control():
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(30)
        client.connect(str(link_folder / "uroced.sock"))
        return client

    def to_metrics():
        client = host.socket(socket.AF_INET, socket.SOCK_STREAM)
        client.connect(("127.0.0.1", 9479))
        return client

    def send_garbage(connect, times):
        for _ in range(times):
            with connect() as client, contextlib.suppress(ConnectionError):
                client.sendall(choose.choice([b"", b"status\n", b"capture\n", b"GET /", b"GET /metrics HTTP/1.1\r\n"])
                               + choose.randbytes(choose.choice([0, 10, 100_000])))

    send_garbage(to_control, 100)
    daemon.status()
    before = daemon.resident_mib()
    send_garbage(to_control, 500)
    send_garbage(to_metrics, 20)
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(connect()) for connect in (to_control, to_metrics) for _ in range(70)]
        stalled[-1].sendall(b"GET /metr")
        assert http_get(host)[0] == 200 and daemon.status()["ok"]
        assert stalled[0].recv(1) == b""
    with to_control() as client:
        client.sendall(b"\xff\x1b[2J\n")
        assert "unknown request" in json.loads(client.recv(1000))["error"]
    # Four captures may be running, with 8 MiB each.
    assert daemon.resident_mib() < before + 40


@pytest.mark.parametrize("opening", [
    None, b"", b"GET /metrics HTTP/1.1\r\nX: ", b"POST /metrics HTTP/1.1\r\nContent-Length: 999999\r\n\r\n",
    b"GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1;"],
    ids=["control", "request line", "header", "body", "chunk"])
def test_a_stray_upload_is_cut_off(start, host, link_folder, opening):
    daemon, is_control = start(), opening is None
    with socket.socket(socket.AF_UNIX) if is_control else host.socket(socket.AF_INET, socket.SOCK_STREAM) as client:
        client.settimeout(30)
        client.connect(str(link_folder / "uroced.sock") if is_control else ("127.0.0.1", 9479))
        with pytest.raises(ConnectionError):
            client.sendall((opening or b"") + b"x" * (64 << 20))
    assert daemon.status()["ok"]
