"""The host's addresses as places of their own, the GID table, and the device's files in /sys."""
import re
import subprocess

import pytest

from support.jobs import Jobs
from support.namespace import Namespace, one_host_namespace
from support.two_hosts import two_hosts, unprivileged

DEVICE = "/sys/class/infiniband/uroce0"
PORT = f"{DEVICE}/ports/1"
FOLLOW_THE_TABLE = f"""
import socket, subprocess
from pyverbs import cmid, device
context = device.Context(name="uroce0")

def show():
    gids = [str(context.query_gid(1, index).gid) for index in range(5)]
    assert gids == [open(f"{PORT}/gids/{{index}}").read().strip() for index in range(5)]
    print(*(socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, gid)) for gid in gids))

def change(words):
    subprocess.run(["ip", "address", *words.split(), "dev", "veth0"], check=True)
    event = context.get_async_event()
    assert event.event_type == 18  # IBV_EVENT_GID_CHANGE
    event.ack()
    show()

show()
change("add 198.51.100.1/24")
cmid.CMID(creator=cmid.AddrInfo(src="198.51.100.1", src_service="7000", port_space=0x106, flags=1)).listen()
change("del 192.0.2.1/24")
subprocess.run(["ibv_devinfo", "-v"], check=True)
change("add 192.0.2.2/24")
"""


@pytest.fixture
def host():
    """It has only 192.0.2.1 and loopback, and its addresses may change."""
    with one_host_namespace() as namespace:
        namespace.ip("address del 2001:db8::1/64 dev veth0")
        yield namespace


def test_two_programs_have_one_port_on_different_addresses(uroce, host, link_folder):
    host.ip("address add 192.0.2.2/24 dev veth0")
    jobs = Jobs(uroce.inside(host), link_folder)
    with jobs.start("rping -s -a 192.0.2.1 -C 5") as first, jobs.start("rping -s -a 192.0.2.2 -C 50") as second:
        jobs.call("rping -c -a 192.0.2.2 -C 50 -V")
        jobs.call("rping -c -a 192.0.2.1 -C 5 -V")
        assert [jobs.finish(server).counters["tx_packets"] > 200 for server in (first, second)] == [False, True]


@pytest.mark.parametrize("transport", ["r", "x"])
def test_rdma_xclient(jobs, transport):
    server, client = jobs.pair(f"rdma_xserver -c {transport}", f"rdma_xclient -c {transport} -s 192.0.2.1")
    assert "end 0" in server.stdout and "end 0" in client.stdout and server.counters["rx_packets"] >= 1


@pytest.mark.parametrize("daemon_is", ["beside it", "in another namespace"])
def test_the_gid_table_follows_the_host(uroce, host, link_folder, daemon_is):
    with Namespace(beside=host) as elsewhere, Jobs(
            uroce.inside(host if daemon_is == "beside it" else elsewhere), link_folder).start(
            ["sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        output = Jobs(uroce.inside(host), link_folder).run(["/usr/bin/python3", "-uc", FOLLOW_THE_TABLE]).stdout
    assert re.findall("^::.*", output, re.MULTILINE) == [
        "::ffff:192.0.2.1 ::ffff:127.0.0.1 ::1 :: ::",
        "::ffff:192.0.2.1 ::ffff:127.0.0.1 ::1 ::ffff:198.51.100.1 ::",
        ":: ::ffff:127.0.0.1 ::1 ::ffff:198.51.100.1 ::",
        "::ffff:192.0.2.2 ::ffff:127.0.0.1 ::1 ::ffff:198.51.100.1 ::"]
    if daemon_is == "beside it":
        assert "GID[  3]:\t\t::ffff:198.51.100.1" in output  # a later program has the same indexes


@pytest.mark.parametrize("subnet", ["192.0.2", "198.51.100"])
def test_a_udp_link_carries_an_address_that_came_later(build, link_folder, subnet):
    def gaining(number, command):
        """The job's daemon is running before the address comes."""
        (folder := link_folder / str(number)).mkdir()
        jobs = Jobs(unprivileged(build / "uroce", hosts[number]), folder)
        job = jobs.start(["sh", "-c", f"echo; read _; {command}"], ["--link", "udp"], stdin=subprocess.PIPE)
        job.stdout.readline()
        hosts[number].ip(f"address add {subnet}.1{number}/24 dev wire")
        return job

    ping = f"rping -c -I {subnet}.11 -a {subnet}.10 -C 5 -V"
    call = f"for _ in $(seq 5); do timeout 2 {ping} && exit; sleep .2; done; false"
    with two_hosts(with_addresses=True) as hosts, gaining(0, f"exec rping -s -a {subnet}.10 -C 5") as server, \
            gaining(1, call) as client:
        for job in server, client:
            job.stdin.write("\n")
            job.stdin.flush()
        for job in client, server:
            assert Jobs.finish(job).counters["rx_packets"] > 20


def test_the_counters_show_all_of_the_daemons_programs(jobs):
    script = f"""cat {PORT}/counters/port_xmit_data; read _
                 cd {PORT}/counters && cat port_xmit_data port_rcv_packets
                 cat {PORT}/hw_counters/rx_write_requests"""
    with jobs.start(["sh", "-c", script], stdin=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == "0\n"
        ends = jobs.pair("rping -s -C 20 -S 9000", "rping -c -a 127.0.0.1 -C 20 -S 9000")
        shell.stdin.write("\n")
        shell.stdin.flush()
        words, packets, writes = map(int, jobs.finish(shell).stdout.split())
    assert words == sum(end.counters["tx_bytes"] for end in ends) // 4
    assert packets == sum(end.counters["rx_packets"] for end in ends)
    assert writes == 20


def test_the_counters_move_while_programs_run(jobs):
    wait = f'until [ "$(cat {PORT}/hw_counters/rx_read_requests)" -gt 100 ]; do :; done'
    with jobs.start("rping -s") as server, jobs.start("rping -c -a 127.0.0.1") as client:
        jobs.run(["sh", "-c", wait])
        assert server.poll() is None and client.poll() is None


def test_the_files_agree_with_the_queries(jobs):
    shown = dict(re.findall(r"^\s*(\w+):\s+(.*)", jobs.run("ibv_devinfo -v").stdout, re.MULTILINE))
    listing = jobs.run(["sh", "-c", f"grep -s . {DEVICE}/* {DEVICE}/device/* {PORT}/*; true"]).stdout
    files = dict(re.findall(r"(\w+):(.*)", listing))
    for name in "fw_ver", "node_guid", "sys_image_guid", "board_id", "link_layer":
        assert files[name] == shown[name]
    for name, field in ("vendor", "vendor_id"), ("device", "vendor_part_id"), ("hw_rev", "hw_ver"), (
            "cap_mask", "port_cap_flags"):
        assert int(files[name], 0) == int(shown[field], 0)
    lanes, speed = int(shown["active_width"].split("X")[0]), float(shown["active_speed"].split()[0])
    assert files["rate"].startswith(f"{lanes * speed:.0f} Gb/sec ({lanes}X")
