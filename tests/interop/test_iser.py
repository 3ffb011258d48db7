"""Debian's tgt, unmodified under `uroce run`, as an iSER target for the guest's kernel."""
import contextlib
import os

from networks import IPV4
from support.waiting import wait_until
from test_attached import kernel_address, uroced_on_tap

IQN = "iqn.2026-01.org.example:scratch"
# The guest's /etc is the host's, and read-only.
LOGIN = f"""set -e; mount -t tmpfs none /etc/iscsi; mkdir -p /run/lock/iscsi /var/lib/iscsi /var/run
echo InitiatorName={IQN}.guest >/etc/iscsi/initiatorname.iscsi; touch /etc/iscsi/iscsid.conf; iscsid
iscsiadm -m node -o new -I iser -T {IQN} -p {IPV4.uroce}; iscsiadm -m node -I iser -T {IQN} --login"""
LOGOUT = "iscsiadm -m node --logout; iscsiadm -k 0; umount /etc/iscsi; dmesg -c | tail -30"


def test_the_kernel_reads_and_writes_a_disk_of_tgt(guest, build, uroce, link_folder, monkeypatch):
    image, data = link_folder / "disk.img", os.urandom(1 << 20)
    image.write_bytes(data.ljust(8 << 20, b"\0"))
    monkeypatch.setenv("TGT_IPC_SOCKET", str(link_folder / "tgt"))

    def admin(words, check=True):
        return guest.namespace.run("tgtadm", "--lld", "iser", *words.split(), check=check)

    with contextlib.ExitStack() as stack:
        stack.enter_context(kernel_address(guest))
        stack.enter_context(uroced_on_tap(guest, build, uroce, link_folder))
        tgtd = "tgtd", "--foreground", "--iser", "pool_sz_mb=128"
        stack.enter_context(uroce.inside(guest.namespace).start("run", "--", *tgtd, stderr=None))
        wait_until(lambda: admin(f"--op new --mode target --tid 1 -T {IQN}", check=False).returncode == 0, "tgtd")
        stack.callback(admin, "--op delete --mode system")
        stack.callback(wait_until, lambda: admin("--op delete --mode target --tid 1", check=False).returncode == 0,
                       "the session to end", 15)
        admin(f"--op new --mode logicalunit --tid 1 --lun 1 -b {image}")
        for allowed in f"-I {IPV4.guest}", f"-Q {IQN}.guest":  # over iSER, tgt wants both
            admin(f"--op bind --mode target --tid 1 {allowed}")
        stack.callback(lambda: print(guest.run(LOGOUT, check=False).stdout))
        guest.run(LOGIN, 120)
        wait_until(lambda: guest.run("test -b /dev/sda", check=False).returncode == 0, "the disk")
        guest.run("dd if=/dev/sda of=/dev/sda bs=64k count=16 seek=16 iflag=direct oflag=direct conv=fsync", 120)
        assert image.read_bytes()[:2 << 20] == 2 * data
