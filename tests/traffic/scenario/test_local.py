"""`uroce traffic --local`: a process for each host."""
import csv
import json
import os
import signal

import pytest

from processes import await_end, await_traffic, children_of, reported

pytestmark = pytest.mark.usefixtures("link_folder")
FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"


@pytest.fixture
def scenario(tmp_path):
    def write(text):
        (tmp_path / "test.toml").write_text(text)
        return tmp_path / "test.toml"
    return write


def test_two_hosts_are_joined_directly_for_each_run(uroce, scenario, link_folder):
    file = scenario('[[flow]]\noperation = "write, read, send, atomic"\ncount = 200\nverify = true\n'
                    '[sweep]\nendpoint.congestion = ["none", "dcqcn"]')
    report = json.loads(uroce("traffic", file, "--local", "--json").stdout)
    assert (report["medium"], report["simulated"], report["partial"]) == ("local processes", False, False)
    assert [(run["messages"], run["verified"]) for run in report["variants"]] == [(200, True)] * 2
    assert report["dropped_packets"] is None
    assert all(host["cpu_seconds"] > 0 for host in report["hosts"])
    assert not list(link_folder.iterdir())


def test_the_fabric_runs_between_them_with_its_loss(uroce, scenario):
    file = scenario('preflight = true\n[fabric]\nhosts = 3\nloss = "2%"\n'
                    '[[flow]]\nto = "h0"\ncount = 50\nverify = true\nrecovery = "selective"\n'
                    '[[collective]]\noperation = "all-reduce"\nsize = "12k"\niterations = 3')
    report = json.loads(uroce("traffic", file, "--local", "--json").stdout)
    assert report["verified"] and report["dropped_packets"] > 0 and report["retransmitted_packets"] > 0
    assert (report["groups"][0]["messages"], report["groups"][1]["iterations"]) == (100, 3)
    assert report["preflight_passed"] and len(report["preflight"]) == 6


@pytest.mark.parametrize("keys", ['transport = "mrc"', 'congestion = "hpcc"', 'congestion = "timely"'])
def test_random_messages_are_right_and_each_has_a_row(uroce, scenario, tmp_path, keys):
    file = scenario('fabric = {hosts = 3, rate = "1Gbps"}\n'
                    f'[[flow]]\npattern = "random"\nload = "20%"\nsize = "1..40k"\ncount = 30\nverify = true\n{keys}')
    report = json.loads(uroce("traffic", file, "--local", "--json", "--messages", tmp_path / "rows.csv").stdout)
    with open(tmp_path / "rows.csv", newline="") as text:
        rows = list(csv.DictReader(text))
    assert report["verified"] and len(rows) == report["messages"] == 90
    assert sum(int(row["bytes"]) for row in rows) == report["bytes"]
    assert max(float(row["slowdown"]) for row in rows) >= report["slowdown"]["p50"] >= 1


def test_large_messages_show_no_more_than_the_fabric_carries(uroce, scenario):
    file = scenario('[fabric]\nhosts = 3\nrate = "100Mbps"\n[[flow]]\nto = "h0"\nsize = "256k"\nqps = 2\ncount = 4')
    report = json.loads(uroce("traffic", file, "--local", "--json").stdout)
    for subject in report, *report["flows"]:
        assert 0 < max(subject["series"]["goodput_gbps"]) <= 0.1 and subject["goodput_gbps"] <= 0.1


def test_a_simulated_preflight_probes_each_class_both_ways(uroce, scenario):
    file = scenario('[fabric]\nhosts = 2\nipv6 = true\n[[flow]]\ncount = 1\ncopies = 2\n'
                    '[[flow]]\ncount = 1\ndscp = 46\necn = "off"\nmtu = 1024')
    paths = json.loads(uroce("traffic", file, "--preflight", "--json").stdout)["preflight"]
    assert [tuple(path.values()) for path in paths] == [
        (*pair, dscp, dscp, ecn, ecn, mtu, mtu, None)
        for dscp, ecn, mtu in [(26, "ect0", 4096), (46, "off", 1024)] for pair in [("h0", "h1"), ("h1", "h0")]]


@pytest.fixture
def endless(uroce, scenario, tmp_path):
    """Three hosts in the midst of a run, and their processes."""
    capture = tmp_path / "h0.pcap"
    file = scenario(f'duration = "60s"\n[fabric]\nhosts = 3\n[[fabric.link]]\nname = "h0-s0"\ncapture = "{capture}"\n'
                    '[[flow]]\nto = "h0"\nrate = "20Mbps"\nsize = "4k"')
    with uroce.start("traffic", file, "--local", "--json", start_new_session=True) as run:
        await_traffic(capture)
        hosts = children_of(run.pid)
        yield run, hosts
        await_end(hosts)


def test_ctrl_c_gives_a_partial_report(endless):
    run, _ = endless
    os.killpg(run.pid, signal.SIGINT)
    report = json.loads(run.finish(1).stdout)
    assert (report["partial"], report["error"], reported(report)) == (True, None, [True] * 3)
    assert report["messages"] > 0


@pytest.mark.parametrize("how, cause", [(signal.SIGKILL, "Killed"), *[(signal.SIGSTOP, "silent")] * FULL])
def test_a_host_that_dies_is_named_and_the_others_report(endless, how, cause):
    run, hosts = endless
    os.kill(hosts[2], how)
    report = json.loads(run.finish(1).stdout)
    assert (report["partial"], reported(report)) == (True, [True, True, False])
    assert report["error"].startswith("h2: ") and cause in report["error"]
    assert report["flows"][1]["messages"] is None and report["flows"][0]["messages"] is not None


def test_no_host_outlives_the_program(endless):
    run, hosts = endless
    run.kill()
    assert len(hosts) == 3
    await_end(hosts)


HOST = ["--host", "a", "--meet", "127.0.0.1"]
VERBS = '[[host]]\nname = "a"\nlink = "shm:a"\n[[host]]\nname = "b"\nverbs = "rxe0"\n'


@pytest.mark.parametrize("text, options, message", [
    (VERBS + "pfc = [3]\n[[flow]]", HOST, 'test.toml:7: "pfc": b is a verbs device'),
    (VERBS + "lcores = 1\n[[flow]]", HOST, 'test.toml:7: "lcores" in [[host]]: b is a verbs device'),
    (VERBS + '[[flow]]\nfrom = "b"\nsource_port = 50000', HOST, 'test.toml:9: "source_port": b is'),
    (VERBS + '[[flow]]\nrecovery = "selective"', HOST, 'test.toml:8: "recovery": b is'),
    (VERBS + '[[flow]]\n[[stall]]\nhost = "b"\nduration = "1ms"', HOST, 'test.toml:9: "host": b is'),
    (VERBS + '[[flow]]\n[[fault]]\naction = "drop"\npacket = 1\nat = "destination"', HOST,
     'test.toml:11: "at" in [[fault]]'),
    (VERBS + "[[flow]]\necn = false", [*HOST, "--verbs", "rxe0"], 'test.toml:8: "ecn": a is'),
    (VERBS.replace("shm:a", "wire") + "[[flow]]", HOST, 'test.toml:3: "link" in [[host]]: '),
    ("[[flow]]", ["--host", "h0", "--meet", "127.0.0.1"], 'h0 has no device; give it a "link" or "verbs"'),
    ("[[flow]]", ["--host", "h3", "--meet", "127.0.0.1"], "--host: "),
    ("[[flow]]", ["--host", "h0"], "--host and --meet go together"),
    ("[[flow]]", ["--local", "--link", "shm"], "--link is for a real host"),
])
def test_what_a_host_cannot_apply_is_refused(uroce, scenario, text, options, message):
    assert message in uroce("traffic", scenario(text), "--set", "duration=1ms", *options, status=2).stderr
