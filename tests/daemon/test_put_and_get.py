"""`put`, `get` and `ls` as an operator uses them: in pipes, with timeouts, and in the log and the metrics."""
import os
import signal
import subprocess
import time

import pytest

from daemon import ADDRESS, NAMED, VETH, http_get

BINARY = {"stdin": None, "encoding": None, "errors": None}


def put(daemon, data, *options, status=0):
    return daemon.uroce("put", "-", ADDRESS, "scratch", *options, input=data, status=status, **BINARY)


def get(daemon, *options):
    return daemon.uroce("get", "-", ADDRESS, "scratch", *options, **BINARY).stdout


def test_get_returns_what_was_put_through_pipes(start):
    daemon = start(NAMED)
    for size in 1_000_003, 512 << 10, 0:
        data = os.urandom(size)
        assert put(daemon, data).stderr == b"" and get(daemon) == data
    put(daemon, b"head and tail", "--immediate", 1)
    put(daemon, b"HEAD", "--offset", 0)
    put(daemon, b"!", "--offset", 13)
    assert get(daemon) == b"HEAD and tail!" and get(daemon, "--offset", 9) == b"tail!"
    assert "ends at 14 bytes" in daemon.ask("get", os.devnull, ADDRESS, "scratch", "--offset", 15, status=1)["error"]
    daemon.uroce("put", "/proc/version", ADDRESS, "scratch")
    assert get(daemon).startswith(b"Linux version")
    assert b"the input is longer than" in put(daemon, bytes((4 << 20) + 1), status=1).stderr
    assert "leave out --json" in daemon.ask("get", "-", ADDRESS, "scratch", status=2)["error"]


def test_a_files_length_outlasts_kill_9(start):
    config = NAMED.replace('size = "4MiB"', 'size = "4MiB"\nfile = "scratch.bin"')
    daemon = start(config)
    put(daemon, b"kept")
    daemon.kill()
    assert get(start(config)) == b"kept"


def refusal_of_get(daemon):
    return daemon.ask("get", os.devnull, ADDRESS, "scratch", status=1)["error"]


def test_get_refuses_what_a_failed_put_left(start):
    daemon = start(NAMED)
    put(daemon, b"old")
    put(daemon, b"n" * ((4 << 20) + 1), status=1)
    assert "old and new data are mixed" in refusal_of_get(daemon)
    daemon.await_log('result="the peer left before its put had ended"')
    assert "unfinished" in daemon.uroce("ls", ADDRESS).stdout and "unfinished" in daemon.uroce("status").stdout
    put(daemon, b"a part", "--offset", 0)
    assert "old and new data are mixed" in refusal_of_get(daemon) and get(daemon, "--length", 8) == b"a partnn"
    put(daemon, b"whole")
    assert get(daemon) == b"whole"


def test_a_put_that_kill_9_cut_short_stays_unfinished(start):
    config = NAMED.replace('size = "4MiB"', 'size = "4MiB"\nfile = "scratch.bin"')
    daemon = start(config)
    put(daemon, b"old")
    with daemon.uroce.start("put", "-", ADDRESS, "scratch", "--timeout", "2s", stdin=subprocess.PIPE) as job:
        daemon.wait(lambda status: status["counts"]["region_connections"] == 1)
        assert not daemon.status()["regions"][0]["unfinished"]
        job.stdin.write("x" * 300_000)
        job.stdin.flush()
        daemon.wait(lambda status: status["regions"][0]["written_bytes"] > 3)
        daemon.kill()
        job.finish(status=1)
    daemon = start(config)
    assert "old and new data are mixed" in refusal_of_get(daemon)
    put(daemon, bytes(4 << 20))
    daemon.kill()
    assert get(start(config)) == bytes(4 << 20)


def test_a_put_and_its_length_outlast_a_reload_that_grows_the_file(start):
    config = NAMED.replace('size = "4MiB"', 'size = "4MiB"\nfile = "scratch.bin"')
    daemon = start(config)
    with daemon.uroce.start("put", "-", ADDRESS, "scratch", stdin=subprocess.PIPE) as job:
        job.stdin.write("x" * 300_000)
        job.stdin.flush()
        daemon.wait(lambda status: status["regions"][0]["unfinished"])
        assert daemon.reload(config.replace("4MiB", "5MiB")) is None
        job.finish()
    daemon.await_log('written=300000 result="ok"')
    put(daemon, bytes(5 << 20))
    daemon.kill()
    assert len(get(start(config.replace("4MiB", "6MiB")))) == 5 << 20


def test_a_pipe_that_stalls_keeps_the_connection(start):
    daemon, data = start(NAMED), os.urandom(3 << 20)
    put(daemon, data)
    with daemon.uroce.start("get", "-", ADDRESS, "scratch",
                            **BINARY | {"stdin": subprocess.DEVNULL}) as client:
        daemon.wait(lambda status: status["counts"]["region_connections"] == 1)
        before = daemon.status()["counters"]
        # The daemon probes each client every 2 s, and an lcore that waited for the pipe would not answer.
        time.sleep(2.5)
        after = daemon.status()["counters"]
        assert after["rx_packets"] > before["rx_packets"] and after["local_ack_timeout_err"] < 4
        assert client.finish().stdout == data


@pytest.mark.parametrize("command", [("put", __file__, ADDRESS, "scratch"), ("ls", ADDRESS),
                                     ("bench", "write", ADDRESS),
                                     ("bench", "nvme", ADDRESS)])
def test_a_timeout_ends_the_wait_for_a_peer(uroce, host, link_folder, command):
    error = uroce.inside(host)(*command, *VETH, "--timeout", "200ms", status=1).stderr
    assert "192.0.2.1 has not answered for 200 ms" in error


def test_a_long_timeout_outlasts_a_daemon_that_is_stopped(start):
    daemon = start(NAMED)
    with daemon.uroce.start("put", "-", ADDRESS, "scratch", "--timeout", 60, "--retries", 0,
                            stdin=subprocess.PIPE) as job:
        daemon.wait(lambda status: status["counts"]["region_connections"] == 1)
        daemon.process.send_signal(signal.SIGSTOP)
        job.stdin.write("x" * 300_000)
        time.sleep(0.6)  # two of the usual ACK timeouts
        daemon.process.send_signal(signal.SIGCONT)
        assert "wrote 300000 bytes" in job.finish().stdout


def test_ls_the_log_and_the_metrics_show_what_a_peer_reaches_and_did(start, host):
    daemon = start(NAMED + '[[region]]\nname = "secret"\nsize = 64\naccess = "read"\nallow = "192.0.2.77"')
    put(daemon, b"x" * 5000)
    get(daemon, "--length", 300)
    assert daemon.ask("ls", ADDRESS)["regions"] == [
        {"name": "scratch", "size": 4 << 20, "length": 5000, "unfinished": False, "access": ["read", "write"]}]
    assert "scratch" in daemon.uroce("ls", ADDRESS).stdout
    assert "no `allow`" in daemon.ask("ls", ADDRESS, "--address", "192.0.2.200/24", status=1)["error"]
    for counts in "read=0 written=5000", "read=300 written=0":
        daemon.await_log(f'access peer=192.0.2.2 service=region target="scratch" {counts} result="ok"')
    assert {'uroce_region_written_bytes_total{region="scratch"} 5000',
            'uroce_peer_read_bytes_total{peer="192.0.2.2"} 300',
            'uroce_region_read_bytes_total{region="secret"} 0'} <= set(http_get(host)[1].splitlines())
