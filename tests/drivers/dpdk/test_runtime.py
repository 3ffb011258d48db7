"""Starting EAL, and devices that are neither memif links nor interfaces."""
import os
import re
import time
from pathlib import Path


def test_pins_every_thread_and_leaves_no_files(start, tmp_path, monkeypatch):
    # Where EAL would put its folder, for root and for others.
    monkeypatch.setenv("RUNTIME_DIRECTORY", str(tmp_path))
    cpu = max(os.sched_getaffinity(0))
    peer = start(cpu=cpu)
    peer.ask()
    threads = os.listdir(f"/proc/{peer.process.pid}/task")
    assert [os.sched_getaffinity(int(thread)) for thread in threads] == [{cpu}] * len(threads)
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{peer.process.pid}/status").read_text())
    assert int(peak[1]) < 256 * 1024
    peer.finish()
    assert list(tmp_path.iterdir()) == []


def test_counts_true_nanoseconds(start):
    peer = start()
    peer.ask()

    def reading():
        return time.monotonic_ns(), peer.ask().now, time.monotonic_ns()

    # The bounds come from the readings themselves, so a slow machine only widens them.
    before_first, first, after_first = reading()
    time.sleep(0.3)
    before_second, second, after_second = reading()
    assert (before_second - after_first) * 0.999 <= second - first <= (after_second - before_first) * 1.001


def test_explains_bad_settings(start):
    assert "cannot run on CPU 4000" in start(cpu=4000).refusal(2)
    assert "check --eal" in start("memif", "--no-such-option").refusal(2)
    assert "check --eal" in start("memif", "stray").refusal(2)
    assert "cannot create the DPDK device net_nothing0" in start("vdev:net_nothing0").refusal(1)


def test_prints_the_log_only_on_request(start):
    _, errors = start("memif", "--log-level=lib.eal:info").process.communicate(timeout=30)
    assert "EAL: " in errors


def test_carries_frames_over_any_virtual_device(start):
    peer = start("vdev:net_ring0")  # it receives what it sends
    peer.ask("stream 5000")
    state = peer.wait(lambda state: state.received == 5000)
    assert (state.corrupt, state.gaps, state.discarded) == (0, 0, 0)
    peer.finish()


def test_passes_on_only_the_first_segment_of_a_chained_frame(start, tmp_path):
    frame = bytes(range(250)) * 36
    header = bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000")
    (tmp_path / "in.pcap").write_bytes(header + bytes(8) + len(frame).to_bytes(4, "little") * 2 + frame)
    peer = start(f"vdev:net_pcap0,rx_pcap={tmp_path}/in.pcap")
    (received,) = map(bytes.fromhex, peer.wait(lambda state: state.frames).frames)
    assert 4210 < len(received) < len(frame) and frame.startswith(received)
    peer.finish()
