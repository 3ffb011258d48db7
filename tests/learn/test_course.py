"""The course around the lessons: charts, marking, a class, the labs and the pages."""
import csv
import io
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

import tshark
from support.browser import Browser
from support.page import Page

LABS = ["connect", "send", "write", "read", "lock"]


def charts(uroce, *arguments):
    return [{series["label"]: [value for _, value in series["points"]] for series in chart["series"]}
            for chart in json.loads(uroce("learn", *arguments, "--json").stdout)["charts"]]


def test_tcp_is_real_on_the_wire_and_costs_two_copies(uroce, tmp_path):
    assert charts(uroce, "why", "--capture", tmp_path / "frames")[0] == {"TCP": [16000], "RDMA": [0]}
    fields = subprocess.check_output(
        ["tshark", "-r", tmp_path / "frames", "-o", "tcp.check_checksum:TRUE", "-Y", "tcp", "-T", "fields", "-e",
         "tcp.len", "-e", "tcp.checksum.status"], text=True).split()
    assert sum(map(int, fields[::2])) == 8000 and set(fields[1::2]) == {"1"}


def test_the_charts_make_their_lessons_points(uroce):
    rates, alphas, queue = charts(uroce, "dcqcn")
    assert min(rates["alice"]) <= 5 < max(rates["alice"]) == 10 and min(alphas["bob"]) < 90 < max(alphas["bob"])
    assert max(queue["queue"]) > 32768 and min(queue["queue"][len(queue["queue"]) // 2:]) < 8192
    _, resent, times = charts(uroce, "recovery")
    assert resent == {"go-back-N": [9], "selective": [1]} and times["selective"] < times["go-back-N"]
    idle, held = charts(uroce, "pfc")[0].values()
    assert held[0] > 20 * idle[0]
    assert re.search(r"go-back-N \|#+ 9\n +selective \|#+ 1\n", uroce("learn", "recovery").stdout)


def filled_in(sheet, key):
    """The key's answers, written into the sheet."""
    answers = iter(re.findall(r"Answer: ([^,(\n]*)", key))
    return re.sub(r"(?m)^(    \w+ = )$", lambda blank: blank[1] + next(answers), sheet)


@pytest.mark.parametrize("name", ["review", "write", "read", "rnr", "recovery", "dcqcn", "pfc"])
def test_the_keys_answers_are_marked_right(uroce, tmp_path, name):
    for seed in 1, 2, 3:
        made = json.loads(uroce("learn", name, "--exercise", "--seed", seed, "--json", cwd=tmp_path).stdout)
        sheet, key = (Path(tmp_path, made[part]).read_text() for part in ("questions", "answer_key"))
        (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbf" + filled_in(sheet, key).replace("\n", "\r\n").encode())
        marks = json.loads(uroce("learn", "--check", tmp_path / "mine.txt", "--json").stdout)
        assert marks["right"] == marks["questions"] == len(made["answers"])


def test_wrong_answers_are_explained(uroce, tmp_path):
    made = json.loads(uroce("learn", "dcqcn", "--exercise", "--json", cwd=tmp_path).stdout)["answers"]
    (tmp_path / "mine.txt").write_text(f"Slowed_QP = {made['slowed_qp']}\ncnps = 9999\nsettings = threshold=200k\n")
    text = " ".join(uroce("learn", "dcqcn", "--seed", 1, "--check", tmp_path / "mine.txt", status=1).stdout.split())
    assert "empty first_mark" in text and f"WRONG cnps = 9999 Answer: {made['cnps']}" in text and "1 of 4 right" in text
    assert re.search(r"peak_queue is \d{6}, and must be < 50000", text)
    (tmp_path / "mine.txt").write_text("settings = control=none")
    assert "that you may choose" in " ".join(
        uroce("learn", "dcqcn", "--seed", 1, "--check", tmp_path / "mine.txt", status=1).stdout.split())


def test_a_class_gets_different_exercises_and_a_mark_each(uroce, tmp_path):
    (tmp_path / "names").write_bytes("\ufeffStudent Ä\r\n../b\r\n\r\n=c\r\n".encode())
    (tmp_path / "secret").write_text("a secret that is long enough\n")
    (tmp_path / "other").write_text("another secret, as long as that")

    def learn(*options, secret="secret", status=0):
        return uroce("learn", "write", "--students", "names", "--secret", secret, *options, cwd=tmp_path, status=status)

    learn("--exercise", "--folder", "class")
    learn("--exercise", "--folder", "again", secret="other")
    assert "may hold answers" in learn("--exercise", "--folder", "class", status=2).stderr
    captures = [path.read_bytes() for path in tmp_path.glob("*/*.pcap")]
    assert len(set(captures)) == len(captures) == 12 and not list(tmp_path.glob("*/*answers*"))

    sheet = tmp_path / "class/___b-questions.txt"
    length = next(frame for frame in tshark.fields(tmp_path / "class/___b.pcap", "infiniband.reth.dmalen") if frame)
    assert "seed" not in sheet.read_text()
    sheet.write_text(sheet.read_text().replace("length = ", f"length = {length['infiniband.reth.dmalen']} bytes"))
    (tmp_path / "class/_c-questions.txt").unlink()
    rows = list(csv.DictReader(io.StringIO(learn("--check", "class").stdout)))
    assert [(row["student"], row["right"], row["length"]) for row in rows] == [
        ("Student Ä", "0", "0"), ("../b", "1", "1"), ("'=c", "", "")]
    assert "cannot read" in rows[2]["problem"]


@pytest.mark.usefixtures("link_folder")
@pytest.mark.parametrize("name", LABS)
def test_a_lab_fails_as_handed_out_and_passes_once_solved(uroce, tmp_path, name):
    def build_and_run(status):
        compiler = os.environ.get("CC", "cc").split()
        subprocess.run([*compiler, f"{name}.c", "-o", name, "-libverbs"], cwd=tmp_path, check=True)
        return uroce("run", "--lab", name, "--", f"./{name}", cwd=tmp_path, status=status).stdout

    assert f"uroce run --lab {name}" in uroce("learn", "--lab", name, cwd=tmp_path).stdout
    assert "SOLUTION" not in (tmp_path / f"{name}.c").read_text() and "NOT MET" in build_and_run(1)
    (tmp_path / f"{name}.c").write_text(uroce("learn", "--lab", name, "--source").stdout)
    assert "Kept your" in uroce("learn", "--lab", name, cwd=tmp_path).stdout
    text = build_and_run(0)
    assert "NOT MET" not in text and re.search(r"\|-- to QP .*->\|\n(.*\n)*  \|<-+ to QP ", text)


def test_the_course_is_linked_pages_that_fit_a_phone(uroce, tmp_path):
    uroce("learn", "--html", tmp_path / "course")
    files = {path.name for path in (tmp_path / "course").iterdir()}
    with Browser(tmp_path) as browser:
        def links():
            return set(browser.evaluate("[...document.links].map(link => link.getAttribute('href'))"))

        Page(browser, tmp_path / "course/index.html")
        assert links() == files - {"index.html"} and len(files) == 21
        for name in sorted(files):
            page = Page(browser, tmp_path / "course" / name, width=375)
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, name
            assert links() <= files and links()
            titles = page.texts(".grid h3")
            assert titles or name.startswith(("lab-", "index")), name
            assert all(page.coloured_pixels(title) > 20 for title in titles), name
