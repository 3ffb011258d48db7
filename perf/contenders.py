"""One short run of each program that is measured. Each returns a figure in its case's unit."""
import json
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import programs
from programs import BUILD, CPUS, output_of

SECONDS = "0.3"
LOOPBACK = "127.0.0.1"


def floor(mode: str, payload: int, key: str) -> float:
    return float(json.loads(output_of(BUILD / "floor", mode, payload, SECONDS))[key])


def uroce(arguments: str, key: str) -> float:
    value = programs.uroce(f"bench {arguments} -D {SECONDS}")
    for part in key.split("."):
        value = value[part]
    return float(value)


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


def sockperf(mode: str, pattern: str, *options: str) -> float:
    """With its smallest message, of 14 bytes."""
    with tcp_server("sockperf", "server", *options, "--tcp", "--ip", LOOPBACK, "--port") as port:
        report = output_of(*on_cpu(0), "sockperf", mode, *options, "--tcp", "--ip", LOOPBACK, "--port", port,
                           "-m14", "-t1")
    found = re.search(pattern, report)
    if found is None:
        raise subprocess.CalledProcessError(0, "sockperf", stderr=report)
    return float(found[1])


def tcp_messages_per_second() -> float:
    return sockperf("throughput", r"Message Rate is (\d+)")


def tcp_latency_us(*options: str) -> float:
    return sockperf("ping-pong", r"percentile 50\.000 = +([\d.]+)", *options)
