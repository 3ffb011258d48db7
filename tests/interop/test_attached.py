"""Stock programs at both ends: on Soft-RoCE in the guest, and under `uroce run` outside, on uroced or a udp link."""
import contextlib
import json

import pytest

from networks import IPV4
from support.jobs import Jobs
from support.program import Program
from support.waiting import wait_until

#: The server's command, the client's, and how many frames uroce must have received.
PROGRAMS = {
    "rping": ("rping -s -C 5 -S 5000", "rping -c -C 5 -S 5000 -V -a", 20),
    "pingpong": ("ibv_rc_pingpong -g {gid} -n 20 -c",) * 2 + (80,),
    "write_bw": ("ib_write_bw -F -x {gid} -n 20 -t 2 -s 16384",) * 2 + (10,),
    "rstream": ("rstream -T v -T b -B 8000 -C 150 -S 700", "rstream -T v -T b -B 8000 -C 150 -S 700 -s", 150),
    "riostream": ("riostream -T v -T b -C 5 -S 9000", "riostream -T v -T b -C 5 -S 9000 -s", 15),
}


@contextlib.contextmanager
def kernel_address(guest):
    """The programs' own TCP needs the kernel, so uroced shares its address."""
    guest.namespace.ip(f"address add {IPV4.subnet} dev {guest.tap}")
    try:
        yield
    finally:
        guest.namespace.ip(f"address flush dev {guest.tap}")


@contextlib.contextmanager
def uroced_on_tap(guest, build, uroce, link_folder):
    config = link_folder / "uroced.toml"
    config.write_text(f'[port]\nlink = "iface:{guest.tap}"\n[metrics]\nenabled = false\n')
    with Program(build / "uroced").inside(guest.namespace).start("--config", config) as daemon:
        daemon.await_line("serving on")
        yield
        services = json.loads(uroce("status", "--json").stdout)["services"]
        assert services["program_tx_packets"] > 0 and services["program_refused_packets"] == 0


@pytest.fixture(params=["iface", "udp"])
def link(request, guest, build, uroce, link_folder):
    """The options of `uroce run`."""
    with kernel_address(guest):
        if request.param == "iface":
            with uroced_on_tap(guest, build, uroce, link_folder):
                yield []
        else:
            yield ["--link", "udp"]
            wait_until(lambda: "4791" not in guest.namespace.run("ss", "-uan").stdout, "the daemon to end")


@pytest.fixture
def jobs(guest, uroce, link_folder):
    return Jobs(uroce.inside(guest.namespace), link_folder)


@pytest.fixture(scope="session")
def guest_gid(guest):
    folder = f"/sys/class/infiniband/{guest.device}/ports/1/gids"
    return int(guest.run(f"cd {folder} && grep -l ffff:c000:0201 ?").stdout.split()[0])


@pytest.mark.parametrize("name", PROGRAMS)
def test_uroce_calls(guest, guest_gid, jobs, link, name):
    server, client, frames = PROGRAMS[name]
    with guest.start(server.format(gid=guest_gid)) as serving:
        if name == "riostream":
            # It listens before it sets RDMA_IOMAPSIZE, and librdmacm's thread would accept a caller in between.
            asleep = "p=$(pidof riostream) && grep -q 'State:.S' /proc/$p/status && [ $(ls /proc/$p/task | wc -l) = 2 ]"
            wait_until(lambda: guest.run(f"{asleep} && sleep 0.2 && {asleep}", check=False).returncode == 0, "raccept")
        job = jobs.call(f"{client.format(gid=0)} {IPV4.guest}", link, server_is_running=lambda: serving.running)
        assert "invalid data" not in serving.wait().stdout
    assert job.counters["rx_packets"] >= frames and job.drops["bad_icrc"] == 0


@pytest.mark.parametrize("name", PROGRAMS)
def test_uroce_serves(guest, guest_gid, jobs, link, name):
    server, client, frames = PROGRAMS[name]
    with jobs.start(server.format(gid=0), link) as serving:
        command = f"{client.format(gid=guest_gid)} {IPV4.uroce}"
        wait_until(lambda: guest.run(command, check=False).returncode == 0, "the client to pass", 90)
        job = jobs.finish(serving)
    assert job.counters["rx_packets"] >= frames and job.drops["bad_icrc"] == 0 and "invalid data" not in job.stdout
