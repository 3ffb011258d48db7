"""`uroce traffic` as a command, on the simulated fabric."""
import json
import os
import signal
import time

import pytest

PAIR = '[[flow]]\nfrom = "h0"\nto = "h1"\nsize = "4k"\n'


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="test.toml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name
    return write_file


def test_a_threshold_sets_the_exit_status(uroce, write):
    path = write(PAIR + 'count = 500\n[[threshold]]\nmetric = "goodput_gbps"\nmin = 50\n')
    assert "passed" in uroce("traffic", path).stdout
    report = json.loads(uroce("traffic", path, "--json", "--sweep", "fabric.rate=100G,10G", "--set", "fabric.hosts=2",
                              status=1).stdout)
    assert [threshold["passed"] for threshold in report["thresholds"]] == [True, False]
    assert report["format_version"] == 1 and report["variants"][1]["settings"]["fabric"]["rate"] == "10G"
    for key in "flows", "utilisation", "fairness", "dropped_packets", "pause_frames", "cnps":
        assert report[key] is not None and report[key] == report["variants"][0][key]


def test_an_error_in_the_last_run_comes_before_any_traffic(uroce, write, tmp_path):
    capture = tmp_path / "link.pcap"
    path = write(f'fabric = {{hosts = 2, link = [{{name = "h0-s0", capture = "{capture}"}}]}}\n'
                 + PAIR + 'count = 1\n[sweep]\nflow.depth = [1, 0]\n')
    assert f'{path}:8: "depth" in [[flow]]' in json.loads(uroce("traffic", path, "--json", status=2).stdout)["error"]
    assert not capture.exists()
    uroce("traffic", path, "--set", "flow.depth=1")
    assert "WRITE Only" in uroce("decode", capture).stdout


def test_a_capture_replaces_nothing_but_a_capture(uroce, write):
    notes = write("keep me", "notes.txt")
    path = write(f'fabric = {{hosts = 2, link = [{{name = "h0-s0", capture = "{notes}"}}]}}\n' + PAIR + "count = 1\n")
    assert "exists and is no capture" in uroce("traffic", path, status=2).stderr
    assert notes.read_text() == "keep me"


@pytest.mark.parametrize("kind, text", [
    ("too_short", 'duration = "800us"\nwarmup = "600us"\n[[flow]]\nsize = "4M"'),
    ("stopped", 'duration = "2ms"\nfabric = {hosts = 2, link = [{name = "h0-s0", fail_at = "300us"}]}\n[[flow]]'),
    ("fault_not_applied", '[[flow]]\ncount = 1\n[[fault]]\naction = "drop"\npacket = 9000'),
])
def test_figures_that_could_mislead_get_a_remark(uroce, write, kind, text):
    report = json.loads(uroce("traffic", write(text), "--json").stdout)
    assert [remark["kind"] for remark in report["remarks"]] == [kind]


def test_a_size_file_is_found_beside_its_scenario(uroce, write):
    write("Bytes;Share\r\n100;50,0%\r\n300;50,0%\r\n300;100,0%\r\n", "sizes.csv")
    path = write('[[flow]]\nsize_file = "sizes.csv"\ncount = 1000\n')
    assert json.loads(uroce("traffic", path, "--json").stdout)["bytes"] == pytest.approx(200_000, rel=0.05)


def test_a_run_too_large_for_memory_is_refused(uroce, write):
    path = write('[[flow]]\nsize = "1G"\ndepth = 8192\nverify = true\ncount = 1\n')
    assert "more than half of this machine's memory" in uroce("traffic", path, status=2).stderr


def test_names_stay_text(uroce, write):
    path = write('description = "\\u001b[2J"\n' + PAIR + 'count = 1\nname = "<script>\\u001b[31m{}\\n"\n')
    output = uroce("traffic", path).stdout
    assert "<script>?[31m{}?" in output and "\x1b" not in output
    assert json.loads(uroce("traffic", path, "--json").stdout)["flows"][0]["name"] == "<script>\x1b[31m{}\n"


def test_ctrl_c_gives_a_partial_report(uroce, write, tmp_path):
    capture = tmp_path / "link.pcap"
    path = write(f'duration = "60s"\nfabric = {{hosts = 2, link = [{{name = "h0-s0", capture = "{capture}"}}]}}\n'
                 f'[[flow]]\nsize = 8\ndepth = 1\n[sweep]\nseed = {list(range(1, os.cpu_count() + 2))}\n')
    first = tmp_path / "link-seed=1.pcap"
    with uroce.start("traffic", path, "--json") as running:
        while running.poll() is None and not (first.exists() and first.stat().st_size > 100_000):
            time.sleep(0.01)
        running.send_signal(signal.SIGINT)
        report = json.loads(running.finish(status=1).stdout)
    # Each core has begun a run, and the last run was never begun.
    assert report["partial"] and not report["ok"] and 1 <= len(report["variants"]) <= os.cpu_count()
    assert report["messages"] > 100 and report["latency_us"]["p50"] == pytest.approx(4.7, abs=0.1)
