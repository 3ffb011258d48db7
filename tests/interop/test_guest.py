"""The guest itself works, so that a failure in the other tests here is uroce's."""
import signal

import pytest

from guest import Guest


def test_reports_each_commands_output_and_status(guest):
    result = guest.run("echo out; echo err >&2; exit 3", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "err\n", 3)


def test_stops_commands_on_request_and_on_timeout(guest):
    with guest.start("trap 'echo interrupted; exit 0' INT; echo waiting; while :; do sleep 1; done") as job:
        job.wait_for_output("waiting")
        assert job.stop(signal.SIGINT).stdout == "waiting\ninterrupted\n"
    with pytest.raises(TimeoutError):
        guest.run(["sleep", 1000], timeout=0.2)


def test_runs_programs_from_the_build_folder(guest, build):
    assert "usage: floor" in guest.run([build / "floor"], check=False).stderr


@pytest.mark.parametrize("address", [Guest.ipv4, Guest.ipv6, Guest.vlan_ipv4])
def test_soft_roce_serves_each_address(guest, address):
    assert guest.gid_index(address) > 0
    with guest.start(["rping", "-s", "-a", address, "-p", 7174, "-C", 2]) as server:
        guest.wait_for_listener(7174)
        assert guest.run(["rping", "-c", "-a", address, "-p", 7174, "-C", 2, "-Vv"]).stdout.count("ping data") == 2
        server.wait(check=False)


def test_full_frames_cross_the_tap(guest):
    guest.namespace.ip(f"address add 192.0.2.254/24 dev {guest.tap}")
    try:
        assert "1 packets received" in guest.run(["/boot/busybox", "ping", "-c1", "-s4172", "192.0.2.254"]).stdout
    finally:
        guest.namespace.ip(f"address del 192.0.2.254/24 dev {guest.tap}")
    assert "active_mtu:\t\t4096" in guest.run(["ibv_devinfo", "-d", guest.device]).stdout
