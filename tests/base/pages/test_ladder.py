"""The pages of captures and lessons, as Chromium draws them."""
import json

import pytest

import icrc
from captures import FIXTURES, WRITES, pcap
from support.page import Page


@pytest.fixture
def show(uroce, browser, tmp_path):
    def run(*arguments, status=0, **options):
        uroce(*arguments, "--html", tmp_path / "page.html", status=status)
        return Page(browser, tmp_path / "page.html", **options)
    return run


def click(page, selector, text):
    nodes = f"[...document.querySelectorAll({selector!r})]"
    page.evaluate(f"{nodes}.find(one => one.textContent.includes({text!r})).click()")


def test_a_click_shows_a_packets_bytes_with_a_field_lit(show):
    page = show("check", FIXTURES / "cm_rping.pcap")
    assert len(page.texts(".rung.frame")) == 29 and page.texts(".hosts div span") == ["192.0.2.2", "192.0.2.1"]
    assert len(page.texts(".arrow.leftward")) == 14
    click(page, ".rung.frame", "READ Request")
    frame = icrc.read_pcap(FIXTURES / "cm_rping.pcap")[5]
    assert "".join(page.texts(".dump [data-at]")) == frame.hex()
    click(page, ".frame-view tr", "R_Key")
    assert "".join(page.texts(".dump .lit")) == frame[62:66].hex() and "permission" in page.texts(".purpose")[0]
    page.evaluate("document.querySelector('[data-at=\"52\"]').click()")
    assert page.texts("tr.lit") == ["PSN8942185"]
    page.evaluate("document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight', bubbles: true}))")
    assert page.texts(".frame-view h3")[0].startswith("Frame 7:")


def test_findings_are_marked_and_psns_are_plotted(uroce, show, tmp_path):
    uroce("craft", "--from", WRITES, "--alter", "5:icrc=no-prefix", "--drop", 2, "--capture", tmp_path / "bad.pcap")
    page = show("check", tmp_path / "bad.pcap", status=1)
    assert [(row["Frame"], row["Kind"]) for row in page.rows("Findings")] == [("4", "bad_icrc"), ("2", "psn_gap")]
    assert len(page.texts(".arrow.error")) == len(page.texts(".arrow.note")) == 1
    assert page.texts(".frame-view h3")[0].startswith("Frame 4:")
    click(page, "button.link", "2")
    assert page.texts(".frame-view h3")[0].startswith("Frame 2:")
    frames = [json.loads(line) for line in uroce("decode", tmp_path / "bad.pcap", "--json").stdout.splitlines()]
    plotted = page.in_card("PSN against time", """card =>
        Chart.getChart(card.querySelector('canvas')).data.datasets[0].data.map(point => [point.x, point.y])""")
    assert plotted == [[pytest.approx(frame["time"] * 1e6), frame["psn"]]
                       for frame in frames if frame["opcode"] != 0x11]
    assert page.coloured_pixels("PSN against time") > 100


def test_a_large_capture_is_shown_around_its_first_error(uroce, show, tmp_path):
    path = tmp_path / "long.pcap"
    uroce("craft", "write", "-s", "1MiB", "-m", 256, "--alter", "2500:icrc=zero", "--capture", path)
    page = show("check", path, status=1)
    assert len(page.texts(".rung.frame")) == 1000 and page.texts(".frame-view h3")[0].startswith("Frame 2500:")
    assert "window of the capture: 1000 of 4096 frames" in page.texts(".notice")[0]
    assert len(show("check", path, "--first", 4000, status=1).texts(".rung.frame")) == 97


def test_decode_and_explain_have_pages_too(show, tmp_path):
    assert len(show("decode", WRITES, "--opcode", "ack").texts(".rung.frame")) == 5
    assert show("explain", WRITES, 3).texts(".frame-view h3")[0].startswith("Frame 3: RC WRITE Last")
    (tmp_path / "empty").write_bytes(pcap([]))
    assert show("check", tmp_path / "empty").texts(".unknown") == ["There are no packets to show."]


def test_every_lesson_has_a_page_with_its_remarks(uroce, show):
    for lesson in json.loads(uroce("learn", "--json").stdout)["lessons"]:
        steps = json.loads(uroce("learn", lesson["name"], "--json").stdout)["steps"]
        page = show("learn", lesson["name"])
        assert lesson["title"] in page.texts("h1")[0] and page.texts(".dump [data-at]")
        assert {remark for step in steps for remark in step["remarks"]} <= set(page.texts(".remark"))
        assert len(page.texts(".remark")) >= 2


def test_users_text_stays_text(uroce, show, tmp_path):
    hostile = "</script><img src=x onerror=alert(1)>{{title}}"
    (path := tmp_path / "<b>&amp;.pcap").write_bytes(WRITES.read_bytes())
    assert show("check", path).texts("h1") == [path.name]
    source = uroce("learn", "send", "--source").stdout.replace("hello", hostile).replace("SEND", hostile.split("{")[0])
    (tmp_path / "mine.toml").write_text(source)
    page = show("learn", tmp_path / "mine.toml", width=400)
    assert page.texts("img, b, main script") == [] and "<img" in page.texts("h1")[0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
