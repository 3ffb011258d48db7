"""PFC at the daemon's port, with pause frames that scapy builds."""
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether

from daemon import FIXED
from fpga import MAC, WRITE, reth

# At this rate the longest pause lasts 33 s.
LOSSLESS = FIXED.replace("[port]", '[port]\nline_rate = "1Mbps"\npfc = {priorities = [0, 3], watchdog = "off"}')


def pause(fpga, quanta):
    frame = MACControlClassBasedFlowControl(c0_enabled=1, c0_pause_time=quanta)
    fpga.socket.send(bytes(Ether(src=MAC, dst="01:80:c2:00:00:01", type=0x8808) / frame))


def test_an_answer_waits_until_the_pause_is_lifted(start, fpga):
    daemon = start(LOSSLESS)
    pause(fpga, 0xFFFF)
    fpga.send(WRITE, 0, reth(4) + b"held")
    counters = daemon.wait(lambda status: status["counters"]["rx_write_requests"] == 1)["counters"]
    assert (counters["rx_pause_frames"], counters["tx_packets"]) == (1, 0)
    pause(fpga, 0)
    assert fpga.answer().psn == 0
    assert daemon.status()["counters"]["rx_pause_ns"] > 0


def test_the_watchdog_ends_a_pause_that_lasts(start, fpga):
    daemon = start(LOSSLESS.replace('"off"', '"50ms"'))
    pause(fpga, 0xFFFF)
    fpga.write(0, b"late")
    assert daemon.status()["counters"]["pause_watchdog_events"] == 1
