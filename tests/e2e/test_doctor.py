"""`uroce doctor` on made-up hosts."""
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from support.fake_host import CONNECTX, GID, NET_ADMIN, NET_RAW, SYS_RAWIO, FakeHost
from support.namespace import Namespace
from support.program import Program

LINK = f"pci:{CONNECTX}"
OTHER = "0000:81:00.0"


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.delenv("UROCE_RUNTIME_DIR", raising=False)
    return FakeHost(tmp_path / "root").boot()


@pytest.fixture
def ready(host):
    host.add_connectx()
    (host.connectx / GID).unlink()
    host.put(host.connectx / "net/enp3s0/mtu", 4200)
    host.set_hugepages(0, 512)
    host.set_port(pfc=[3], dscp={"26": "3", "48": "6"})
    return host


@pytest.fixture
def doctor(uroce, host):
    """Returns the findings by check, the last of each."""
    def examine(*arguments, status=0, program=uroce):
        report = json.loads(program("doctor", "--root", host.root, "--json", *arguments, status=status).stdout)
        assert report["ok"] == (status == 0) == all(each["severity"] != "error" for each in report["findings"])
        return {each["check"]: each for each in report["findings"]}
    return examine


def faults(findings):
    return {check: each["severity"] for check, each in findings.items() if each["severity"] in ("warning", "error")}


def test_a_host_without_a_nic_is_told_what_works(uroce, host):
    host.set_process()
    text = uroce("doctor", "--root", host.root).stdout
    for words in ("Linux 6.1.0-18-amd64, DPDK ", "try `uroce demo`", "there is no NIC", "Nothing blocks",
                  "$ sudo setcap cap_net_raw+ep /opt/uroce"):
        assert words in text


def test_the_real_host_is_read(uroce, link_folder):
    findings = json.loads(uroce("doctor", "--link", "memif", "--json").stdout)["findings"]
    assert os.uname().release in findings[0]["message"]


@pytest.mark.parametrize("kind", ["iface", "udp"])
def test_the_interfaces_are_those_of_the_network_namespace(uroce, kind):
    def examine(name, status):
        report = uroce.inside(namespace)("doctor", "--link", f"{kind}:{name}", "--json", status=status).stdout
        return {each["check"]: each["message"] for each in json.loads(report)["findings"]}

    with Namespace() as namespace:
        # /sys still shows the interfaces outside, whose names are only borrowed here.
        outside = [path.parent.name for path in Path("/sys/class/net").glob("*/mtu") if path.parent.name != "lo"]
        for name in ["inner0", *outside[:1]]:
            assert examine(name, 1)["link"].startswith("there is no interface")
            namespace.ip(f"link add {name} mtu 2200 type veth peer inner1")
            assert examine(name, 1)["link"] == f"{name} is down"
            namespace.ip(f"link set {name} up")
            findings = examine(name, 0)
            assert "no carrier" in findings["link"] and findings["mtu"].startswith("2200 carries a path MTU of 2048")
            namespace.ip(f"link delete {name}")


@pytest.mark.parametrize("release, is_enough", [("45.0", False), ("46.0", True), ("100.1", True)])
def test_steering_by_qp_needs_rdma_core_46(doctor, ready, tmp_path, monkeypatch, release, is_enough):
    installed = next(Path("/usr/lib").glob("*/libmlx5.so.1"))
    (tmp_path / "libmlx5.so.1").symlink_to(shutil.copy(installed, tmp_path / f"libmlx5.so.1.24.{release}"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    message = doctor("--link", LINK)["steering"]["message"]
    assert "rdma-core" not in message if is_enough else f"rdma-core 46 (this is {release})" in message


def test_steering_by_qp_needs_a_connectx_6_dx(doctor, ready):
    for firmware, is_enough in ("20.39.1002", False), ("22.39.1002", True):
        ready.put(ready.connectx / "infiniband/mlx5_0/fw_ver", firmware)
        assert ("ConnectX-6 Dx" not in doctor("--link", LINK)["steering"]["message"]) == is_enough


def test_a_ready_connectx_has_no_fault(doctor, ready):
    findings = doctor("--link", "PCI:03:00.0")
    assert faults(findings) == {}
    assert findings["driver"] == {
        "subject": LINK, "check": "driver", "severity": "ok", "remedy": None,
        "message": "ConnectX-7 on mlx5_core of Linux 6.1.0-18-amd64, as mlx5_0"}
    assert findings["pfc"]["message"] == "on for priority 3; choose it with --dscp 26"
    assert findings["link"]["message"] == "enp3s0 is up at 400 Gb/s"
    assert findings["zero_copy"]["severity"] == "ok", "it needs no IOMMU"
    assert findings["hugepages"]["message"] == "1 GiB free on the NIC's NUMA node, 1"


def test_a_fresh_connectx_blocks_only_its_own_link_and_nothing_is_changed(doctor, host):
    host.add_connectx()
    before = host.snapshot()
    findings = doctor("--link", LINK, status=1)
    assert faults(findings) == {"enable_roce": "error", "hugepages": "error", "mtu": "warning"}
    assert findings["hugepages"]["remedy"] == (
        "echo 512 | sudo tee /sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages")
    assert faults(doctor())["enable_roce"] == "warning"
    assert faults(doctor("--link", "iface:enp3s0", status=1))["enable_roce"] == "error"
    assert host.snapshot() == before and not list((host.root / "tmp").iterdir())


def test_the_printed_commands_mend_the_faults(doctor, host):
    host.add_connectx(interface="a;b'$(c)")
    host.set_hugepages(0, 512)
    for check in ("enable_roce", "link", "mtu", "pfc", "delay_drop"):
        remedy = doctor("--link", LINK, status=int(check in ("enable_roce", "link")))[check]["remedy"]
        subprocess.run(["/bin/sh", "-c", remedy.replace("sudo ", "")], env={"PATH": host.root / "usr/sbin"}, check=True)
    findings = doctor("--link", LINK)
    assert faults(findings) == {} and findings["pfc"]["severity"] == findings["delay_drop"]["severity"] == "ok"


@pytest.mark.parametrize("harm, check, severity, words", [
    (lambda host: host.put(host.connectx / "infiniband/mlx5_0/fw_ver", "28.9.3000"),
     "firmware", "warning", "older than 28.33.2028"),
    (lambda host: host.put(host.connectx / "infiniband/mlx5_0/ports/1/link_layer", "InfiniBand"),
     "link_type", "error", "LINK_TYPE_P1=ETH"),
    (lambda host: host.link(host.connectx / "driver", "vfio-pci"), "driver", "error", "--bind=mlx5_core"),
    (lambda host: shutil.rmtree(host.connectx / "infiniband"), "driver", "error", "mlx5_ib"),
    (lambda host: shutil.rmtree(host.connectx / "net"), "link", "error", "namespace"),
    (lambda host: host.put(host.connectx / "net/enp3s0/carrier", 0), "link", "warning", "cable"),
    (lambda host: host.put(host.connectx / "net/enp3s0/mtu", 4191), "mtu", "warning", "path MTU of 2048"),
    (lambda host: host.put(host.connectx / "net/enp3s0/mtu", 351), "mtu", "error", "mtu 4200"),
    (lambda host: host.set_hugepages(64, 0), "hugepages", "warning", "node1/"),
    (lambda host: host.set_port(dscp={"48": "6"}), "pfc", "warning", "dscp-prio 26:3"),
    (lambda host: (host.root / "dev/infiniband/uverbs0").unlink(), "device_file", "error", "ib_uverbs"),
    (lambda host: host.set_process(NET_RAW, memlock="unlimited"), "permissions", "error", "cap_net_admin"),
    (lambda host: host.set_process(NET_RAW, NET_ADMIN, memlock="unlimited"), "permissions", "warning", "SYS_RAWIO"),
    (lambda host: host.set_process(NET_RAW, NET_ADMIN, SYS_RAWIO), "memlock", "warning", "only 8 MiB"),
    (lambda host: [host.put(host.connectx / f"{name}_link_width", lanes)
                   for name, lanes in (("current", 8), ("max", 16))], "pcie", "warning", "8 of its 16"),
])
def test_each_fault_of_a_connectx_is_found(doctor, ready, harm, check, severity, words):
    harm(ready)
    findings = doctor("--link", LINK, status=int(severity == "error"))
    assert faults(findings) == {check: severity}
    assert words in f"{findings[check]['message']} {findings[check]['remedy']}"


def test_a_kernel_too_old_to_switch_roce_is_named(doctor, host):
    host.add_connectx()
    host.put("proc/sys/kernel/osrelease", "5.4.0-42-generic")
    assert "needs Linux 5.5" in doctor("--link", LINK, status=1)["driver"]["message"]


def test_a_closed_device_file_is_an_error(uroce, doctor, ready):
    (ready.root / "dev/infiniband/uverbs0").chmod(0)
    humble = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    findings = doctor("--link", LINK, status=1, program=Program(uroce.path, humble))
    assert "closed to this user" in findings["device_file"]["message"]


def test_pfc_is_unknown_without_an_answer(doctor, ready):
    ready.set_port(broken="dcb")
    assert doctor("--link", LINK)["pfc"]["message"].startswith("unknown")
    (ready.root / "usr/sbin/dcb").unlink()
    assert doctor("--link", LINK)["pfc"]["message"].startswith("unknown")


def test_a_stuck_tool_is_given_up(doctor, ready):
    ready.put("usr/sbin/dcb", "#!/bin/sh\nexec sleep 200")
    assert doctor("--link", LINK)["pfc"]["message"].startswith("unknown")


@pytest.mark.parametrize("link", [[], ["--link", LINK], ["--link", "iface:enp3s0"]])
def test_verbs_need_roce_on_and_no_hugepages(doctor, ready, link):
    ready.set_hugepages(0, 0)
    assert "enable_roce value true" in doctor("--verbs", *link, status=1)["enable_roce"]["remedy"]
    ready.put(ready.connectx / GID)
    assert faults(doctor("--verbs", *link)) == {}


def test_soft_roce_serves_for_verbs(doctor, host):
    host.add_interface("veth0", mtu=9000)
    assert "type rxe netdev veth0" in doctor("--verbs", "--link", "iface:veth0", status=1)["verbs"]["remedy"]
    assert "no RDMA device" in doctor("--verbs", status=1)["verbs"]["message"]
    host.put("sys/class/infiniband/rxe0/parent", "veth0")
    host.add_verbs_node("rxe0", "uverbs1")
    assert doctor("--verbs", "--link", "iface:veth0")["verbs"]["message"] == "use --verbs rxe0"
    host.add_connectx()
    (host.connectx / GID).unlink()
    assert faults(doctor("--verbs"))["enable_roce"] == "warning"


def test_other_nics_need_vfio_and_an_iommu_group_of_their_own(doctor, host):
    host.set_hugepages(0, 512)
    host.add_interface("eno1", host.add_pci(OTHER, "ice"))
    assert doctor()["driver"]["remedy"] is None, "nobody asked to take the host's own NIC away"
    findings = doctor("--link", f"pci:{OTHER}", status=1)
    assert faults(findings) == {"driver": "error", "iommu": "error"}
    assert "will lose eno1" in findings["driver"]["message"] and "intel_iommu=on" in findings["iommu"]["remedy"]

    host.add_pci(OTHER, "uio_pci_generic")
    assert faults(doctor("--link", f"pci:{OTHER}")) == {"driver": "warning"}

    host.add_pci(OTHER, "vfio-pci", group=7)
    host.add_pci("0000:81:00.1", "ice", group=7)
    findings = doctor("--link", f"pci:{OTHER}", status=1)
    assert faults(findings) == {"iommu": "error", "device_file": "error"}
    assert findings["iommu"]["remedy"].endswith("--bind=vfio-pci 0000:81:00.1")

    host.add_pci("0000:81:00.1", "vfio-pci", group=7)
    host.put("dev/vfio/7")
    assert faults(doctor("--link", f"pci:{OTHER}")) == {}

    assert doctor("--link", f"pci:{OTHER}")["zero_copy"]["severity"] == "ok"

    host.put("sys/kernel/iommu_groups/7/name", "vfio-noiommu")
    host.put("dev/vfio/noiommu-7")
    findings = doctor("--link", f"pci:{OTHER}")
    assert faults(findings) == {"iommu": "warning"}
    assert findings["zero_copy"]["message"].startswith("off: with no IOMMU")


def test_a_kernel_interface(doctor, host):
    host.add_interface("veth0", mtu=4192)
    assert faults(doctor("--link", "iface:veth0")) == {}
    host.set_process(memlock=65536)
    host.put("sys/class/net/veth0/flags", "0x1002")
    host.put("proc/net/udp6", f"  sl  local_address remote_address\n 7: {'0' * 32}:12B7 {'0' * 32}:0000 07")
    assert faults(doctor("--link", "iface:veth0", status=1)) == {
        "link": "error", "permissions": "error", "memlock": "error", "udp_port": "warning"}


@pytest.mark.parametrize("link, words", [
    ("iface:lo", "not an Ethernet interface"), ("iface:eth9", "no interface eth9"), ("pci:09:00.0", "no NIC at")])
def test_a_link_that_is_not_there(uroce, host, link, words):
    host.add_interface("lo", type=772)
    text = uroce("doctor", "--root", host.root, "--link", link, status=1).stdout
    assert words in text and "The errors above block" in text


def test_memif_needs_a_private_folder(doctor, host):
    folder = host.root / f"tmp/uroce-{os.geteuid()}"
    folder.mkdir()
    folder.chmod(0o755)
    assert shlex.split(doctor(status=1)["memif"]["remedy"]) == ["chmod", "700", str(folder)]
    folder.chmod(0o700)
    assert faults(doctor("--link", "memif:one")) == {}


@pytest.mark.parametrize("arguments", [
    ["--link", "pci:../../etc"], ["--link", "eth0"], ["--link", ""], ["--verbs", "--link", "memif"]])
def test_bad_usage(uroce, host, arguments):
    assert json.loads(uroce("doctor", "--root", host.root, "--json", *arguments, status=2).stdout)["ok"] is False


@pytest.mark.parametrize("options", [[], ["--verbs"], ["--link", LINK], ["--json"]])
def test_text_from_the_system_cannot_drive_the_terminal(uroce, host, options):
    escape = "\x1b[2J\x07\x9b\r"
    host.add_connectx(interface=f"e{escape}")
    host.add_pci(f"0000:{escape}", f"driver{escape}")
    host.set_process()
    host.link("proc/self/exe", f"/opt/{escape}")
    host.put("usr/sbin/dcb", f"#!/bin/sh\necho 'prio-pfc {escape}x:on'")
    for path in ("proc/sys/kernel/osrelease", "sys/module/mlx5_core/version", f"sys/class/infiniband/{escape}/parent",
                 host.connectx / "infiniband/mlx5_0/fw_ver"):
        host.put(path, f"{escape}1")
    output = uroce("doctor", "--root", host.root, *options, status=None, encoding=None, errors=None).stdout.decode()
    assert "?[2J" in output and output.replace("\n", "").isprintable()


def test_the_root_option_is_hidden(uroce):
    assert "--root" not in uroce("doctor", "--help").stdout
