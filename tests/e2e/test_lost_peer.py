"""A peer that is absent, refuses, or dies gives a message and exit 1, and leaves nothing behind."""
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.waiting import wait_until

SERVER = "192.0.2.1"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def stream_to_own_peer(uroce, operation, capture):
    """The client, and its peer's PID, once data is flowing."""
    client = uroce.start("bench", operation, "-D", 600, "--capture", capture)
    wait_until(lambda: capture.exists() and capture.stat().st_size > 200_000, "the stream")
    return client, int(Path(f"/proc/{client.pid}/task/{client.pid}/children").read_text())


def test_an_absent_peer(uroce, link_folder):
    assert "no answer from 192.0.2.1" in uroce("bench", "write", SERVER, status=1).stderr
    assert not list(link_folder.iterdir())


def test_a_peer_that_listens_elsewhere(uroce, link_folder):
    with uroce.start("bench", "serve", "-D", 120):
        assert "7000" in uroce("bench", "write", SERVER, "-p", 7000, status=1).stderr


def test_a_peer_killed_in_mid_stream_50_times(uroce, link_folder, tmp_path):
    def kill_one(seed):
        choose = random.Random(seed)
        capture = tmp_path / f"{seed}.pcap"
        client, peer = stream_to_own_peer(uroce, choose.choice(["write", "read", "send", "atomic"]), capture)
        with client:
            time.sleep(choose.uniform(0, 0.01))
            os.kill(peer, signal.SIGKILL)
            errors = client.finish(status=1).stderr
        capture.unlink()
        assert "peer" in errors.splitlines()[-1] and not is_running(peer)

    # Most of each try is spent asleep, waiting out the retries.
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(kill_one, range(50)))
    assert not list(link_folder.iterdir())


def test_a_killed_client_takes_its_own_peer_along(uroce, link_folder, tmp_path):
    client, peer = stream_to_own_peer(uroce, "write", tmp_path / "run.pcap")
    with client:
        client.kill()
    wait_until(lambda: not is_running(peer), "the peer to leave")
    assert not list(link_folder.iterdir())


@pytest.mark.parametrize("victim", ["client", "server"])
def test_either_end_may_be_killed_and_come_back(uroce, link_folder, tmp_path, victim):
    capture = tmp_path / "run.pcap"
    with uroce.start("bench", "write", SERVER, "-D", 600, "--capture", capture) as client, \
            uroce.start("bench", "serve", "-D", 600) as server:
        wait_until(lambda: capture.exists() and capture.stat().st_size > 200_000, "the stream")
        if victim == "client":
            client.kill()
            client.finish(status=-signal.SIGKILL)
            uroce("bench", "read", SERVER, "-n", 10, "--verify")
        else:
            server.kill()
            client.finish(status=1)
            with uroce.start("bench", "serve", "-D", 600):
                uroce("bench", "read", SERVER, "-n", 10, "--verify")
