"""`uroce conform` on Soft-RoCE. docs/devices/conform.md explains each rule that it breaks."""
import json
import select
import shlex
import socketserver
import subprocess
import sys
import threading

import pytest

from support.program import Program

KNOWN_FAILURES = {"long-write-ends-early", "ignores-an-unsent-psn", "read-response-lost", "ack-is-no-read-response"}

# Stands for ssh: runs the device's program in the guest, until that ends or its own input does.
CLIENT = """
import json, os, select, socket, sys
link = socket.socket(socket.AF_UNIX)
link.connect(sys.argv[1])
link.send(json.dumps([f"{k}={v}" for k, v in os.environ.items() if k.startswith("CONFORM_")] + sys.argv[2:]).encode())
while link in select.select([link, 0], [], [])[0]:
    said = link.recv(4096).decode()
    print(said, end="", flush=True)
    if "status" in said or not said:
        sys.exit("status 0" not in said)
link.shutdown(socket.SHUT_WR)
link.recv(1)
"""


@pytest.fixture
def in_guest(guest, link_folder):
    """The start of a shell command that runs its arguments in the guest."""
    class Runner(socketserver.BaseRequestHandler):
        def handle(self):
            with guest.start(["env", *json.loads(self.request.recv(4096))]) as job:
                job.wait_for_output("\n")
                self.request.send(job.stdout.encode())
                while job.running:
                    if select.select([self.request], [], [], 0.01)[0]:
                        return
                self.request.send(f"status {job.wait(check=False).returncode}\n".encode())

    with socketserver.ThreadingUnixStreamServer(str(link_folder / "guest"), Runner) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield shlex.join([sys.executable, "-IS", "-c", CLIENT, str(link_folder / "guest")])
        server.shutdown()


@pytest.fixture
def conform(guest, in_guest, uroce, project):
    """Gives the number of checks that passed, and the names of those that failed."""
    program = guest.folder / "conform_device"
    subprocess.run(["cc", project / "app/examples/conform_device.c", "-o", program, "-libverbs"], check=True)

    def run(*options, region=""):
        result = Program(uroce.path).inside(guest.namespace)(
            "conform", guest.ipv4, "--link", f"iface:{guest.tap}", "--address", "192.0.2.2/24", "--reset",
            f"exec {in_guest} {program} respond {region}", "--start", f"exec {in_guest} {program} request",
            "--ack-timeout", 17, "--timeout", 20, "--json", *options, status=None, timeout=1200)
        report = json.loads(result.stdout)
        failures = {check["name"]: check for check in report["checks"] if check["verdict"] == "fail"}
        for name, check in failures.items():
            print(name, *(frame["summary"] for frame in check["frames"]), check["expected"], check["came"], sep="\n  ")
        assert report["error"] is None
        return report["passed"], set(failures)
    return run


def test_soft_roce_breaks_only_the_known_rules(conform):
    passed, failures = conform()
    assert passed > 130 and failures == KNOWN_FAILURES


def test_soft_roce_breaks_only_the_known_rules_of_uc(conform, guest, in_guest):
    region, copy = "/tmp/region", guest.folder / "region"
    passed, failures = conform("-c", "uc", "--memory", f"{in_guest} cp -v {region} {copy} >/dev/null && cat {copy}",
                               region=region)
    assert passed >= 12 and failures == {"uc-gap"}
