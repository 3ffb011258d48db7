"""Reloading, stopping, and watching a daemon."""
import json
import os
import signal
import subprocess

import pytest

import icrc
import tshark
from daemon import ADDRESS, FIXED, NAMED, http_get
from fpga import ACCESS_NAK, WRITE, reth


@pytest.fixture(scope="session")
def promtool(project):
    return subprocess.check_output([project / "scripts/support/fetch-promtool"], text=True).strip()


def endless_bench(daemon):
    client = daemon.uroce.start("bench", "write", ADDRESS, "-D", 300, "--verify", "--rate", "50M", "-s", "4k", "--json")
    daemon.wait(lambda status: status["counters"]["rx_write_requests"] > 10)
    return client


def test_a_reload_keeps_contents_and_psns_and_applies_changes(start, fpga):
    daemon = start()
    fpga.write(0, b"kept")
    second = '[[qp]]\nnumber = 0x101\npeer = "192.0.2.2"\npeer_qp = 0x701\nregions = "frames"'
    assert daemon.reload(FIXED.replace('"write", "atomic"', "") + second) is None
    assert fpga.read(1, 4) == fpga.read(0, 4, qp=0x101) == b"kept"
    assert fpga.ask(WRITE, 2, reth(1) + b"x").syndrome == ACCESS_NAK
    assert daemon.reload(FIXED) is None
    assert [qp["number"] for qp in daemon.status()["qps"]] == [0x100]


def test_a_bad_reload_keeps_the_old_settings(start, fpga):
    daemon = start()
    for psn, (old, new, words) in enumerate([
            ("rkey =", "rkye =", "uroced.toml:9"), ("veth0", "veth1", "takes a restart"), ("1024", "4096", "1500"),
            ("64KiB", "1MiB", "would lose its contents"), ("rkey =", 'file = "f"\nrkey =', "would lose its contents"),
            ("[[qp]]", '[[region]]\nname = "b"\nfile = "no/f"\naccess = "read"\n[[qp]]', "No such file")]):
        assert words in daemon.reload(FIXED.replace(old, new))
        daemon.await_log(words)
        fpga.write(psn, b"still")


def test_a_reload_keeps_a_live_connection_while_it_is_allowed(start):
    daemon = start(NAMED)
    with endless_bench(daemon) as client:
        key = daemon.status()["regions"][0]["rkey"]
        assert daemon.reload(NAMED + "port = 9000\n[limits]\nqps = 1") is None
        assert daemon.status()["regions"][0]["rkey"] == key
        client.send_signal(signal.SIGINT)
        assert json.loads(client.finish().stdout)["verified"]
    assert daemon.reload(NAMED) is None
    with daemon.uroce.start("bench", "write", ADDRESS, "-D", 300, "--rate", "1M") as client:
        daemon.wait(lambda status: status["counts"]["qps"] == 2)
        assert daemon.reload(NAMED.replace("192.0.2.0/25", "198.51.100.0/24")) is None
        client.finish(status=1)


def test_sigterm_disconnects_peers_and_removes_the_socket(start, link_folder):
    daemon = start(NAMED)
    with endless_bench(daemon) as client:
        daemon.stop()
        assert "closed" in json.loads(client.finish(status=1).stdout)["error"]
    assert not list(link_folder.glob("*.sock"))
    assert "cannot reach uroced" in daemon.ask("status", "--socket", link_folder / "uroced.sock", status=1)["error"]


def test_the_socket_is_its_owners_and_cannot_be_taken_over(start, uroced, host, link_folder):
    daemon = start()
    assert (link_folder / "uroced.sock").stat().st_mode & 0o777 == 0o600
    assert "another uroced" in uroced.inside(host)("--config", daemon.config, status=1).stderr
    assert daemon.status()["pid"] == daemon.process.pid


def test_status_and_top_show_the_work(start):
    daemon = start(NAMED)
    with endless_bench(daemon):
        shown = daemon.uroce("status").stdout
        assert all(words in shown for words in ["memif:default is up", "scratch", "192.0.2.2", "rx_write_requests"])
        rates = daemon.ask("top", "--interval", 0.5)
        assert rates["counters"]["rx_bytes"] > 0 and rates["qps"][0]["packets_per_second"] > 0
        assert daemon.uroce("top", "-n", 2, "--interval", 0.1).stdout.count("frames/s") == 4


def test_capture_to_a_file_and_to_a_pipe_at_once(start, fpga, tmp_path):
    daemon, (reader, writer) = start(), os.pipe()
    with daemon.uroce.start("capture", tmp_path / "file.pcap", "-D", 60, "--json") as to_file, \
            daemon.uroce.start("capture", "-", "-D", 60, stdout=writer) as to_pipe:
        os.close(writer)
        to_file.await_line("capturing")
        to_pipe.await_line("capturing")
        fpga.write(0, b"seen")
        with open(reader, "rb") as pipe:  # the frames come while the capture runs
            (tmp_path / "pipe.pcap").write_bytes(pipe.read(24 + 16 + 78 + 16 + 62))
        fpga.write(1, b"more")
        to_pipe.finish()
        to_file.send_signal(signal.SIGINT)
        assert json.loads(to_file.finish().stdout) == {"ok": True, "frames": 4, "missed": 0}
    for name, pairs in ("pipe.pcap", 1), ("file.pcap", 2):
        assert icrc.verdicts(tmp_path / name) == [True, True] * pairs
        opcodes = [frame["infiniband.bth.opcode"] for frame in tshark.fields(tmp_path / name, "infiniband.bth.opcode")]
        assert opcodes == ["10", "17"] * pairs


def test_capture_to_standard_output_appends_if_the_shell_does(start, tmp_path):
    (tmp_path / "both").write_bytes(b"earlier\n")
    with open(tmp_path / "both", "a") as log:
        start().uroce("capture", "-", "-D", 0.1, stdout=log)
    assert (tmp_path / "both").read_bytes().startswith(b"earlier\n\x4d\x3c\xb2\xa1")


def test_promtool_accepts_the_metrics_and_they_are_on_loopback(start, fpga, host, promtool):
    start()
    fpga.write(0, b"a")
    fpga.ask(WRITE, 5, reth(0))
    code, metrics = http_get(host)
    assert code == 200
    assert subprocess.run([promtool, "check", "metrics"], input=metrics, text=True).returncode == 0
    assert {"uroce_rx_write_requests_total 1", "uroce_out_of_sequence_total 1", "uroce_np_cnp_sent_total 0",
            'uroce_dropped_frames_total{reason="psn_gap"} 1'} <= set(metrics.splitlines())
    assert host.run("ss", "-Hltn").stdout.split()[3::5] == ["127.0.0.1:9479"]
    assert http_get(host, b"GET / HTTP/1.1\r\n\r\n")[0] == 404
