"""`uroce switch` between real processes, judged by what Wireshark reads in its captures."""
import json
import signal
from contextlib import contextmanager

import pytest

import tshark
from support.namespace import Namespace
from support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("link_folder")

CNP = "129"
CE = "3"


def port(link, **keys):
    return "[[port]]\n" + "".join(f'{key} = "{value}"\n' for key, value in {"link": link, **keys}.items())


@pytest.fixture
def file(tmp_path):
    return tmp_path / "switch.toml"


@contextmanager
def switching(uroce, file, text):
    """Gives a dictionary, which holds the switch's report once the block has ended it with Ctrl-C."""
    file.write_text(text)
    report = {}
    with uroce.start("switch", file, "-D", 120, "--json") as switch:
        switch.await_line("switching between")
        yield report
        switch.send_signal(signal.SIGINT)
        report.update(json.loads(switch.finish().stdout))


@contextmanager
def serving(uroce, link, *options):
    with uroce.start("bench", "serve", "--link", link, "-D", 120, *options) as server:
        server.await_line("serving on")
        yield


def write(uroce, link, *options):
    result = json.loads(uroce("bench", "write", "192.0.2.1", "--link", link, "--verify", "--json", *options).stdout)
    assert result["verified"]
    return result


def mbps(frames):
    seconds = float(frames[-1]["frame.time_relative"]) - float(frames[0]["frame.time_relative"])
    return sum(int(frame["frame.len"]) for frame in frames[1:]) * 8e-6 / seconds


def test_a_bottleneck_marks_the_receiver_answers_and_the_sender_slows_down(uroce, file, tmp_path):
    near, far = tmp_path / "near.pcap", tmp_path / "far.pcap"
    text = ('fabric.ecn = {kmin = "8KiB", kmax = "16KiB"}\n'
            + port("shm:near", rate="100Mbps", capture=near) + port("shm:far", rate="20Mbps", capture=far))
    # A sender that never speeds up again ends far below the bottleneck, where no window or queue could hold it.
    congestion = "dcqcn,min_rate=4Mbps,increase_period=10s,alpha_period=10s"
    with switching(uroce, file, text) as report, serving(uroce, "shm:far"):
        result = write(uroce, "shm:near", "-s", "32k", "-t", 4, "-n", 16, "--line-rate", "100Mbps",
                       "--congestion", congestion)

    names = "frame.time_relative", "frame.len", "ip.dsfield.ecn", "ip.checksum.status", "infiniband.bth.opcode"
    at_sender, at_receiver = tshark.fields(near, *names), tshark.fields(far, *names)
    marked = [frame for frame in at_receiver if frame.get("ip.dsfield.ecn") == CE]
    assert len(marked) == report["ecn_marks"] > 0
    assert {frame["ip.checksum.status"] for frame in marked} == {"1"}
    cnps = [frame for frame in at_sender if frame.get("infiniband.bth.opcode") == CNP]
    assert len(cnps) >= result["counters"]["rp_cnp_handled"] > 0

    data = [frame for frame in at_sender if int(frame["frame.len"]) > 4096]
    # A busy machine can only stretch a gap, so the start is judged by its best.
    assert max(mbps(data[first:first + 4]) for first in range(32)) > 40
    assert mbps(data[-60:]) < 10
    assert report["dropped_packets"] == 0


def test_pauses_keep_a_small_buffer_lossless_between_memif_ends(uroce, file):
    text = ('[fabric]\nbuffer = "64KiB"\necn = false\npfc = {priorities = [3], xoff = "16KiB"}\n'
            + port("memif:near", rate="1Gbps") + port("memif:far", rate="50Mbps"))
    with switching(uroce, file, text) as report, serving(uroce, "memif:far", "--pfc", 3):
        write(uroce, "memif:near", "-n", 16, "--dscp", 26, "--pfc", 3)
    assert report["ports"][0]["pause_frames"] > 0
    assert report["dropped_packets"] == 0


def test_it_joins_kernel_interfaces_and_a_memory_link(uroce, file):
    with Namespace() as middle, Namespace(beside=middle) as left, Namespace(beside=middle) as right:
        for name, host, address in ("left", left, "192.0.2.2/24"), ("right", right, "192.0.2.3/24"):
            middle.ip(f"link add {name} type veth peer wire netns {host.pid}")
            middle.ip(f"link set {name} up")
            host.ip("link set wire up")
            host.ip(f"address add {address} dev wire")
        wait_until(lambda: middle.ip("link show").count("state UP") == 2, "the carriers")
        text = port("iface:left") + port("iface:right") + port("shm:server")
        with switching(uroce.inside(middle), file, text) as report, serving(uroce, "shm:server"):
            left.run("ping", "-c1", "-w20", "192.0.2.3")
            right.run("ping", "-c1", "-w20", "192.0.2.1")
            write(uroce.inside(left), "iface:wire", "-n", 4)
    assert [each["link"] for each in report["ports"]] == ["iface:left", "iface:right", "shm:server"]
    assert report["ports"][2]["tx_bytes"] > 4 * 65536


def test_the_example_runs_for_its_duration_and_prints_a_table(uroce, project):
    lines = uroce("switch", project / "config/switch.toml", "-D", 0.01).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["s0>h0", "shm:sender"], ["s0>h1", "shm:receiver"]]


def test_too_little_headroom_is_a_warning(uroce, file):
    file.write_text("fabric.pfc = {priorities = 3, headroom = 1000}\n" + port("shm:a") + port("shm:b"))
    assert f"warning: {file}:1: a headroom of 1000 B" in uroce("switch", file, "--check").stderr


@pytest.mark.parametrize("text, words", [
    (port("shm:a"), ":1: \"port\" in the file: a switch needs two or more"),
    (port("shm") + port("shm:default"), ":4: \"link\" in [[port]]: shm:default is on another port"),
    (port("shm:a") + port("vdev:net_null0"), ":4: \"link\" in [[port]]: a switch's port is"),
    ("fabric.hosts = 3\n" + port("shm:a") + port("shm:b"), ":1: \"hosts\" in [fabric]: there are 3 hosts and 2 ports"),
])
def test_mistakes_are_named_with_their_line(uroce, file, text, words):
    file.write_text(text)
    assert words in uroce("switch", file, "--check", status=2).stderr


def test_mrc_is_verified_under_loss_and_reordering(uroce, file, tmp_path):
    far = tmp_path / "far.pcap"
    text = ('[fabric]\ntopology = "leaf-spine"\nloss = "2%"\nlink = [{name = "leaf0-spine1", delay = "300us"}]\n'
            + port("shm:near", rate="1Gbps") + port("shm:far", rate="1Gbps", capture=far))
    with switching(uroce, file, text) as report, serving(uroce, "shm:far"):
        result = write(uroce, "shm:near", "-c", "mrc", "-s", "64k", "-n", 60, "--line-rate", "1Gbps")
    assert report["drops"]["random_loss"] > 0 and result["counters"]["retransmitted_packets"] > 0

    frames = tshark.fields(far, "udp.srcport", "infiniband.bth.opcode", "infiniband.bth.psn", "frame.len")
    data = [frame for frame in frames if frame.get("infiniband.bth.opcode") == str(0xC7)]
    psns = [(int(frame["infiniband.bth.psn"]) - int(data[0]["infiniband.bth.psn"]) + 4096) % 2**24 for frame in data]
    assert sum(later < earlier for earlier, later in zip(psns, psns[1:])) > 20
    assert len({frame["udp.srcport"] for frame in data}) > 16
    assert "no errors" in uroce("check", far).stdout
