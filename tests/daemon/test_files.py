"""A start or reload that is refused changes no file, and a region whose file is lost acknowledges nothing."""
import os
import shutil

import pytest

from daemon import FILED
from fpga import ACCESS_NAK, WRITE, reth

PORT = '[port]\nlink = "memif"\n'
EVENTS = '[control]\nsocket = "s"\n[events]\nring = "ring"\njson = "lines"\nrecord = "record"\n'


def region(name, size, file, more=""):
    return f'[[region]]\nname = "{name}"\nsize = "{size}"\nfile = "{file}"\naccess = "write"\n{more}\n'


def snapshot(folder, with_times=True):
    return {path.name: (path.read_bytes(), with_times and path.stat().st_mtime_ns)
            for path in folder.iterdir() if path.is_file() and path.name not in ("log", "uroced.toml")}


FLAWS = {
    "no folder": region("c", "4k", "no/such/c.bin"),
    "a folder": region("c", "4k", "."),
    "too large": region("c", "60000GiB", "c.bin"),
    "past the last address": '[[region]]\nname = "c"\nfile = "c.old"\naccess = "write"\naddress = "0xffffffffffffffff"',
    "the same file": region("c", "4k", "./b.bin"),
}


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_refused_reload_changes_no_file(start, tmp_path, flaw):
    (tmp_path / "c.old").write_bytes(b"old")
    daemon = start(PORT + region("a", "4k", "a.bin"))
    before = snapshot(tmp_path)
    assert daemon.reload(PORT + region("a", "1MiB", "a.bin") + region("b", "4k", "b.bin") + FLAWS[flaw])
    assert snapshot(tmp_path) == before


def test_a_failure_that_no_check_foresaw_is_undone(start, tmp_path):
    daemon = start(PORT + region("a", "4k", "a.bin"), ["prlimit", f"--fsize={1 << 30}"])
    before = snapshot(tmp_path, with_times=False)
    regions = region("a", "1MiB", "a.bin") + region("b", "4k", "b.bin") + region("c", "1025MiB", "c.bin")
    assert "cannot reserve" in daemon.reload(PORT + regions)
    assert snapshot(tmp_path, with_times=False) == before


@pytest.mark.parametrize("old, new", [
    ("b.bin", "no/b.bin"), ('"record"', '"no/record"'), ('"ring"', '"notes"'),
    ('"memif"', '"iface:none"\naddress = "192.0.2.1/24"')])
def test_a_refused_start_changes_no_file(uroced, host, link_folder, tmp_path, old, new):
    (tmp_path / "a.bin").write_bytes(b"short")
    (tmp_path / "notes").write_bytes(b"somebody's notes")
    (tmp_path / "ring").write_bytes(b"UROCEEV1 of another shape")
    config = PORT + region("a", "4k", "a.bin") + region("b", "4k", "b.bin") + EVENTS
    (tmp_path / "uroced.toml").write_text(config.replace(old, new))
    before = snapshot(tmp_path)
    assert host.run(uroced.path, "-c", tmp_path / "uroced.toml", check=False).returncode in (1, 2)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("use", [
    region("b", "4k", "{}"), '[events]\nring = "{}"', '[events]\njson = "{}"', '[events]\nrecord = "{}"'],
    ids=["region", "ring", "json", "record"])
@pytest.mark.parametrize("name", ["hard", "soft", "here/a.bin", "to_new", "to_config", "s.lock", "here/s"])
def test_one_file_has_one_use_by_whatever_name(uroced, tmp_path, use, name):
    (tmp_path / "a.bin").write_bytes(b"data")
    os.link(tmp_path / "a.bin", tmp_path / "hard")
    for link, target in {"soft": "a.bin", "here": ".", "to_new": "new.bin", "to_config": "uroced.toml"}.items():
        (tmp_path / link).symlink_to(target)
    (tmp_path / "uroced.toml").write_text(PORT + region("a", "4k", "a.bin") + region("n", "4k", "new.bin")
                                          + '[control]\nsocket = "s"\n' + use.format(name))
    assert "has another use" in uroced("-c", tmp_path / "uroced.toml", "--check", status=2).stderr


def replace(folder):
    shutil.copy(folder / "real/frames.bin", folder / "new")
    os.replace(folder / "new", folder / "real/frames.bin")


def repoint(folder):
    (folder / "other").mkdir()
    (folder / "new").symlink_to("other")
    os.replace(folder / "new", folder / "link")


@pytest.mark.parametrize("harm, words", [
    (replace, "was replaced"),
    (lambda folder: os.truncate(folder / "real/frames.bin", 100), "was shortened"),
    (lambda folder: os.unlink(folder / "real/frames.bin"), "was removed or moved"),
    (lambda folder: os.rename(folder / "real/frames.bin", folder / "away"), "was removed or moved"),
    (lambda folder: os.rename(folder / "real", folder / "away"), "was removed or moved"),
    (repoint, "was removed or moved"),
], ids=["replaced", "shortened within a page", "removed", "moved", "folder moved", "link changed"])
def test_the_next_write_to_a_lost_file_is_not_acknowledged(start, fpga, tmp_path, harm, words):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    config = FILED.replace("frames.bin", "link/frames.bin")
    daemon, write = start(config), fpga.frame(WRITE, 0, reth(200) + b"x" * 200)
    harm(tmp_path)
    fpga.socket.send(write)
    daemon.await_log(f'region "frames" is withdrawn: {tmp_path}/link/frames.bin {words}')
    fpga.socket.send(write)
    assert fpga.answer().syndrome == ACCESS_NAK  # and no ACK came before it
    assert words in daemon.status()["regions"][0]["error"] and words in daemon.uroce("status").stdout
    (tmp_path / "real").mkdir(exist_ok=True)
    assert daemon.reload(config) is None and daemon.status()["regions"][0]["error"] is None


def test_an_idle_daemon_notices_a_lost_file_and_a_lost_ring(start, tmp_path):
    daemon = start(FILED + EVENTS.replace('socket = "s"', ""))
    os.unlink(tmp_path / "frames.bin")
    daemon.await_log('region "frames" is withdrawn')
    os.unlink(tmp_path / "ring")
    daemon.await_log("its readers get no more events")
    assert "was removed" in daemon.status()["event_ring_error"]


def test_local_use_of_a_file_withdraws_nothing(start, fpga, tmp_path):
    daemon, file = start(FILED), tmp_path / "frames.bin"
    with open(file, "ab") as local:
        local.write(b"longer")
    file.chmod(0o600)
    os.link(file, tmp_path / "second name")
    fpga.write(0, b"kept")
    assert file.read_bytes().startswith(b"kept") and not daemon.status()["regions"][0]["broken"]
