"""`uroce bench` over memory links, with its own peer and with `bench serve`."""
import json
import os
import pty
import signal
import socket
import statistics
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

import icrc
import tshark
from captures import checked
from support.waiting import wait_until

SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
CM_QP = 1
SEND_ONLY, READ_REQUEST, CNP = 0x04, 0x0C, 0x81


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
    ("read -c XRC", {0xAC, 0xB0}, {}),
    ("send -c xrc -b --srq -6", {0xA4}, {}),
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


def test_the_analyser_follows_an_xrc_run(uroce, tmp_path):
    capture = tmp_path / "run.pcap"
    assert bench(uroce, *"write -c xrc -s 2500 -m 1024 -n 20 --verify --capture".split(), capture)["verified"]
    report = checked(uroce, capture)
    (connection,) = [one for one in report["connections"] if one["transport"] == "XRC"]
    assert report["errors"] == 0 and not report["findings"] and connection["paired_by"] == "cm"
    lines = uroce("decode", capture).stdout.splitlines()
    requests = [line for line in lines if "XRC WRITE" in line]
    assert len(requests) == 60 and all(", SRQ 0x" in line for line in requests)
    # Wireshark knows no XRC opcode, but it reads the REP, where the target's number is in the EECN field.
    frames = tshark.fields(capture, "infiniband.cm.rep.localeecn", "infiniband.bth.opcode", "infiniband.bth.destqp")
    *_, target = (int(frame["infiniband.cm.rep.localeecn"], 0) for frame in frames if len(frame) == 3)
    assert {int(frame["infiniband.bth.destqp"], 0) for frame in frames
            if frame.get("infiniband.bth.opcode") == str(0xA6)} == {target}
    assert any(f"CM REP, QP {target:#x}," in line for line in lines)


@pytest.fixture
def sent(uroce, tmp_path):
    """Runs `bench`. Returns its result, and the client's requests on the flow's QPs, as tshark reads them."""
    names = {"time": "frame.time_epoch", "opcode": "infiniband.bth.opcode", "qp": "infiniband.bth.destqp",
             "psn": "infiniband.bth.psn", "length": "infiniband.reth.dmalen", "port": "udp.srcport",
             "ecn": "ip.dsfield.ecn"}

    def run(line, **options):
        capture = tmp_path / "flow.pcap"
        result = bench(uroce, *line.split(), "--capture", capture, cwd=tmp_path, **options)
        frames = [SimpleNamespace(**{name: (float if name == "time" else partial(int, base=0))(frame.get(field, "0"))
                                     for name, field in names.items()})
                  for frame in tshark.fields(capture, "ip.src", *names.values())
                  if frame.get("ip.src") == CLIENT and names["qp"] in frame]
        control_qp = next(frame.qp for frame in frames if frame.qp != CM_QP)
        return result, [frame for frame in frames if frame.qp not in (CM_QP, control_qp) and frame.opcode != CNP]
    return run


def gaps_between(frames):
    return [later.time - earlier.time for earlier, later in zip(frames, frames[1:])]


def test_a_range_of_sizes_is_drawn_evenly(sent):
    result, frames = sent("write -s 100..103 -n 400")
    lengths = Counter(frame.length for frame in frames)
    assert result["messages"] == len(frames) == 400 and set(lengths) == {100, 101, 102, 103}
    assert min(lengths.values()) > 50  # 100 each, with a standard deviation of 8.7


@pytest.mark.parametrize("option, unit", [("", 1), ("--size-unit 3", 3)])
def test_sizes_follow_a_size_file(sent, tmp_path, option, unit):
    (tmp_path / "sizes.csv").write_text("size,share\n100,0.75\n1000,0.75\n1000,1\n")
    result, frames = sent(f"write --size-file sizes.csv {option} -m 4096 -n 400 --verify")
    lengths = Counter(frame.length for frame in frames)
    assert result["verified"] and set(lengths) == {100 * unit, 1000 * unit}
    assert lengths[1000 * unit] == pytest.approx(100, abs=50)  # the standard deviation is 8.7


def test_a_mix_of_operations_has_its_shares(sent):
    result, frames = sent("write --operation read:75,send:25 -s 64 -n 400 --verify")
    opcodes = Counter(frame.opcode for frame in frames)
    assert result["verified"] and set(opcodes) == {READ_REQUEST, SEND_ONLY}
    assert opcodes[SEND_ONLY] == pytest.approx(100, abs=50)  # the standard deviation is 8.7


# 1000 bytes at 400 kb/s are due every 20 ms. A gap is within a quarter of that always if arrivals are even, unless the
# machine is busy, and with probability e^-0.75 - e^-1.25 = 0.19 if they are Poisson.
@pytest.mark.parametrize("arrivals, is_regular", [("even", True), ("poisson", False)])
def test_arrivals_are_even_or_exponential(sent, arrivals, is_regular):
    gaps = gaps_between(sent(f"write -s 1000 -n 150 --rate 400kbps --arrivals {arrivals}")[1])
    assert statistics.mean(gaps) == pytest.approx(0.02, rel=0.4)  # five standard deviations
    assert (sum(0.015 < gap < 0.025 for gap in gaps) > 0.4 * len(gaps)) == is_regular


def test_a_burst_leaves_together(sent):
    gaps = gaps_between(sent("write -s 1000 -n 20 --rate 200kbps --burst 5")[1])
    assert [index for index, gap in enumerate(gaps, 1) if gap > 0.1] == [5, 10, 15]  # a burst is due every 0.2 s


def test_the_start_is_delayed_and_the_wait_is_not_measured(sent, tmp_path):
    result, frames = sent("write -s 8 -n 5 --start 500ms")
    requests = tshark.fields(tmp_path / "flow.pcap", "frame.time_epoch", "infiniband.cm.req")
    connected = max(float(frame["frame.time_epoch"]) for frame in requests if "infiniband.cm.req" in frame)
    assert frames[0].time - connected >= 0.5 > result["seconds"]


@pytest.mark.parametrize("ecn, bits", [("off", 0), ("ect1", 1), ("ect0", 2), ("on", 2), ("ce", 3)])
def test_the_ecn_field_is_as_asked(sent, ecn, bits):
    assert {frame.ecn for frame in sent(f"write -s 8 -n 20 --ecn {ecn}")[1]} == {bits}


def test_each_qp_has_its_source_port_and_starts_at_the_first_psn(sent):
    _, frames = sent("write -s 8 -q 3 -n 4 --source-port 50000 --first-psn 0xFFFFFE")
    assert len({(frame.qp, frame.port) for frame in frames}) == 3
    for port in 50000, 50001, 50002:
        assert [frame.psn for frame in frames if frame.port == port] == [0xFFFFFE, 0xFFFFFF, 0, 1]


def test_the_ack_timeout_and_retries_are_announced_to_the_peer(sent, tmp_path):
    sent("write -s 8 -n 1 --ack-timeout 19 --retries 3")
    names = "infiniband.cm.req.prim_localacktout", "infiniband.cm.req.retrcount"
    request = [frame for frame in tshark.fields(tmp_path / "flow.pcap", *names) if frame][-1]
    assert [int(request[name], 0) for name in names] == [19, 3]


@pytest.mark.parametrize("code, retries", [(15, 0), (15, 2), (17, 1)])
def test_an_unanswered_packet_is_sent_again_after_the_ack_timeout(uroce, tmp_path, code, retries):
    capture = tmp_path / "silence.pcap"
    with uroce.start("bench", "serve", "-D", 60) as server:
        server.await_line("serving on")
        line = f"write {SERVER} --peer-qp 0x777 --local-qp 0x778 --rkey 1 -n 1 --ack-timeout {code} --retries {retries}"
        assert "RETRY_EXC_ERR" in bench(uroce, *line.split(), "--capture", capture, status=1)["error"]
    frames = tshark.fields(capture, "frame.time_epoch", "infiniband.bth.opcode")
    times = [float(frame["frame.time_epoch"]) for frame in frames if frame.get("infiniband.bth.opcode") == "10"]
    timeouts = [(time - times[0]) / (4.096e-6 * 2 ** code) for time in times]
    # After the first timeout there are earlier copies too, which use up no retry, so the last copy's time is judged.
    assert retries == 0 or 0.99 < timeouts[1] < 1.9
    assert 0.99 * retries <= timeouts[-1] < retries + 1.9 and (retries > 0 or len(times) == 1)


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
    ("write -s 8k..4k", "--size"),
    ("write --size-file missing.csv", "missing.csv"),
    ("write --size-unit 1k", "--size-unit"),
    ("write --operation erase", "--operation"),
    ("write --rate 1Gbps --arrivals often", "--arrivals"),
    ("write --burst 4", "--rate"),
    ("write --start soon", "--start"),
    ("write --ecn maybe", "--ecn"),
    ("write --source-port 80", "--source-port"),
    ("write --first-psn 0x1000000", "--first-psn"),
    ("write --ack-timeout 32", "--ack-timeout"),
    ("write --retries 8", "--retries"),
    ("write --impair loss=2", "--impair"),
    ("write --link bogus", "use memif"),
    ("write --link iface:lo", "name the PEER"),
    ("write --lcores 9999", "CPU 9999"),
    ("write 192.0.2.300", "PEER"),
    ("write 192.0.2.1 --address 192.0.2.2", "192.0.2.2/24"),
    ("serve --vlan 4095", "--vlan"),
    ("write -c DC", "DC is not supported"),
    ("serve -c SRD", "SRD is not supported"),
    ("write -c XRC --recovery selective", "only RC has selective recovery"),
    ("write 192.0.2.1 -c XRC --peer-qp 5 --rkey 1", "XRC is not supported here"),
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
