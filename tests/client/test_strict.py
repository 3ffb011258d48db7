"""`uroce run --strict` catches careless programs and lets correct ones finish; valgrind has no complaint of uroce."""
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STRICT = ["--strict"]
SLOW_TOOLS = "send_lat", "read_bw", "atomic_bw", "write_bw -b -q 4 -s 4096", "send_bw -b -R -s 4096", "send_bw -c XRC"
FULL = os.environ.get("UROCE_FULL_TESTS") == "1"


def full(test):
    """Left out of the quick run, and not skipped, because a skip means that something is missing."""
    return test if FULL else None


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in "careless", "sanitized":
        subprocess.check_call(["gcc", "-g", HERE / f"{name}.c", "-o", folder / name, "-lrdmacm", "-libverbs"])
    return folder


@pytest.mark.parametrize("bug, words", [
    ("reuses_at_once", "changed"), ("reuses_unsignalled", "changed"), ("reuses_later", "changed"),
    ("deregisters_at_once", "was deregistered or unmapped")])
def test_reports_a_buffer_that_is_touched_while_posted(jobs, built, bug, words):
    assert jobs.run([built / "careless", bug]).stderr == ""
    job = jobs.run([built / "careless", bug], STRICT, status=1)
    findings = [line for line in job.stderr.splitlines() if "wr_id" in line]
    assert findings
    for line in findings:
        assert f"QP {job.stdout.strip()}, wr_id 42 " in line and f"{words} while the request was posted" in line


def test_a_completion_is_not_there_at_the_first_poll(jobs, built):
    assert "failed: ibv_poll_cq" in jobs.run([built / "careless", "polls_once"], STRICT, status=3).stderr


def test_reports_an_object_that_is_destroyed_twice(jobs, built):
    for options, status in ([], 0), (STRICT, 1):
        assert "after destroying it" in jobs.run([built / "careless", "destroys_twice"], options, status).stderr


def test_finds_nothing_in_a_correct_program(jobs, built):
    assert jobs.run([built / "careless", "is_correct"], STRICT).stderr == ""


@pytest.mark.parametrize("server, client", [
    *((command, f"{command} 127.0.0.1") for command in (
        *(f"ibv_{kind}_pingpong -g 0 -n 100 -s 1024 -c" for kind in ("rc", "uc", "ud", "srq")),
        "ibv_rc_pingpong -g 0 -n 100 -e",
        "ib_write_lat -F -n 100")),
    *((f"ib_{tool} -F -n 100", f"ib_{tool} -F -n 100 127.0.0.1") for tool in SLOW_TOOLS if FULL),
    ("rping -s -C 50", "rping -c -a 127.0.0.1 -C 50 -V"),
    ("udaddy", "udaddy -s 192.0.2.1"),
    ("rdma_server", "rdma_client -s 127.0.0.1"),
], ids=lambda command: command.replace(" ", ""))
def test_stock_programs_finish(jobs, server, client):
    for end in jobs.pair(server, client, STRICT):
        assert end.counters["rx_packets"] > 0 and "uroce:" not in end.stderr


@full
def test_open_mpi_over_ucx_finishes(jobs, monkeypatch):
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")
    mpirun = "mpirun --allow-run-as-root --oversubscribe -n 4 --mca pml ucx --mca btl self --mca osc ucx"
    mpirun += " --mca pml_ucx_tls any --mca pml_ucx_devices any"
    job = jobs.run([*mpirun.split(), "/usr/bin/python3", "-B", HERE / "collectives.py"], STRICT)
    assert job.stdout.count("is right") == 4 and job.counters["rx_bytes"] > 12 * 2**18


@full
@pytest.mark.parametrize("options", [[], STRICT], ids=str)
@pytest.mark.parametrize("command", ["careless is_correct", "sanitized"])
def test_valgrind_reports_nothing(jobs, built, command, options):
    name, *arguments = command.split()
    job = jobs.run(["valgrind", "-q", "--leak-check=full", built / name, *arguments], options)
    assert job.stderr == "", job.stderr
    assert job.counters["rx_packets"] > 0
