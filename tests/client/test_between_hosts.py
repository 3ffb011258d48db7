"""Stock programs under `uroce run --link udp`, in two namespaces and with no privilege."""
import os
import shlex
import socket
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

from support.jobs import Jobs
from support.two_hosts import NO_PRIVILEGE, two_hosts, unprivileged
from support.waiting import wait_until

UDP = ["--link", "udp"]
SERVER = "192.0.2.1"
RECEIVE_A_DATAGRAM = """
from pyverbs import cq, device, mr, pd, qp, wr
context = device.Context(name="uroce0")
domain, queue = pd.PD(context), cq.CQ(context, 1)
attributes = qp.QPAttr()
attributes.qkey = 7
pair = qp.QP(domain, qp.QPInitAttr(qp_type=4, scq=queue, rcq=queue, cap=qp.QPCap()), attributes)
region = mr.MR(domain, 64, 1)
pair.post_recv(wr.RecvWR(num_sge=1, sg=[wr.SGE(region.buf, 64, region.lkey)]))
print(pair.qp_num, flush=True)
while queue.poll()[0] == 0:
    pass
print(region.read(4, 40).decode())
"""


@pytest.fixture
def hosts():
    with two_hosts(with_addresses=True) as both:
        yield both


@pytest.fixture
def ends(build, hosts, link_folder):
    folders = link_folder / "left", link_folder / "right"
    for folder in folders:
        folder.mkdir()
    return [Jobs(unprivileged(build / "uroce", host), folder) for host, folder in zip(hosts, folders)]


def sockets_of(host):
    return host.run("ss", "--udp", "--all", "--numeric", "--no-header").stdout


@pytest.mark.parametrize("server, client, frames", [
    ("ib_write_bw -F -n 500", f"ib_write_bw -F -n 500 {SERVER}", 500 * 64),
    ("ib_read_bw -F -n 200 -x 1", f"ib_read_bw -F -n 200 -x 1 {SERVER}", 200),
    ("ib_send_bw -F -n 200 -R -q 4", f"ib_send_bw -F -n 200 -R -q 4 {SERVER}", 800 * 64),
    ("ibv_ud_pingpong -g 0 -n 50 -s 1000 -c", f"ibv_ud_pingpong -g 0 -n 50 -s 1000 -c {SERVER}", 50),
    ("rping -s -a :: -C 5 -S 5000", "rping -c -a 2001:db8::1 -C 5 -S 5000 -V", 20),
], ids=["write", "read_ipv6", "send_cm", "datagrams", "rping_ipv6"])
def test_programs_reach_each_other(ends, server, client, frames):
    with ends[0].start(server, UDP) as serving:
        called = ends[1].call(client, UDP, lambda: serving.poll() is None)
        served = ends[0].finish(serving)
    assert served.counters["rx_packets"] >= frames
    assert served.counters["out_of_sequence"] == called.counters["implied_nak_seq_err"] == 0


@pytest.mark.parametrize("ending", ["kill", "destroy", "idle", "stop"])
def test_a_ping_pongs_last_message_is_acknowledged(build, ends, ending):
    """Its ACK is waiting for a reply that never comes."""
    program = build / "tests/client/ping_pong"
    with (ends[0].start([program, "192.0.2.2", ending], UDP, stdin=subprocess.PIPE) as answering,
          ends[1].start([program, SERVER, "ask"], UDP, stdin=subprocess.PIPE) as asking):
        number = answering.stdout.readline()
        print(asking.stdout.readline(), file=answering.stdin, flush=True)
        assert answering.stdout.readline() == "ready\n"
        print(number, file=asking.stdin, flush=True)
        assert ends[1].finish(asking).counters["tx_packets"] > 400
        answering.kill()  # a stopped program would not end otherwise


def datagram_for(qp, text):
    """A UD SEND through `peers_socket`."""
    transport = struct.pack(">BBHII II", 0x64, 0, 0xFFFF, qp, 0, 7, 0x11) + text
    length = 8 + len(transport) + 4
    addresses = b"".join(socket.inet_pton(socket.AF_INET6, f"2001:db8::{host}") for host in (2, 1))
    masked = (struct.pack(">IHBB", 0x6FFFFFFF, length, 17, 0xFF) + addresses
              + struct.pack(">HHHH", 50000, 4791, length, 0xFFFF) + transport[:4] + b"\xff" + transport[5:])
    return transport + struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def peers_socket(host):
    made = host.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    made.bind(("::", 50000))
    made.connect(("2001:db8::1", 4791))
    return made


def test_frames_that_a_nic_has_joined_reach_each_its_own_program(hosts, ends):
    program = ["/usr/bin/python3", "-c", RECEIVE_A_DATAGRAM]
    with ends[0].start(program, UDP) as first, ends[0].start(program, UDP) as second, peers_socket(hosts[1]) as sender:
        frames = [datagram_for(int(job.stdout.readline()), text) for job, text in ((first, b"one!"), (second, b"two!"))]
        wait_until(lambda: sockets_of(hosts[0]).count(":4791") == 3, "a socket for each program, beside the daemon's")
        sender.setsockopt(socket.IPPROTO_UDP, 103, len(frames[0]))  # UDP_SEGMENT
        sender.send(b"".join(frames))
        assert [ends[0].finish(job).stdout for job in (first, second)] == ["one!\n", "two!\n"]


def test_a_multicast_group_spans_the_hosts(hosts, ends):
    mckey = "mckey -m 239.1.2.3 -C 20 -b"
    with ends[0].start("sleep 60", UDP), ends[0].start(f"{mckey} {SERVER}", UDP) as receiving:
        wait_until(lambda: "239.1.2.3" in hosts[0].ip("maddress show wire"), "the host to join")
        ends[1].run(f"{mckey} 192.0.2.2 -s", UDP)
        assert ends[0].finish(receiving).counters["rx_packets"] == 20
        wait_until(lambda: "239.1.2.3" not in hosts[0].ip("maddress show wire"), "the daemon to leave the group")


def test_a_program_that_has_no_descriptor_left_still_receives(hosts, ends):
    use_all = "resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12))\nprint(pair"
    program = "import resource" + RECEIVE_A_DATAGRAM.replace("print(pair", use_all)
    with ends[0].start(["/usr/bin/python3", "-c", program], UDP) as job, peers_socket(hosts[1]) as sender:
        sender.send(datagram_for(int(job.stdout.readline()), b"one!"))
        assert ends[0].finish(job).stdout == "one!\n"


def test_mpirun_spans_the_hosts(build, hosts, ends, link_folder):
    """The command is the manual's, with a script in the place of ssh."""
    ssh = link_folder / "shell-of-the-other-host"
    ssh.write_text(f'#!/bin/sh\nshift\nexec {shlex.join([*hosts[1].prefix, *NO_PRIVILEGE])} sh -c "$*"\n')
    ssh.chmod(0o700)
    ranks = hosts[0].run(
        "mpirun", "--allow-run-as-root", "--mca", "plm_rsh_agent", ssh, "--bind-to", "none",
        "-H", f"{SERVER}:2,192.0.2.2:2", "-x", "UROCE_RUNTIME_DIR", "-x", "UCX_TLS=rc_verbs,ud_verbs,self",
        *"--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any --mca btl self".split(),
        build / "uroce", "run", *UDP, "--require-rdma=512KiB", "--",
        sys.executable, "-B", Path(__file__).parent / "collectives.py", timeout=120)
    assert ranks.stdout.count("is right") == 4 and ranks.stderr.count("RDMA: sent") == 4


def test_it_listens_only_when_asked_and_for_as_long_as_a_job_runs(hosts, ends):
    assert "4791" not in ends[0].run("ss -uan").stdout
    assert "4791" in ends[0].run("ss -uan", UDP).stdout
    wait_until(lambda: "4791" not in sockets_of(hosts[0]), "the daemon to end")


def test_jobs_share_the_port_only_if_they_allow_the_same(hosts, ends):
    with ends[0].start("sleep 60", UDP):
        wait_until(lambda: "4791" in sockets_of(hosts[0]), "the daemon")
        ends[0].run("true", UDP)
        refusal = ends[0].uroce("run", *UDP, "--allow", "198.51.100.0/24", "--", "true", status=1)
    assert "another --link or --allow" in refusal.stderr


def test_a_peer_that_is_not_allowed_is_named_with_the_way_out(ends):
    job = ends[1].run(f"rping -c -a {SERVER} -C 1", [*UDP, "--allow", "198.51.100.0/24"], status=None)
    assert job.returncode != 0 and "192.0.2.1 is on no allowed subnet" in job.stderr and "--allow" in job.stderr


@pytest.mark.parametrize("options, words", [
    (["--allow", "192.0.2.0/24"], "add --link udp"),
    (["--link", "iface:wire"], "start uroced"),
    ([*UDP, "--socket", os.devnull], "give only one"),
    (["--link", "udp:nothing"], "there is no interface nothing"),
])
def test_bad_options_are_refused(ends, options, words):
    assert words in ends[0].uroce("run", *options, "--", "true", status=2).stderr
