"""The real uroced on a model of a ConnectX port, which it shares with a real kernel. A second kernel is the peer."""
import contextlib
import json
import os
import socket
import struct

import pytest

from support.fake_host import CONNECTX, GID, FakeHost
from support.namespace import Namespace
from support.program import Program
from support.waiting import wait_until

KERNEL, OWN, PEER = "192.0.2.1", "192.0.2.9", "192.0.2.2"
# The first two have the same solicited-node group.
KERNEL_V6, OWN_V6, PEER_V6 = "2001:db8::1", "2001:db8::1:0:1", "2001:db8::2"
OWN_ADDRESSES = f'address = ["{OWN}/24", "{OWN_V6}/64"]'
VERIFIED = ("-s", "16k", "-n", 20, "--verify")
# ethtool is the model's too, since newer kernels count each open queue of a tap as a channel.
MOUNT = 'for at in /sys/bus /sys/kernel/mm /usr/sbin/ethtool; do mount --bind "$0$at" $at || exit; done; exec env "$@"'


class Machine:
    """A host with the model in it, and the peer at the other end of its cable."""

    def __init__(self, build, uroce, folder, stack):
        self.folder, self.stack = folder, stack
        self.host = stack.enter_context(Namespace())
        self.peer = stack.enter_context(Namespace(beside=self.host))
        self.uroce = uroce.inside(self.host)
        self.files = FakeHost(folder / "root").boot()
        self.files.add_connectx()
        (self.files.connectx / GID).unlink()
        self.files.set_hugepages(512)
        self.set("speed", 400000)
        self.host.ip("tuntap add enp3s0 mode tap")
        self.host.ip("link set enp3s0 addrgenmode none mtu 9000 promisc on allmulticast on")
        self.host.ip(f"address add {KERNEL}/24 dev enp3s0")
        self.host.ip(f"address add {KERNEL_V6}/64 dev enp3s0 nodad")
        self.host.ip("link set enp3s0 up")
        self.on_model = [
            *self.host.prefix, "unshare", "--mount", "sh", "-c", MOUNT, self.files.root, f"MODEL_FOLDER={folder}",
            f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
            f"LD_PRELOAD={build}/tests/drivers/mlx5/libmodel_connectx.so"]
        self.uroced = Program(build / "uroced", self.on_model)

    def set(self, name, value):
        (self.folder / "new").write_text(str(value))
        (self.folder / "new").rename(self.folder / name)

    def logged(self, key):
        lines = (self.folder / "log").read_text().splitlines() if (self.folder / "log").exists() else []
        return [line.split(" ", 1)[1] for line in lines if line.startswith(key + " ")]

    def config(self, port=""):
        (self.folder / "uroced.toml").write_text(
            f'[port]\nlink = "pci:{CONNECTX}"\n{port}\n[bench]\nallow = ["192.0.2.0/24", "2001:db8::/64"]\n')
        return "--config", self.folder / "uroced.toml"

    def start(self, port=""):
        daemon = self.stack.enter_context(self.uroced.start(*self.config(port)))
        daemon.await_line("serving on")
        self.plug_in()
        return daemon

    def plug_in(self):
        self.host.ip(f"link set wire netns {self.peer.pid}")
        self.peer.ip("link set wire addrgenmode none mtu 9000 up")
        self.peer.ip(f"address add {PEER}/24 dev wire")
        self.peer.ip(f"address add {PEER_V6}/64 dev wire nodad")

    def status(self):
        return json.loads(self.uroce("status", "--json").stdout)

    def settings(self):
        (link,) = json.loads(self.host.ip("-details -json link show enp3s0"))
        modes = {"UP", "PROMISC", "ALLMULTI"} & set(link["flags"])
        return link["mtu"], link["address"], link["promiscuity"], modes

    def cable(self):
        """A socket for whole frames at the peer."""
        cable = self.stack.enter_context(self.peer.socket(socket.AF_PACKET, socket.SOCK_RAW))
        cable.bind(("wire", 3))
        return cable


@pytest.fixture
def machine(build, uroce, link_folder, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Machine(build, uroce, tmp_path, stack)


def ping(namespace, address, *options):
    namespace.run("ping", "-c1", "-i0.2", "-w30", *options, address)


def transfer(machine, uroce, address):
    uroce.inside(machine.peer)("bench", "write", address, "--link", "iface:wire", *VERIFIED)


def stop(daemon):
    daemon.terminate()
    daemon.finish()


def test_the_interface_keeps_its_settings_and_its_jumbo_frames(machine, uroce):
    before = machine.settings()
    daemon = machine.start()
    assert machine.settings() == before
    ping(machine.peer, KERNEL, "-s8972", "-Mdo")

    with machine.peer.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.sendto(bytes(8972), (KERNEL, 4791))
    wait_until(lambda: machine.status()["drops"]["truncated"] == 1, "a jumbo frame to be dropped")
    transfer(machine, uroce, KERNEL)
    stop(daemon)
    assert machine.settings() == before and machine.logged("rules_left") == ["0"]


def test_an_interface_that_is_down_is_refused_before_the_driver_brings_it_up(machine):
    machine.host.ip("link set enp3s0 down")
    before = machine.settings()
    assert "enp3s0 is down" in machine.uroced(*machine.config(OWN_ADDRESSES), status=1).stderr
    assert machine.settings() == before


def test_the_kernel_and_uroce_each_answer_for_their_own_addresses(machine, uroce):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    daemon = machine.start(f"{OWN_ADDRESSES}\nlcores = {cpus}")
    for address in (KERNEL, OWN, KERNEL_V6, OWN_V6):
        ping(machine.peer, address)
    machine.host.ip("neighbour flush all")
    for address in (PEER, PEER_V6):
        ping(machine.host, address)
    transfer(machine, uroce, OWN)
    stop(daemon)


def test_uroce_finds_a_neighbour_by_the_answer_that_the_kernel_receives(machine, uroce):
    machine.set("speed", 0)
    with Program(uroce.path, machine.on_model).start(
            "bench", "write", PEER, "--link", f"pci:{CONNECTX}", "--address", f"{OWN}/24", *VERIFIED) as client:
        client.await_line("no carrier")
        machine.plug_in()
        with uroce.inside(machine.peer).start("bench", "serve", "--link", "iface:wire", "-D", 120) as server:
            server.await_line(PEER)
            machine.set("speed", 400000)
            client.finish()


def test_alone_on_a_vlan_it_answers_arp_there_and_the_kernel_elsewhere(machine):
    machine.start(f'address = "{OWN}/24"\nvlan = 7')
    cable = machine.cable()
    question = struct.pack("!HHHBBH6s4s6s4s", 0x0806, 1, 0x0800, 6, 4, 1, b"\2\0\0\0\0\2", socket.inet_aton(PEER),
                           bytes(6), socket.inet_aton(OWN))
    cable.send(b"\xff" * 6 + b"\2\0\0\0\0\2" + struct.pack("!HH", 0x8100, 7) + question)
    while (answer := cable.recv(100))[12:14] != b"\x08\x06":
        pass
    assert answer[21] == 2 and answer[28:32] == socket.inet_aton(OWN)
    ping(machine.peer, KERNEL)


def test_the_link_and_its_counters_are_read_off_the_lcores(machine):
    machine.start()
    assert machine.status()["port"]["up"]
    machine.set("missed", 1234)
    machine.set("speed", 0)
    wait_until(lambda: not (status := machine.status())["port"]["up"] and status["link"]["rx_missed"] == 1234,
               "the link to go down")
    machine.set("speed", 100000)
    wait_until(lambda: machine.status()["port"]["up"], "the link to come back")
    assert machine.logged("firmware_command_on_lcore") == []


def test_the_port_is_set_up_for_its_line_rate_and_for_zero_copy(machine):
    machine.start()
    assert machine.logged("receive_ring") == ["8192"]
    arguments = machine.logged("eal")
    assert "--iova-mode=va" in arguments and any("delay_drop=1" in each for each in arguments)
    port = machine.status()["port"]
    assert port["zero_copy"] and port["zero_copy_obstacle"] is None
    assert "zero-copy send is on" in machine.uroce("status").stdout

    with machine.uroce.start("capture", machine.folder / "capture.pcap", "-D", 60):
        wait_until(lambda: "zero-copy send is off: a capture" in machine.uroce("status").stdout, "the capture")


def test_a_second_process_is_refused_until_the_first_is_gone(machine):
    first = machine.start()
    second = machine.uroced(*machine.config(f'[control]\nsocket = "{os.environ["UROCE_RUNTIME_DIR"]}/2"'), status=1)
    assert f"{CONNECTX} is in use by process {first.pid} (uroced)" in second.stderr
    assert len(machine.logged("receive_ring")) == machine.logged("eal").count("--in-memory") == 1
    first.kill()
    first.wait()
    stop(machine.start())


def test_doctor_tries_what_it_can_without_a_peer(machine, uroce):
    command = "doctor", "--test", "--link", f"pci:{CONNECTX}", "--report", machine.folder / "report", "--json"
    report = json.loads(Program(uroce.path, machine.on_model)(*command).stdout)
    passed = {step["step"] for step in report["steps"] if step["outcome"] == "passed"}
    # The other two depend on this machine's DPDK and hugepages.
    assert passed - {"qp_masks", "dma_mapping"} == {"open", "exclusive", "flow_rules", "settings"}
    assert report["versions"]["nic"] == "ConnectX-7" and report["steps"][-1]["details"]["mtu"] == 9000
