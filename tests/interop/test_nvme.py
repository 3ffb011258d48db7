"""NVMe over Fabrics against Linux: its host on uroced, and its target under `uroce bench nvme`."""
import json

import pytest

from networks import IPV4
from storage import DISK, HOST, NQN, PORT, SUBSYSTEM, Target

LINUX_TARGET = f"""set -e
truncate -s 8M /tmp/nvmet.img; mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/nvmet; mkdir -p subsystems/{NQN}/namespaces/1 ports/1
cd subsystems/{NQN}; echo 1 >attr_allow_any_host
cd namespaces/1; echo 1 >buffered_io; echo -n /tmp/nvmet.img >device_path; echo 1 >enable
cd /sys/kernel/config/nvmet/ports/1; echo rdma >addr_trtype; echo ipv4 >addr_adrfam; echo {IPV4.guest} >addr_traddr
echo 4420 >addr_trsvcid; ln -s /sys/kernel/config/nvmet/subsystems/{NQN} subsystems/"""
NO_LINUX_TARGET = f"""cd /sys/kernel/config/nvmet; rm ports/1/subsystems/* /tmp/nvmet.img
rmdir ports/1 subsystems/{NQN}/namespaces/1 subsystems/{NQN}"""


def test_linux_discovers_a_disk_and_finds_its_files_again(guest, build, link_folder):
    with Target(guest, build, link_folder, PORT + SUBSYSTEM + DISK) as target:
        found = guest.run(f"nvme discover -t rdma -a {IPV4.uroce} -s 4420 {HOST} -o json")
        records = json.loads(found.stdout)["records"]
        assert [(each["subnqn"], each["traddr"], each["trsvcid"]) for each in records] == [(NQN, IPV4.uroce, "4420")]
        [disk] = target.connect()
        written = guest.run(f"""set -e; mkfs.ext4 -q -b 4096 {disk}; mkdir -p /tmp/disk; mount {disk} /tmp/disk
            head -c 1500000 /dev/urandom >/tmp/disk/large; echo small >/tmp/disk/small; md5sum /tmp/disk/[ls][am]*
            umount /tmp/disk; nvme disconnect -n {NQN} >&2""", 120).stdout
        assert len(written.splitlines()) == 2
        guest.namespace.run("e2fsck", "-fn", link_folder / "disk.img")
        [disk] = target.connect()
        assert guest.run(f"mount {disk} /tmp/disk && md5sum /tmp/disk/[ls][am]*").stdout == written
        assert target.namespaces()[0]["errors"] == 0 and 'result="ok"' in target.log()


@pytest.fixture
def linux_target(guest):
    guest.run(LINUX_TARGET)
    yield
    guest.run(NO_LINUX_TARGET)


def test_bench_reads_back_what_it_writes_to_the_target_of_linux(guest, native, linux_target):
    result = native.run("nvme", IPV4.guest, *IPV4.options, "--operation", "read,write", "--verify", "-s", "4k..32k",
                        "-q", 2, "-t", 4, "-n", 20)
    assert result["verified"] and result["messages"] == 40
    assert guest.run("cmp -n 8388608 /tmp/nvmet.img /dev/zero", check=False).returncode == 1
