"""No command destroys a file that it was not asked to replace."""
import json
import os
import shutil
from pathlib import Path

import pytest

import icrc

pytestmark = pytest.mark.usefixtures("link_folder")

TAPPED = 'fabric = {hosts = 2, link = [{name = "h0-s0", capture = "%s"}]}\n[[flow]]\ncount = 1\n'
PORTS = '[[port]]\nlink = "shm:a"\n[[port]]\nlink = "shm:b"\ncapture = "%s"\n'


def words_of(command, uroce):
    """IDLE is a program that does nothing. It is of this build, because `true` cannot load a sanitized libibverbs."""
    idle = [uroce.path, "craft", "write", "--drop", "1"]
    return [part for word in command.split() for part in (idle if word == "IDLE" else [word])]


@pytest.fixture(autouse=True)
def folder(uroce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uroce("craft", "write", "-s", 2500, "--capture", "old.pcap")
    return tmp_path


def contents():
    return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def other_name(road):
    if road == "same":
        return "old.pcap"
    if road == "folder":
        Path("here").symlink_to(".")
        return "here/here/old.pcap"
    (os.symlink if road == "symlink" else os.link)("old.pcap", "alias")
    return "alias"


@pytest.mark.parametrize("road", ["same", "folder", "symlink", "hard link"])
def test_an_output_is_never_an_input(uroce, road):
    name = other_name(road)
    before = contents()
    for command in ("put old.pcap 192.0.2.1 r --capture @", "replay old.pcap 192.0.2.1 --capture @",
                    "craft --from old.pcap --drop 1 --capture @", "craft write --payload-file old.pcap --capture @",
                    "check old.pcap --html @", "decode old.pcap --html @", "explain old.pcap --html @",
                    "run --private --capture @ -- cat old.pcap", "run --private --stats @ -- cat old.pcap"):
        assert "name another file" in uroce(*command.replace("@", name).split(), status=2).stderr, command
    assert contents() == before


@pytest.mark.parametrize("first, second", [("old.pcap", "./old.pcap"), ("new", "dangling")])
def test_two_outputs_are_never_one_file(uroce, first, second):
    Path("dangling").symlink_to("new")
    before = contents()
    for command in ("get {} 192.0.2.1 r --capture {}", "bench write -a --html {} --capture {}",
                    "learn 1 --html {} --capture {}", "run --private --stats {} --capture {} -- true"):
        assert "also the file of" in uroce(*command.format(first, second).split(), status=2).stderr, command
    assert contents() == before


def test_standard_streams_count_as_inputs_and_outputs(uroce):
    before = contents()
    with open("old.pcap") as old:
        assert "is the capture" in uroce("check", "-", "--html", "old.pcap", stdin=old, status=2).stderr
    with open("old.pcap", "a") as old:
        for name in "old.pcap", "/dev/stdout":
            assert "also standard output" in uroce("demo", "--capture", name, stdout=old, status=2).stderr
    assert contents() == before


def test_a_file_names_no_capture_that_is_needed_otherwise(uroce):
    Path("a.toml").write_text(TAPPED % "old.pcap")
    Path("b.toml").write_text(TAPPED % "b.toml")
    Path("switch.toml").write_text(PORTS % "switch.toml")
    Path("sweep.toml").write_text(TAPPED % "old.pcap" + '[[variant]]\nname = "good"\n[[variant]]\nname = "bad"\n')
    Path("old-good.pcap").write_bytes(Path("old.pcap").read_bytes())
    Path("old-bad.pcap").write_text("notes")
    before = contents()
    for command in "traffic a.toml --csv old.pcap", "traffic b.toml", "switch switch.toml -D 1", "traffic sweep.toml":
        assert "name another file" in uroce(*command.split(), status=2).stderr, command
    assert contents() == before


def test_an_exercise_does_not_replace_its_lesson(uroce):
    Path("x-answers.txt").write_text(uroce("learn", "--exercise", "--source").stdout)
    Path("lesson.toml").symlink_to("x-answers.txt")
    before = contents()
    assert "is the lesson" in uroce("learn", "lesson.toml", "--exercise", "--capture", "x.pcap", status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("command, status", [
    ("bench write 192.0.2.1 --link iface:nosuch --address 192.0.2.2/24 --capture old.pcap", 2),
    ("bench write 192.0.2.1 --capture old.pcap", 1),
    ("bench serve --link shm -D 0.1 --capture old.pcap", 0),
    ("run --private --capture old.pcap -- ./no-such-program", 127),
    ("run --private --stats old.pcap -- ./no-such-program", 127),
    ("run --private --capture old.pcap -- IDLE", 0),
    ("craft write --drop 1 --capture old.pcap", 0),
    ("switch switch.toml -D 0.1", 0)])
def test_an_old_file_stays_until_there_is_something_to_put_there(uroce, command, status):
    Path("switch.toml").write_text(PORTS % "old.pcap")
    before = contents()
    result = uroce(*words_of(command, uroce), status=status)
    assert contents() == before
    assert status != 0 or "left as it was" in result.stderr


def test_frames_replace_all_of_an_old_capture(uroce):
    uroce("craft", "write", "-s", "1M", "--capture", "long.pcap")
    for command in "bench write -s 8 -n 1 --capture old.pcap", "learn 1 --capture old.pcap":
        shutil.copy("long.pcap", "old.pcap")
        uroce(*command.split())
        assert 0 < len(icrc.read_pcap("old.pcap")) < 100


def test_a_replaced_file_keeps_its_mode_and_its_links(uroce):
    Path("old.pcap").chmod(0o600)
    uroce("craft", "send", "--capture", other_name("symlink"))
    assert Path("alias").is_symlink() and Path("old.pcap").stat().st_mode & 0o777 == 0o600
    assert len(icrc.read_pcap("old.pcap")) == 1


def test_two_processes_do_not_write_one_capture(uroce):
    with uroce.start("bench", "serve", "--link", "shm", "-D", 60, "--capture", "old.pcap") as server:
        server.await_line("serving on")
        client = uroce("bench", "write", "192.0.2.1", "--link", "shm", "--capture", "old.pcap", status=2)
    assert "another process is writing" in client.stderr


@pytest.mark.parametrize("command, start", [
    ("run --private --stats @ -- IDLE", b"{"), ("traffic test.toml --csv @", b"run,"),
    ("learn 1 --html @", b"<!"), ("craft send --capture @", b"\x4d\x3c\xb2\xa1")])
def test_an_inherited_descriptor_stays_as_the_shell_opened_it(uroce, command, start):
    Path("test.toml").write_text("[[flow]]\ncount = 1\n")
    for is_stdout in True, False:
        Path("log").write_bytes(b"earlier\n")
        with open("log", "a") as log:
            name = "/dev/stdout" if is_stdout else f"/dev/fd/{log.fileno()}"
            options = {"stdout": log} if is_stdout else {"pass_fds": [log.fileno()]}
            uroce(*words_of(command.replace("@", name), uroce), **options)
            assert os.fstat(log.fileno()).st_nlink == 1
        assert Path("log").read_bytes().startswith(b"earlier\n" + start)


def test_a_descriptor_that_is_only_for_reading_is_not_written(uroce):
    before = contents()
    with open("old.pcap") as old:
        assert "not open for writing" in uroce("craft", "send", "--capture", "/dev/stdin", stdin=old, status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("options", [[], ["--local"], ["--preflight"]])
def test_each_run_of_a_sweep_keeps_its_capture(uroce, options):
    Path("test.toml").write_text(TAPPED % "link.pcap" + 'size = 8\n[sweep]\nflow.count = [1, 3]\n')
    assert "link-flow.count=1.pcap" in uroce("traffic", "test.toml", *options).stderr
    for count in 1, 3:
        frames = uroce("decode", f"link-flow.count={count}.pcap", "--opcode", "write", "--json").stdout.splitlines()
        assert len([json.loads(frame) for frame in frames]) == count
    assert not Path("link.pcap").exists()


def test_runs_with_names_alike_get_different_captures_in_the_same_folder(uroce):
    variants = "".join(f'[[variant]]\nname = "{name}"\n' for name in ("a b", "a/b", "../a b", "ö"))
    Path("test.toml").write_text(TAPPED % "link.pcap" + variants)
    uroce("traffic", "test.toml")
    assert len(list(Path().glob("link-*.pcap"))) == 4
