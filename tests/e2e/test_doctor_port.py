"""`uroce doctor --test` on links that need no NIC. tests/interop/test_nic_doctor.py runs it on one."""
import fcntl
import json
import os
import socket

import pytest

from support.namespace import Namespace
from support.waiting import wait_until

TRAFFIC = {"write", "read", "send", "atomic"}


@pytest.fixture
def port_test(uroce, tmp_path, link_folder):
    """Returns the steps by name, from the file."""
    def run(*arguments, status=0, program=uroce):
        program("doctor", "--test", *arguments, status=status, cwd=tmp_path)
        report = json.loads((tmp_path / "uroce-doctor.json").read_text())
        assert report["complete"] and report["ok"] == (status == 0) and report["findings"]
        assert report["versions"]["linux"] == os.uname().release and all(step["message"] for step in report["steps"])
        return {step["step"]: step for step in report["steps"]}
    return run


def those(steps, outcome):
    return {name for name, step in steps.items() if step["outcome"] == outcome}


@pytest.fixture
def hosts():
    with Namespace() as near, Namespace(beside=near) as far:
        near.ip(f"link add veth0 type veth peer veth1 netns {far.pid}")
        for namespace, name, number in (near, "veth0", 2), (far, "veth1", 1):
            namespace.ip(f"link set {name} addrgenmode none")
            namespace.ip(f"address add 192.0.2.{number}/24 dev {name}")
            namespace.ip(f"address add fe80::{number}/64 dev {name} nodad")
            namespace.ip(f"link set {name} up")
        wait_until(lambda: "state UP" in near.ip("link show veth0"), "the carrier")
        yield near, far


def test_with_a_peer_traffic_is_verified_and_the_file_names_nobody(uroce, port_test, hosts, tmp_path):
    near, far = hosts
    with uroce.inside(far).start("bench", "serve", "--link", "iface:veth1", "-D", 300) as server:
        server.await_line("serving on")
        steps = port_test("--link", "iface:veth0", "192.0.2.1", program=uroce.inside(near))
    assert those(steps, "passed") == {"open", "multicast", "kernel_arp", "settings"} | TRAFFIC
    assert all(steps[name]["details"]["verified"] and steps[name]["details"]["messages"] for name in TRAFFIC)
    assert steps["settings"]["details"]["mtu"] == 1500 and "ConnectX" in steps["flow_rules"]["message"]
    text = (tmp_path / "uroce-doctor.json").read_text()
    for private in "192.0.2.", "fe80:", near.ip("-brief link show veth0").split()[2], f'"{socket.gethostname()} ':
        assert private not in text


def test_a_setting_that_changes_is_named(uroce, hosts, tmp_path):
    near, _ = hosts
    # Its output is a pipe with room only for the findings, so it stops after the first step until the test reads.
    findings = uroce.inside(near)("doctor", "--link", "iface:veth0").stdout.split("\n\n")[0]
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ) - len(findings.encode()) - 30))
    report = tmp_path / "report"
    command = "doctor", "--test", "--link", "iface:veth0", "--report", report
    with uroce.inside(near).start(*command, stdout=writer) as run, open(reader, "rb") as output:
        os.close(writer)
        wait_until(lambda: report.exists() and json.loads(report.read_text())["steps"], "the first step")
        assert not json.loads(report.read_text())["complete"]
        near.ip("link set veth0 mtu 1400")
        assert b"mtu was 1500, and is 1400 while the port is open" in output.read()
        assert run.wait(60) == 1


def test_without_a_peer_the_rest_is_skipped(port_test):
    steps = port_test("--link", "shm:doctor")
    assert those(steps, "passed") == {"open"} and len(those(steps, "skipped")) == len(steps) - 1
    assert "needs a PEER" in steps["write"]["message"]


def test_a_port_that_does_not_open_still_gives_a_file(uroce, port_test, hosts):
    steps = port_test("--link", "iface:absent0", status=1, program=uroce.inside(hosts[0]))
    assert those(steps, "failed") == {"open"} and "no interface absent0" in steps["open"]["message"]
    assert steps["settings"]["message"] == "the port did not open"


def test_the_steps_after_one_that_hangs_still_run(port_test):
    # With no peer, opening a memory link waits a second for one.
    steps = port_test("--link", "shm:doctor", "--timeout", 0.3, status=1)
    assert steps["open"]["outcome"] == "timed_out" and steps["settings"]["message"] != "the port did not open"


@pytest.mark.parametrize("arguments", [
    ["--test"], ["--test", "--link", "shm", "--verbs"], ["--test", "--link", "shm", "--timeout", "0"], ["192.0.2.1"],
    ["--test", "--link", "shm", "nobody"], ["--test", "--link", "shm", "--report", "absent/file"], ["--lcores", "0"]])
def test_bad_usage_writes_nothing(uroce, tmp_path, arguments):
    uroce("doctor", *arguments, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
