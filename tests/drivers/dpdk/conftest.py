import contextlib
import json
import os
import select
import subprocess
from types import SimpleNamespace

import pytest

from support.waiting import wait_until


class Peer:
    """A running dpdk_peer."""

    def __init__(self, command, cpu):
        self.cpu = cpu
        self.process = subprocess.Popen(command, text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def ask(self, line="status"):
        print(line, file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], 30)[0], f"no answer to {line}"
        answer = self.process.stdout.readline()
        assert answer, f"it exited {self.process.wait()}: {self.process.stderr.read()}"
        return SimpleNamespace(**json.loads(answer))

    def wait(self, condition):
        """Returns the first state that meets the condition."""
        return wait_until(lambda: state if condition(state := self.ask()) else None, "a peer's state")

    def stream_without_end(self):
        self.ask(f"stream {1 << 62}")

    def finish(self):
        """It must leave when asked, having said nothing else."""
        assert (*self.process.communicate(timeout=30), self.process.returncode) == ("", "", 0)

    def refusal(self, status):
        """The one line with which it gave up."""
        output, errors = self.process.communicate(timeout=30)
        assert (output, self.process.returncode) == ("", status), errors
        return errors.splitlines()[-1]

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def start(build, link_folder):
    """Starts a peer, on a CPU that no other is using if there is one."""
    peers = []

    def start_peer(link="memif", *eal_arguments, prefix=(), cpu=None):
        if cpu is None:
            in_use = [peer.cpu for peer in peers if peer.process.poll() is None]
            cpu = min(os.sched_getaffinity(0), key=in_use.count)
        peers.append(Peer([*prefix, build / "tests/drivers/dpdk/dpdk_peer", link, str(cpu), *eal_arguments], cpu))
        return peers[-1]

    yield start_peer
    for peer in peers:
        with contextlib.suppress(ValueError, BrokenPipeError):  # it has ended already
            peer.kill()
