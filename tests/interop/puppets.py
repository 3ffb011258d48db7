"""Drives the programs of puppet.hpp."""
import itertools
import select
import subprocess
from types import SimpleNamespace

from support.waiting import wait_until

SUCCESS, FLUSHED, REMOTE_INVALID_REQUEST, REMOTE_ACCESS_ERROR, REMOTE_OPERATION_ERROR = 0, 5, 9, 10, 11
PORTS = itertools.count(20000)


class Puppet:
    """`puppet.post(op="write", length=8)` gives that order, and returns the answer's fields."""

    address = None

    def __getattr__(self, verb):
        def order(**values):
            words = (f"{key}={value.hex() if isinstance(value, bytes) else value}" for key, value in values.items())
            answer = self._exchange(" ".join([verb, *words]))
            assert not answer.startswith("failed"), f"{type(self).__name__}: {verb} {answer}"
            return SimpleNamespace(**dict(self._field(*word.split("=")) for word in answer.split()))

        return order

    def complete(self, **request):
        """Posts a request, and returns its status."""
        self.post(**request)
        return self.wait().status

    @staticmethod
    def _field(key, value):
        return key, {"data": bytes.fromhex, "state": str}.get(key, int)(value)


class UrocePuppet(Puppet):
    def __init__(self, guest, build, network):
        self.address = network.uroce
        command = [build / "tests/interop/uroce_puppet", guest.tap, network.subnet, str(network.vlan)]
        self._process = subprocess.Popen([*guest.namespace.prefix, *command], text=True,
                                         stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def finish(self):
        try:
            self._process.communicate(timeout=30)
        finally:
            self._process.kill()
        assert self._process.returncode == 0

    def _exchange(self, line):
        print(line, file=self._process.stdin, flush=True)
        assert select.select([self._process.stdout], [], [], 60)[0], f"no answer to {line}"
        answer = self._process.stdout.readline()
        assert answer, f"it exited {self._process.wait()}"
        return answer


class VerbsPuppet(Puppet):
    def __init__(self, job):
        self._job, self._read = job, 0

    def _exchange(self, line):
        self._job.type(line)
        answer = wait_until(self._whole_answer, f"an answer to {line}", 60)
        self._read += len(answer)
        return answer

    def _whole_answer(self):
        assert self._job.running, f"it has ended: {self._job.stderr}"
        text = self._job.stdout[self._read:]
        return text.endswith("\n") and text


def dial(connector, acceptor, transport="rc", data=b"", **options):
    """Brings a request to the acceptor, and returns the private data that it finds there."""
    port = next(PORTS)
    acceptor.open(type=transport)
    acceptor.listen(address=acceptor.address, port=port)
    connector.open(type=transport)
    connector.connect(address=acceptor.address, port=port, data=data, **options)
    return acceptor.request().data


def connect(connector, acceptor, transport="rc", **options):
    """Returns both ends' outcomes. Whoever accepts a UD lookup has none."""
    dial(connector, acceptor, transport, **options)
    acceptor.accept()
    outcomes = {end: end.outcome() for end in ([connector] if transport == "ud" else [connector, acceptor])}
    assert {outcome.state for outcome in outcomes.values()} == {"established"}
    return outcomes
