"""`uroce compare`, on real reports with single figures changed."""
import copy
import gzip
import json

import pytest


@pytest.fixture(scope="module")
def baseline(uroce, tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "test.toml"
    path.write_text('fabric.hosts = 3\n[[flow]]\nname = "größe"\nto = "h0"\ncopies = 2\ncount = 5\nverify = true\n'
                    '[sweep]\nflow.size = ["1k", "4k"]\n')
    return json.loads(uroce("traffic", path, "--json").stdout)


@pytest.fixture
def latest(baseline):
    return copy.deepcopy(baseline)


@pytest.fixture
def compare(uroce, tmp_path, baseline):
    """Takes a report or a file's bytes, and tolerances. Returns the JSON, or with `text` the text."""
    def run(new, *tolerances, old=baseline, status=0, text=False):
        for name, content in ("old.json", old), ("new.json", new):
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        options = [f"--tolerance={tolerance}" for tolerance in tolerances] + ([] if text else ["--json"])
        output = uroce("compare", *options, "old.json", "new.json", status=status, cwd=tmp_path).stdout
        return output if text else json.loads(output)
    return run


def test_a_report_equals_itself(compare, latest):
    latest["variants"][0]["cpu_seconds"] *= 9
    latest["variants"].reverse()
    result = compare(latest, "0%")
    assert result["ok"] and result["compared_figures"] > 100
    assert result["changes"] == result["problems"] == result["differences"] == []


@pytest.mark.parametrize("goodput, latency, verdicts", [
    (0.9, 1.1, ["worse"] * 2), (1.1, 0.9, ["better"] * 2), (0.95, 1.05, ["within"] * 2)])
def test_each_figure_has_its_direction(compare, latest, goodput, latency, verdicts):
    flow = latest["variants"][1]["flows"][1]
    flow["goodput_gbps"] *= goodput
    flow["latency_us"]["p99"] *= latency
    changes = compare(latest, status=int("worse" in verdicts))["changes"]
    assert [change["verdict"] for change in changes] == verdicts
    assert {(change["run"], change["name"]) for change in changes} == {("flow.size=4k", "größe h1 > h0 #2")}
    assert changes[0]["change_percent"] == pytest.approx(100 * (goodput - 1))


@pytest.mark.parametrize("tolerances, status", [
    (["naks=3", "21%"], 0), (["naks=2", "21%"], 1), (["1000%"], 1), (["naks=off", "latency_us=25%"], 0), (["off"], 0),
    (["naks=3", "latency_us.p50=10%", "latency_us=25%"], 1), (["off", "latency_us.p50=10%"], 1),
    (["5"], 2), (["-1%"], 2), (["naks=nan"], 2), (["naks=1,5"], 2), (["goodput=5%"], 2)])
def test_tolerances(compare, latest, tolerances, status):
    run = latest["variants"][0]
    run["naks"] += 3
    run["latency_us"]["p50"] *= 1.2
    assert compare(latest, *tolerances, status=status)["ok"] == (status == 0)


@pytest.mark.parametrize("change, words", [
    (lambda report: report["variants"][0]["flows"].pop(), '"größe h2 > h0 #2" of "flow.size=1k" is missing'),
    (lambda report: report["variants"].pop(), 'the run "flow.size=4k" is missing'),
    (lambda report: report.update(partial=True), "new.json is partial"),
    (lambda report: report.update(error="no \x1b[2Jroute"), "failed run: no ?[2Jroute"),
    (lambda report: report["variants"][0]["groups"][0].update(cnps=None), "UNKNOWN"),
    (lambda report: report["variants"][0].pop("fairness"), "UNKNOWN"),
    (lambda report: report["variants"][0].update(verified=False), "WORSE")])
def test_what_cannot_be_judged_fails_at_any_tolerance(compare, latest, change, words):
    change(latest)
    output = compare(latest, "1000%", status=1, text=True)
    assert words in output and "FAILED" in output


def test_other_circumstances_are_pointed_out(compare, baseline, latest):
    latest.update(machine="another", medium="local")
    for run in latest["variants"]:
        run["settings"]["flow"][0]["depth"] = 4
    assert compare(latest)["differences"] == [
        f'machine was "{baseline["machine"]}", and is "another"', 'medium was "simulated", and is "local"',
        "settings.flow.0.depth was not given, and is 4"]


def test_a_file_as_windows_saves_it_reads_the_same_unless_it_is_utf16(compare, latest):
    text = "\ufeff" + json.dumps(latest, indent=2, ensure_ascii=False, sort_keys=True).replace("\n", "\r\n") + "\r\n"
    assert compare(text.encode()) == compare(latest)
    for encoding in "utf-16-le", "utf-16-be":
        assert "it is UTF-16" in compare(text.encode(encoding), status=2)["error"]


def test_what_is_no_report_is_refused_with_its_cause(compare, uroce, latest, tmp_path):
    text = json.dumps(latest, ensure_ascii=False)
    for content, cause in [
            (b"", "is empty"), (b"[1]", "is no report"), (b"<!DOCTYPE html>", "is not JSON"),
            (text[:900].encode(), "is not JSON"), (text.encode() * 2, "is not JSON"), (b"[1e999]", "overflow"),
            (text.encode("cp1252"), "UTF-8"), (text.encode("utf-16")[:-1], "UTF-16"),
            (gzip.compress(text.encode()), "compressed"), (b"[" * 1_000_000, "nested over 32"),
            (latest | {"format_version": 2}, "use a newer uroce"), (latest | {"variants": [7]}, '"name" should be'),
            (latest | {"variants": [], "cnps": "7"}, '"cnps" should be'),
            ({"ok": False, "error": "no link"}, "no link")]:
        error = compare(content, status=2)["error"]
        assert "cannot read new.json" in error and cause in error
    with open(tmp_path / "huge", "wb") as huge:
        huge.truncate(1 << 30)
    for name, cause in ("huge", "over 512 MiB"), ("missing", "No such file"), (".", "Is a directory"):
        assert cause in uroce("compare", name, "new.json", status=2, cwd=tmp_path).stderr


def test_bench_results_are_paired_by_size(compare, uroce, link_folder):
    single = json.loads(uroce("bench", "write", "-n", 10, "--rate", "1Gbps", "--json").stdout)
    assert compare(single, old=single)["kind"] == "bench"
    assert "two of a kind" in compare(single, status=2)["error"]
    assert compare(single | {"qps": 2, "options": {}}, old=single)["differences"] == [
        'options.rate was "1Gbps", and is not given', "qps was 1, and is 2"]
    assert "partial" in compare(single | {"interrupted": True}, old=single, status=1)["problems"][0]
    assert "failed run" in compare(single | {"error": "nothing was verified"}, old=single, status=1)["problems"][0]
    untimed = single | {"latency_us": dict.fromkeys(single["latency_us"], 0)}
    assert compare(untimed, old=single, status=1)["changes"][0]["verdict"] == "unknown"

    small = single | {"size": 8}
    sweep = single | {"sizes": [small, single]}
    change, = compare(single | {"sizes": [small | {"goodput_gbps": 0}, single]}, old=sweep, status=1)["changes"]
    assert (change["run"], change["metric"], change["verdict"]) == ("8 B", "goodput_gbps", "worse")
    assert compare(single, old=sweep, status=1)["problems"] == ['the run "8 B" is missing']
