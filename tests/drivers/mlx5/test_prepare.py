"""scripts/prepare-connectx on a made-up host, with none of the real tools in reach."""
import shutil

import pytest

from support.fake_host import CONNECTX, GID, PAGES, FakeHost
from support.program import Program

NODE_PAGES = f"sys/devices/system/node/node1/{PAGES}/nr_hugepages"


@pytest.fixture
def host(tmp_path):
    host = FakeHost(tmp_path / "root").boot()
    host.add_connectx()
    return host


@pytest.fixture
def prepare(project, host, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("cat", "echo", "grep", "mkdir", "mv", "readlink", "rm", "sed", "sleep", "sort", "xargs"):
        (tools / name).symlink_to(shutil.which(name))
    script = Program(project / "scripts/prepare-connectx")
    environment = {"PATH": str(tools), "UROCE_SYSTEM_ROOT": str(host.root)}
    return lambda *options, port=CONNECTX, status=0: script(*options, port, status=status, env=environment)


def number(host, path):
    return int((host.root / path).read_text(), 0)


def test_a_dry_run_prints_the_commands_and_changes_nothing(prepare, host):
    before = host.snapshot()
    assert prepare("--dry-run", port="pci:03:00.0").stdout.splitlines() == [
        f"devlink dev param set pci/{CONNECTX} name enable_roce value false cmode driverinit",
        f"devlink dev reload pci/{CONNECTX}",
        f"echo 512 > /{NODE_PAGES}",
        "ip link set dev enp3s0 mtu 4200",
        "dcb app add dev enp3s0 dscp-prio 26:3",
        "ethtool -A enp3s0 rx off tx off",
        "dcb pfc set dev enp3s0 prio-pfc 0:off 1:off 2:off 3:on 4:off 5:off 6:off 7:off",
        "ethtool --set-priv-flags enp3s0 dropless_rq on"]
    assert host.snapshot() == before


def test_an_interface_of_another_network_namespace_is_left_alone(prepare, host):
    host.put("sys/class/net/enp3s0/address", "02:00:00:00:00:04")
    before = host.snapshot()
    assert "uroce doctor" in prepare(status=1).stderr and host.snapshot() == before


def test_the_doctor_approves_and_a_second_run_has_nothing_to_do(prepare, host, uroce):
    prepare()
    assert number(host, NODE_PAGES) == 512
    host.set_hugepages(0, 512)
    report = uroce("doctor", "--root", host.root, "--link", f"pci:{CONNECTX}").stdout
    assert "warning" not in report and "--dscp 26" in report
    assert prepare().stdout == ""


@pytest.mark.parametrize("earlier", [{}, {"pfc": [4], "dscp": {"26": "4", "8": "1"}, "pause": ["off", "off"]}])
def test_undo_restores_what_was_there_before_the_first_run(prepare, host, earlier):
    host.set_port(**earlier)
    host.set_hugepages(0, 64)
    host.put("sys/class/net/enp3s0/mtu", 2000)
    before = host.snapshot()
    prepare()
    prepare("--mtu", 9000, "--dscp", 40, "--hugepages", 1024)
    assert number(host, "sys/class/net/enp3s0/mtu") == 9000 and number(host, NODE_PAGES) == 1024
    assert {3, 5} <= set(host.port()["pfc"]) and host.port()["dscp"]["40"] == "5"

    prepared = host.snapshot()
    assert "enable_roce value true" in prepare("--undo", "--dry-run").stdout
    assert host.snapshot() == prepared
    prepare("--undo")
    assert host.snapshot() == before
    assert "nothing is recorded" in prepare("--undo", status=1).stderr


def test_a_run_that_fails_midway_can_be_undone(prepare, host):
    host.set_port(broken="dcb pfc set")
    before = host.snapshot()
    assert "--undo" in prepare(status=1).stderr
    prepare("--undo")
    assert host.snapshot() == before


def test_what_is_ample_is_not_lowered(prepare, host):
    host.set_hugepages(0, 4096)
    host.put("sys/class/net/enp3s0/mtu", 9000)
    prepare("--no-pfc")
    assert number(host, "sys/class/net/enp3s0/mtu") == 9000 and number(host, NODE_PAGES) == 4096


def test_an_interface_in_use_is_reloaded_only_by_force(prepare, host):
    host.set_port(addresses=["192.0.2.1/24"])
    before = host.snapshot()
    assert "--force" in prepare("--no-pfc", status=1).stderr
    assert host.snapshot() == before
    assert "devlink" not in prepare("--no-pfc", "--verbs").stdout
    prepare("--no-pfc", "--force")
    assert not (host.connectx / GID).exists()


def test_a_port_without_dcb_needs_no_pfc(prepare, host):
    host.set_port(broken="dcb")
    before = host.snapshot()
    assert "--no-pfc" in prepare(status=1).stderr
    assert host.snapshot() == before
    (host.root / "usr/sbin/dcb").unlink()
    assert "dcb is missing" in prepare(status=1).stderr
    prepare("--no-pfc")
    prepare("--undo")


def test_a_driver_without_dropless_rq_is_prepared_all_the_same(prepare, host, uroce):
    host.set_port(dropless_rq="")
    assert "dropless_rq" not in prepare().stdout
    assert "shows no dropless_rq" in uroce("doctor", "--root", host.root).stdout


def test_older_ofed_and_a_host_without_numa(prepare, host):
    host.put(host.connectx / "roce_enable", 1)
    host.put(host.connectx / "numa_node", -1)
    assert "devlink" not in prepare("--no-pfc").stdout
    assert number(host, host.connectx / "roce_enable") == 0
    assert number(host, f"sys/kernel/mm/{PAGES}/nr_hugepages") == 512


def test_a_damaged_record_is_not_obeyed(prepare, host):
    host.put(f"run/uroce-prepare/{CONNECTX}", "mtu $(reboot)")
    assert "damaged" in prepare("--undo", status=1).stderr


@pytest.mark.parametrize("options, port, status, words", [
    ([], "enp3s0", 2, "PCI address"),
    (["--mtu", "big"], CONNECTX, 2, "--mtu takes a number"),
    (["--dscp", "64"], CONNECTX, 2, "0 to 63"),
    (["--\x1b[2J"], CONNECTX, 2, "unknown option --?[2J"),
    ([], "09:00.0", 1, "no PCI device"),
    ([], "81:00.0", 1, "not a ConnectX"),
])
def test_bad_input_changes_nothing(prepare, host, options, port, status, words):
    host.add_interface("eno1", host.add_pci("0000:81:00.0", "ice"))
    before = host.snapshot()
    assert words in prepare(*options, port=port, status=status).stderr
    assert host.snapshot() == before
