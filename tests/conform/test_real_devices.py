"""`uroce conform` on uroced: a fixed QP, a region behind the connection manager, and a verbs program."""
import json
import subprocess

import pytest

from support.namespace import Namespace
from support.program import Program

pytestmark = pytest.mark.usefixtures("link_folder")

CONFIG = """
[port]
link = "shm:device"
[control]
socket = "{folder}/control"
[[region]]
name = "open"
size = "64KiB"
file = "{folder}/memory"
address = 0x10000000
rkey = 0x1234
access = ["read", "write", "atomic"]
allow = "192.0.2.0/24"
[[region]]
name = "readable"
size = 64
address = 0
rkey = 0x2200
access = ["read"]
[[region]]
name = "writable"
size = 64
address = 0
rkey = 0x3300
access = ["write"]
[[qp]]
number = 0x100
peer = "192.0.2.2"
peer_qp = 0x700
receive_psn = {psn}
regions = ["open", "readable", "writable"]
[[qp]]
number = 0x101
type = "uc"
peer = "192.0.2.2"
regions = ["open"]
"""
FIXED = ["--rkey", 0x1234, "--remote-address", 0x10000000, "--length", "64k", "--read-only", "0x2200@0",
         "--write-only", "0x3300@0", "--supports", "write,send,read,atomic,immediate,cnp"]


@pytest.fixture
def conform(uroce, build, link_folder):
    """Starts uroced, and gives the names of the checks that passed and of those that were skipped."""
    def run(*options, psn=0):
        (link_folder / "uroced.toml").write_text(CONFIG.format(folder=link_folder, psn=psn))
        # This machine's own addresses must not count as those of the verbs program.
        with Namespace() as host, Program(build / "uroced").inside(host).start(
                "--config", link_folder / "uroced.toml") as daemon:
            daemon.await_line("serving on")
            result = uroce.inside(host)("conform", "192.0.2.1", *options, "--link", "shm:device", "--json", status=None,
                                        timeout=300)
        report = json.loads(result.stdout)
        assert report["ok"], (report["error"], [(one["name"], one["expected"], one["came"])
                                                for one in report["checks"] if one["came"]])
        return [{check["name"] for check in report["checks"] if check["verdict"] == verdict}
                for verdict in ("pass", "skip")]
    return run


def test_a_fixed_qp_needs_no_reset(conform, link_folder):
    passed, _ = conform("--peer-qp", 0x100, *FIXED, "--memory", f"cat {link_folder}/memory")
    assert len(passed) >= 100


def test_a_fixed_qp_is_led_up_to_the_wrap(conform):
    assert conform("--peer-qp", 0x100, "--psn", 0xFFFF00, *FIXED, "--only", "wrap-write", psn=0xFFFF00)[0]


def test_a_fixed_uc_qp(conform, link_folder):
    _, skipped = conform("-c", "uc", "--peer-qp", 0x101, *FIXED, "--memory", f"cat {link_folder}/memory", "--only",
                         "uc-*", "--wait", "100ms")
    assert all(name.startswith("uc-requests") for name in skipped)


def test_a_region_through_the_connection_manager(conform):
    passed, _ = conform("open", "--supports", "write,read,atomic")
    assert {"write-wrong-key", "read-past-the-end", "duplicate-fetch-add"} <= passed


@pytest.fixture
def verbs_program(uroce, project, link_folder):
    """The command that runs the example device on uroced's port."""
    program = link_folder / "conform_device"
    subprocess.run(["cc", "-Wall", "-Werror", project / "app/examples/conform_device.c", "-o", program, "-libverbs"],
                   check=True)
    return f"{uroce.path} run --socket {link_folder}/control -- {program}"


def test_a_verbs_program_passes_every_rc_check(conform, verbs_program):
    _, skipped = conform("--local-qp", 0x800, "--reset", f"{verbs_program} respond", "--start",
                         f"{verbs_program} request", *FIXED[-2:])
    assert all(name.startswith("uc-") for name in skipped)


def test_a_verbs_program_passes_every_uc_check(conform, verbs_program, link_folder):
    region = link_folder / "region"
    passed, skipped = conform("-c", "uc", "--local-qp", 0x800, "--reset", f"{verbs_program} respond {region}",
                              "--start", f"{verbs_program} request", "--memory", f"cat {region}", "--only", "uc-*",
                              "--wait", "100ms")
    assert len(passed) >= 13 and not skipped
