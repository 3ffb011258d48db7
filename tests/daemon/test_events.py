"""Receive completions, as local programs see them."""
import json
import os
import signal
import struct
import sys
import time

import pytest

from daemon import ADDRESS, FILED, FIXED, NAMED
from fpga import BASE, RKEY, SEND, SEND_IMMEDIATE, UD, WRITE_IMMEDIATE, reth
from support.program import Program
from support.waiting import wait_until
from test_regions import on_small_disk

DATAGRAMS = '[[qp]]\nnumber = 0x102\ntype = "ud"\npeer = "192.0.2.0/29"\nqkey = 7\n'
FILES = '[events]\njson = "lines"\nrecord = "record"\n'


def write_immediate(data, immediate):
    return reth(len(data)) + struct.pack(">I", immediate) + data


def recorded(folder, count, suffix=""):
    """Each event's immediate and payload, once there are so many."""
    lines = folder / f"lines{suffix}"
    wait_until(lambda: lines.exists() and lines.read_text().count("\n") >= count, "the events")
    events, record = map(json.loads, lines.read_text().splitlines()), (folder / f"record{suffix}").read_bytes()
    return [(event["immediate"], record[event["record_offset"]:][:event["length"]]) for event in events]


def start_consumer(project, daemon, *more):
    arguments = daemon.status()["event_ring"], daemon.folder / "frames.bin", BASE, *more
    consumer = Program(sys.executable).start(project / "app/examples/consumer.py", *arguments)
    consumer.await_line("following")
    return consumer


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


def test_writes_to_one_address_in_one_burst_are_each_recorded(start, fpga, tmp_path):
    daemon, messages = start(FIXED + FILES), [(psn, bytes([psn]) * (psn * 60)) for psn in range(16)]
    frames = [fpga.frame(WRITE_IMMEDIATE, psn, write_immediate(data, psn)) for psn, data in messages]
    daemon.process.send_signal(signal.SIGSTOP)
    for frame in frames:
        fpga.socket.send(frame)
    daemon.process.send_signal(signal.SIGCONT)
    assert recorded(tmp_path, 16) == messages


def test_on_a_full_disk_no_event_names_a_missing_payload(start, tmp_path):
    daemon = start(NAMED + FILES.replace('"record"', '"small/record"'), on_small_disk(tmp_path / "small"))
    for immediate, size in enumerate([600_000, 600_000, 1000]):
        (tmp_path / "in").write_bytes(bytes([immediate]) * size)
        daemon.ask("put", tmp_path / "in", ADDRESS, "scratch", "--immediate", immediate)
        wait_until(lambda: (tmp_path / "lines").read_text().count("\n") > immediate, "the event")
    offsets = [json.loads(line)["record_offset"] for line in (tmp_path / "lines").read_text().splitlines()]
    assert offsets == [0, None, 600_000] and daemon.status()["services"]["record_overruns"] == 1
    with open(f"/proc/{daemon.process.pid}/root{tmp_path}/small/record", "rb") as record:
        assert record.read() == bytes(600_000) + b"\2" * 1000


@pytest.mark.parametrize("way", ["move", "move, and a refused reload", "copy and truncate", "remove"])
def test_events_go_on_after_rotation(start, fpga, tmp_path, way):
    daemon = start(FIXED + FILES)
    fpga.acked(WRITE_IMMEDIATE, 0, write_immediate(b"before", 1))
    if not way.startswith("move"):
        recorded(tmp_path, 1)
    for file in tmp_path / "lines", tmp_path / "record":
        if way.startswith("move"):
            file.rename(f"{file}.1")
        else:
            os.unlink(file) if way == "remove" else os.truncate(file, 0)
    if way.startswith("move"):
        daemon.reload(FIXED + FILES + "unknown = 1" * ("refused" in way))
        assert recorded(tmp_path, 1, ".1") == [(1, b"before")]
    fpga.acked(WRITE_IMMEDIATE, 1, write_immediate(b"after", 2))
    assert recorded(tmp_path, 1) == [(2, b"after")]


@pytest.mark.parametrize("has_record", [False, True])
def test_the_example_consumer_shows_no_later_messages_bytes(start, fpga, project, tmp_path, has_record):
    daemon = start(FILED + FILES * has_record)
    with start_consumer(project, daemon, *[tmp_path / "record"] * has_record) as consumer:
        consumer.send_signal(signal.SIGSTOP)
        for psn in range(2):
            fpga.acked(WRITE_IMMEDIATE, psn, write_immediate(bytes([psn]) * 100, psn))
        consumer.send_signal(signal.SIGCONT)
        assert ("00" * 16 if has_record else "overwritten") in consumer.stdout.readline()
        assert consumer.stdout.readline() == f"QP 0x100: immediate 1, 100 bytes {'01' * 16}\n"


def test_readers_follow_a_restart_with_another_ring(start, fpga, project):
    daemon = start(FILED)
    with start_consumer(project, daemon) as consumer, daemon.uroce.start("events", "-n", 1, "-D", 60) as follower:
        follower.await_line("following")
        daemon.stop()
        start(FILED + "[events]\nring_entries = 64")
        fpga.acked(WRITE_IMMEDIATE, 0, write_immediate(b"\xab", 9))
        assert consumer.stdout.readline() == "QP 0x100: immediate 9, 1 bytes ab\n"
        assert json.loads(follower.finish().stdout)["immediate"] == 9
