"""`uroce run` itself, and its private daemon."""
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import icrc
import tshark
from support.jobs import Jobs
from support.namespace import Namespace, skip_unless_in_ci
from support.program import Program
from support.waiting import wait_until

SERVER, CLIENT = "rping -s -C 20 -S 9000", "rping -c -a 127.0.0.1 -C 20 -S 9000 -V"
BOTH = ["bash", "-c", f"{SERVER} & until {CLIENT}; do :; done; wait $!"]


def child_of(process):
    """Its other child, which starts the daemon, keeps the name uroce."""
    command = ["ps", "--ppid", str(process.pid), "-o", "pid=,comm="]

    def started():
        rows = map(str.split, subprocess.run(command, capture_output=True, text=True).stdout.splitlines())
        return next((int(row[0]) for row in rows if row[1] != "uroce"), None)

    return wait_until(started, "the program")


def threads_of(pid):
    return list(Path(f"/proc/{pid}/task").iterdir())


def await_device(pid):
    wait_until(lambda: any((task / "comm").read_text() == "uroce-progress\n" for task in threads_of(pid)),
               "the device")


@contextlib.contextmanager
def writing(jobs):
    """The two ends of a long ib_write_bw, once data flows."""
    with jobs.start("ib_write_bw -F -D 100") as target:
        sockets = Path(f"/proc/{child_of(target)}/net/tcp")
        wait_until(lambda: ":4853 00000000:0000 0A" in sockets.read_text(), "a listener on port 18515")
        with jobs.start("ib_write_bw -F -D 100 127.0.0.1") as writer:
            maps = Path(f"/proc/{child_of(writer)}/smaps")
            wait_until(lambda: re.search(r"uroce-ring.*\n(.*\n){3}Rss: +\d{4}", maps.read_text()), "a well-used ring")
            yield target, writer


def daemon_in(folder):
    def is_daemon(process):
        try:
            return f"private-daemon\0{folder}/" in (process / "cmdline").read_text()
        except OSError:
            return False

    return next((int(process.name) for process in Path("/proc").glob("[0-9]*") if is_daemon(process)), None)


def test_passes_on_arguments_streams_and_status(jobs):
    job = jobs.run(["sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", "[a,b]", "", "--json", "--"], status=7)
    assert job.stdout == "[a,b]||--json|--|"
    assert "cannot run no-such-program" in jobs.run("no-such-program", status=127).stderr
    jobs.run(["sh", "-c", "kill -USR2 $$"], status=-signal.SIGUSR2)


@pytest.mark.parametrize("arguments, words", [
    ("", "name a program"), ("true", "put `--`"), ("ls -l", "put `--`"), ("--impair loss=2 -- true", "--impair"),
    ("--stats /no/such/file -- true", "cannot write"), ("--private --socket x -- true", "only one")])
def test_refuses_bad_usage(jobs, arguments, words):
    assert words in jobs.uroce("run", *arguments.split(), status=2).stderr


def test_passes_on_signals(jobs):
    with jobs.start(["sh", "-c", "trap 'exit 3' TERM; echo ready >&2; while sleep 0.01; do :; done"]) as job:
        job.await_line("ready")
        job.terminate()
        job.finish(3)


def test_require_rdma_fails_when_no_frame_moved(jobs):
    assert "never opened" in jobs.run("true", ["--require-rdma"], status=1).stderr
    assert "fallen back" in jobs.run("ibv_devinfo", ["--require-rdma"], status=1).stderr
    assert jobs.run(BOTH, ["--require-rdma"]).processes >= 2


def test_require_rdma_prints_the_bytes_and_takes_a_minimum(jobs):
    job = jobs.run(BOTH, ["--require-rdma", "100"])
    assert f"sent {job.counters['tx_bytes']} bytes in {job.counters['tx_packets']} frames" in job.stderr
    assert "--require-rdma asks for 1 MiB" in jobs.run(BOTH, ["--require-rdma=1MiB"], status=1).stderr


def test_the_daemon_ends_after_its_last_client_and_leaves_nothing(jobs, link_folder):
    with jobs.start("sleep 60") as holder:
        child_of(holder)
        daemon = wait_until(lambda: daemon_in(link_folder), "the daemon")
        descriptors = Path(f"/proc/{daemon}/fd")
        jobs.run("true")
        jobs.pair(SERVER, CLIENT)
        with jobs.start(SERVER) as killed:
            await_device(child_of(killed))
            killed.kill()
        # The streams, the epoll set, the netlink socket and the holder's socket.
        wait_until(lambda: len(list(descriptors.iterdir())) == 6, "all that the programs held to be freed")
        jobs.pair(SERVER, CLIENT)
    wait_until(lambda: daemon_in(link_folder) is None, "the daemon's end")
    assert [path.name for path in link_folder.iterdir() if path.suffix != ".json"] == []


def test_a_private_job_is_not_seen_from_outside(jobs):
    with jobs.start(SERVER) as server:
        await_device(child_of(server))
        jobs.run(BOTH, ["--private", "--require-rdma"])
        assert "REJECTED, error 8" in jobs.run(CLIENT, ["--private"], status=255).stderr


def test_an_outer_job_counts_an_inner_ones_frames(uroce, jobs, tmp_path):
    job = jobs.run([uroce.path, "run", "--stats", tmp_path / "inner.json", "--", *BOTH], ["--require-rdma"])
    assert job.counters == json.loads((tmp_path / "inner.json").read_text())["counters"]


def test_a_child_may_outlive_the_program(jobs):
    script = "exec 3<&0; (read go <&3; ibv_devices) &"
    with jobs.start(["sh", "-c", script], ["--private"], stdin=subprocess.PIPE) as job:
        job.wait()
        assert "uroce0" in job.communicate("go\n")[0]


def test_captures_real_frames_once_and_recovers_from_loss(jobs, tmp_path):
    capture = tmp_path / "job.pcap"
    capture.write_bytes(b"an earlier capture" * 100_000)
    job = jobs.run(BOTH, ["--capture", capture, "--impair", "loss=0.03,seed=3"])
    frames = icrc.read_pcap(capture)
    assert len(frames) == job.counters["tx_packets"] > job.counters["rx_packets"]
    assert job.counters["retransmitted_packets"] > 0
    assert all(map(icrc.icrc_ok, frames))
    opcode = "infiniband.bth.opcode"
    assert {"4", "6", "12", "13", "17"} <= {row[opcode] for row in tshark.fields(capture, opcode)}


def test_verbose_gives_the_cause(jobs):
    with jobs.start("ibv_rc_pingpong", ["--verbose"]) as server:
        wait_until(lambda: jobs.run("ibv_rc_pingpong 127.0.0.1", status=1) and server.poll() is not None, "the server")
        assert "ibv_modify_qp failed: RoCE needs is_global" in server.finish(1).stderr


def test_a_waiting_program_sleeps_and_is_small(jobs):
    def switches():
        return [re.findall(r"ctxt_switches:.*", (task / "status").read_text()) for task in threads_of(pid)]

    def sleeps_through():
        before = switches()
        time.sleep(0.3)
        return switches() == before

    with jobs.start(SERVER) as server:
        await_device(pid := child_of(server))
        wait_until(sleeps_through, "a sleep with no wake-up")
        maps = Path(f"/proc/{pid}/maps").read_text()
        assert "librte" not in maps and "boost" not in maps
        assert int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256 < 32


def test_programs_fail_when_the_daemon_dies(jobs, link_folder):
    with jobs.start("ibv_asyncwatch") as watcher, jobs.start("rping -s") as listener, writing(jobs) as (_, writer):
        await_device(child_of(listener))
        assert "async event FD" in watcher.stdout.readline()
        os.kill(daemon_in(link_folder), signal.SIGKILL)
        assert "IBV_EVENT_DEVICE_FATAL" in watcher.stdout.readline()
        assert "the daemon has ended" in listener.finish(None).stderr and listener.returncode != 0
        assert "Failed status 5" in writer.finish(1).stderr  # flushed
    jobs.pair(SERVER, CLIENT)


@pytest.mark.parametrize("call", ["ibv_get_cq_event", "rdma_get_cm_event"])
def test_a_wait_on_an_empty_channel_ends_with_the_daemon(jobs, link_folder, call):
    program = f"""
from ctypes import *
lib, out = CDLL("librdmacm.so.1"), byref(c_void_p())
for name in "ibv_get_device_list", "ibv_open_device", "ibv_create_comp_channel", "rdma_create_event_channel":
    getattr(lib, name).restype = POINTER(POINTER(c_char))
context = lib.ibv_open_device(lib.ibv_get_device_list(None)[0])
channel = lib.ibv_create_comp_channel(context) if "cq" in "{call}" else lib.rdma_create_event_channel()
print(flush=True)
print(lib.{call}(channel, out, out))"""
    with jobs.start(["/usr/bin/python3", "-c", program]) as job:
        job.stdout.readline()
        state = Path(f"/proc/{child_of(job)}/stat")
        wait_until(lambda: ") S " in state.read_text(), "the wait")
        os.kill(daemon_in(link_folder), signal.SIGKILL)
        assert job.finish().stdout == "-1\n"


def test_a_killed_peer_is_an_error_and_not_a_hang(jobs):
    with writing(jobs) as (target, writer):
        target.kill()
        assert "Failed status 12" in writer.finish(1).stderr  # retries exceeded


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_runs_sanitized_programs(jobs, tmp_path, sanitizer):
    source = Path(__file__).with_name("sanitized.c")
    subprocess.check_call(
        ["gcc", f"-fsanitize={sanitizer}", source, "-oprogram", "-lrdmacm", "-libverbs"], cwd=tmp_path)
    # GCC 12's sanitizers cannot cope with every layout that newer kernels choose.
    job = jobs.run(["setarch", "-R", tmp_path / "program"], ["--require-rdma"])
    assert job.stdout == "it arrived\n"
    assert re.fullmatch(r"uroce: RDMA: sent .*\n", job.stderr)


def test_a_cpp_program_attaches(jobs, build):
    program = build / "tests/client/attached"
    server, _ = jobs.pair([program], [program, "127.0.0.1"])
    assert server.stdout == "100000 bytes are right\n"


def test_containers_that_share_the_folder_reach_each_other(uroce, jobs, link_folder):
    with Namespace() as other, jobs.start(SERVER) as server:
        other.ip("link add veth0 type veth peer veth1")
        other.ip("address add 198.51.100.2/24 dev veth0")
        other.ip("link set veth0 up")
        (link_folder / "other").mkdir()
        Jobs(uroce.inside(other), link_folder / "other").call(CLIENT.replace("127.0.0.1", "192.0.2.1"))
        assert jobs.finish(server).counters["rx_packets"] > 80


def test_perftest_as_a_user_with_nothing(build, link_folder):
    """No entry in passwd, no HOME, loopback only, a small /dev/shm, and no locked memory."""
    if os.geteuid() != 0:
        skip_unless_in_ci("becoming another user needs root")
    copy = link_folder / "a copy"
    libraries = "lib/client/uroce/verbs"
    shutil.copytree(build / libraries, copy / libraries, ignore=shutil.ignore_patterns("*.p", "*.a"))
    shutil.copy(build / "uroce", copy)
    os.chown(link_folder, 54321, 54321)
    confine = 'mount -t tmpfs -o size=64m shm /dev/shm && ip link set lo up && ulimit -l 0 && exec "$@"'
    prefix = ["unshare", "--net", "--mount", "sh", "-c", confine, "sh", "setpriv", "--reuid=54321", "--regid=54321",
              "--clear-groups", "env", "-i", f"UROCE_RUNTIME_DIR={link_folder}", "PATH=/usr/bin"]
    both = "ib_write_bw -F -n 200 & until ib_write_bw -F -n 200 localhost; do :; done; wait $!"
    job = Jobs(Program(copy / "uroce", prefix), link_folder).run(["bash", "-c", both], ["--require-rdma"], cwd="/")
    assert job.counters["rx_write_requests"] == 200
