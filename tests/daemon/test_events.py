"""Receive completions, as local programs see them."""
import json
import struct
import sys
import time

from daemon import ADDRESS, FILED, FIXED, NAMED
from fpga import BASE, RKEY, SEND, SEND_IMMEDIATE, UD, WRITE_IMMEDIATE, reth
from support.program import Program

DATAGRAMS = '[[qp]]\nnumber = 0x102\ntype = "ud"\npeer = "192.0.2.0/29"\nqkey = 7\n'


def test_the_ring_the_json_file_and_the_record_agree(start, fpga, tmp_path):
    (tmp_path / "payloads").write_bytes(b"earlier ")
    daemon = start(FIXED + DATAGRAMS + '[events]\njson = "events.jsonl"\nrecord = "payloads"')
    with daemon.uroce.start("events", "-n", 3, "-D", 60) as follower:
        follower.await_line("following")
        began = time.time_ns()
        fpga.acked(WRITE_IMMEDIATE, 0, reth(6, BASE + 64) + struct.pack(">I", 0xCAFE) + b"write ")
        fpga.acked(SEND_IMMEDIATE, 1, struct.pack(">I", 2) + b"send ")
        for source in "192.0.2.99", "192.0.2.5":
            fpga.send(UD + SEND, 0, struct.pack(">II", 7, 0x55) + b"datagram", qp=0x102, source=source)
        lines = follower.finish().stdout
    assert daemon.status()["services"]["refused_requests"] == 1
    daemon.stop()

    assert (tmp_path / "events.jsonl").read_text() == lines
    assert (tmp_path / "payloads").read_bytes() == b"earlier write send datagram"
    events = [json.loads(line) for line in lines.splitlines()]
    assert all(began - 10**9 < event.pop("time_ns") < time.time_ns() + 10**9 for event in events)
    assert [list(event.values()) for event in events] == [
        [0x100, "192.0.2.2", "write", 0xCAFE, BASE + 64, RKEY, 6, 8],
        [0x100, "192.0.2.2", "send", 2, None, None, 5, 14],
        [0x102, "192.0.2.5", "send", None, None, None, 8, 19]]


def test_the_example_consumer_finds_the_data_and_outlives_a_restart(start, fpga, project, tmp_path):
    daemon = start(FILED)
    arguments = project / "app/examples/consumer.py", daemon.status()["event_ring"], tmp_path / "frames.bin", BASE
    with Program(sys.executable, ["timeout", "60"]).start(*arguments) as consumer:
        consumer.await_line("following")
        daemon.kill()
        start(FILED)
        fpga.acked(WRITE_IMMEDIATE, 0, reth(2, BASE + 100) + struct.pack(">I", 9) + b"\xab\xcd")
        assert consumer.stdout.readline() == "QP 0x100: immediate 9, 2 bytes abcd\n"


def test_what_is_lost_is_counted(start, tmp_path):
    qp = '[[qp]]\nnumber = 2\npeer = "192.0.2.2"\npeer_qp = 3\n'
    daemon = start(NAMED + qp + '[events]\nring_entries = 64\njson = "lines"\nrecord = "record"\nrecord_buffer = "64k"')
    daemon.ask("bench", "send", ADDRESS, "--peer-qp", 2, "--local-qp", 3, "-s", 1000, "-n", 20_000)
    status = daemon.status()["services"]
    daemon.stop()
    lines = [json.loads(line) for line in (tmp_path / "lines").read_text().splitlines()]
    overruns = [line["overrun"] for line in lines if "overrun" in line]
    assert len(lines) - len(overruns) + sum(overruns) == status["published_events"] == 20_000
    assert status["json_overruns"] > 0 and status["record_overruns"] > 0
    assert (tmp_path / "record").stat().st_size == 1000 * (20_000 - status["record_overruns"])
