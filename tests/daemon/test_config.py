"""`uroced --check`."""
import json

import pytest

from daemon import FIXED


@pytest.fixture
def check(uroced, tmp_path):
    def run(config, status):
        (tmp_path / "uroced.toml").write_bytes(config if isinstance(config, bytes) else config.encode())
        return json.loads(uroced("--config", "uroced.toml", "--check", "--json", cwd=tmp_path, status=status).stdout)

    return run


def test_the_examples_are_valid(uroced, project):
    examples = [path for path in project.glob("config/*.toml") if path.name != "switch.toml"]
    assert len(examples) == 6
    for example in examples:
        assert "is valid" in uroced("--config", example, "--check").stdout


def test_check_makes_no_file(check, tmp_path):
    assert check(FIXED.replace("rkey =", 'file = "new.bin"\nrkey ='), 0) == {"ok": True, "regions": 1, "qps": 1}
    assert not (tmp_path / "new.bin").exists()


@pytest.mark.parametrize("size", ['"64k"', '"64 KiB"', "65536"])
def test_a_file_as_people_save_it_means_the_same(start, size):
    text = FIXED.replace('"64KiB"', size).replace('"rc"', '"RC"').replace('"read"', '"Read"')
    status = start("\ufeff" + text.replace('["frames"]', '"frames"').replace("\n", "\r\n")).status()
    region, qp = status["regions"][0], status["qps"][0]
    assert (region["size"], region["access"], qp["type"]) == (65536, ["read", "write", "atomic"], "rc")


@pytest.mark.parametrize("old, new", [
    ("[port]", '[port]\nlcores = "0-1"'),
    ("[port]", '[port]\nlcores = "0, 2-3"'),
    ("[port]", '[port]\nlcores = [0, "2-3"]'),
    ("[port]", '[port]\nimpair = ["loss=0.01", "seed=1"]'),
    ("[port]", '[port]\nbusy_poll = "on"'),
    ("192.0.2.1/24", "192.0.2.1/24,2001:db8::1/64"),
    ('["read", "write", "atomic"]', '"read,write"'),
    ("mtu = 1024", 'mtu = "1k"\nroce_version = "v2"'),
])
def test_a_value_is_spelt_as_on_the_command_line_and_in_scenarios(check, old, new):
    assert old in FIXED
    check(FIXED.replace(old, new), 0)


@pytest.mark.parametrize("old, new, message", [
    ("[port]", '[port]\nlcores = "3-1"', ':2: "lcores" in [port]: a range of CPUs counts upwards'),
    ("rkey = 0x", "rkye = 0x", 'uroced.toml:9: unknown key "rkye" in [[region]]; did you mean "rkey"?'),
    ("[[qp]]", "[[qps]]", 'uroced.toml:12: unknown key "qps" in the file; did you mean "qp"?'),
    ('"write"', '"wirte"', 'uroced.toml:10: "access" in [[region]]: unknown value "wirte"; did you mean "write"?'),
    ('["frames"]', '["frame"]', ':19: "regions" in [[qp]]: there is no region "frame"; did you mean "frames"?'),
    ("[[region]]", "[region]", ':5: "region" in the file: write each as [[region]]'),
    ("[port]", "[[limits]]\n[port]", ":1: \"limits\" in the file: write it as a table"),
    ('"64KiB"', "64KiB", ":7: `size = 64KiB` is not valid TOML"),
    ('"64KiB"', '"0"', ':7: "size"'),
    ('size = "64KiB"', "", ':5: [[region]] needs "size"'),
    ("mtu = 1024", "mtu = 1500", ':18: "mtu" in [[qp]]: 1500 is not a path MTU'),
    ("0x100\n", "1\n", ':13: "number"'),
    ("receive_psn = 0", "receive_psn = -1", ':17: "receive_psn"'),
    ("peer_qp = 0x700", "", ':12: [[qp]] needs "peer_qp"'),
    ('"192.0.2.2"', '"2001:db8::2"', ':15: "peer" in [[qp]]: the port has no IPv6 address'),
    ('"192.0.2.2"', '"192.0.2.0/24"', ':15: "peer" in [[qp]]: give one host'),
    ('"rc"', '"ud"', "a UD QP has none"),
    ("192.0.2.1/24", "192.0.2.1", ':3: "address" in [port]: add the subnet\'s prefix length'),
    ('name = "frames"', 'name = "a\\u001b[2J"', ':6: "name"'),
    ("rkey = 0x1234", 'allow = "198.51.100.0/24"', 'region "frames" does not allow 192.0.2.2'),
    ("[[region]]", "[port.congestion]\ngian = 0.1\n[[region]]",
     ':6: unknown key "gian" in [port.congestion]; did you mean'),
    ("[[region]]", '[port.pfc]\nxon = "1MiB"\n[[region]]', ':5: "pfc" in [port]: xon is 1 MiB, and must be below'),
    ("[port]", '[port]\nets = ["3:70", "4:40"]', ':2: "ets" in [port]: the shares add up to 110'),
    ("[port]", "[bench]\n[port]", ':1: [bench] needs "allow"'),
    ("[port]", '[events]\njson = "uroced.toml"\n[port]', ":2: \"json\" in [events]: that file has another use"),
    ("rkey =", 'file = "uroced.toml"\nrkey =', ':5: this region\'s "file" has another use'),
    ("[[qp]]", '[[region]]\nname = "b"\nsize = 8\naccess = "read"\nrkey = 0x1234\n[[qp]]', ':16: "rkey"'),
])
def test_an_error_names_file_line_key_and_remedy(check, old, new, message):
    assert old in FIXED
    assert message in check(FIXED.replace(old, new), 2)["error"]


@pytest.mark.parametrize("content, words", [
    (FIXED.encode("utf-16"), "not UTF-8"),
    (b"a" + b".a" * 500_000 + b" = 1", "longer than 4096"),
    (b"a = " + b"[\n" * 100_000, "not valid TOML"),
    (b"", "add [port]"),
    (b"#\n" * 3_000_000, "larger than 4 MiB"),
], ids=["utf-16", "deep key", "deep list", "empty", "huge"])
def test_what_is_no_configuration_is_refused(check, content, words):
    assert words in check(content, 2)["error"]


def test_an_mtu_that_the_link_cannot_carry_stops_the_start(uroced, host, link_folder, tmp_path):
    (tmp_path / "uroced.toml").write_text(FIXED.replace("1024", "4096"))
    errors = uroced.inside(host)("--config", tmp_path / "uroced.toml", status=2).stderr
    assert "uroced.toml:12: QP 0x100" in errors and "1500" in errors
