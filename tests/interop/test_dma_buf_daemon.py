"""uroced's region on a real dma-buf, which the guest makes with udmabuf. Only a full run has this."""
import itertools
import os
import shutil
import signal
from pathlib import Path

from dma_buf_owner import SIZE
from networks import IPV4
from support.waiting import wait_until

DAEMON = "192.0.2.9"
CONFIG = f"""\
[port]
link = "iface:eth0"
address = "{DAEMON}/24"

[[region]]
name = "device"
dmabuf = "/tmp/owner.sock"
access = ["read", "write"]
allow = ["192.0.2.0/24"]

[metrics]
enabled = false
"""


def test_a_daemons_region_is_on_a_dma_buf(guest, build, uroce):
    config, data, copy = (guest.folder / f"dma_buf.{name}" for name in ("toml", "data", "copy"))
    config.write_text(CONFIG)
    script = shutil.copy(Path(__file__).with_name("dma_buf_owner.py"), guest.folder)
    requests, reloads = itertools.count(1), itertools.count(1)

    def transfer(direction, file, *options):
        uroce.inside(guest.namespace)(direction, file, DAEMON, "device", "--link", f"iface:{guest.tap}",
                                      "--address", IPV4.subnet, *options)

    def peer_reads():
        transfer("get", copy)
        return copy.read_bytes()

    def tell_owner(request):
        owner.type(request)
        owner.wait_for_output(f"done {next(requests)}.")

    def reload():
        count = next(reloads)
        guest.run(f"kill -{signal.SIGHUP:d} $(pidof uroced)")
        wait_until(lambda: daemon.stderr.count("reloaded") == count, "the reload")
        return daemon.stderr.splitlines()[-1]

    with guest.start(["python3", "-IS", script, "/tmp/owner.sock"]) as owner:
        owner.wait_for_output("ready", 120)
        with guest.start([build / "uroced", "--config", config]) as daemon:
            daemon.wait_for_output("serving on", 120)
            data.write_bytes(written := os.urandom(SIZE - 1001))
            transfer("put", data, "--offset", 1001)
            tell_owner(f"save {copy}")
            assert copy.read_bytes() == bytes(1001) + written

            tell_owner("new")
            data.write_bytes(loaded := os.urandom(SIZE))
            tell_owner(f"load {data}")
            assert "not reloaded" not in reload() and peer_reads() == loaded

            owner.stop()
            assert "not reloaded" not in reload() and peer_reads() == loaded
            config.write_text(CONFIG.replace("dmabuf =", 'size = "1MiB"\ndmabuf ='))
            assert "its dma-buf has only 256 KiB" in reload()
            assert daemon.stop().returncode == 0
