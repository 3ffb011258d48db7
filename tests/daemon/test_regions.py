"""Regions by name, their files, and who may reach them."""
import os
import signal
import struct

import pytest

from daemon import ADDRESS, FILED, NAMED, on_small_disk
from fpga import ACCESS_NAK, BASE, FLUSH, WRITE, reth

IN_FILE = NAMED.replace('size = "4MiB"', 'size = "4MiB"\nfile = "scratch.bin"')


@pytest.fixture
def data(tmp_path):
    (tmp_path / "in").write_bytes(os.urandom(3_000_001))
    return tmp_path / "in"


def test_put_then_get_under_loss(start, data, tmp_path):
    daemon, lossy = start(NAMED), ("--impair", "loss=0.02,seed=1", "--offset", "1k")
    result = daemon.ask("put", data, ADDRESS, "scratch", *lossy)
    assert (result["bytes"], result["durable"]) == (3_000_001, False) and result["retransmitted_packets"] > 0
    daemon.ask("get", tmp_path / "out", ADDRESS, "scratch", *lossy)
    assert (tmp_path / "out").read_bytes() == data.read_bytes()
    daemon.ask("get", tmp_path / "out", ADDRESS, "scratch", *lossy, "--length", "all")
    assert (tmp_path / "out").read_bytes() == data.read_bytes().ljust((4 << 20) - 1024, b"\0")


def test_a_file_is_preallocated_shared_and_flushed(start, data, tmp_path):
    daemon, file = start(IN_FILE), tmp_path / "scratch.bin"
    assert file.stat().st_blocks * 512 >= file.stat().st_size == 4 << 20
    assert daemon.ask("put", data, ADDRESS, "scratch")["durable"]
    assert file.read_bytes().startswith(data.read_bytes())
    with open(file, "r+b") as local:
        local.write(b"local")
    daemon.ask("get", tmp_path / "out", ADDRESS, "scratch", "--length", 5)
    assert (tmp_path / "out").read_bytes() == b"local"


def test_kill_9_loses_no_acknowledged_write_and_needs_no_clean_up(start, fpga, tmp_path):
    file = tmp_path / "frames.bin"
    file.write_bytes(b"\x55" * 100_000)
    daemon = start(FILED)
    fpga.write(0, b"flushed ")
    assert fpga.acked(FLUSH, 1, struct.pack(">I", 2) + reth(8)).opcode == 0x10
    fpga.write(2, b"and not", BASE + 8)
    daemon.kill()
    start(FILED)
    assert fpga.read(0, 15) == b"flushed and not"
    assert file.read_bytes() == b"flushed and not".ljust(100_000, b"\x55")


def test_a_truncated_file_withdraws_its_region_until_a_reload(start, fpga, tmp_path):
    daemon = start(FILED)
    os.truncate(tmp_path / "frames.bin", 0)
    fpga.send(WRITE, 0, reth(1) + b"x")
    daemon.await_log('region "frames" is withdrawn')
    assert fpga.ask(WRITE, 0, reth(1) + b"x").syndrome == ACCESS_NAK  # and no ACK came before it
    assert daemon.reload(FILED) is None
    fpga.write(0, b"z")
    assert (tmp_path / "frames.bin").read_bytes()[:1] == b"z"


@pytest.mark.parametrize("command, harm", [
    ("get", lambda file: os.truncate(file, 0)), ("put", lambda file: os.truncate(file, 4100)), ("put", os.unlink)])
def test_no_copy_succeeds_with_a_damaged_file(start, tmp_path, command, harm):
    daemon, local = start(IN_FILE), tmp_path / "local"
    local.write_bytes(b"x" * 5000)
    harm(tmp_path / "scratch.bin")
    daemon.ask(command, local, ADDRESS, "scratch", *(["--length", 5000] if command == "get" else []), status=1)
    assert local.read_bytes() == b"x" * 5000
    assert daemon.reload(IN_FILE) is None
    assert daemon.ask("put", local, ADDRESS, "scratch")["durable"]


def test_a_reload_mends_a_short_file_and_does_not_split_a_copy(start, data, tmp_path):
    daemon = start(IN_FILE)
    os.truncate(tmp_path / "scratch.bin", 0)
    assert daemon.reload(IN_FILE) is None and (tmp_path / "scratch.bin").stat().st_size == 4 << 20
    with daemon.uroce.start("put", data, ADDRESS, "scratch", "--impair", "delay=100ms") as client:
        daemon.wait(lambda status: status["counts"]["region_connections"] == 1)
        client.send_signal(signal.SIGSTOP)
        assert daemon.reload(IN_FILE.replace("scratch.bin", "other.bin")) is None
        assert daemon.status()["counts"]["region_connections"] == 0
        client.send_signal(signal.SIGCONT)
        client.finish(status=1)


def test_put_with_an_immediate_is_one_event(start, data, tmp_path):
    daemon = start(NAMED + '[events]\nrecord = "payloads"')
    daemon.ask("put", data, ADDRESS, "scratch", "--immediate", 1)
    assert daemon.status()["services"]["published_events"] == 1
    daemon.stop()
    assert (tmp_path / "payloads").read_bytes() == data.read_bytes()


def test_a_full_disk_is_an_error_at_the_start(uroced, host, link_folder, tmp_path):
    (tmp_path / "uroced.toml").write_text(IN_FILE.replace("scratch.bin", "small/scratch.bin"))
    result = host.run(*on_small_disk(tmp_path / "small"), uroced.path, "-c", tmp_path / "uroced.toml", check=False)
    assert result.returncode == 1 and "uroced.toml:4" in result.stderr and "No space left" in result.stderr


def test_a_full_disk_under_the_record_file_is_counted(start, data, tmp_path):
    daemon = start(NAMED + '[events]\nrecord = "small/payloads"', on_small_disk(tmp_path / "small"))
    daemon.ask("put", data, ADDRESS, "scratch", "--immediate", 1)
    daemon.wait(lambda status: status["services"]["write_errors"] > 0)
    daemon.await_log("No space left")


def test_nothing_is_reachable_unless_the_file_says_so(start, data):
    daemon = start(NAMED.partition("allow")[0])
    assert "refused" in daemon.ask("put", data, ADDRESS, "scratch", status=1)["error"]
    assert "refused" in daemon.ask("bench", "write", ADDRESS, status=1)["error"]
    assert daemon.status()["counts"]["qps"] == 0


def test_allow_lists_keep_others_out(start, data):
    daemon, stranger = start(NAMED + '[listener]\nallow = "192.0.2.0/29"'), ("--address", "192.0.2.200/24")
    for arguments in ("scratch", *stranger), ("scratch", "--address", "192.0.2.9/24"), ("other",):
        assert "no such region, or its `allow`" in daemon.ask("put", data, ADDRESS, *arguments, status=1)["error"]
    assert "does not allow this address" in daemon.ask("bench", "write", ADDRESS, *stranger, status=1)["error"]
    assert daemon.status()["services"]["refused_requests"] == 4
    daemon.await_log('access peer=192.0.2.200 service=region target="scratch" read=0 written=0 result="refused: ')


def test_limits_bound_what_a_peer_holds(start):
    daemon = start(NAMED + '[limits]\nqps_per_peer = 4\nmemory_per_peer = "8MiB"')
    assert "qps_per_peer = 4" in daemon.ask("bench", "write", ADDRESS, "-q", 4, status=1)["error"]
    assert "memory_per_peer = 8 MiB" in daemon.ask("bench", "write", ADDRESS, "-s", "16M", status=1)["error"]
    assert daemon.ask("bench", "write", ADDRESS, "-q", 3, "-n", 10, "-s", "4k", "--verify")["verified"]
    daemon.wait(lambda status: status["peers"] == [])


def test_a_copy_that_cannot_work_changes_nothing(start, data, tmp_path):
    daemon = start(NAMED.replace('["read", "write"]', '"write"'))
    assert "do not fit" in daemon.ask("put", data, ADDRESS, "scratch", "--offset", "2M", status=1)["error"]
    assert "no file" in daemon.ask("put", data, ADDRESS, "scratch", "--flush", status=1)["error"]
    assert "No such file" in daemon.ask("put", tmp_path / "none", ADDRESS, "scratch", status=2)["error"]
    assert "REGION" in daemon.ask("put", data, ADDRESS, status=2)["error"]
    before = data.read_bytes()
    assert '"read"' in daemon.ask("get", data, ADDRESS, "scratch", status=1)["error"]
    assert data.read_bytes() == before and not list(tmp_path.glob("*.part"))
    assert daemon.status()["counters"]["rx_write_requests"] == 0
