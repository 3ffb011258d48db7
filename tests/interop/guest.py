"""Runs commands in the Soft-RoCE guest of scripts/softroce-guest."""
import contextlib
import itertools
import os
import queue
import shlex
import signal
import socket
import subprocess
import threading
from collections import defaultdict

from support.waiting import wait_until


class Job:
    """A command running in the guest. As a context manager it is killed on the way out."""

    def __init__(self, guest, name, command):
        self._guest, self._name, self.command = guest, name, command
        self._status = None
        self._file("command").write_text(command)
        guest.request(f"start {name}")
        self._group = int(guest.await_answer(name, 60))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def stdout(self):
        """What it has written so far."""
        return self._file("out").read_text(errors="replace")

    @property
    def stderr(self):
        return self._file("err").read_text(errors="replace")

    @property
    def running(self):
        return self._status is None and not self._guest.has_answer(self._name)

    def type(self, line):
        """Gives it a line of input."""
        self._guest.request(f"input {self._name} {line}")

    def wait_for_output(self, text, timeout=60):
        """Programs that use stdio hold their output back unless they run under `stdbuf -oL`."""
        wait_until(lambda: not self.running or text in self.stdout + self.stderr, f"{text!r} from {self.command}",
                   timeout)
        assert text in self.stdout + self.stderr, f"{self.command} ended:\n{self.stdout}{self.stderr}"

    def wait(self, timeout=60, check=True):
        """Returns a CompletedProcess. A job that outlasts `timeout` is killed, and raises TimeoutError."""
        try:
            self._collect(timeout)
        except TimeoutError:
            self.stop(signal.SIGKILL)
            raise TimeoutError(f"{self.command} ran for over {timeout} s:\n{self.stdout}{self.stderr}") from None
        assert self._status == 0 or not check, f"{self.command} exited {self._status}:\n{self.stdout}{self.stderr}"
        return subprocess.CompletedProcess(self.command, self._status, self.stdout, self.stderr)

    def stop(self, number=signal.SIGTERM, timeout=30):
        """Signals the job and its children, and waits for it. Death by a signal is status 128 plus its number."""
        if self._status is None:
            self._guest.request(f"signal {self._group} {int(number)}")
        self._collect(timeout)
        return self.wait(check=False)

    def _collect(self, timeout):
        if self._status is None:
            self._status = int(self._guest.await_answer(self._name, timeout))

    def _file(self, suffix):
        return self._guest.folder / f"{self._name}.{suffix}"


class Guest:
    """A booted guest. `folder` is writable on both sides, and it and `shares` have the same paths on both."""

    device = "rxe0"
    mac = "02:00:00:00:00:01"
    mtu = 4200
    ipv4 = "192.0.2.1"
    ipv6 = "2001:db8::1"
    vlan = 100
    vlan_ipv4 = "198.51.100.1"

    def __init__(self, script, namespace, tap, folder, shares=(), timeout=300, nic_tap="", queues_tap=""):
        self.namespace, self.tap, self.folder = namespace, tap, folder
        self.nic_tap, self.queues_tap = nic_tap, queues_tap
        self._names = (f"job{number}" for number in itertools.count(1))
        self._answers = defaultdict(queue.SimpleQueue)
        self._answers_lock = threading.Lock()
        with open(folder / "qemu.log", "w") as log:
            self._qemu = subprocess.Popen([*namespace.prefix, script, "boot", tap, folder, *shares],
                                          env=os.environ | {"GUEST_PCI_TAP": nic_tap, "GUEST_QUEUES_TAP": queues_tap},
                                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True)
        threading.Thread(target=self._sort_answers, daemon=True).start()
        try:
            self.await_answer("ready", timeout)
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._qemu.terminate()
        self._qemu.wait()

    def start(self, command):
        """Starts a list of arguments, or a string of bash, and returns its Job."""
        return Job(self, next(self._names), command if isinstance(command, str) else shlex.join(map(str, command)))

    def run(self, command, timeout=60, check=True):
        return self.start(command).wait(timeout, check)

    @contextlib.contextmanager
    def link_mtu(self, mtu):
        """Linux takes a connection's path MTU from its interface."""
        def change(to):
            if mtu != self.mtu:
                self.run(f"for link in eth0 eth0.{self.vlan}; do echo {to} >/sys/class/net/$link/mtu; done")

        change(mtu)
        try:
            yield
        finally:
            change(self.mtu)

    def monitor(self, command):
        """Gives QEMU's monitor a command, and waits until it has run."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(60)
            monitor.connect(str(self.folder / "monitor"))
            monitor.sendall(f"{command}\n".encode())
            said = b""
            while said.count(b"(qemu) ") < 2:
                said += (more := monitor.recv(4096))
                assert more, f"the monitor closed after {said!r}"

    @contextlib.contextmanager
    def hugepages(self, count):
        self.run(f"echo {count} >/proc/sys/vm/nr_hugepages")
        try:
            yield
        finally:
            self.run("echo 0 >/proc/sys/vm/nr_hugepages")

    def bind(self, device, driver):
        """Moves a PCI device to `driver`."""
        self.run(f"cd /sys/bus/pci/devices/{device}; [ ! -e driver ] || echo {device} >driver/unbind; "
                 f"echo {driver} >driver_override; echo {device} >/sys/bus/pci/drivers_probe")

    def logs(self):
        files = (self.folder / name for name in ("qemu.log", "console.log"))
        return "".join(file.read_text(errors="replace") for file in files if file.exists())

    def request(self, line):
        self._check_running()
        print(line, file=self._qemu.stdin, flush=True)

    def has_answer(self, subject):
        self._check_running()
        return not self._answers_about(subject).empty()

    def await_answer(self, subject, timeout):
        """The last word of the next answer about `subject`."""
        slice_seconds = 0.1
        for _ in range(max(1, round(timeout / slice_seconds))):
            try:
                return self._answers_about(subject).get(timeout=slice_seconds)
            except queue.Empty:
                self._check_running()
        raise TimeoutError(f"no word of {subject} from the guest in {timeout} s:\n{self.logs()}")

    def _check_running(self):
        if self._qemu.poll() is not None:
            raise RuntimeError(f"the guest has stopped, with status {self._qemu.returncode}:\n{self.logs()}")

    def _answers_about(self, subject):
        with self._answers_lock:
            return self._answers[subject]

    def _sort_answers(self):
        for words in map(str.split, self._qemu.stdout):
            self._answers_about(words[1] if len(words) > 1 else words[0]).put(words[-1])
