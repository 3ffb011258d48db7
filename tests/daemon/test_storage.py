"""NVMe namespaces: their files, their identifiers, and `uroce bench nvme` as their host."""
import json
import os
import shutil
import signal

import pytest

from daemon import ADDRESS, http_get, on_small_disk

NQN = "nqn.2026-01.org.example:scratch"
SUBSYSTEM = f'[port]\nlink = "memif"\n[[subsystem]]\nnqn = "{NQN}"\nallow = "192.0.2.0/25"\n'
MIXED = ("--operation", "read:60,write:40", "--verify")


def namespace(*keys, size="4MiB"):
    return "[[subsystem.namespace]]\n" + "".join(f"{key}\n" for key in (*keys, f'size = "{size}"'))


def in_file(name, *keys, **size):
    return namespace(f'file = "{name}"', *keys, **size)


def nvme(daemon, *options, status=0):
    return daemon.ask("bench", "nvme", ADDRESS, *options, *(() if "-n" in options else ("-n", 200)), status=status)


def identifiers(daemon):
    return {os.path.basename(each["file"] or "memory"): (each["id"], each["uuid"])
            for each in daemon.status()["subsystems"][0]["namespaces"]}


def test_checked_loads_reach_memory_and_a_file_on_two_lcores_and_are_counted(start, host, tmp_path):
    daemon = start(SUBSYSTEM.replace("\n[[", '\nlcores = "0,0"\n[[') + namespace()
                   + in_file("disk.img", "block_size = 4096", size="8MiB"))
    assert "name the one that may be overwritten" in nvme(daemon, *MIXED, status=1)["error"]
    assert "whole blocks" in nvme(daemon, "--namespace", 2, "-s", 512, status=1)["error"]
    for nsid in 1, 2:
        result = nvme(daemon, *MIXED, "--namespace", nsid, "-s", "512..300k", "-q", 3, "-t", 4, "-n", 30,
                      "--impair", "loss=0.005,seed=1")
        assert result["verified"] and result["messages"] == 90 and result["iops"] > 0 and result["latency_us"]["p50"]
    assert any((tmp_path / "disk.img").read_bytes())

    status = daemon.wait(lambda status: status["counts"]["nvme_queues"] == 0)
    assert all(lcore["tx_packets"] > 500 for lcore in status["lcores"])
    memory, disk = status["subsystems"][0]["namespaces"]
    daemon.await_log(f'read={disk["read_bytes"]} written={disk["written_bytes"]} result="ok"')
    assert {f'uroce_namespace_writes_total{{subsystem="{NQN}",namespace="2"}} {disk["writes"]}',
            f'uroce_peer_read_bytes_total{{peer="192.0.2.2"}} {memory["read_bytes"] + disk["read_bytes"]}'
            } <= set(http_get(host)[1].splitlines())


def test_reading_changes_nothing_and_verify_finds_data_that_changes(start, tmp_path):
    disk, data = tmp_path / "disk.img", os.urandom(5 << 20)
    disk.write_bytes(data)
    daemon = start(SUBSYSTEM + in_file("disk.img"))
    assert nvme(daemon, "--verify")["verified"] and disk.read_bytes() == data
    with daemon.uroce.start("bench", "nvme", ADDRESS, "--verify", "-D", 100, "--json") as client:
        daemon.wait(lambda status: status["subsystems"][0]["namespaces"][0]["reads"] > 1000)
        with open(disk, "r+b") as file:
            file.write(bytes(len(data)))
        assert "wrong data on queue 1" in json.loads(client.finish(status=1).stdout)["error"]


def test_only_the_listed_addresses_and_hosts_get_in(start):
    daemon = start(SUBSYSTEM + 'hosts = "nqn.friend"\n' + namespace("read_only = true")
                   + '[[subsystem]]\nnqn = "nqn.closed"\n' + namespace())
    assert "allows this address" in nvme(daemon, "--address", "192.0.2.200/24", status=1)["error"]
    assert "offers this host no subsystem" in nvme(daemon, status=1)["error"]
    for nqn in NQN, "nqn.closed":
        assert "not allowed (status 0x184)" in nvme(daemon, "--nqn", nqn, status=1)["error"]
    assert "read-only (status 0x20)" in nvme(daemon, "--host-nqn", "nqn.friend", *MIXED, status=1)["error"]
    assert nvme(daemon, "--host-nqn", "nqn.friend")["ok"]
    assert [each["nqn"] for each in daemon.ask("ls", ADDRESS)["namespaces"]] == [NQN]


def test_a_reload_disturbs_no_other_namespace_and_identifiers_outlast_a_restart(start):
    daemon = start(SUBSYSTEM + in_file("a.img") + in_file("b.img"))
    before = identifiers(daemon)
    later = SUBSYSTEM + in_file("c.img") + in_file("b.img")
    with daemon.uroce.start("bench", "nvme", ADDRESS, *MIXED, "--namespace", 2, "-D", 100, "--json") as client:
        daemon.wait(lambda status: status["subsystems"][0]["namespaces"][1]["reads"] > 100)
        assert daemon.reload(later) is None
        reads = daemon.status()["subsystems"][0]["namespaces"][0]["reads"]
        daemon.wait(lambda status: status["subsystems"][0]["namespaces"][0]["reads"] > reads + 100)
        client.send_signal(signal.SIGINT)
        assert json.loads(client.finish().stdout)["verified"]
    after = identifiers(daemon)
    assert after["b.img"] == before["b.img"] and after["c.img"][0] == 3 and after["c.img"][1] != before["a.img"][1]
    daemon.kill()
    assert identifiers(start(later)) == after


def test_a_reload_that_could_mix_up_or_lose_data_is_refused_and_makes_no_file(start, tmp_path):
    daemon = start(SUBSYSTEM + namespace() + namespace() + in_file("a.img"))
    for changed, words in [(namespace() + in_file("a.img"), "give each the `id`"),
                           (namespace() + namespace(size="8MiB") + in_file("a.img"), "give each the `id`"),
                           (namespace() * 2 + in_file("new.img", "id = 3"), "takes the `id` of another"),
                           (namespace() * 2 + in_file("a.img", "block_size = 4096"), "cannot change"),
                           (namespace() * 2 + in_file("new.img") + in_file("none/x.img"), "No such file")]:
        assert words in daemon.reload(SUBSYSTEM + changed)
    assert not (tmp_path / "new.img").exists()
    assert daemon.reload(SUBSYSTEM + namespace("id = 2") + in_file("a.img", size="8MiB")) is None
    assert daemon.reload(SUBSYSTEM + namespace("id = 2") + in_file("a.img", size="1MiB")) is None
    assert (tmp_path / "a.img").stat().st_size == 8 << 20


def as_region(name):
    return f'[[region]]\nname = "raw"\nfile = "{name}"\naccess = ["read", "write"]\nsize = "4MiB"\n'


@pytest.mark.parametrize("first, second, words", [
    (in_file("disk.img"), in_file("link.img", size="8MiB"), "in use by another uroced"),
    (in_file("disk.img"), as_region("link.img"), "in use by a uroced as a namespace"),
    (as_region("disk.img"), in_file("link.img", size="8MiB"), "in use by a uroced as a writable region")])
def test_two_daemons_cannot_serve_one_file(start, uroced, host, tmp_path, first, second, words):
    start(SUBSYSTEM + first)
    (tmp_path / "link.img").hardlink_to(tmp_path / "disk.img")
    (tmp_path / "second.toml").write_text(
        SUBSYSTEM.replace("memif", "memif:second") + second
        + f'[control]\nsocket = "{os.environ["UROCE_RUNTIME_DIR"]}/second"')
    assert words in uroced.inside(host)("-c", tmp_path / "second.toml", status=1).stderr
    assert (tmp_path / "disk.img").stat().st_size == 4 << 20


def test_a_new_file_or_a_copy_does_not_pass_for_the_old_disk(start, tmp_path):
    daemon = start(SUBSYSTEM + in_file("a.img"))
    before = identifiers(daemon)
    daemon.kill()
    shutil.copy2(tmp_path / "a.img", tmp_path / "b.img")
    daemon = start(SUBSYSTEM + in_file("b.img") + in_file("a.img"))
    assert identifiers(daemon)["a.img"] == before["a.img"]
    daemon.kill()
    (tmp_path / "a.img").unlink()
    daemon = start(SUBSYSTEM + in_file("a.img"))
    daemon.await_log("is a new, empty disk")
    assert identifiers(daemon)["a.img"][1] != before["a.img"][1]


def test_the_last_subsystem_can_be_removed_under_load_and_added_again(start):
    daemon = start(SUBSYSTEM + in_file("disk.img"))
    with daemon.uroce.start("bench", "nvme", ADDRESS, "--operation", "write", "-D", 100) as client:
        daemon.wait(lambda status: status["subsystems"][0]["namespaces"][0]["writes"] > 1000)
        assert daemon.reload('[port]\nlink = "memif"\n') is None
        client.finish(status=1)
    daemon.wait(lambda status: status["counts"]["nvme_queues"] == 0)
    assert daemon.reload(SUBSYSTEM + in_file("disk.img")) is None
    assert "discovery controller" in nvme(daemon, "--nqn", "nqn.2014-08.org.nvmexpress.discovery", status=1)["error"]


def test_a_full_disk_is_an_nvme_error_and_reads_go_on(start, tmp_path):
    daemon = start(SUBSYSTEM + in_file("small/disk.img"), on_small_disk(tmp_path / "small"))
    assert "disk is full (status 0x81)" in nvme(daemon, "--operation", "write", "-s", "64k", status=1)["error"]
    assert nvme(daemon)["ok"] and daemon.status()["subsystems"][0]["namespaces"][0]["errors"] > 0


@pytest.mark.parametrize("harm, words", [(os.unlink, "was removed"), (lambda file: os.truncate(file, 0), "shortened")])
def test_a_damaged_file_fails_its_namespace_and_the_health_check(start, host, tmp_path, harm, words):
    daemon, healthz = start(SUBSYSTEM + in_file("disk.img")), b"GET /healthz HTTP/1.1\r\n\r\n"
    assert http_get(host, healthz) == (200, "ok\n")
    harm(tmp_path / "disk.img")
    daemon.await_log(words)
    assert "status 0x280" in nvme(daemon, "--operation", "write", status=1)["error"]
    assert http_get(host, healthz) == (503, f"namespace 1 of {NQN} has failed\n")


@pytest.mark.parametrize("text, words", [
    (SUBSYSTEM.replace(NQN, "scratch"), 'starts with "nqn."'), (SUBSYSTEM + namespace(size="1000"), "whole number"),
    (SUBSYSTEM + namespace("block_size = 1000"), "give 512"), (SUBSYSTEM + "[[subsystem.namespace]]", '"size"'),
    (SUBSYSTEM + in_file("a") * 2, "has another use"), (SUBSYSTEM + namespace("id = 1") * 2, "choose another")])
def test_a_bad_configuration_names_its_line(uroced, tmp_path, text, words):
    (tmp_path / "bad.toml").write_text(text)
    error = uroced("-c", tmp_path / "bad.toml", "--check", status=2).stderr
    assert words in error and "bad.toml:" in error


def test_a_scenario_aims_at_the_daemon(start, tmp_path):
    daemon = start(SUBSYSTEM + in_file("disk.img"))
    (tmp_path / "load.toml").write_text(f"""
        host = [{{name = "client", link = "memif", address = "192.0.2.2/24", lcores = "0,0"}}]
        storage = [{{target = "{ADDRESS}", copies = 2, operation = "read, write", count = 300, verify = true}}]""")
    assert "only real hosts" in daemon.ask("traffic", tmp_path / "load.toml", status=2)["error"]
    report = daemon.ask("traffic", tmp_path / "load.toml", "--host", "client", "--meet", "127.0.0.1")
    assert report["verified"] and report["messages"] == 600 and report["flows"][0]["destination"] == ADDRESS


@pytest.mark.parametrize("options", [("--link", "shm", *MIXED, "-q", 2), ("--latency", "-6"), ("-s", "9M", "-n", 2)])
def test_bench_starts_its_own_target(uroce, link_folder, options):
    result = json.loads(uroce("bench", "nvme", *options, *(() if "-n" in options else ("-n", 500)), "--json").stdout)
    assert result["iops"] > 0 and result["verified"] == ("--verify" in options)
