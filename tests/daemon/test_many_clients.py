"""Many hosts on a bridge."""
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from daemon import ADDRESS, NAMED
from support.program import Program
from support.waiting import wait_until
from test_abuse import NO_QUARANTINE

CLIENTS = 6


@pytest.fixture
def links(host):
    """Each client's link and address."""
    host.ip("link add switch type bridge")
    host.ip("link set switch up")
    host.ip("link set veth1 master switch")
    for client in range(CLIENTS):
        host.ip(f"link add client{client} up type veth peer port{client}")
        host.ip(f"link set port{client} master switch up")
    wait_until(lambda: host.run("bridge", "link").stdout.count("forwarding") == CLIENTS + 1, "the bridge")
    return [(f"iface:client{client}", f"192.0.2.{10 + client}/24") for client in range(CLIENTS)]


def bridged(lcores):
    cpus = sorted(os.sched_getaffinity(0))
    chosen = [cpus[-1 - lcore % len(cpus)] for lcore in range(lcores)]
    port = f'link = "iface:veth0"\naddress = "192.0.2.1/24"\nlcores = {chosen}'
    return NAMED.replace('link = "memif"', port).replace("4MiB", "64MiB")


@pytest.mark.parametrize("lcores", [1, 2])
def test_clients_at_once_add_up_to_the_daemons_total(start, links, lcores):
    daemon = start(bridged(lcores))
    clients = [daemon.uroce.start("bench", "read", ADDRESS, "--link", link, "--address", address, "-s", "2k", "-q", 2,
                                  "-n", 500, "--verify", "--json") for link, address in links]
    results = [json.loads(client.finish().stdout) for client in clients]
    assert all(result["verified"] for result in results)
    status = daemon.status()
    assert status["counters"]["rx_read_requests"] == sum(result["messages"] for result in results) == CLIENTS * 1000
    assert status["services"]["bench_runs"] == CLIENTS and all(lcore["tx_packets"] > 1000 for lcore in status["lcores"])


def test_cycles_with_loss_and_killed_clients_leave_nothing(start, links, build, host):
    cycles = 5000 if os.environ.get("UROCE_FULL_TESTS") else 300
    daemon, churn = start(bridged(1), NO_QUARANTINE), Program(build / "tests/daemon/churn").inside(host)
    at_first = daemon.status()["counts"]

    def run(seeds):
        def on_one_link(client):
            for seed in seeds[client::CLIENTS]:
                churn(*links[client], seed, status=-signal.SIGKILL)

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(on_one_link, range(CLIENTS)))
        return daemon.wait(lambda status: status["counts"] == at_first and status["peers"] == [])

    run(range(12))
    before = daemon.resident_mib()
    status = run(range(12, cycles // 10))
    assert status["services"]["bench_runs"] == cycles // 2 and status["services"]["failed_bench_runs"] == cycles // 20
    assert daemon.resident_mib() < before + 16
