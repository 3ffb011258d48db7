"""Programs on a running uroced."""
import json
import os

import pytest

from support.namespace import skip_unless_in_ci
from support.program import Program
from support.waiting import wait_until

WITH_FIXED_QP = """
port = {{link = "memif", address = "198.51.100.1/24", lcores = [{cpu}, {cpu}]}}
region = [{{name = "frames", size = "4KiB", access = ["write"]}}]
qp = [{{number = 0x101, type = "rc", peer = "198.51.100.2", peer_qp = 0x700, regions = ["frames"]}}]
"""
CONNECT_TO_TWO_QPS = """
from pyverbs import addr, cq, device, pd, qp
context = device.Context(name="uroce0")
domain, queue = pd.PD(context), cq.CQ(context, 1)
route = addr.GlobalRoute(dgid=addr.GID("0000:0000:0000:0000:0000:ffff:c633:6402"))
pairs = [qp.QP(domain, qp.QPInitAttr(qp_type=2, scq=queue, rcq=queue)) for _ in range(2)]
for pair, number in zip(pairs, (0x701, 0x700)):
    attributes = qp.QPAttr()
    attributes.dest_qp_num, attributes.ah_attr = number, addr.AHAttr(is_global=1, gr=route)
    pair.to_rtr(attributes)
context.get_async_event().ack()
print(*({2: "RTR", 6: "ERR"}[pair.query(1)[0].qp_state] for pair in pairs))
"""


@pytest.fixture
def daemon(build, one_host, link_folder):
    config = link_folder / "uroced.toml"
    cpu = min(os.sched_getaffinity(0))
    config.write_text(f'[port]\nlink = "memif"\naddress = "198.51.100.1/24"\nlcores = [{cpu}, {cpu}]\n')
    with Program(build / "uroced").inside(one_host).start("--config", config) as running:
        running.await_line("serving on")
        yield running


def test_programs_join_it_and_are_counted(daemon, jobs):
    def status():
        return json.loads(jobs.uroce("status", "--json").stdout)

    assert "GID[  0]:\t\t::ffff:198.51.100.1" in jobs.run("ibv_devinfo -v").stdout
    server, _ = jobs.pair("rping -s -C 5", "rping -c -a 198.51.100.1 -C 5 -V")
    assert server.counters["rx_packets"] > 20
    wait_until(lambda: status()["counts"]["programs"] == 0, "the programs to be forgotten")
    assert status()["services"]["programs_attached"] >= 3 and status()["services"]["program_tx_packets"] == 0


def test_a_program_cannot_connect_to_the_peer_of_its_qp(build, one_host, link_folder, jobs):
    config = link_folder / "uroced.toml"
    config.write_text(WITH_FIXED_QP.format(cpu=min(os.sched_getaffinity(0))))
    with Program(build / "uroced").inside(one_host).start("--config", config) as daemon:
        daemon.await_line("serving on")
        with jobs.uroce.start("bench", "serve", "--link", "memif", "--address", "198.51.100.2/24"):
            assert jobs.run(["/usr/bin/python3", "-c", CONNECT_TO_TWO_QPS]).stdout == "RTR ERR\n"


def test_its_end_is_fatal_for_them(daemon, jobs, link_folder):
    with jobs.start("ibv_asyncwatch") as watcher:
        assert "async event FD" in watcher.stdout.readline()
        daemon.terminate()
        daemon.finish()
        assert "IBV_EVENT_DEVICE_FATAL" in watcher.stdout.readline()
    assert not list(link_folder.glob("*.programs"))


def test_it_checks_who_calls_whatever_the_sockets_mode(daemon, uroce, link_folder):
    if os.geteuid() != 0:
        skip_unless_in_ci("becoming another user needs root")
    own = link_folder / "stranger"
    own.mkdir(0o700)
    os.chown(own, 54321, 54321)
    stranger = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", "--inh-caps=+dac_override",
                "--ambient-caps=+dac_override", "env", f"UROCE_RUNTIME_DIR={own}"]
    refusal = Program(uroce.path, stranger)("run", "--socket", link_folder / "uroced.sock", "--", "true", status=1)
    assert "serves only its own user" in refusal.stderr
