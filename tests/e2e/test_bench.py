"""`uroce bench` over memory links, with its own peer and with `bench serve`."""
import json
import os
import pty
import signal
import socket

import pytest

import icrc
import tshark
from support.waiting import wait_until

SERVER = "192.0.2.1"


def bench(uroce, *arguments, **options):
    return json.loads(uroce("bench", *arguments, "--json", **options).stdout)


@pytest.mark.parametrize("operation", ["write", "read", "send", "atomic"])
def test_every_byte_is_verified_under_loss(uroce, operation):
    result = bench(uroce, operation, "--verify", "--impair", "loss=0.05,seed=1", "-n", 300)
    assert result["verified"] and result["messages"] == 300 and result["retransmitted_packets"] > 0
    assert result["goodput_gbps"] > 0 and result["messages_per_second"] > 0
    assert 0 < result["latency_us"]["p50"] <= result["latency_us"]["p99"] <= result["latency_us"]["p999"]


@pytest.mark.parametrize("operation", ["write", "read"])
def test_every_byte_is_verified_over_shm(uroce, operation):
    result = bench(uroce, operation, "--link", "shm", "--verify", "-b", "-n", 300)
    assert result["verified"] and result["messages"] == 600


def test_stray_callers_neither_stop_an_shm_link_nor_keep_its_peer_out(uroce, link_folder):
    def call():
        caller = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        caller.settimeout(60)
        wait_until(lambda: caller.connect_ex(str(link_folder / "default:shm.sock")) == 0, "the link's socket")
        return caller

    with uroce.start("bench", "serve", "--link", "shm", "--runs", 1) as server:
        silent = [call() for _ in range(40)]
        assert silent[0].recv(1) == b""
        for files in [], [0], [0] * 100:
            with call() as talker:
                socket.send_fds(talker, [b"GET /"], files)
                assert talker.recv(1) == b""
        assert bench(uroce, "write", SERVER, "--link", "shm", "-n", 50, "--verify")["verified"]
        assert server.finish().stderr.count("refused a caller") == 1
    for caller in silent:
        caller.close()


def test_every_kind_of_harm_at_once(uroce):
    harm = "loss=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,ce=0.05,delay=20us,seed=3"
    result = bench(uroce, "write", "-b", "-q", 4, "-m", 1024, "-s", 5000, "-n", 300, "--verify", "--impair", harm)
    assert result["verified"] and result["messages"] == 2 * 4 * 300
    assert result["drops"]["bad_icrc"] > 0
    assert result["counters"]["np_cnp_sent"] > 0 and result["counters"]["rp_cnp_handled"] > 0


@pytest.mark.parametrize("arguments, opcodes, fields", [
    ("write -c uc --immediate", {0x2B}, {}),
    ("send -c ud", {0x64}, {}),
    ("send --srq --immediate", {0x05}, {}),
    ("atomic -A compare-swap", {0x13, 0x12}, {}),
    ("write --vlan 100 --priority 3 --dscp 26", {0x0A},
     {"vlan.id": "100", "vlan.priority": "3", "ip.dsfield.dscp": "26"}),
    ("read -6 --dscp 10", {0x0C, 0x10}, {"ipv6.tclass.dscp": "10"}),
    ("write --roce-version 1", {0x0A}, {"eth.type": "0x8915"}),
])
def test_options_reach_the_wire(uroce, tmp_path, arguments, opcodes, fields):
    capture = tmp_path / "run.pcap"
    assert bench(uroce, *arguments.split(), "-s", 8, "-n", 20, "--verify", "--capture", capture)["verified"]
    frames = tshark.fields(capture, "infiniband.bth.opcode", "infiniband.bth.destqp", *fields)
    data = [frame for frame in frames if int(frame.get("infiniband.bth.destqp", "1"), 0) != 1]
    for opcode in opcodes:
        chosen = [frame for frame in data if int(frame["infiniband.bth.opcode"]) == opcode]
        assert len(chosen) >= 20 and all(fields.items() <= frame.items() for frame in chosen)
    assert set(icrc.verdicts(capture)) == {True}


def test_all_sizes(uroce):
    sizes = bench(uroce, "write", "-a", "-n", 2, "--verify")["sizes"]
    assert [(size["size"], size["verified"]) for size in sizes] == [(2 << i, True) for i in range(23)]


def test_one_server_takes_clients_with_any_options(uroce, link_folder):
    with uroce.start("bench", "serve", "--runs", 3, "--json") as server:
        for arguments in "write -s 4k", "read -m 256 -q 3 -s 1KiB", "send --latency":
            assert bench(uroce, *arguments.split(), SERVER, "-n", 50, "--verify")["verified"]
        totals = json.loads(server.finish().stdout)
    assert (totals["runs"], totals["failed_runs"], totals["messages"]) == (3, 0, 250)
    assert not list(link_folder.iterdir())


def test_a_terminal_shows_progress_and_ctrl_c_prints_the_result(uroce):
    terminal, its_end = pty.openpty()
    with uroce.start("bench", "write", "-D", 600, "--verify", "--json", stderr=its_end, process_group=0) as client:
        os.close(its_end)
        shown = b""
        while b"messages/s" not in shown:
            shown += os.read(terminal, 1000)
        os.killpg(client.pid, signal.SIGINT)
        result = json.loads(client.finish().stdout)
    os.close(terminal)
    assert result["interrupted"] and result["verified"] and result["messages"] > 0


@pytest.mark.parametrize("arguments, words", [
    ("write -m 1000", "use 256, 512, 1024, 2048 or 4096"),
    ("write -s 3GiB", "--size"),
    ("write -s lots", "--size"),
    ("write -q 0", "--qp"),
    ("write -a -s 8", "leave out -s"),
    ("read -c ud", "need RC"),
    ("write --rate fast", "--rate"),
    ("write --impair loss=2", "--impair"),
    ("write --link bogus", "use memif"),
    ("write --link iface:lo", "name the PEER"),
    ("write --lcores 9999", "CPU 9999"),
    ("write 192.0.2.300", "PEER"),
    ("write 192.0.2.1 --address 192.0.2.2", "192.0.2.2/24"),
    ("serve --vlan 4095", "--vlan"),
    ("write -c DC", "DC is not supported"),
    ("serve -c XRC", "XRC is not supported"),
    ("write --use_cuda", "ordinary memory"),
    ("write --use_cuda=0", "ordinary memory"),
    ("serve --use_cuda 0 -a", "ordinary memory"),
    ("write --out_json", "use --json"),
    ("write -e", "polls"),
    ("write -S 3", "--dscp"),
    ("write -i 2", "leave out -i"),
    ("write -a --run_infinitely", "leave out -n and -a"),
    ("serve --one --two", "not expected: --one --two"),
])
def test_bad_arguments_name_the_cause(uroce, arguments, words):
    result = bench(uroce, *arguments.split(), status=2)
    assert not result["ok"] and words in result["error"]


def test_perftests_spellings_are_taken(uroce, tmp_path):
    capture = tmp_path / "bench.pcap"
    result = bench(uroce, "write", "-F", "--report_gbits", "-R", "-x", 3, "--tclass=105", "--rate_limit=0.01",
                   "-s", 1000, "-n", 20, "--capture", capture)
    assert result["messages"] == 20 and result["goodput_gbps"] <= 0.01
    frames = tshark.fields(capture, "infiniband.bth.opcode", "ip.dsfield")
    assert {frame["ip.dsfield"] for frame in frames if frame.get("infiniband.bth.opcode") == "10"} == {"0x69"}
    assert "another way to say --dscp" in uroce("bench", "write", "--tclass", 4, "--dscp", 1, status=2).stderr


def test_perftests_tuning_is_taken_with_a_note(uroce):
    run = uroce("bench", "atomic", "--atomic_type=CMP_AND_SWAP", "-i", 1, "-S", 0, "-N", "-z", "-l", 16, "-Q", 1,
                "--perform_warm_up", "-n", 5, "--verify")
    assert "compare-and-swap" in run.stdout and "--post_list has no effect" in run.stderr


def test_a_server_takes_the_clients_line_and_outlasts_its_run(uroce):
    line = "-s 4k -q 2 -m 1024 -t 16 -b -c RC -D 2".split()
    with uroce.start("bench", "serve", *line, "--json") as server:
        server.await_line("serving on")
        assert bench(uroce, "write", SERVER, *line, "--rate", "10Mbps")["messages"] > 0
        totals = json.loads(server.finish().stdout)
    assert (totals["runs"], totals["failed_runs"]) == (1, 0)


@pytest.mark.parametrize("options, words", [
    ("--verify -n 2", "nothing was verified"), ("--latency -n 1", "nothing was timed")])
def test_a_run_that_had_nothing_to_check_or_time_fails_at_both_ends(uroce, options, words):
    with uroce.start("bench", "serve", "--runs", 1) as server:
        line = f"send {SERVER} {options} -c uc -s 256k -m 256 --impair loss=0.05,seed=1"
        result = bench(uroce, *line.split(), status=1)
        assert words in server.finish(1).stderr
    assert not result["ok"] and not result["verified"] and result["messages"] == 0 and words in result["error"]
    assert "--verify" in options or set(result["latency_us"].values()) == {None}


def test_an_endless_run_reports_each_period(uroce):
    with uroce.start("bench", "write", "--run_infinitely", "-D", 0.1, "--json") as run:
        for _ in range(3):
            run.await_line("messages/s")
        run.send_signal(signal.SIGINT)
        assert json.loads(run.finish(None).stdout)["interrupted"]
