"""Prints the speed of stock perftest between two network namespaces, beside TCP's over the same veth at MTU 1500."""
import json
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from contenders import on_cpu, perftest_figure
from pairs import Paired, in_turns, parser_for
from programs import BUILD, SCRATCH, SERVER, enter_own_network, output_of, serving

NO_PRIVILEGE = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
WRITE_BW = "ib_write_bw -s 65536 -n 10000 -N --report_gbits"


class Hosts:
    """The client is in this namespace and on one CPU, with all that it starts. The server is in another, on another."""

    def __init__(self, holder: int) -> None:
        self.holder = holder
        self.client = ["env", f"UROCE_RUNTIME_DIR={SCRATCH.name}/client", *on_cpu(0)]
        self.server = ["env", f"UROCE_RUNTIME_DIR={SCRATCH.name}/server", "nsenter", f"--target={holder}", "--net",
                       *on_cpu(1)]
        self.ports = iter(range(20000, 30000))
        self.sent: dict[str, int] = {}
        self.resent: dict[str, int] = {}
        output_of(*f"ip link add wire type veth peer wire netns {holder}".split())
        for prefix, address in (self.server, SERVER), (self.client, "192.0.2.2"):
            for command in f"address add {address}/24 dev wire", "link set wire up", "link set lo up":
                output_of(*prefix, "ip", *command.split())

    def meet(self, server: Sequence[object], client: Sequence[object]) -> str:
        """Each command is given a TCP port as its last word. Returns the client's output."""
        port = next(self.ports)
        with subprocess.Popen([*self.server, *NO_PRIVILEGE, *map(str, server), str(port)],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as running:
            try:
                while f":{port:04X} 00000000:0000 0A" not in Path(f"/proc/{self.holder}/net/tcp").read_text():
                    if running.poll() is not None:
                        raise subprocess.CalledProcessError(running.returncode, running.args, stderr="it ended")
                    time.sleep(0.01)
                return output_of(*self.client, *NO_PRIVILEGE, *client, port)
            finally:
                running.terminate()

    def perftest(self, link: str, command: str, column: int) -> float:
        stats = Path(SCRATCH.name, "stats.json")
        run = [BUILD / "uroce", "run", *(["--link", "udp"] if link == "udp" else [])]
        program = ["--", *command.split(), "-F"]
        report = self.meet([*run, *program, "-p"], [*run, "--stats", stats, *program, SERVER, "-p"])
        counters = json.loads(stats.read_text())["counters"]
        if command.startswith("ib_write_bw"):
            self.sent[link] = self.sent.get(link, 0) + counters["tx_packets"]
            self.resent[link] = self.resent.get(link, 0) + counters["retransmitted_packets"]
        return perftest_figure(report, column)

    def write_through_uroced(self) -> float:
        config = Path(SCRATCH.name, "uroced.toml")
        config.write_text('[port]\nlink = "iface:wire"\n[metrics]\nenabled = false\n')
        daemon = BUILD / "uroced", "--config", config
        with serving(*self.server, *daemon), serving(*self.client, *daemon):
            return self.perftest("iface", WRITE_BW.replace("10000", "2000"), 3)

    def iperf3(self) -> float:
        report = self.meet(["iperf3", "--server", "--bind", "0.0.0.0", "--port"],
                           ["iperf3", "--client", SERVER, "-n1G", "--json", "--port"])
        return float(json.loads(report)["end"]["sum_received"]["bits_per_second"]) / 1e9

    def sockperf(self, *options: str) -> float:
        report = self.meet(["sockperf", "server", *options, "--tcp", "--port"],
                           ["sockperf", "ping-pong", *options, "--tcp", "--ip", SERVER, "-m14", "-t1", "--port"])
        return float(re.findall(r"percentile 50\.000 = +([\d.]+)", report)[0])

    def resent_share(self, link: str) -> str:
        return f"{self.resent[link] / self.sent[link]:.3%} of {self.sent[link]:,} packets on `{link}`"


@contextmanager
def two_hosts() -> Iterator[Hosts]:
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        next(iter(holder.stdout or []))
        yield Hosts(holder.pid)


def main() -> None:
    runs = parser_for("hosts", __doc__).parse_args().runs
    enter_own_network()
    with two_hosts() as hosts:
        print("| | Median | Reference | Ratio (quartiles) | Fastest third |\n|---|---|---|---|---|")
        udp, tcp, iface = in_turns(runs, partial(hosts.perftest, "udp", WRITE_BW, 3), hosts.iperf3,
                                   hosts.write_through_uroced)
        for link, ours in ("udp", udp), ("iface", iface):
            result = Paired.of(ours, tcp)
            print(result.row_with_fastest_third(f"`ib_write_bw -s 65536` on `{link}`", "Gb/s", "iperf3"), flush=True)
        sleeping, send, polled = in_turns(runs, hosts.sockperf,
                                          partial(hosts.perftest, "udp", "ib_send_lat -s 8 -n 20000", 4),
                                          partial(hosts.sockperf, "--nonblocked"))
        for name, reference in ("TCP", sleeping), ("busy-polled TCP", polled):
            result = Paired.of(send, reference)
            print(result.row_with_fastest_third("`ib_send_lat -s 8` on `udp`", "µs", name), flush=True)
        print(f"\n`ib_write_bw` retransmitted {hosts.resent_share('udp')}, and {hosts.resent_share('iface')}.")


if __name__ == "__main__":
    main()
