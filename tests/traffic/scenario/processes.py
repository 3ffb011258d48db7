"""Finding the processes of a scenario that is running."""
from pathlib import Path

from support.waiting import wait_until


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for children in lists for child in children.read_text().split()]


def await_traffic(capture):
    """Until a host's capture holds more than setting up can account for."""
    wait_until(lambda: capture.exists() and capture.stat().st_size > 200_000, "traffic", timeout=60)


def await_end(pids):
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    wait_until(lambda: not any(map(is_running, pids)), "all processes to end")


def reported(report):
    return [host["reported"] for host in report["hosts"]]
