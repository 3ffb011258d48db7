"""Whatever holds the frames, they read as they do from a plain pcap file."""
import gzip
import io
import os
import struct
import subprocess
import zipfile

import pytest

import tshark
from captures import FRAMES, block, checked, cooked, erf, findings, objects, pcap, pcapng, reading

PLAIN = pcap(FRAMES, tick=1000)


@pytest.fixture
def reads_as_plain(uroce, tmp_path):
    plain = reading(uroce, tmp_path / "plain", PLAIN)
    assert len(plain[0]) == len(FRAMES)
    return lambda content: reading(uroce, tmp_path / "input", content) == plain


def converted(tmp_path, container):
    (tmp_path / "source").write_bytes(PLAIN)
    subprocess.run(["editcap", "-F", container, tmp_path / "source", tmp_path / "converted"], check=True)
    return (tmp_path / "converted").read_bytes()


def piped(uroce, path, **options):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return uroce("decode", "-", stdin=cat.stdout, **options)


@pytest.mark.parametrize("packer", ["gzip", "zstd", "lz4", "xz", "bzip2"])
@pytest.mark.parametrize("container", ["pcap", "pcapng", "snoop"])
def test_compressed_files(uroce, reads_as_plain, tmp_path, packer, container):
    assert reads_as_plain(subprocess.check_output([packer, "-c"], input=converted(tmp_path, container)))
    assert piped(uroce, tmp_path / "input").stdout == uroce("decode", tmp_path / "plain").stdout


def test_an_archive_may_hold_one_capture(uroce, reads_as_plain, tmp_path):
    def zipped(*names):
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, b"" if name.endswith("/") else PLAIN)
        return content.getvalue()

    assert reads_as_plain(zipped("folder/", "folder/one"))
    (tmp_path / "two").write_bytes(zipped("one", "two"))
    assert "more than one file" in uroce("check", tmp_path / "two", status=2).stderr


@pytest.mark.parametrize("container", ["snoop", "netmon2", "ngsniffer", "5views", "lanalyzer", "commview-ncf", "nettl",
                                       "visual", "k12text", "modpcap", "nokiapcap", "rh6_1pcap", "suse6_3pcap"])
def test_wiresharks_other_containers(reads_as_plain, tmp_path, container):
    assert reads_as_plain(converted(tmp_path, container))


def test_another_container_names_the_program_that_it_needs(uroce, tmp_path):
    converted(tmp_path, "snoop")
    result = uroce("check", tmp_path / "converted", status=2, env=os.environ | {"PATH": str(tmp_path)})
    assert "wireshark-common" in result.stderr


@pytest.mark.parametrize("form", ["pcapng", "snoop", "gzip", "long gzip"])
def test_a_container_that_is_cut_off_gives_what_came_before(uroce, tmp_path, form):
    whole = gzip.compress(pcap(FRAMES * len(form.split()) ** 4), 0) if "gzip" in form else converted(tmp_path, form)
    (tmp_path / "cut").write_bytes(whole[:-30])
    report = checked(uroce, tmp_path / "cut")
    assert report["frames"] >= len(FRAMES) - 1 and findings(report)[-1] == (report["frames"] + 1, "truncated")


@pytest.mark.parametrize("order", "<>")
def test_pcapng_with_interfaces_of_several_types(uroce, reads_as_plain, tmp_path, order):
    forms = {1: lambda frame: frame, 101: lambda frame: frame[14:], 113: cooked, 276: lambda frame: cooked(frame, 2),
             197: lambda frame: erf(frame, 2), 9: lambda frame: b"\xff\x03\x00\x21" + frame[14:]}
    frames = [(index % 6, list(forms.values())[index % 6](frame)) for index, frame in enumerate(FRAMES)]
    assert reads_as_plain(pcapng([*forms, 220], [*frames, (6, bytes(64))], order))
    assert "USB" in uroce("check", tmp_path / "input").stderr


def test_pcapng_numbers_and_times_agree_with_tshark(uroce, tmp_path):
    binary_stamps = struct.pack("<HHB3x", 9, 1, 0x8A) + struct.pack("<HHq", 14, 8, 5) + bytes(4)
    size = len(FRAMES[3])
    (path := tmp_path / "input").write_bytes(b"".join([
        pcapng([1], [(0, frame) for frame in FRAMES[:3]], options=binary_stamps, tick=256),
        block(0xBAD, bytes(8)), block(4, bytes(4)),
        block(2, struct.pack("<HH4I", 0, 0, 0, 2048, size, size) + FRAMES[3]),
        pcapng([101], [(0, frame[14:]) for frame in FRAMES[4:6]], ">", tick=9_000_000)]))
    theirs = tshark.fields(path, "frame.number", "frame.time_relative", "infiniband.bth.psn")
    assert [(frame["frame"], frame["time"], frame["psn"]) for frame in objects(uroce("decode", path, "--json"))] == [
        (int(one["frame.number"]), float(one["frame.time_relative"]), int(one["infiniband.bth.psn"]))
        for one in theirs if "infiniband.bth.psn" in one]


def test_pcapng_with_simple_blocks(reads_as_plain):
    assert reads_as_plain(pcapng([1], []) + b"".join(block(3, struct.pack("<I", len(one)) + one) for one in FRAMES))


@pytest.mark.parametrize("damage, words", [
    (block(6, bytes(8)), "too short"), (block(6, struct.pack("<5I", 3, 0, 0, 0, 0)), "interface 3"),
    (block(6, bytes(20))[:-4] + bytes(4), "ends with 0"), (b"\xff" * 12, "impossible length")])
def test_damage_in_pcapng_is_named(uroce, tmp_path, damage, words):
    (tmp_path / "input").write_bytes(pcapng([1], [(0, FRAMES[0])]) + damage)
    error = uroce("check", tmp_path / "input", status=2).stderr
    assert "from frame 2 on" in error and words in error


@pytest.mark.parametrize("link_type, form", [
    (197, lambda frame: erf(frame, 2, extension=bytes(8))),
    (105, lambda frame: b"\x08\x01" + bytes(22) + b"\xaa\xaa\x03\0\0\0" + frame[12:]),
    (104, lambda frame: b"\x0f\x00" + frame[12:]),
    (274, lambda frame: b"\x55" * 7 + b"\xd5" + frame + bytes(4)),
], ids=["erf", "802.11", "hdlc", "with preamble"])
def test_other_links(reads_as_plain, link_type, form):
    assert reads_as_plain(pcap([form(frame) for frame in FRAMES], link_type=link_type))
