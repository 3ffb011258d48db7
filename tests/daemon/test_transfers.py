"""`put` and `get` where frames can be lost: on UC, and on a path that is narrower than its ends."""
import os

import pytest

from daemon import ADDRESS, FIXED, VETH
from fpga import BASE
from support.waiting import wait_until

UNRELIABLE = (FIXED.replace('size = "64KiB"', 'size = "4MiB"\nfile = "frames.bin"')
              + '[[qp]]\nnumber = 0x101\ntype = "uc"\npeer = "192.0.2.2"\nregions = "frames"')
AS_UC = (ADDRESS, *VETH, "-c", "uc", "--peer-qp", "0x101", "--rkey", "0x1234", "--remote-address", BASE)
NAMED = """\
port = {link = "iface:wide0", address = "192.0.2.1/24"}
region = [{name = "r", size = "1MiB", access = ["read", "write"], allow = "192.0.2.0/24"}]
"""
WIDE = (ADDRESS, "r", "--link", "iface:wide1", "--address", "192.0.2.2/24")


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").write_bytes(os.urandom(512 << 10))
    return tmp_path / "data"


@pytest.mark.parametrize("options, most_gbps", [((), 32768 * 1024 * 8e-9), (("--rate", "50Mbps"), 0.05)])
def test_uc_is_paced_and_arrives(start, data, tmp_path, options, most_gbps):
    daemon = start(UNRELIABLE)
    result = daemon.ask("put", data, *AS_UC, *options)
    assert not result["acknowledged"] and result["goodput_gbps"] <= most_gbps * 1.01
    wait_until(lambda: (tmp_path / "frames.bin").read_bytes().startswith(data.read_bytes()), "the data")


def test_uc_says_that_arrival_is_unconfirmed(start, data):
    assert "arrival is unconfirmed" in start(UNRELIABLE).uroce("put", data, *AS_UC).stdout.splitlines()[-1]


def test_uc_fails_if_its_own_link_drops_frames(start, host, data):
    daemon = start(UNRELIABLE)
    host.ip("link set veth1 mtu 9000")
    assert "data is missing" in daemon.ask("put", data, *AS_UC, "-m", 4096, status=1)["error"]


@pytest.mark.parametrize("narrow, command", [(0, "get"), (1, "put")])
def test_a_narrow_path_fails_one_transfer_and_names_the_mtu(start, host, data, narrow, command):
    host.ip("link add name bridge0 type bridge")
    host.ip("link set bridge0 up")
    for end in 0, 1:
        host.ip(f"link add wide{end} mtu 9000 type veth peer port{end} mtu {1500 if end == narrow else 9000}")
        host.ip(f"link set port{end} master bridge0 up")
        host.ip(f"link set wide{end} up")
    wait_until(lambda: host.ip("link show").count("state UP") == 7, "the carrier")
    daemon = start(NAMED)
    error = daemon.ask(command, data, *WIDE, status=1)["error"]
    assert "path MTU of 4096 is a likely cause" in error and "-m 1024" in error
    assert daemon.ask(command, data, *WIDE, "-m", 1024)["ok"]
