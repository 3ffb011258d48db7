"""Tests responder.v three ways: against a peer in Python, with `uroce put` and `get`, and with `uroce conform`."""
import subprocess
from collections import deque
from pathlib import Path
from typing import Any

import cocotb  # type: ignore[import]
from cocotb.simtime import get_sim_time  # type: ignore[import]
from cocotb.triggers import RisingEdge, Timer  # type: ignore[import]

from uroce import Requester, SimLink

BASE, RKEY = 0x10000000, 0x1234
DEVICE = ["192.0.2.1", "--link", "sim:roce.sock", "--peer-mac", "02:00:00:00:00:01", "--peer-qp", "0x100",
          "--local-qp", "0x700", "--rkey", hex(RKEY), "--remote-address", hex(BASE), "-m", "256"]


class Port:
    """Turns frames into the design's bytes, and back."""

    def __init__(self, dut: Any) -> None:
        self._dut = dut
        self._inward: deque[bytes] = deque()
        self._outward: list[bytes] = []
        cocotb.start_soon(self._drive())
        cocotb.start_soon(self._watch())

    async def exchange(self, frames: list[bytes]) -> list[bytes]:
        """Queues these, runs for half a microsecond, and returns what the design has sent."""
        self._inward.extend(frames)
        await Timer(500, "ns")
        sent, self._outward = self._outward, []
        return sent

    async def _drive(self) -> None:
        dut = self._dut
        while True:
            await Timer(100, "ns")
            while self._inward:
                frame = self._inward.popleft()
                await RisingEdge(dut.clk)
                for at, byte in enumerate(frame):
                    dut.rx_valid.value, dut.rx_data.value, dut.rx_last.value = 1, byte, at == len(frame) - 1
                    await RisingEdge(dut.clk)
                    while not dut.rx_ready.value:
                        await RisingEdge(dut.rx_ready)
                        await RisingEdge(dut.clk)
                dut.rx_valid.value = 0

    async def _watch(self) -> None:
        dut = self._dut
        while True:
            await RisingEdge(dut.tx_valid)
            frame = bytearray()
            while not frame or not dut.tx_last.value:
                await RisingEdge(dut.clk)
                frame.append(int(dut.tx_data.value))
            self._outward.append(bytes(frame))


def now_ns() -> int:
    return int(get_sim_time("ns"))


async def run_uroce(port: Port, *arguments: str) -> None:
    """Joins one command to the design, until the command ends."""
    with SimLink("roce.sock") as link, subprocess.Popen(["uroce", *arguments, *DEVICE]) as command:
        frames: list[bytes] = []
        while command.poll() is None:
            frames = await port.exchange(link.exchange(now_ns(), frames))
    assert command.returncode == 0


@cocotb.test()  # type: ignore[misc]
async def a_python_peer_writes_and_reads(dut: Any) -> None:
    port, peer = Port(dut), Requester(qp=0x700, peer_qp=0x100, mtu=256)
    data = bytes(range(256)) * 3 + b"end"
    peer.write(data, BASE + 5, RKEY)
    peer.read(len(data), BASE + 5, RKEY)
    while not peer.is_done:
        for frame in await port.exchange(peer.poll(now_ns())):
            peer.receive(frame, now_ns())
    assert (peer.error, peer.fetched) == ("", data)


@cocotb.test()  # type: ignore[misc]
async def get_returns_what_put_wrote(dut: Any) -> None:
    port = Port(dut)
    Path("sent.bin").write_bytes(Path(__file__).read_bytes()[:2000])
    await run_uroce(port, "put", "sent.bin")
    await run_uroce(port, "get", "fetched.bin", "--length", "2000")
    assert Path("fetched.bin").read_bytes() == Path("sent.bin").read_bytes()


@cocotb.test()  # type: ignore[misc]
async def it_conforms(dut: Any) -> None:
    await run_uroce(Port(dut), "conform", "--supports", "write,read", "--length", "4096", "--junit", "conform.xml")
