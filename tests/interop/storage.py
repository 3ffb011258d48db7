"""uroced as an NVMe target, and the guest's Linux as its host."""
import contextlib
import json

from networks import IPV4
from support.program import Program
from support.waiting import wait_until

NQN = "nqn.2026-01.org.example:scratch"
HOST_ID = "00000000-0000-4000-8000-000000000001"
HOST = f"--hostnqn nqn.2014-08.org.nvmexpress:uuid:{HOST_ID} --hostid {HOST_ID}"
PORT = f'[port]\nlink = "iface:tap0"\naddress = "{IPV4.subnet}"\n'
SUBSYSTEM = f'[metrics]\nenabled = false\n[[subsystem]]\nnqn = "{NQN}"\nallow = "192.0.2.0/24"\n'
DISK = '[[subsystem.namespace]]\nfile = "disk.img"\nsize = "64MiB"\n'


class Target(contextlib.ExitStack):
    """On the way out it unmounts and disconnects whatever the guest has, and stops the daemon."""

    def __init__(self, guest, build, folder, config):
        super().__init__()
        self.guest, self._build, self.folder = guest, build, folder
        self.config = folder / "uroced.toml"
        self.config.write_text(config)
        self.process = None
        self.start()
        self.callback(self._stop)

    def start(self):
        with open(self.folder / "log", "w") as log:
            uroced = Program(self._build / "uroced").inside(self.guest.namespace)
            self.process = uroced.start("-c", self.config, stderr=log)
        wait_until(lambda: self.process.poll() is not None or "serving on" in self.log(), "the daemon")
        assert self.process.poll() is None, self.log()

    def _stop(self):
        with self.process:
            print(self.log(),
                  self.guest.run("umount /tmp/disk; nvme disconnect-all; dmesg -c | tail -40", 120, False).stdout)

    def log(self):
        return (self.folder / "log").read_text()

    def namespaces(self):
        return json.loads(Program(self._build / "uroce")("status", "--json").stdout)["subsystems"][0]["namespaces"]

    def connect(self, options="", disks=1, address=IPV4.uroce):
        """Returns the devices of the namespaces, in order."""
        self.guest.run(f"nvme connect -t rdma -a {address} -n {NQN} {HOST} {options}")
        return self.await_disks(disks)

    def await_disks(self, count):
        def found():
            # Linux numbers the devices in the order in which it happens to finish scanning them.
            words = self.guest.run("cd /dev; for d in nvme*n*; do nsid=$(cat /sys/block/$d/nsid) && "
                                   "echo $nsid /dev/$d; done",
                                   check=False).stdout.split()
            names = [name for _, name in sorted(zip(words[::2], words[1::2]))]
            return names if len(names) == count else None

        return wait_until(found, f"{count} disks")
