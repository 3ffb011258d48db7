"""`uroce learn`: each lesson shows what it says that it does."""
import json
import re
import tomllib
from pathlib import Path

import pytest

import icrc
import tshark
from captures import checked, findings

FILES = sorted((Path(__file__).resolve().parents[2] / "config/lessons").glob("*.toml"))
LESSONS = {re.sub(r"^\d+-", "", path.stem): tomllib.loads(path.read_text()) for path in FILES}


@pytest.fixture
def learn(uroce, tmp_path):
    """Runs a lesson, has its capture judged, and returns its steps."""
    def run(name, *settings):
        options = [word for setting in settings for word in ("--set", setting)]
        result = json.loads(uroce("learn", name, *options, "--all", "--json", "--capture", tmp_path / "frames").stdout)
        assert result["ok"] and result["simulated"] and False not in icrc.verdicts(tmp_path / "frames")
        assert checked(uroce, tmp_path / "frames")["errors"] == 0
        assert not re.search(r"\{\w+\}|\$\w", " ".join(remarks_in(result["steps"])))
        return result["steps"]
    return run


def events(steps, kind):
    return [event for step in steps for event in step["events"] if event["kind"] == kind]


def remarks_in(steps):
    return [remark for step in steps for part in (step, *step["events"]) for remark in part["remarks"]]


def statuses(steps):
    return [event["status"] for event in events(steps, "completion")]


def test_lists_the_course(uroce):
    listed = json.loads(uroce("learn", "--json").stdout)["lessons"]
    assert [lesson["name"] for lesson in listed] == [name for name in LESSONS if name != "review"]
    assert uroce("learn", "3").stdout == uroce("learn", "Connecting").stdout


@pytest.mark.parametrize("name", LESSONS)
def test_runs_at_each_settings_limits_and_makes_each_of_its_remarks(learn, name):
    lesson = LESSONS[name]
    runs = [[]] + [[one["set"]] if isinstance(one["set"], str) else one["set"] for one in lesson.get("try", [])]
    for setting in lesson["setting"]:
        values = setting.get("choices") or [setting[end] for end in ("min", "max") if end in setting]
        runs += [[f"{setting['name']}={value}"] for value in values]
    said = "\n".join(remark for settings in runs for remark in remarks_in(learn(name, *settings)))
    for say in [*lesson.get("say", []), *(say for step in lesson["step"] for say in step.get("say", []))]:
        plain = max(re.split(r"\{[^}]*\}|\$\w+", " ".join(say["text"].split())), key=len)
        assert plain in said


@pytest.mark.parametrize("name", LESSONS)
def test_an_exercise_follows_its_seed(uroce, tmp_path, name):
    def write(seed, stem):
        result = json.loads(uroce("learn", name, "--exercise", "--seed", seed, "--capture", tmp_path / f"{stem}.pcap",
                                  "--json").stdout)
        sheet, key = (Path(result[part]).read_text() for part in ("questions", "answer_key"))
        assert "Answer" not in sheet and key.count("Answer:") == len(result["answers"]) >= 2
        assert checked(uroce, result["capture"])["errors"] == 0
        return Path(result["capture"]).read_bytes(), result["answers"]

    assert write(1, "one") == write(1, "again") != write(2, "other")


def test_tshark_gives_the_answers_of_the_key(uroce, tmp_path):
    result = json.loads(uroce("learn", "--exercise", "--seed", 7, "--json", cwd=tmp_path).stdout)
    names = {"bth.opcode": "opcode", "bth.psn": "psn", "bth.destqp": "qp", "reth.dmalen": "length",
             "aeth.syndrome": "syndrome", "atomicacketh.origremdt": "original", "cm.req.pppmtu": "mtu"}
    frames = [{names[name.split(".", 1)[1]]: int(value, 0) for name, value in fields.items()}
              for fields in tshark.fields(tmp_path / result["capture"], *(f"infiniband.{name}" for name in names))]
    writes = [frame for frame in frames if frame.get("opcode") in (6, 7, 8)]
    broken = tshark.fields(tmp_path / "review-7-broken.pcap", "infiniband.bth.psn", "infiniband.bth.destqp")
    assert {"7", "0x000077"} & set(broken[result["answers"].pop("broken") - 1].values())
    assert result["answers"].pop("next_psn") not in {frame.get("psn") for frame in frames}
    assert result["answers"] == {
        "server_qp": writes[0]["qp"], "written": writes[0]["length"],
        "mtu": next(128 << frame["mtu"] for frame in frames if "mtu" in frame),
        "lost_psn": next(frame["psn"] for frame in frames if frame.get("syndrome") == 0x60),
        "resent": len(writes) - len({frame["psn"] for frame in writes}),
        "responses": sum(frame.get("opcode") in range(13, 17) for frame in frames),
        "counter": next(frame["original"] for frame in frames if "original" in frame),
        "rnr_naks": sum(frame.get("syndrome", 0) >> 5 == 1 for frame in frames)}


def test_the_settings_change_what_happens(learn):
    assert [len(events(learn("write", f"mtu={mtu}")[:-1], "write")) for mtu in (256, 4096)] == [14, 1]
    assert [frame["overhead"] for frame in events(learn("versions", "ipv6=TRUE"), "write")] == [86, 94]
    assert len(events(learn("connecting", "port=7000"), "rej")) == 1
    assert "REM_INV_REQ_ERR" in statuses(learn("send", "room=1k"))
    assert [frame["original"] for frame in events(learn("atomics", "duplicate=1"), "atomic_ack")] == [40, 40, 0, 1]
    for mistake in "key", "bounds", "rights", "domain", "revoked":
        assert statuses(learn("keys", f"mistake={mistake}")) == ["SUCCESS", "REM_ACCESS_ERR", "WR_FLUSH_ERR"]
    assert statuses(learn("rnr", "retries=1")) == ["RNR_RETRY_EXC_ERR"]
    assert [step["totals"]["resends"] for step in learn("recovery")[-2:]] == [9, 1]
    assert learn("dcqcn")[-1]["totals"]["peak_queue"] * 4 < learn("dcqcn", "control=none")[-1]["totals"]["peak_queue"]
    assert [learn("unreliable", f"lose={lose}")[1]["totals"]["receives"] for lose in (0, 5)] == [3, 2]


def test_check_sees_the_lessons_congestion(uroce, learn, tmp_path):
    for name, kind, total in ("dcqcn", "cnp", "cnps"), ("pfc", "pause", "pauses"):
        count = learn(name)[-1]["totals"][total]
        assert [found for _, found in findings(checked(uroce, tmp_path / "frames"))] == [kind] * count != []


def test_the_manuals_example_runs(learn, project, tmp_path):
    manual = (project / "docs/captures/lessons.md").read_text()
    (tmp_path / "mine.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", manual)[1])
    assert "Wait 120 µs, and send PSN 100 again." in remarks_in(learn(tmp_path / "mine.toml"))


def test_a_question_with_no_answer_is_not_dropped_in_silence(uroce, tmp_path):
    (tmp_path / "mine.toml").write_text(uroce("learn", "rnr", "--source").stdout)
    assert 'left out the question "wait"' in uroce("learn", "mine.toml", "--exercise", "--set", "late=0us",
                                                   cwd=tmp_path).stderr


def test_a_lecturer_can_edit_a_lesson(uroce, tmp_path):
    source = uroce("learn", "write", "--source").stdout.replace("A Middle has no address", "Mind the \\u001b[2J gap")
    (path := tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    text = uroce("learn", path).stdout
    assert "Mind the" in text and "\x1b" not in text


@pytest.mark.parametrize("old, new, words", [
    ('action = "write"', 'action = "wirte"', 'did you mean "write"'), ("{length}", "{lenght}", "lenght"),
    ('"$mtu"', '"$mut"', "mut"), ("title =", "titel =", "tit")])
def test_a_mistake_in_a_lesson_has_its_line(uroce, tmp_path, old, new, words):
    (path := tmp_path / "mine.toml").write_text(uroce("learn", "write", "--source").stdout.replace(old, new, 1))
    error = uroce("learn", path, status=2).stderr
    assert re.search(r"mine.toml:\d+: ", error) and words in error


@pytest.mark.parametrize("arguments, words", [
    ("99", "uroce learn"), ("write --set mut=1", "mtu"), ("write --set mtu=1000", "256"),
    ("write --set size", "NAME=VALUE"), ("--capture x", "needs a lesson"), ("--students x", "--secret")])
def test_bad_usage(uroce, arguments, words):
    assert words in uroce("learn", *arguments.split(), status=2).stderr
