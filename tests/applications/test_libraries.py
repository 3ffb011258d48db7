"""Debian's and conda-forge's builds of the libraries that applications are made of."""
import errno
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CONNECTED = "reject connect send rma atomic shutdown close"
UNCONNECTED = "send tagged rma atomic close"
FABRIC_STEPS = {"msg": CONNECTED, "shared": CONNECTED, "rdm": UNCONNECTED, "dgram": "send close"}


@pytest.fixture(params=["debian", "conda"])
def prefix(request):
    return Path("/usr") if request.param == "debian" else request.getfixturevalue("conda")


@pytest.mark.parametrize("waiting", ["spin", "sleep"])
@pytest.mark.parametrize("kind", FABRIC_STEPS)
def test_libfabric(jobs, compiled, prefix, kind, waiting):
    program = compiled("gcc", "fabric.c", "-lfabric")
    library_path = [] if prefix == Path("/usr") else [f"LD_LIBRARY_PATH={prefix}/lib"]
    least = "2KiB" if kind == "dgram" else "8MiB"
    job = jobs.run(["env", *library_path, program, kind, waiting, "192.0.2.1"], [f"--require-rdma={least}"])
    steps = FABRIC_STEPS[kind].split()
    if prefix == Path("/usr") and "connect" in steps:
        steps.remove("atomic")
    assert job.stdout.split() == steps


def test_libfabric_over_xrc(jobs, compiled, home):
    """Debian's only: 2.6 makes its XRC QP on an ID that has no device yet, which librdmacm refuses too."""
    settings = ["FI_OFI_RXM_USE_SRX=1", "FI_VERBS_PREFER_XRC=1", f"FI_VERBS_XRCD_FILENAME={home}/xrcd"]
    job = jobs.run(["env", *settings, compiled("gcc", "fabric.c", "-lfabric"), "rdm", "spin", "192.0.2.1"],
                   ["--require-rdma=8MiB", "--capture", home / "xrc.pcap"])
    assert job.stdout.split() == UNCONNECTED.split()
    assert "XRC" in jobs.uroce("decode", home / "xrc.pcap").stdout


@pytest.mark.parametrize("test, size", [("tag_lat", 8), ("tag_bw", 65536), ("ucp_am_lat", 4096), ("stream_lat", 1024)])
def test_ucx_sleeps(jobs, prefix, monkeypatch, test, size):
    monkeypatch.setenv("UCX_TLS", "rc_verbs,ud_verbs,self")
    program = prefix / "bin/ucx_perftest"
    server, client = jobs.pair([program], [program, *f"127.0.0.1 -t {test} -s {size} -n 500 -w 10 -E sleep".split()])
    assert re.search(r"Final: +500 ", client.stdout)
    assert server.counters["rx_bytes"] >= 500 * size


def test_gloo(jobs, compiled, home):
    job = jobs.run([compiled("g++", "gloo_allreduce.cc", "-lgloo"), home], ["--require-rdma=30MiB"])
    assert job.stdout.count("is right") == 4


def test_rdma_core_65s_programs(jobs, conda):
    assert "::ffff:192.0.2.1, RoCE v2" in jobs.run([conda / "bin/ibv_devinfo", "-v"]).stdout
    rping = conda / "bin/rping"
    server, client = jobs.pair([rping, "-s", "-C", 20], [rping, "-c", "-a", "192.0.2.1", "-C", 20, "-V", "-v"])
    assert "rdma-ping-19" in client.stdout and server.counters["rx_packets"] >= 80


def with_rdma_core_of(conda):
    return f"-I{conda}/include", f"-L{conda}/lib", "-libverbs", "-lrdmacm", f"-Wl,-z,now,-rpath,{conda}/lib"


def test_rdma_core_65s_epoll(jobs, compiled, conda):
    program = compiled("gcc", "rsocket_epoll.c", *with_rdma_core_of(conda))
    assert jobs.run([program], ["--require-rdma"]).stdout == "it arrived\n"


def test_rdma_core_65s_calls(jobs, compiled, conda):
    program = compiled("gcc", "newer_calls.c", *with_rdma_core_of(conda))
    rate = jobs.run("cat /sys/class/infiniband/uroce0/ports/1/rate").stdout.split()[0]
    assert jobs.run([program]).stdout.splitlines() == [
        f"{rate} Gb/s", "it arrived", "RDMA_CM_EVENT_ADDRINFO_ERROR", "RDMA_CM_EVENT_ADDRINFO_RESOLVED",
        "192.0.2.1:7471", "RDMA_CM_EVENT_USER"]


def test_rdma_core_65s_vendors(jobs, conda, project, home):
    job = jobs.run(["/usr/bin/python3", shutil.copy(project / "tests/client/vendor_calls.py", home), conda / "lib"])
    assert json.loads(job.stdout) == {"mlx5": False, "efa": errno.EOPNOTSUPP, "number": errno.EOPNOTSUPP,
                                      "pointer": [None, errno.EOPNOTSUPP]}


def test_exports_each_public_function_of_rdma_core_65(build, conda):
    def exports_of(*libraries):
        listing = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
        return set(re.findall(r"\w+@@(?:IBVERBS|RDMACM)_\d\S+", listing))

    theirs = exports_of(conda / "lib/libibverbs.so", conda / "lib/librdmacm.so")
    assert len(theirs) > 150 and exports_of(build / "lib/client/uroce/verbs/liburoce-verbs.so") == theirs
