"""The pages of reports, as Chromium draws them. `Browser` fails a test on any console message or request."""
import json
import os
import re

import pytest

from support.page import Page

FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"
NAMES = ["<script>", "</script><img src=x onerror=alert(1)>", "<!--<script>", "{{title}} & \"µ\" \u2028"]


@pytest.fixture
def show(uroce, browser, tmp_path):
    """Runs a scenario, and returns its report and its page. `change` alters the data in the page first."""
    def run(scenario, status=0, change=None, name="test.toml", **options):
        path = tmp_path / "report.html"
        (tmp_path / name).write_text(scenario)
        report = json.loads(uroce("traffic", tmp_path / name, "--json", "--html", path, status=status).stdout)
        if change:
            before, data, after = re.split(r'(?<=id="data">)(.*?)(?=</script>)', path.read_text())
            change(data := json.loads(data))
            path.write_text(before + json.dumps(data) + after)
        return report, Page(browser, path, **options)
    return run


def test_a_report_draws_its_figures(show, tmp_path):
    report, page = show('duration = "1ms"\nfabric = {hosts = 5, pfc = [3]}\n[[flow]]\nto = "h0"\nsize = "4k"\n'
                        '[[threshold]]\nmetric = "goodput_gbps"\nmin = 500\n', status=1)
    assert page.texts(".badge") == ["Failed", "Simulated"]
    assert page.rows("Thresholds")[0]["Verdict"] == "FAILED"
    assert page.tiles()["Goodput"] == f"{report['goodput_gbps']:.4g} Gb/s"
    assert [(row["From"], row["Gb/s"]) for row in page.rows("Flows")] == [
        (flow["source"], f"{flow['goodput_gbps']:.4g}") for flow in report["flows"]]
    for title in ("Throughput over time", "Latency distribution", "Queue depth", "Host to host", "Congestion signals",
                  "Throughput of single flows", "Rate that congestion control allows"):
        assert page.coloured_pixels(title) > 100, title
    points = page.plotted("Throughput over time")["total"]
    # Each point is in the middle of its interval, and the last interval may be shorter.
    end = area = 0
    for point in points:
        width = 2 * (point["x"] - end)
        end, area = end + width, area + width * point["y"]
    assert area / end == pytest.approx(report["goodput_gbps"], rel=0.001)
    assert max(point["y"] for point in page.plotted("Queue depth")["s0 → h0"]) * 1024 == report["peak_queue_bytes"]
    assert {report["machine"], report["version"], "4k"} <= set(page.texts("dd"))
    assert "Released under the MIT License" in (tmp_path / "report.html").read_text()


def test_names_stay_text(show):
    flows = "".join(f"[[flow]]\nname = {json.dumps(name)}\ncount = 1\n" for name in NAMES)
    _, page = show(f"description = {json.dumps(NAMES[1])}\n{flows}", name="<b>&amp;.toml", width=400)
    assert [row["Name"] for row in page.rows("Flows")] == NAMES
    assert NAMES[1] in page.texts("header p") and page.evaluate("document.title").endswith("/<b>&amp;.toml")
    assert page.texts("img, b, main script") == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_sweeps_are_side_by_side_and_each_run_can_be_chosen(show):
    report, page = show('fabric.hosts = 2\n[[flow]]\ncount = 20\n[sweep]\nfabric.rate = ["10G", "100G"]\n'
                        '[[variant]]\nname = "small"\nflow.size = 64\n[[variant]]\nname = "large"\n')
    goodputs = [run["goodput_gbps"] for run in report["variants"]]
    assert page.plotted("Goodput") == {"small": goodputs[:2], "large": goodputs[2:]}
    assert page.coloured_pixels("Goodput") > 100
    page.evaluate("Object.assign(document.querySelector('h2 select'), {selectedIndex: 3}).onchange()")
    assert page.tiles()["Goodput"] == f"{goodputs[3]:.4g} Gb/s"
    assert page.coloured_pixels("Latency distribution") > 100


def test_what_is_not_known_is_never_zero(show):
    def lose_a_real_host(data):
        data.update(simulated=False, medium="mpi", ok=False, partial=True, links=[], dropped_packets=None, drops=None,
                    peak_queue_bytes=None, preflight=[{"from": "h0", "dscp_received": None, "finding": None}])
        data["series"].update(queue_bytes=None, dropped_packets=None)
        data["hosts"][0].update(reported=False, counters=None)
        data["flows"][0].update(goodput_gbps=None, cnps=None)

    _, page = show("[[flow]]\ncount = 1\n", change=lose_a_real_host)
    assert page.texts(".badge") == ["Partial"] and "h0 gave no result" in page.texts(".notice")
    flow, = page.rows("Flows")
    assert page.tiles()["Dropped"] == flow["Gb/s"] == flow["CNPs"] == "not known" and flow["Resent"] == "0"
    assert page.rows("Hosts")[0]["Packets sent"] == page.rows("Preflight")[0]["DSCP received"] == "not known"
    assert page.rows("Preflight")[0]["Finding"] == "none"
    assert "not known" in page.in_card("Queue depth", "card => card.textContent")
    assert page.coloured_pixels("Host to host") == 0


def test_a_run_that_never_began_has_a_page(show):
    report, page = show('fabric = {hosts = 2, loss = "100%"}\n[[flow]]\ncount = 1\n', status=1)
    assert "Failed" in page.texts(".badge") and report["error"] in page.texts(".notice")
    assert page.tiles()["Goodput"] == "not known"


def test_faults_and_collectives_have_tables(show, project):
    report, page = show((project / "config/scenarios/faults.toml").read_text())
    assert [row["Reaction"] for row in page.rows("Aimed faults")] == [fault["reaction"] for fault in report["faults"]]
    report, page = show('[[collective]]\noperation = "all-reduce"\nsize = "64k"\niterations = 2\n')
    assert page.rows("Collectives")[0]["busbw GB/s"] == f"{report['groups'][0]['bus_gbytes_per_second']:.4g}"
    assert "Aimed faults" not in page.texts("h3")


def test_thousands_of_flows_can_be_searched_and_sorted(show):
    copies = 3 if FULL else 1
    report, page = show('fabric.hosts = 64\n[[flow]]\npattern = "all-to-all"\nsize = 64\ndepth = 1\ncount = 1\n'
                        f"copies = {copies}\n")
    assert len(report["flows"]) == 64 * 63 * copies
    assert page.evaluate("document.querySelectorAll('*').length") < 3000
    assert page.coloured_pixels("Host to host") > 100_000
    page.in_card("Flows", "card => { for (const _ of 'up') card.querySelectorAll('th')[3].click(); }")
    assert page.rows("Flows")[0]["Gb/s"] == f"{max(flow['goodput_gbps'] for flow in report['flows']):.4g}"
    page.in_card("Flows", "card => Object.assign(card.querySelector('input'), {value: 'h63 h17'}).oninput()")
    assert [{row["From"], row["To"]} for row in page.rows("Flows")] == [{"h63", "h17"}] * 2 * copies


def test_bench_plots_its_sizes(uroce, browser, link_folder, tmp_path):
    result = json.loads(uroce("bench", "write", "-a", "-n", 2, "--json", "--html", tmp_path / "sizes.html").stdout)
    page = Page(browser, tmp_path / "sizes.html")
    assert page.plotted("Goodput") == {"goodput": [size["goodput_gbps"] for size in result["sizes"]]}
    assert all(page.coloured_pixels(title) > 100 for title in ("Goodput", "Message rate", "Latency"))
    assert page.rows("Sizes")[-1]["Size"] == "8 MiB" and "no NIC or wire" in page.texts("header")[0]
