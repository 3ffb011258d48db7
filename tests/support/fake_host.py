"""A made-up /sys, /proc and /dev. Run as a program, it is the devlink, ip, dcb and ethtool that act on them."""
import json
import shutil
import sys
from pathlib import Path

NET_ADMIN, NET_RAW, IPC_LOCK, SYS_RAWIO = 12, 13, 14, 17
CONNECTX = "0000:03:00.0"
MAC = "02:00:00:00:00:03"
PAGES = "hugepages/hugepages-2048kB"
GID = "infiniband/mlx5_0/ports/1/gids/0"


class FakeHost:
    def __init__(self, root):
        self.root = Path(root)
        self.connectx = self.root / "sys/bus/pci/devices" / CONNECTX

    def put(self, path, text=""):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")

    def link(self, path, target):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def boot(self):
        for folder in ("run", "tmp"):
            (self.root / folder).mkdir(parents=True)
        self.put("proc/sys/kernel/osrelease", "6.1.0-18-amd64")
        self.link("proc/self/exe", "/opt/uroce")
        self.set_process(NET_ADMIN, NET_RAW, IPC_LOCK, SYS_RAWIO)
        self.set_hugepages(0, 0)
        return self

    def set_process(self, *capabilities, memlock=8 << 20):
        self.put("proc/self/status", f"Name:\turoce\nCapEff:\t{sum(1 << bit for bit in capabilities):016x}")
        self.put("proc/self/limits", f"Max open files 1024 4096 files\nMax locked memory  {memlock} {memlock} bytes")

    def set_hugepages(self, *per_node):
        for name in ("nr_hugepages", "free_hugepages"):
            self.put(f"sys/kernel/mm/{PAGES}/{name}", sum(per_node))
            for node, count in enumerate(per_node):
                self.put(f"sys/devices/system/node/node{node}/{PAGES}/{name}", count)

    def add_interface(self, name, device=None, **attributes):
        folder = (device or self.root / "sys/devices/virtual") / "net" / name
        usual = {"type": 1, "flags": "0x1003", "carrier": 1, "mtu": 1500, "address": MAC}
        for key, value in (usual | attributes).items():
            self.put(folder / key, value)
        self.link(f"sys/class/net/{name}", folder)

    def add_pci(self, address, driver, vendor=0x8086, device=0x1592, group=None):
        folder = self.root / "sys/bus/pci/devices" / address
        for name, value in {"class": "0x020000", "vendor": hex(vendor), "device": hex(device), "numa_node": 1}.items():
            self.put(folder / name, value)
        self.link(folder / "driver", f"../../drivers/{driver}")
        if group is not None:
            self.link(folder / "iommu_group", self.root / f"sys/kernel/iommu_groups/{group}")
            self.link(f"sys/kernel/iommu_groups/{group}/devices/{address}", folder)
        return folder

    def add_verbs_node(self, name, node):
        self.put(f"sys/class/infiniband_verbs/{node}/ibdev", name)
        self.put(f"dev/infiniband/{node}")

    def add_connectx(self, interface="enp3s0"):
        """As it boots: RoCE on, an MTU of 1500, global pause."""
        folder = self.add_pci(CONNECTX, "mlx5_core", 0x15B3, 0x1021)
        self.add_interface(interface, folder, speed=400000)
        self.put(folder / "infiniband/mlx5_0/fw_ver", "28.39.1002")
        self.put(folder / "infiniband/mlx5_0/ports/1/link_layer", "Ethernet")
        self.put(folder / GID)
        self.put(folder / "infiniband_verbs/uverbs0/ibdev", "mlx5_0")
        self.link("sys/class/infiniband/mlx5_0", folder / "infiniband/mlx5_0")
        self.add_verbs_node("mlx5_0", "uverbs0")
        self.set_port(enable_roce="true", pfc=[], dscp={}, pause=["on", "on"], addresses=[], broken="",
                      dropless_rq="off")
        for tool in ("devlink", "ip", "dcb", "ethtool", "udevadm"):
            self.put(f"usr/sbin/{tool}", f'#!/bin/sh\nexec {sys.executable} -IS {__file__} "{self.root}" {tool} "$@"')
            (self.root / "usr/sbin" / tool).chmod(0o755)

    def port(self):
        """The ConnectX's settings that sysfs does not show."""
        file = self.root / "port.json"
        return json.loads(file.read_text()) if file.exists() else {}

    def set_port(self, **settings):
        self.put("port.json", json.dumps(self.port() | settings, sort_keys=True))

    def snapshot(self):
        return {str(path): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


def reload_driver(host, interface):
    """The interface is made anew, down and without its settings."""
    shutil.rmtree(interface)
    host.add_interface(interface.name, host.connectx, flags="0x1002", speed=400000)
    host.set_port(addresses=[], dscp={})
    (host.connectx / GID).unlink(missing_ok=True)
    if host.port()["enable_roce"] == "true":
        host.put(host.connectx / GID)


def act_as_tool(host, words):
    """Accepts only the exact command lines that the real tools' manuals give."""
    port = host.port()
    (interface,) = (host.connectx / "net").iterdir()
    words = [{interface.name: "NAME", f"pci/{CONNECTX}": "DEVICE"}.get(word, word) for word in words]
    if port["broken"] and " ".join(words).startswith(port["broken"]):
        sys.exit("Operation not supported")
    match words:
        case ["devlink", "dev", "param", "set", "DEVICE", "name", "enable_roce", "value", value, "cmode", "driverinit"]:
            host.set_port(enable_roce=value)
        case ["devlink", "dev", "reload", "DEVICE"]:
            reload_driver(host, interface)
        case ["udevadm", "settle", _]:
            pass
        case ["ip", "-o", "link", "show", "dev", "NAME"]:
            print(f"2: {interface.name}: <UP> mtu 1500 \\    link/ether {MAC} brd ff:ff:ff:ff:ff:ff")
        case ["ip", "-o", "address", "show", "dev", "NAME", "scope", "global"]:
            print(*port["addresses"], end="")
        case ["ip", "link", "set", "dev", "NAME", "mtu", mtu] | ["ip", "link", "set", "NAME", "mtu", mtu]:
            host.put(interface / "mtu", mtu)
        case ["ip", "link", "set", "dev", "NAME", state] | ["ip", "link", "set", "NAME", state]:
            host.put(interface / "flags", {"up": "0x1003", "down": "0x1002"}[state])
        case ["dcb", "pfc", "show", "dev", "NAME", "prio-pfc"]:
            print("prio-pfc", *(f"{priority}:{'on' if priority in port['pfc'] else 'off'}" for priority in range(8)))
        case ["dcb", "pfc", "set", "dev", "NAME", "prio-pfc", *entries]:
            on = {priority for priority in port["pfc"] if f"{priority}:off" not in entries}
            on |= {priority for priority in range(8) if f"{priority}:on" in entries}
            host.set_port(pfc=sorted(on), pause=["off", "off"])
        case ["dcb", "-N", "app", "show", "dev", "NAME", "dscp-prio"]:
            if port["dscp"]:
                print("dscp-prio", *(f"{dscp}:{priority}" for dscp, priority in port["dscp"].items()))
        case ["dcb", "app", "add", "dev", "NAME", "dscp-prio", *entries]:
            host.set_port(dscp=port["dscp"] | dict(entry.split(":") for entry in entries))
        case ["dcb", "app", "del", "dev", "NAME", "dscp-prio", *entries]:
            for dscp, priority in (entry.split(":") for entry in entries):
                assert port["dscp"].pop(dscp) == priority
            host.set_port(dscp=port["dscp"])
        case ["ethtool", "--show-channels", "NAME"]:
            print(f"Channel parameters for {interface.name}:\nCurrent hardware settings:\nCombined:\t8")
        case ["ethtool", "-a" | "--show-pause", "NAME"]:
            print("Pause parameters for {}:\nAutonegotiate:\toff\nRX:\t\t{}\nTX:\t\t{}\n".format(
                interface.name, *port["pause"]))
        case ["ethtool", "-A", "NAME", "rx", rx, "tx", tx]:
            host.set_port(pause=[rx, tx], pfc=[])
        case ["ethtool", "--show-priv-flags", "NAME"]:
            print(f"Private flags for {interface.name}:\nrx_no_csum_complete: off")
            if port["dropless_rq"]:
                print(f"dropless_rq        : {port['dropless_rq']}")
            print("per_channel_stats  : on")
        case ["ethtool", "--set-priv-flags", "NAME", "dropless_rq", value] if port["dropless_rq"]:
            host.set_port(dropless_rq=value)
        case _:
            sys.exit(f"unknown command: {words}")


if __name__ == "__main__":
    act_as_tool(FakeHost(sys.argv[1]), sys.argv[2:])
