"""Fixed QPs, against a peer that is not uroce, and against uroce playing one."""
import os
import struct
import time

import pytest

from daemon import ADDRESS, FILED, FIXED, VETH
from fpga import ACCESS_NAK, BASE, FETCH_ADD, MAC, READ, SEND, SEQUENCE_NAK, RKEY, UC, WRITE, reth

AS_FPGA = (*VETH, "--peer-qp", "0x100", "--local-qp", "0x700", "--rkey", "0x1234", "--remote-address", BASE)


def test_write_read_and_atomic_reach_the_region(start, fpga):
    start()
    ack = fpga.write(0, b"hello" + bytes(3) + struct.pack("=Q", 40))
    assert (ack.qp, ack.mac) == (0x700, MAC)
    assert fpga.acked(FETCH_ADD, 1, struct.pack(">QIQQ", BASE + 8, RKEY, 2, 0)).data == struct.pack(">Q", 40)
    assert fpga.read(2, 16) == b"hello" + bytes(3) + struct.pack("=Q", 42)


def test_receives_stay_posted(start, fpga):
    daemon = start()
    for psn in range(200):
        fpga.acked(SEND, psn, b"message")
    assert daemon.status()["services"]["published_events"] == 200


def test_answers_follow_the_senders_mac_unless_one_is_given(start, fpga):
    daemon = start()
    assert fpga.write(0, b"a", mac="02:00:00:00:00:77").mac == "02:00:00:00:00:77"
    assert daemon.reload(FIXED + 'peer_mac = "02:00:00:00:00:99"') is None
    assert fpga.write(0, b"a").mac == "02:00:00:00:00:99"


def test_each_wrong_field_has_its_counter_and_log_line_and_touches_nothing(start, fpga):
    daemon, data = start(), b"\xff" * 8
    cases = {
        "bad_icrc": (reth(8), {"icrc": 0x04030201}, None),
        "wrong_udp_port": (reth(8), {"port": 0xB712, "icrc": 0}, (0xB712, 4791)),
        "unknown_qp": (reth(8), {"qp": 0x101}, (0x101, 0)),
        "wrong_pkey": (reth(8), {"pkey": 0x1234}, (0x1234, 0xFFFF)),
        "wrong_source": (reth(8), {"source": "192.0.2.3"}, None),
        "psn_gap": (reth(8), {"psn": 9}, (9, 0)),
        "bad_rkey": (reth(8, rkey=0x1235), {}, (0x1235, 0)),
        "bad_address": (reth(8, BASE - 8), {}, (BASE - 8, BASE)),
        "past_region_end": (reth(8, BASE + 65532), {}, (8, 4)),
        "length_mismatch": (reth(12), {}, (8, 12)),
    }
    for reason, (header, fields, values) in cases.items():
        fpga.send(WRITE, **({"psn": 0} | fields), body=header + data)
        status = daemon.wait(lambda status: status["drops"][reason] == 1 and status["qps"][0]["state"] == "RTR")
        drop = status["recent_drops"][-1]
        assert drop["reason"] == reason and values in (None, (drop["received"], drop["expected"]))
        daemon.await_log(f"{drop['message']} [{reason}]")
    assert sum(status["drops"].values()) == len(cases)
    assert "R_Key 0x1235 is not valid" in daemon.uroce("status").stdout
    assert [fpga.answer().syndrome for _ in range(5)] == [0x60, 0x62, 0x62, 0x62, 0x61]
    assert fpga.read(0, 8) == fpga.read(1, 8, BASE + 65528) == bytes(8)


@pytest.mark.parametrize("next_psn", [0, 2], ids=["starts again", "goes on"])
def test_it_rearms_after_an_error(start, fpga, next_psn):
    daemon = start()
    fpga.write(0, b"a")
    fpga.write(1, b"b")
    assert fpga.ask(WRITE, 2, reth(1, rkey=1) + b"c").syndrome == ACCESS_NAK
    daemon.wait(lambda status: status["services"]["qp_rearms"] == 1)
    fpga.write(next_psn, b"d")
    assert fpga.read(next_psn + 1, 1) == b"d"


def test_a_qp_reaches_only_its_own_regions(start, fpga):
    other = '[[qp]]\nnumber = 0x101\npeer = "192.0.2.2"\npeer_qp = 0x701\n'
    start(FIXED + other + other.replace("101", "102") + 'regions = ["frames"]')
    assert fpga.ask(WRITE, 0, reth(1) + b"x", qp=0x101).syndrome == ACCESS_NAK
    fpga.write(0, b"y", qp=0x102)
    assert fpga.read(0, 1) == b"y"


def test_a_lenient_qp_places_and_still_counts_a_wrong_icrc(start, fpga):
    daemon = start(FIXED + "lenient_icrc = true")
    fpga.write(0, b"no icrc", icrc=0)
    assert fpga.read(1, 7) == b"no icrc"
    status = daemon.status()
    assert (status["counters"]["rx_icrc_encapsulated"], status["drops"]["bad_icrc"]) == (1, 0)


def test_resync_tells_a_reset_from_a_loss(start, fpga):
    daemon = start(FIXED + "resync = true")
    add = struct.pack(">QIQQ", BASE, RKEY, 1, 0)
    assert fpga.acked(FETCH_ADD, 0, add).data == fpga.acked(FETCH_ADD, 0, add).data == bytes(8)
    assert fpga.ask(WRITE, 2, reth(1) + b"x").syndrome == SEQUENCE_NAK
    fpga.write(1, b"a", BASE + 8)
    assert daemon.status()["counters"]["psn_resyncs"] == 0

    fpga.write(0, b"reset to 0")
    fpga.write(0x123456, b"far", BASE + 9)
    assert fpga.ask(WRITE, 0x123460, reth(1, BASE + 12) + b"!").syndrome == SEQUENCE_NAK
    time.sleep(1.1)
    fpga.write(0x123460, b"!", BASE + 12)
    assert fpga.read(0x123461, 13) == b"reset to far!"
    assert daemon.status()["counters"]["psn_resyncs"] == 3


def test_resync_asks_for_a_reset_peers_lost_first_packet(start, fpga):
    start(FIXED + "resync = true")
    for psn in range(3):
        fpga.write(psn, b"old")
    answer = fpga.ask(WRITE, 1, reth(3) + b"new")
    assert (answer.syndrome, answer.psn) == (SEQUENCE_NAK, 0)


def test_resync_does_not_repeat_an_atomic_after_an_error(start, fpga):
    daemon, add = start(FIXED + "resync = true"), struct.pack(">QIQQ", BASE, RKEY, 1, 0)
    frames = [fpga.frame(FETCH_ADD, 0, add), fpga.frame(WRITE, 1, reth(1, rkey=1) + b"x"), fpga.frame(READ, 1, reth(8))]
    fpga.socket.send(frames[0])
    fpga.answer()
    fpga.socket.send(frames[1])
    assert fpga.answer().syndrome == ACCESS_NAK
    time.sleep(0.05)  # for it to re-arm; were it late, the replay would only be dropped
    fpga.socket.send(frames[0])
    fpga.socket.send(frames[2])
    assert fpga.answer().data == struct.pack("=Q", 1)
    assert daemon.status()["counters"]["psn_resyncs"] == 0


def test_no_atomic_is_repeated_after_an_error(start, fpga):
    daemon, add = start(), struct.pack(">QIQQ", BASE, RKEY, 1, 0)
    fpga.acked(FETCH_ADD, 0, add)
    for errors in range(1, 4):
        assert fpga.ask(WRITE, 1, reth(1, rkey=1) + b"x").syndrome == ACCESS_NAK
        daemon.wait(lambda status: status["services"]["qp_rearms"] == errors)
        fpga.send(FETCH_ADD, 0, add)
    assert fpga.read(1, 8) == struct.pack("=Q", 1)


def test_resync_keeps_a_second_file_that_starts_like_the_first(start, tmp_path):
    daemon, head = start(FILED + "resync = true"), os.urandom(20_000)
    for tail in b"first", b"other":
        (tmp_path / "in").write_bytes(head + tail)
        daemon.ask("put", tmp_path / "in", ADDRESS, *AS_FPGA)
        assert (tmp_path / "frames.bin").read_bytes().startswith(head + tail)


def test_without_resync_a_reset_peer_is_refused(start, fpga):
    start()
    fpga.write(0, b"first")
    assert fpga.ask(WRITE, 0x123456, reth(1) + b"x").syndrome == SEQUENCE_NAK
    fpga.write(0, b"again")
    assert fpga.read(1, 5) == b"first"


def test_uc_places_data_and_answers_nothing(start, fpga):
    start(FIXED + '[[qp]]\nnumber = 0x101\ntype = "uc"\npeer = "192.0.2.2"\nregions = "frames"')
    fpga.send(UC + WRITE, 77, reth(2) + b"uc", qp=0x101)
    assert fpga.read(0, 2) == b"uc"


def test_put_and_get_play_a_fixed_peer(start, tmp_path):
    daemon, data = start(), os.urandom(50_001)
    (tmp_path / "in").write_bytes(data)
    daemon.ask("put", tmp_path / "in", ADDRESS, *AS_FPGA)
    # Were this taken for a run of duplicates, it would be acknowledged and not written.
    (tmp_path / "in").write_bytes(data := data[::-1])
    daemon.ask("put", tmp_path / "in", ADDRESS, *AS_FPGA)
    status = daemon.status()
    for psn in status["qps"][0]["expected_psn"], 0, 5000:
        daemon.ask("get", tmp_path / "out", ADDRESS, *AS_FPGA, "--length", len(data), "--psn", psn, "--peer-mac",
                   status["port"]["mac"])
        assert (tmp_path / "out").read_bytes() == data


@pytest.mark.parametrize("operation, counter", [
    ("write", "rx_write_requests"), ("read", "rx_read_requests"), ("atomic", "rx_atomic_requests")])
def test_bench_plays_a_fixed_peer_again_and_again(start, operation, counter):
    daemon = start(FIXED + "resync = true")
    for _ in range(2):
        assert daemon.ask("bench", operation, ADDRESS, *AS_FPGA, "-s", 8, "-n", 100)["messages"] == 100
    assert daemon.status()["counters"][counter] == (202 if operation == "write" else 200)


@pytest.mark.parametrize("transport", ["rc", "uc", "ud"])
def test_bench_sends_to_a_fixed_qp_of_each_type(start, transport):
    daemon = start(FIXED + f'[[qp]]\nnumber = 0x101\ntype = "{transport}"\npeer = "192.0.2.2"\n'
                   + ("qkey = 7" if transport == "ud" else "peer_qp = 9"))
    daemon.ask("bench", "send", ADDRESS, *VETH, "-c", transport, "--peer-qp", "0x101", "--local-qp", 9, "--qkey", 7,
               "-s", 100, "-n", 100)
    daemon.wait(lambda status: status["services"]["published_events"] == 100)
