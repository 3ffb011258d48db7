"""The Python package: its frames against real captures and scapy, its peer against uroce, and the Verilog example."""
import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether

import icrc
from captures import FRAMES, FRAME
from model_device import BASE, QP, RKEY, ModelDevice, load_package
from support.namespace import skip_unless_in_ci


@pytest.fixture
def package(project):
    return load_package(project / "python/uroce")


def test_it_reads_and_rebuilds_soft_roces_frames(package):
    for frame in FRAME, *FRAMES:
        packet = package.frame.Packet.parse(frame)
        built = packet.build()
        assert icrc.icrc_ok(built) and len(built) == max(60, len(frame))
        assert package.frame.Packet.parse(built) == packet
        if frame[12:14] == b"\x08\x00":
            theirs = Ether(frame)[BTH]
            assert (packet.opcode, packet.qp, packet.psn) == (theirs.opcode, theirs.dqpn, theirs.psn)


def test_a_damaged_frame_is_refused_or_read_the_same(package):
    frame = package.frame.Packet(0x0B, 5, 7, True, b"hello", 0x1000, 9, 5, immediate=3).build()
    for at in range(14, len(frame)):
        for damaged in frame[:at], frame[:at] + bytes([frame[at] ^ 0x40]) + frame[at + 1:]:
            try:
                assert package.frame.Packet.parse(damaged) == package.frame.Packet.parse(frame)
            except package.frame.BadFrame:
                continue


def test_get_follows_put_and_no_timer_fires(uroce, package, link_folder):
    (link_folder / "sent").write_bytes(data := os.urandom(40_000))
    with ModelDevice(package, link_folder) as device:
        device.on_reset({"TESTER_QP": 0x700, "PSN": 0, "MTU": 1024, "TRANSPORT": "rc"})
        options = [*device.options[:5], "--peer-qp", QP, "--local-qp", 0x700, "--rkey", RKEY, "--remote-address", BASE]
        uroce("put", link_folder / "sent", *options, "--capture", link_folder / "frames")
        uroce("get", link_folder / "fetched", *options, "--length", len(data))
    assert (link_folder / "fetched").read_bytes() == data
    packets = [package.frame.Packet.parse(frame) for frame in icrc.read_pcap(link_folder / "frames")]
    assert (packets[0].length, packets[0].address, packets[0].rkey) == (0, BASE, RKEY)
    assert [packet.psn for packet in packets if packet.qp == QP] == list(range(41))


def test_it_installs(project, tmp_path):
    shutil.copytree(project / "python", tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--target",
                    tmp_path / "site", tmp_path / "source"], check=True)
    example = (project / "docs/devices/simulator.md").read_text().split("```python\n")[1].split("```")[0]
    subprocess.run([sys.executable, "-c", example], cwd=tmp_path / "site", check=True)


if os.environ.get("UROCE_FULL_TESTS"):
    def test_the_verilog_example_passes_under_icarus(project, build, link_folder):
        conda = subprocess.check_output(["bash", "-c", "source scripts/support/packages.sh && conda_folder"],
                                        cwd=project, text=True).strip()
        if not os.path.exists(f"{conda}/complete"):
            skip_unless_in_ci(f"{conda} is missing; scripts/test --full makes it, with micromamba")
        folder = shutil.copytree(project / "app/examples/verilog", link_folder / "example")
        tools = {"PATH": f"{conda}/bin:{build}:{os.environ['PATH']}", "PYTHONPATH": str(project / "python"),
                 "PYTHONDONTWRITEBYTECODE": "1"}
        subprocess.run(["make", "-C", folder], env=os.environ | tools, check=True, timeout=900)
        assert [len(case) for case in ElementTree.parse(folder / "results.xml").iter("testcase")] == [0] * 3
        suite = ElementTree.parse(folder / "conform.xml").getroot()
        assert suite.get("failures") == "0" and int(suite.get("tests")) - int(suite.get("skipped")) >= 70
