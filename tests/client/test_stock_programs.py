"""Debian's RDMA programs. Several fall back to TCP in silence, so the counters are the proof."""
import gzip
import re
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PERFTEST = "-F -n 200"


def test_devinfo(jobs):
    output = jobs.run("ibv_devinfo -v").stdout
    for words in "uroce0", "PORT_ACTIVE", "::ffff:192.0.2.1, RoCE v2", "::ffff:127.0.0.1, RoCE v2":
        assert words in output


@pytest.mark.parametrize("program", [
    "rc", "uc", "ud", "srq", "rc -e", "rc -N", "ud -e", "srq -e", "rc -t", "rc -o -O", "rc -j"])
def test_pingpong(jobs, program):
    kind, *flags = program.split()
    command = [f"ibv_{kind}_pingpong", "-g", 0, "-n", 200, "-s", 1024, "-c", *flags]
    for end in jobs.pair(command, [*command, "127.0.0.1"]):
        assert "200 iters" in end.stdout and "invalid data" not in end.stdout
        assert end.counters["rx_bytes"] > 200 * 1024


def test_xrc_pingpong(jobs):
    command = "ibv_xsrq_pingpong -g 0 -n 100 -s 4096"
    for end in jobs.pair(command, command + " 127.0.0.1"):
        assert "success" in end.stdout and end.counters["rx_bytes"] > 100 * 4096


@pytest.mark.parametrize("cm", ["", "-R"])
@pytest.mark.parametrize("measure", ["bw", "lat"])
@pytest.mark.parametrize("operation", ["write", "read", "send", "atomic"])
def test_perftest(jobs, operation, measure, cm):
    command = f"ib_{operation}_{measure} {PERFTEST} {cm}"
    server, client = jobs.pair(command, command + " 127.0.0.1")
    assert re.search(r"^ \d+ +200 ", client.stdout, re.MULTILINE)
    assert server.counters["rx_packets" if operation == "send" else f"rx_{operation}_requests"] >= 200


@pytest.mark.parametrize("command", [
    "ib_send_bw -c UD -e", "ib_send_lat -e", "ib_write_bw -c UC", "ib_write_bw -b -q 4", "ib_send_bw --use-srq",
    "ib_write_bw -c XRC", "ib_send_bw -c XRC", "ib_read_lat -c XRC", "ib_write_bw --odp"])
def test_perftest_variants(jobs, command):
    server, _ = jobs.pair(f"{command} {PERFTEST}", f"{command} {PERFTEST} 192.0.2.1")
    assert server.counters["rx_packets"] >= 200


@pytest.mark.parametrize("server, client, words, packets", [
    ("rping -s -C 20", "rping -c -a 127.0.0.1 -C 20 -V -v", "rdma-ping-19", 80),
    ("rping -s -a :: -C 20 -q", "rping -c -a 2001:db8::1 -C 20 -V -v -q", "rdma-ping-19", 80),
    ("ucmatose -c 4 -m", "ucmatose -s 192.0.2.1 -c 4 -m", "return status 0", 40),
    ("udaddy", "udaddy -s 192.0.2.1", "return status 0", 10),
    ("rdma_server", "rdma_client -s 127.0.0.1", "rdma_client: end 0", 1),
    ("rdma_xserver", "rdma_xclient", "rdma_xclient: end 0", 1),
    ("ucx_perftest", "ucx_perftest 127.0.0.1 -t put_bw -x rc_verbs -d uroce0:1 -D zcopy -s 4096 -n 200 -w 10",
     "Final:", 200),
    ("ucx_perftest", "ucx_perftest 127.0.0.1 -t tag_lat -n 200 -w 10", "Final:", 200),
    ("ucx_perftest", "ucx_perftest 127.0.0.1 -t tag_lat -n 2000 -w 10 -E sleep", "Final:", 2000),
    ("fi_pingpong -p verbs -e msg -I 50 -S 4096 -c",
     "fi_pingpong -p verbs -e msg -I 50 -S 4096 -c 192.0.2.1", "4k", 50),
], ids=lambda value: str(value).split()[0])
def test_client_and_server(jobs, monkeypatch, server, client, words, packets):
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")
    served, called = jobs.pair(server, client)
    assert words in called.stdout
    assert served.counters["rx_packets"] >= packets and called.counters["tx_packets"] >= packets


@pytest.mark.parametrize("verb", ["write", "read"])
def test_fio(jobs, verb):
    fio = "fio --name=rdma --ioengine=rdma --port=8998 --bs=64k --size=4m --iodepth=4"
    server, client = jobs.pair(f"{fio} --rw=read", f"{fio} --rw=write --hostname=127.0.0.1 --verb={verb}")
    assert "err= 0" in client.stdout
    assert server.counters[f"rx_{verb}_requests"] >= 64


def test_open_mpi_over_ucx(jobs, monkeypatch):
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")
    mpirun = "mpirun --allow-run-as-root --oversubscribe -n 4 --mca pml ucx --mca btl self --mca osc ucx"
    mpirun += " --mca pml_ucx_tls any --mca pml_ucx_devices any"
    job = jobs.run([*mpirun.split(), "/usr/bin/python3", "-B", HERE / "collectives.py"])
    assert job.stdout.count("is right") == 4
    assert job.processes >= 4 and job.counters["rx_bytes"] > 12 * 2**18


def test_rdma_cores_own_tests(jobs, build, tmp_path):
    """Its runner turns what is unsupported into a skip, so each must be seen to pass."""
    shipped = (root / "usr/share/doc/rdma-core/tests" for root in (Path("/"), build))
    shutil.copytree(next(filter(Path.is_dir, shipped)), tmp_path / "tests")
    for packed in (tmp_path / "tests").glob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))

    names = (HERE / "rdma_core_tests.txt").read_text().split()
    runner = ["/usr/bin/python3", "tests/run_tests.py", "--dev", "uroce0", "--gid", 0, "-v"]
    job = jobs.run([*runner, *(f"tests.{name}" for name in names)], cwd=tmp_path)
    assert len(names) >= 120 and f"Ran {len(names)} tests" in job.stderr
    assert job.stderr.endswith("\nOK\n"), job.stderr
    assert job.counters["rx_atomic_requests"] > 0
