"""A daemon with several ports."""
import os

import pytest

from daemon import FIXED, TWO_PORTS

A = "192.0.2.1", "scratch", "--link", "memif:a"
B = "192.0.2.11", "scratch", "--link", "memif:b"


def test_the_ports_share_the_regions(start, tmp_path):
    daemon = start(TWO_PORTS.replace('"memif:b"', '"memif:b"\nlcores = "0,0"'))
    (tmp_path / "sent").write_bytes(data := os.urandom(300_000))
    daemon.ask("put", tmp_path / "sent", *A)
    daemon.ask("get", tmp_path / "got", *B, "--length", len(data))
    assert (tmp_path / "got").read_bytes() == data

    status = daemon.status()
    first, second = status["ports"]
    assert status["port"] == first and [lcore["port"] for lcore in status["lcores"]] == [0, 1, 1]
    assert (first["link"], second["addresses"][0]) == ("memif:a", "192.0.2.11/24")
    assert first["rx_bytes"] > len(data) > first["tx_bytes"] and second["tx_bytes"] > len(data) > second["rx_bytes"]
    assert status["counters"]["rx_bytes"] == first["rx_bytes"] + second["rx_bytes"]
    assert "memif:b is" in daemon.uroce("status").stdout
    assert "memif:b (" in daemon.uroce("top", "-n", 1).stdout


@pytest.mark.parametrize("keys, port", [('peer = "198.51.100.2"', 1), ('peer = "192.0.2.2"', 0),
                                        ('peer = "192.0.2.2"\nport = 1', 1)])
def test_a_fixed_qp_is_on_the_port_that_faces_its_peer(start, keys, port):
    second = '[[port]]\nlink = "memif"\naddress = "198.51.100.1/24,192.0.2.9/24"\n'
    daemon = start(FIXED.replace("[port]", "[[port]]").replace('peer = "192.0.2.2"', keys) + second)
    assert [qp["port"] for qp in daemon.status()["qps"]] == [port]


@pytest.mark.parametrize("config, words", [
    (TWO_PORTS.replace("memif:b", "memif:a"), ":4: [[port]]: two ports have the link memif:a"),
    (TWO_PORTS.replace('b"', 'b"\naddress = "192.0.2.1/25"'), "two ports have the address 192.0.2.1"),
    ("".join(f'[[port]]\nlink = "memif:{n}"\n' for n in range(5)), "there are 5, and the limit is 4"),
    ("port = []", "add [port]"),
    (FIXED + "port = 1", '"port" in [[qp]]'),
])
def test_refuses_ports_that_cannot_work(uroced, tmp_path, config, words):
    (tmp_path / "uroced.toml").write_text(config)
    assert words in uroced("--config", tmp_path / "uroced.toml", "--check", status=2).stderr


def test_a_reload_cannot_change_any_port(start):
    daemon = start(TWO_PORTS)
    assert daemon.reload(TWO_PORTS.replace("memif:b", "memif:c")).count("takes a restart") == 1
    assert daemon.reload(TWO_PORTS) is None


def test_put_and_get_spread_over_ports_and_lcores(start, tmp_path):
    daemon = start(TWO_PORTS)
    (tmp_path / "sent").write_bytes(data := os.urandom(4_000_000))
    both = "192.0.2.1, 192.0.2.11", "scratch", "--link", "memif:a", "--lcores", "0,0", "--link", "memif:b"
    report = daemon.ask("put", tmp_path / "sent", *both)
    assert [(path["link"], path["peer"]) for path in report["paths"]] == [("memif:a", A[0]), ("memif:b", B[0])]
    assert sum(path["bytes"] for path in report["paths"]) == len(data)
    assert "memif:b to 192.0.2.11" in daemon.uroce("get", tmp_path / "got", *both, "--length", len(data)).stdout
    assert (tmp_path / "got").read_bytes() == data


def test_put_does_not_wait_for_a_port_that_is_down_from_the_start(start, tmp_path):
    daemon = start(TWO_PORTS)
    (tmp_path / "sent").write_bytes(bytes(1000))
    report = daemon.ask("put", tmp_path / "sent", "192.0.2.1,192.0.2.11", "scratch",
                        "--link", "memif:nobody", "--link", "memif:b")
    assert [path["bytes"] for path in report["paths"]] == [0, 1000]
