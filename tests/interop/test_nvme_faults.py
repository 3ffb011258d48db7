"""Linux's NVMe host through a crash, a reload and the loss of a port, and with nvme-cli's other commands."""
import json
import signal

from networks import IPV4
from storage import DISK, HOST, NQN, PORT, SUBSYSTEM, Target
from support.waiting import wait_until

MEMORY = '[[subsystem.namespace]]\nsize = "16MiB"\nblock_size = 4096\n'
FIO = ("fio --name=check --rw=randwrite --bsrange=4k-256k --size=12M --ioengine=libaio --iodepth=8 --direct=1 "
       "--verify=md5")


def await_more_writes(target, count):
    before = target.namespaces()[0]["writes"]
    wait_until(lambda: target.namespaces()[0]["writes"] > before + count, "writes", 120)


def test_nothing_acknowledged_is_lost_by_kill_9(guest, build, link_folder):
    with Target(guest, build, link_folder, PORT + SUBSYSTEM + DISK) as target:
        [disk] = target.connect("--reconnect-delay 1")
        guest.run(f"mkfs.ext4 -q -b 4096 {disk} && mkdir -p /tmp/disk && mount {disk} /tmp/disk", 120)
        with guest.start(f"{FIO} --filename=/tmp/disk/data --fsync=16") as fio:
            await_more_writes(target, 40)
            with target.process:
                target.process.kill()
            assert fio.running
            target.start()
            assert "err= 0" in fio.wait(300).stdout
        assert target.namespaces()[0]["writes"] > 0
        guest.run(f"umount /tmp/disk && e2fsck -fn {disk}", 120)
        assert "Successfully reconnected" in guest.run("dmesg").stdout


def test_stock_commands_and_a_reload(guest, build, link_folder):
    with Target(guest, build, link_folder, PORT + 'lcores = "0,0"\n' + SUBSYSTEM + DISK + MEMORY) as target:
        disks = target.connect(disks=2)
        controller = disks[0].rpartition("n")[0]

        def ask(command):
            return json.loads(guest.run(f"nvme {command} -o json").stdout)

        assert {each["NameSpace"]: (each["PhysicalSize"], each["SectorSize"]) for each in ask("list")["Devices"]} == {
            1: (64 << 20, 512), 2: (16 << 20, 4096)}
        assert ask(f"id-ctrl {controller}")["subnqn"] == NQN
        for disk in disks:
            guest.run(f"""set -e; head -c 1M /dev/urandom >/tmp/data
                          dd if=/tmp/data of={disk} bs=64k oflag=direct,dsync
                blkdiscard -f -z -o 4096 -l 8192 {disk}; dd if=/dev/zero of=/tmp/data bs=4k seek=1 count=2 conv=notrunc
                nvme flush {disk}; nvme reset {controller}; cmp -n 1048576 /tmp/data {disk}
                blkdiscard -f {disk}; cmp -n 1048576 /dev/zero {disk}""", 120)
        assert (link_folder / "disk.img").stat().st_blocks < 64
        assert int(ask(f"smart-log {controller}")["host_write_commands"]) >= 32
        refused = guest.run(f"nvme read {disks[0]} -s 999999 -c 0 -z 512", check=False)
        assert "LBA Out of Range" in refused.stderr

        with guest.start(f"{FIO} --filename={disks[1]}") as fio:
            target.config.write_text(PORT + 'lcores = "0,0"\n' + SUBSYSTEM + MEMORY)
            target.process.send_signal(signal.SIGHUP)
            assert target.await_disks(1) == disks[1:]
            target.config.write_text(target.config.read_text() + DISK.replace("disk.img", "new.img"))
            target.process.send_signal(signal.SIGHUP)
            target.await_disks(2)
            assert "err= 0" in fio.wait(300).stdout


def test_multipath_survives_the_loss_of_a_port(guest, build, link_folder):
    guest.namespace.ip("link add rails up type bridge")
    guest.namespace.ip("link set tap0 master rails")
    ports = ""
    for port in range(2):
        guest.namespace.ip(f"link add hub{port} up mtu 4200 master rails type veth peer rail{port} mtu 4200")
        guest.namespace.ip(f"link set rail{port} addrgenmode none up")
        ports += f'[[port]]\nlink = "iface:rail{port}"\naddress = "192.0.2.{20 + port}/24"\n'
    try:
        wait_until(lambda: guest.namespace.run("bridge", "link").stdout.count("forwarding") == 3, "the bridge")
        with Target(guest, build, link_folder, ports + SUBSYSTEM + DISK) as target:
            guest.run(f"nvme connect-all -t rdma -a 192.0.2.20 -s 4420 {HOST}")
            [disk] = target.await_disks(1)
            wait_until(lambda: len(guest.run("ls -d /sys/block/nvme*c*n1").stdout.split()) == 2, "both paths")
            guest.run("echo round-robin | tee /sys/class/nvme-subsystem/*/iopolicy")
            with guest.start(f"{FIO} --filename={disk}") as fio:
                await_more_writes(target, 40)
                guest.namespace.ip("link set hub0 down")
                assert "err= 0" in fio.wait(300).stdout
            assert guest.run("cat /sys/class/nvme/*/state").stdout.count("live") == 1
            guest.namespace.ip("link set hub0 up")
    finally:
        for link in "hub0", "hub1", "rails":
            guest.namespace.ip(f"link delete {link}")


def test_linux_mounts_a_target_on_a_udp_link(guest, build, link_folder):
    guest.namespace.ip(f"address add {IPV4.subnet} dev {guest.tap}")
    try:
        with Target(guest, build, link_folder, '[port]\nlink = "udp"\n' + SUBSYSTEM + DISK) as target:
            [disk] = target.connect()
            assert "err= 0" in guest.run(f"{FIO} --size=2M --filename={disk}", 300).stdout
    finally:
        guest.namespace.ip(f"address flush dev {guest.tap}")
