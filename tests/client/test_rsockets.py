"""librdmacm's own rsocket programs, and its preload."""
import os
import re
from pathlib import Path

import pytest

from support.waiting import wait_until

SIZES = "-C 20 -I 2 -S 70000"


def with_preload(command):
    preload = next(Path("/usr/lib").glob("*/rsocket/librspreload.so"))
    return ["sh", "-c", f"LD_PRELOAD=$LD_PRELOAD:{preload} exec {command}"]


@pytest.mark.parametrize("command, address", [
    ("rstream -T v", "127.0.0.1"), ("rstream -T v -T b -B 3000 -k 1", "192.0.2.1"),
    ("rstream -T v -T a -T r", "192.0.2.1"), ("riostream -T v", "192.0.2.1"), ("riostream -T b", "127.0.0.1")])
def test_streams(jobs, command, address):
    for end in jobs.pair(f"{command} {SIZES}", f"{command} {SIZES} -s {address}"):
        assert re.search("^custom +68k", end.stdout, re.MULTILINE) and "fail" not in end.stdout and not end.stderr
        assert end.counters["rx_bytes"] > 40 * 70000


def test_rcopy(jobs, tmp_path):
    (tmp_path / "from").write_bytes(os.urandom(3_000_000))
    with jobs.start("rcopy"):
        job = jobs.call(["rcopy", tmp_path / "from", f"192.0.2.1:{tmp_path}/to"])
    assert (tmp_path / "to").read_bytes() == (tmp_path / "from").read_bytes()
    assert job.counters["tx_bytes"] > 3_000_000


def test_udpong(jobs, one_host):
    with jobs.start("udpong -b 192.0.2.1"):
        wait_until(lambda: ":7174" in one_host.run("ss", "-uln").stdout, "the server")
        job = jobs.run("udpong -s 192.0.2.1 -C 200 -S 1000 -T e")
    assert re.search("^custom +1000 +400 ", job.stdout, re.MULTILINE)
    assert job.counters["rx_bytes"] > 190 * 1000


@pytest.mark.parametrize("mode", ["s", "f"])
def test_the_preload_turns_sockets_into_rsockets(jobs, monkeypatch, mode):
    if mode == "f":
        monkeypatch.setenv("RDMAV_FORK_SAFE", "1")
    command = f"rstream -T {mode} -T v -T b {SIZES}"
    for end in jobs.pair(with_preload(command), with_preload(f"{command} -s 192.0.2.1")):
        assert "fail" not in end.stdout and end.counters["rx_bytes"] > 40 * 70000
