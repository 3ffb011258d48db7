"""One short run of each program that is measured. Each returns a figure in its case's unit."""
import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import programs
from programs import BUILD, CPUS, output_of

SECONDS = "0.3"
LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float
    bench_key: str
    floor_mode: str
    floor_payload: int
    floor_key: str

    def floor(self, payload: int = 0, *message_bytes: int) -> float:
        report = output_of(BUILD / "floor", self.floor_mode, payload or self.floor_payload, SECONDS, *message_bytes)
        return float(json.loads(report)[self.floor_key]) * self.scale

    def memif_loop(self) -> float:
        report = output_of(BUILD / "perf/memif_loop", self.floor_mode, self.floor_payload)
        return float(json.loads(report)[self.floor_key]) * self.scale


GOODPUT = Unit("Gb/s", 1, "goodput_gbps", "stream", 4096, "goodput_gbps")
RATE = Unit("M/s", 1e-6, "messages_per_second", "stream", 8, "messages_per_second")
LATENCY = Unit("µs", 1, "latency_us.p50", "pingpong", 8, "one_way_us")


def uroce(arguments: str, unit: Unit = GOODPUT) -> float:
    value = programs.uroce(f"bench {arguments}" + ("" if " -D " in arguments else f" -D {SECONDS}"))
    for part in unit.bench_key.split("."):
        value = value[part]
    return float(value) * unit.scale


def on_cpu(position: int) -> list[str]:
    return ["taskset", "-c", str(CPUS[position])]


@contextmanager
def tcp_server(*command: str) -> Iterator[int]:
    """Runs a server with a free port as its last argument, and yields the port once it listens."""
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*on_cpu(1), *command, str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            while f":{port:04X} 00000000:0000 0A" not in Path("/proc/net/tcp").read_text():
                if server.poll() is not None:
                    raise subprocess.CalledProcessError(server.returncode, command, stderr="it did not listen")
                time.sleep(0.01)
            yield port
        finally:
            server.kill()


def tcp_gbps() -> float:
    with tcp_server("iperf3", "--server", "--bind", LOOPBACK, "--port") as port:
        report = output_of(*on_cpu(0), "iperf3", "--client", LOOPBACK, "--port", port, "-l64K", "-n1G", "--json")
    return float(json.loads(report)["end"]["sum_received"]["bits_per_second"]) / 1e9


def tcp_large_gbps(size: int) -> float:
    """From and to buffers of a size that iperf3 refuses. One call moves a whole message, so Python costs nothing."""
    messages = 3
    source, target = bytearray(b"s") * size, bytearray(b"t") * size

    def on(position: int, call: Callable[[], object]) -> None:
        os.sched_setaffinity(0, [CPUS[position]])
        for _ in range(messages):
            call()

    with (socket.create_server((LOOPBACK, 0)) as listener, socket.create_connection(listener.getsockname()) as sender,
          listener.accept()[0] as receiver):
        began = time.monotonic()
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(on, (0, 1), (lambda: sender.sendall(source),
                                          lambda: receiver.recv_into(target, size, socket.MSG_WAITALL))))
        return messages * size * 8 / (time.monotonic() - began) / 1e9


def sockperf(mode: str, pattern: str, *options: str) -> float:
    """With its smallest message, of 14 bytes."""
    with tcp_server("sockperf", "server", *options, "--tcp", "--ip", LOOPBACK, "--port") as port:
        report = output_of(*on_cpu(0), "sockperf", mode, *options, "--tcp", "--ip", LOOPBACK, "--port", port,
                           "-m14", "-t1")
    found = re.search(pattern, report)
    if found is None:
        raise subprocess.CalledProcessError(0, "sockperf", stderr=report)
    return float(found[1])


def tcp_millions_per_second() -> float:
    return sockperf("throughput", r"Message Rate is (\d+)") * RATE.scale


def tcp_latency_us(*options: str) -> float:
    return sockperf("ping-pong", r"percentile 50\.000 = +([\d.]+)", *options)


def ucx(transports: str, test: str, size: int, count: int, unit: Unit) -> float:
    command = ["env", f"UCX_TLS={transports},self", "UCX_WARN_UNUSED_ENV_VARS=n", "ucx_perftest"]
    with tcp_server(*command, "-c", str(CPUS[1]), "-p") as port:
        report = output_of(*command, LOOPBACK, "-c", CPUS[0], "-p", port, "-t", test, "-s", size, "-n", count,
                           "-w", count // 10 + 1, "-f", "-v")
    _, median_us, _, mean_us, *_ = map(float, report.splitlines()[-1].split(","))
    return median_us if unit == LATENCY else 1 / mean_us if unit == RATE else size * 8 / mean_us / 1e3


def perftest_figure(report: str, column: int) -> float:
    return float(next(line for line in reversed(report.splitlines()) if line[1:2].isdigit()).split()[column])
