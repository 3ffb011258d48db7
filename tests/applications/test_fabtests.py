"""libfabric's own tests: the quick set of its runfabtests.sh, without those that it excludes for each provider.

That script is only read, because it ends processes by their names.
"""
import re

import pytest

ADDRESS = "192.0.2.1"
# The provider resolves the address of one ID twice here, which Linux refuses too.
FAILS_ON_LINUX = "fi_msg_sockets"
# By default it opens 32,768 CQs, which take 5.6 GiB.
OPTIONS = {"fi_cq_test": ["-L", 1000]}


def commands_of(fabtests, group, provider):
    listing = re.search(rf"^{group}_tests=\((.*?)^\)", (fabtests / "bin/runfabtests.sh").read_text(), re.M | re.S)[1]
    name = provider.split(";")[-1]
    exclusions = fabtests / f"share/fabtests/test_configs/{name}/{name}.exclude"
    patterns = re.findall(r"^[^#\s].*", exclusions.read_text(), re.M)
    for line in re.findall(r'"(.*)"', listing):
        program, *options = re.sub(r"\w+_ADDR", ADDRESS, line).split()
        if program != FAILS_ON_LINUX and not re.search("|".join(patterns), line):
            yield [fabtests / "bin" / program, *options, *OPTIONS.get(program, []), "-p", provider]


def was_refused(client):
    return "Connection refused" in client.stderr


@pytest.mark.parametrize("provider, group, least", [
    ("verbs", "unit", 7), ("verbs", "functional", 16), ("verbs", "short", 7),
    ("verbs;ofi_rxm", "unit", 8), ("verbs;ofi_rxm", "functional", 23), ("verbs;ofi_rxm", "short", 20)])
def test_fabtests(jobs, conda, provider, group, least):
    commands = list(commands_of(conda / "fabtests", group, provider))
    assert len(commands) >= least
    for command in commands:
        print(*command)
        if group == "unit":
            jobs.run(command)
        else:
            server, _ = jobs.pair([*command, "-s", ADDRESS], [*command, "-s", ADDRESS, ADDRESS], was_early=was_refused)
            assert server.counters["rx_bytes"] > 0 or command[0].name == "fi_cm_data"
