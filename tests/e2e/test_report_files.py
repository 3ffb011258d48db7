"""The files and the live view of `uroce traffic`."""
import csv
import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import termios

import pytest

ONE_MESSAGE = "[[flow]]\ncount = 1\n"
ERASE = "\r\x1b[J"


@pytest.fixture(autouse=True)
def scenario(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    (tmp_path / "test.toml").write_text(ONE_MESSAGE)
    return tmp_path / "test.toml"


def rows_of(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, strict=True))


def test_the_csv_has_each_runs_totals_tables_and_flows(uroce, scenario):
    scenario.write_text('fabric.hosts = 3\n[[flow]]\nto = "h0"\ncount = 5\n[sweep]\nflow.size = ["1k", "4k"]\n')
    report = json.loads(uroce("traffic", scenario, "--json", "--csv", "out.csv").stdout)
    rows = rows_of("out.csv")
    assert [row["scope"] for row in rows] == ["total", "table", "flow", "flow"] * 2
    subjects = [(run, subject) for run in report["variants"] for subject in [run, *run["groups"], *run["flows"]]]
    for row, (run, subject) in zip(rows, subjects):
        assert (row["run"], row["medium"], row["source"]) == (run["name"], "simulated", subject.get("source", ""))
        assert float(row["goodput_gbps"]) == subject["goodput_gbps"]
        assert float(row["latency_us.p99"]) == subject["latency_us"]["p99"]
        assert (row["verified"], row["retransmitted_packets"]) == ("", "0")


def test_names_stay_text_in_a_spreadsheet(uroce, scenario):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", '=1","=2']
    harmless = ['a "b", c', "two\nlines", "a=b", "größe"]
    scenario.write_text("".join(f"{ONE_MESSAGE}name = {json.dumps(name)}\n" for name in formulas + harmless))
    uroce("traffic", scenario, "--csv", "out.csv")
    names = [row["name"] for row in rows_of("out.csv") if row["scope"] == "flow"]
    assert names == ["'" + name for name in formulas] + harmless


@pytest.mark.parametrize("options, cause", [
    (["--html", "missing/out.html"], "No such file"), (["--csv", "."], "regular file"), (["--csv", ""], "--csv"),
    (["--html", "./test.toml"], "is the scenario"), (["--csv", "alias"], "is the scenario"),
    (["--csv", "sizes.csv"], "is a size_file"), (["--html", "same", "--csv", "./same"], "also the file of --html")])
def test_a_bad_path_is_refused_before_any_traffic(uroce, scenario, tmp_path, options, cause):
    scenario.write_text('fabric = {hosts = 2, link = [{name = "h0-s0", capture = "link.pcap"}]}\n'
                        + ONE_MESSAGE + 'size_file = "sizes.csv"\n')
    (tmp_path / "sizes.csv").write_text("100,0.5\n200,1\n")
    (tmp_path / "alias").symlink_to(scenario)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in uroce("traffic", scenario, *options, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_bench_refuses_a_page_that_it_cannot_make(uroce):
    assert "add -a" in uroce("bench", "write", "--html", "out.html", status=2).stderr
    assert "No such file" in uroce("bench", "write", "-a", "--html", "missing/out.html", status=2).stderr


def test_a_run_that_sent_nothing_leaves_an_earlier_report(uroce, scenario, tmp_path):
    uroce("traffic", scenario, "--csv", "out.csv")
    earlier = rows_of("out.csv")
    uroce("traffic", scenario, "--csv", "out.csv", "--set", "flow.depth=0", status=2)
    scenario.write_text('fabric = {hosts = 2, loss = "100%"}\n' + ONE_MESSAGE)
    assert "left as it was" in uroce("traffic", scenario, "--csv", "out.csv", status=1).stderr
    assert rows_of("out.csv") == earlier and len(list(tmp_path.iterdir())) == 2


def watch(uroce, *arguments, rows=24, columns=80, interrupt_at=None):
    """Returns the report, and all that reached a terminal of that size."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    seen = b""
    with open("report.json", "w+") as report, open(ours, "rb", 0) as terminal:
        with uroce.start("traffic", *arguments, "--json", stdout=report, stderr=theirs) as running:
            while running.poll() is None or select.select([terminal], [], [], 0)[0]:
                seen += terminal.read(65536) if select.select([terminal], [], [], 0.05)[0] else b""
                if interrupt_at and re.search(interrupt_at, seen):
                    running.send_signal(signal.SIGINT)
                    interrupt_at = None
        os.close(theirs)
        report.seek(0)
        return json.load(report), seen.decode()


@pytest.mark.parametrize("rows, columns", [(24, 80), (4, 40)])
def test_the_live_view_fits_and_goes_and_ctrl_c_still_writes_the_files(uroce, scenario, tmp_path, rows, columns):
    scenario.write_text('duration = "2s"\nfabric.hosts = 9\n[[flow]]\nto = "h0"\nsize = "4k"\nname = "\\u001b[2J\\n"\n')
    report, seen = watch(uroce, scenario, "--csv", "out.csv", "--html", "out.html", rows=rows, columns=columns,
                         interrupt_at=rb"8 flows +[1-9]")
    before, *frames, after = seen.split(ERASE)
    assert before == after == ""
    for frame in frames:
        text, up = re.fullmatch(r"\x1b\[\?7l([^\x1b]*)\x1b\[\?7h\x1b\[(\d+)A\r", frame).groups()
        lines = text.split("\r\n")
        assert len(lines) == int(up) + 1 == min(rows, 8) and max(map(len, lines)) <= columns
    assert " of 2 s [" in lines[0] and " > h0 " in lines[3]
    assert columns < 80 or ("?[2J?" in lines[3] and lines[1].split()[-3:] == ["Resent", "CNPs", "Pauses"])
    assert report["partial"] and rows_of("out.csv")[0]["partial"] == "true"
    assert '"partial":true' in (tmp_path / "out.html").read_text()


def test_watching_changes_no_figure(uroce, scenario, monkeypatch):
    scenario.write_text('duration = "1500us"\nfabric.hosts = 3\n[[flow]]\nto = "h0"\nsize = "4k"\n')
    watched, seen = watch(uroce, scenario)
    assert "2 flows" in seen
    piped = uroce("traffic", scenario, "--json")
    assert piped.stderr == "" and watched | {"cpu_seconds": 0} == json.loads(piped.stdout) | {"cpu_seconds": 0}
    monkeypatch.setenv("TERM", "dumb")
    assert watch(uroce, scenario)[1] == ""
