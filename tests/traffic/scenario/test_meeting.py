"""The port at which hosts meet, when others call it too."""
import contextlib
import json
import socket
import struct

import pytest

from support.namespace import Namespace
from support.waiting import wait_until

PLACE = "127.0.0.1", 18516
LONG_MESSAGE = struct.pack("!IB", 1 << 29, 0)


@pytest.fixture
def machine():
    with Namespace() as made:
        made.ip("link set lo up")
        yield made


@pytest.fixture
def start_host(uroce, machine, tmp_path, link_folder):
    file = tmp_path / "test.toml"
    file.write_text('host = [{name = "a", link = "shm:x"}, {name = "b", link = "shm:x"}]\nflow = [{count = 1}]')
    return lambda name: uroce.inside(machine).start("traffic", file, "--json", "--meet", PLACE[0], "--host", name)


def is_hung_up_on(caller):
    with contextlib.suppress(ConnectionError):
        return caller.recv(1) == b""
    return True


def test_strays_are_dropped_and_keep_no_host_out(start_host, machine):
    with start_host("a") as first, contextlib.ExitStack() as stack:
        def call(words):
            caller = stack.enter_context(machine.socket(socket.AF_INET, socket.SOCK_STREAM))
            wait_until(lambda: caller.connect_ex(PLACE) == 0, "the first host")
            caller.sendall(words)
            return caller

        for words in b"POST / HTTP/1.0\r\n\r\n", LONG_MESSAGE:
            with pytest.raises(ConnectionError):
                call(words).sendall(bytes(64 << 20))
        crowd = [call(b"\0") for _ in range(70)]
        assert is_hung_up_on(crowd[0])
        with start_host("b") as second:
            assert json.loads(second.finish().stdout)["messages"] == 1
        first.finish()


def test_a_host_takes_nothing_long_from_another_kind_of_server(start_host, machine):
    with machine.socket(socket.AF_INET, socket.SOCK_STREAM) as server:
        server.bind(PLACE)
        server.listen()
        with start_host("b") as second, server.accept()[0] as answer:
            answer.sendall(LONG_MESSAGE)
            assert "is not `uroce traffic`" in second.finish(1).stderr
