"""`uroce conform` passes a right device, and catches each of many wrong ones."""
import json
from xml.etree import ElementTree

import pytest

import icrc
from model_device import ModelDevice, load_package
from support.browser import Browser
from support.page import Page

# What is wrong, the check that must catch it, and the edit that plants it.
FAULTS = {
    "ignores the ICRC": ("wrong-icrc", "frame", "if not icrc_is_right(frame):", "if False:"),
    "covers the TTL": ("any-ttl", "frame", "(1, 8, 10, 11)", "(1, 10, 11)"),
    "keeps the pad": ("write-1", "frame", "max(0, len(rest) - pad)", "len(rest)"),
    "announces no pad": ("read-1", "frame", "pad << 4,", "0,"),
    "takes any version": ("wrong-version", "frame", "if flags & 0x0F:", "if False:"),
    "does not wrap": ("wrap-gap", "frame", "(psn - other + PSNS // 2) % PSNS - PSNS // 2", "psn - other"),
    "sets no BECN": ("cnp-for-a-mark", "frame", "becn = 0x40 if", "becn = 0 if"),
    "takes any P_Key": ("wrong-partition", "responder", " and packet.pkey & 0x7FFF == 0x7FFF", ""),
    "takes any QP": ("wrong-qp", "responder", "packet.qp == self.qp and ", ""),
    "repeats its NAK": ("gap-single-nak", "responder", "[] if self._has_nakked else ", ""),
    "NAKs only once ever": ("gap-again", "responder", "self._has_nakked = False\n            answers", "answers"),
    "NAKs the wrong PSN": ("gap-2", "responder", "_answer(self.psn, NAK_SEQUENCE", "_answer(packet.psn, NAK_SEQUENCE"),
    "ignores duplicates": ("duplicate-write", "responder", "[self._answer(self.psn - 1)] if", "[] if"),
    "places duplicates": ("duplicate-write-is-not-executed", "responder", "        return [self._answer(self.psn - 1)]",
                          "        self._place(packet)\n        return [self._answer(self.psn - 1)]"),
    "repeats atomics": ("duplicate-fetch-add", "responder",
                        "[self._atomic_answer(packet)] if packet.psn in self._originals else []",
                        "self._execute(packet)"),
    "counts packets": ("write-long-2mtu", "responder", "self.msn += ends", "self.msn += 1"),
    "gives a READ one PSN": ("read-long-2mtu", "responder", "max(1, len(answers))", "1"),
    "ignores the R_Key": ("write-wrong-key", "responder", "region.rkey == packet.rkey and ", ""),
    "ignores rights": ("write-without-the-right", "responder", "right in region.access and ", ""),
    "stops a byte early": ("write-to-the-end", "responder", "start <= len(region.data)", "start < len(region.data)"),
    "reads a byte too far": ("read-past-the-end", "responder", "len(region.data) - length:",
                             "len(region.data) - length + 1:"),
    "checks an empty WRITE's key": ("write-empty", "responder", "if length == 0:", "if False:"),
    "adds 32 bits": ("fetch-add-0x1ffffffff", "responder", "% 2**64", "% 2**32"),
    "always swaps": ("compare-swap-unequal", "responder", "elif word[0] == packet.compare:", "else:"),
    "takes unaligned atomics": ("atomic-unaligned", "responder", "packet.address % 8", "False"),
    "restarts a message": ("first-in-a-message", "responder", "(begins and self._first) or ", ""),
    "takes a short First": ("short-first", "responder", "not ends and len(packet.payload) != self.mtu", "False"),
    "takes a short WRITE": ("write-shorter-than-announced", "responder", "end != first.length", "end > first.length"),
    "sends no RNR NAK": ("rnr", "responder", "self.receives == 0", "False"),
    "answers ECT with a CNP": ("no-cnp-without-a-mark", "responder", "packet.ecn == 3", "packet.ecn"),
    "asks for no ACK": ("requests-write-1", "requester", "opcode > first + 1 and not self.is_uc", "False"),
    "announces one packet's length": ("requests-write-mtu+1", "requester", "length=len(data)",
                                      "length=min(len(data), self.mtu)"),
    "takes one PSN for a READ": ("read-uses-up-psns", "requester", "max(1, -(-length // self.mtu))", "1"),
    "completes at any ACK": ("waits-for-the-ack", "requester", "end = packet.psn + is_ack", "end = self._end"),
    "ignores NAKs": ("goes-back-to-the-nak", "requester", "NAK_SEQUENCE:\n            self._retry()",
                     "NAK_SEQUENCE:\n            pass"),
    "times out early": ("timeout", "requester", "or now + self.timeout_ns", "or now + self.timeout_ns // 2"),
    "retries once too often": ("retries-run-out", "requester", "_used > self.retries", "_used > self.retries + 1"),
    "retries once too seldom": ("retry-count", "requester", "_used > self.retries", "_used >= self.retries"),
    "ignores the RNR timer": ("rnr-wait", "requester", "now + 10_000 *", "now + 100 *"),
    "retries a refused request": ("fails-on-access-error", "requester", 'self.error = f"NAK {packet.syndrome:#x}"',
                                  "self._retry()"),
    "asks again from the start": ("read-response-lost", "requester", "request.address + len(packet.payload)",
                                  "request.address"),
    "has no limit on READs": ("read-limit", "requester", "> self.max_reads", "> 99"),
}


@pytest.fixture
def conform(uroce, project, link_folder):
    def run(*options, edit=None, status=0):
        with ModelDevice(load_package(project / "python/uroce", edit), link_folder) as device:
            peer, *pairs = device.options
            usual = [word for pair in zip(pairs[::2], pairs[1::2]) if pair[0] not in options for word in pair]
            return uroce("conform", peer, *usual, *options, status=status, timeout=300)
    return run


def verdicts(result):
    return {check["name"]: check["verdict"] for check in json.loads(result.stdout)["checks"]}


def test_a_right_device_passes_every_check_on_one_transport_or_the_other(conform):
    rc, uc = verdicts(conform("--json")), verdicts(conform("--json", "-c", "uc"))
    assert all({rc[name], uc[name]} == {"pass", "skip"} for name in rc)


def test_there_are_enough_different_stories(project):
    counts = {path.stem: path.read_text().count("[[check]]") for path in (project / "config/checks").glob("*.toml")}
    assert counts.pop("requester") >= 25 and sum(counts.values()) >= 60


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(conform, fault):
    name, *edit = FAULTS[fault]
    assert verdicts(conform("--only", name, "--json", edit=edit, status=1)) == {name: "fail"}


def test_a_failure_is_explained_in_every_form(conform, tmp_path):
    text = conform("--only", "gap-*", "--skip", "gap-1000", "--captures", tmp_path / "frames", "--junit",
                   tmp_path / "junit.xml", "--html", tmp_path / "page.html", edit=FAULTS["repeats its NAK"][1:],
                   status=1).stdout
    assert all(words in text for words in ("Rule:     A gap gets one NAK", "Sent:     RC WRITE Only",
                                           "Expected: expect nothing", "Came:     RC NAK, sequence error",
                                           "4 passed, 1 failed, 0 skipped"))
    assert set(icrc.verdicts(tmp_path / "frames/gap-single-nak.pcap")) == {True}
    suite = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ["gap-single-nak"]
    assert (suite.get("tests"), suite.get("failures")) == ("5", "1")
    with Browser(tmp_path) as browser:
        page = Page(browser, tmp_path / "page.html")
        assert page.tiles() == {"Passed": "4", "Failed": "1", "Skipped": "0"}
        assert page.texts("details[open] summary") == ["fail gap-single-nak"]


def test_what_the_device_lacks_is_skipped(conform):
    found = verdicts(conform("--supports", "write", "--only", "write-1,read-1,fetch-add-5", "--json"))
    assert found == {"write-1": "pass", "read-1": "skip", "fetch-add-5": "skip"}
    assert "every check was skipped" in conform("--supports", "write", "--only", "read-1", status=1).stderr


def test_a_silent_device_ends_the_run_soon(conform):
    result = conform("--peer-qp", 0x999, "--json", status=1)
    assert "does not acknowledge plain requests" in result.stderr and len(verdicts(result)) == 2


def test_the_manuals_check_runs_as_people_save_it(conform, project, tmp_path):
    source = (project / "docs/devices/conform.md").read_text().split("```toml\n")[1].split("```")[0]
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf" + source.replace("expect", "Expect").encode().replace(
        b"\n", b"\r\n"))
    assert set(verdicts(conform("--checks", tmp_path / "mine.toml", "--json")).values()) == {"pass"}


@pytest.mark.parametrize("story, words", [
    ("send wirte\\nexpect ack", "wirte"), ("send write sise=1\\nexpect ack", 'did you mean "size"'),
    ("send write size=mtu*mtu\\nexpect ack", "only by a number"), ("send write", "checks nothing"),
    ("send write\\nfinish ok", "no `finish`"), ("send write size=n\\nexpect ack", "each")])
def test_a_mistake_in_a_check_is_named(uroce, tmp_path, story, words):
    (tmp_path / "mine.toml").write_text(f'[[check]]\nname = "mine"\nrule = "A rule."\nstory = "{story}"')
    error = uroce("conform", "--list", "--checks", tmp_path / "mine.toml", status=2).stderr
    assert "mine.toml:" in error and words in error
