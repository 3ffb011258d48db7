"""Measures uroced: its speed beside `bench serve`, its cost when idle, and the UC stream that it takes without loss."""
import argparse
import time
from pathlib import Path

from pairs import paired
from programs import BUILD, SERVER, daemon_command, enter_own_network, output_of, serving, uroce

UC_RECEIVER = """
[[region]]
name = "frames"
size = "1MiB"
rkey = 1
access = "write"
[[qp]]
number = 2
type = "uc"
peer = "192.0.2.2"
mtu = 4096
regions = "frames"
"""


def beside_serve(workload: str) -> str:
    def rate(*server: object) -> float:
        with serving(*server):
            return float(uroce(f"bench write {SERVER} {workload} -D 0.3")["messages_per_second"])

    return paired(21, lambda: rate(*daemon_command()), lambda: rate(BUILD / "uroce", "bench", "serve")).ratio()


def idle_costs(port: str, client: str) -> str:
    def busy_seconds(pid: int) -> float:
        return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9

    with serving(*daemon_command(port)) as pid:
        time.sleep(1.5)
        before = busy_seconds(pid)
        time.sleep(5)
        share = (busy_seconds(pid) - before) / 5
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256
        # Ten messages a second, so that each finds the daemon asleep.
        waits = uroce(f"bench write {SERVER} {client} -s 8 -t 1 --rate 640bps -n 50")["latency_us"]
    return (f"{share:.2%} of a core, {resident:.0f} MiB; "
            f"answers in {waits['p50']:,.0f} µs (median), {waits['p999']:,.0f} µs at worst")


def loss_free_rate(port: str, client: str) -> str:
    """The fastest of a falling series of rates at which three runs of a second lose nothing."""
    def run(gbps: float) -> tuple[float, bool]:
        before = uroce("status")["counters"]["rx_write_requests"]
        sent = uroce(f"bench write {SERVER} {client} -c uc --peer-qp 2 --rkey 1 -m 4096 -D 1 --rate {gbps}G")
        time.sleep(0.1)
        arrived = uroce("status")["counters"]["rx_write_requests"] - before
        return sent["goodput_gbps"], arrived == sent["messages"]

    with serving(*daemon_command(port + "\nbusy_poll = true", UC_RECEIVER)):
        gbps = 1000.0
        while gbps > 0.01:
            rates, whole = zip(*(run(gbps) for _ in range(3)))
            if all(whole):
                return f"{min(rates):.3g} Gb/s"
            gbps = min(rates) * 0.8
    return "none"


def main() -> None:
    argparse.ArgumentParser(prog="perf/run endpoint", description=__doc__).parse_args()
    enter_own_network()
    output_of(*"ip link add left up mtu 4200 type veth peer right mtu 4200".split())
    output_of(*"ip link set right up".split())

    print("| | |\n|---|---|")
    for name, workload in ("64 KiB", "-s 64KiB"), ("8-byte", "-s 8"):
        print(f"| {name} WRITEs on memif, against `bench serve` | {beside_serve(workload)} |", flush=True)
    for name, port, client in [("memif", "", ""), ("shm", 'link = "shm"', "--link shm"),
                               ("veth", 'link = "iface:left"\naddress = "192.0.2.1/24"',
                                "--link iface:right --address 192.0.2.2/24")]:
        print(f"| Idle on {name} | {idle_costs(port, client)} |", flush=True)
        print(f"| Loss-free UC WRITE stream on {name} | {loss_free_rate(port, client)} |", flush=True)


if __name__ == "__main__":
    main()
