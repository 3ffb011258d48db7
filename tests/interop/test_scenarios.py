"""`uroce traffic` with Soft-RoCE as one host, and a uroce port as the other."""
import json

import pytest

from guest import Guest
from networks import IPV4

SCENARIO = f"""
preflight = true

[[host]]
name = "linux"
verbs = "{Guest.device}"
address = "{IPV4.guest}/24"

[[host]]
name = "uroce"
link = "iface:tap0"
address = "{IPV4.subnet}"

[[flow]]
name = "out"
from = "linux"
size = "8k"
count = 16
depth = 4
verify = true

[[flow]]
name = "in"
from = "uroce"
operation = "write, read, send, atomic"
size = 5001
count = 24
depth = 4
dscp = 10
verify = true

[[collective]]
operation = "all-reduce"
size = "16k"
iterations = 2

[[fault]]
flow = "out"
at = "destination"
action = "drop"
packet = 3

[[threshold]]
metric = "rnr_naks"
max = 1000

[[threshold]]
metric = "cnps"
max = 1000
"""


@pytest.fixture
def kernel_address(guest):
    """The hosts meet over TCP."""
    guest.namespace.ip(f"address add 192.0.2.77/24 dev {guest.tap}")
    yield
    guest.namespace.ip(f"address del 192.0.2.77/24 dev {guest.tap}")


def test_soft_roce_is_a_host(guest, uroce, kernel_address):
    file = guest.folder / "scenario.toml"
    file.write_text(SCENARIO)
    command = ["traffic", file, "--json", "--meet", IPV4.guest, "--host"]
    with guest.start([uroce.path, *command, "linux"]) as linux:
        report = json.loads(uroce.inside(guest.namespace)(*command, "uroce", status=1, timeout=180).stdout)
        assert json.loads(linux.wait(check=False).stdout) == report

    assert (report["error"], report["partial"], report["verified"]) == (None, False, True)
    assert [group["messages"] for group in report["groups"][:2]] == [16, 24] and report["groups"][2]["iterations"] == 2
    # Soft-RoCE counts its retry of the dropped packet, and knows nothing of congestion or pauses.
    assert report["hosts"][0]["counters"]["completer_retry_err"] >= 1
    assert report["faults"][0]["resent_packets"] >= 1
    assert [report[key] for key in ("cnps", "ce_marked", "pause_frames", "retransmitted_packets", "naks")] == [None] * 5
    assert [threshold["passed"] for threshold in report["thresholds"]] == [True, False]
    assert [(path["from"], path["dscp_received"], path["ecn_sent"], path["ecn_received"], path["mtu_received"])
            for path in report["preflight"]] == [("linux", 26, None, "ect0", 4096), ("uroce", 26, "ect0", "ect0", 4096),
                                                 ("uroce", 10, "ect0", "ect0", 4096), ("linux", 10, None, "ect0", 4096)]
