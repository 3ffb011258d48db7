"""Each file of config/scenarios/ shows what it says. The figures are judged here, and not only by its thresholds."""
import json
import os
import resource
import sys

import pytest

FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"


@pytest.fixture
def example(uroce, project):
    """Runs one, and returns its runs by name."""
    def run(name, *options):
        path = project / f"config/scenarios/{name}.toml"
        report = json.loads(uroce("traffic", path, "--json", *options, timeout=600).stdout)
        assert report["simulated"] and all(threshold["passed"] for threshold in report["thresholds"])
        return {run["name"]: run for run in report["variants"] or [report]}
    return run


def group(run, name):
    return next(group for group in run["groups"] if group["name"] == name)


def test_every_example_has_a_test(project):
    for path in (project / "config/scenarios").glob("*.toml"):
        assert hasattr(sys.modules[__name__], "test_" + path.stem.replace("-", "_")), path


def test_pair(example):
    run = example("pair")[""]
    assert run["verified"] and run["goodput_gbps"] == pytest.approx(5, rel=0.01)


def test_faults(example):
    runs = example("faults")
    for name, request, alone in ("go-back-n", "sequence NAK", False), ("selective", "selective ACK", True):
        lost, _, _, marked, _ = faults = runs[name]["faults"]
        assert runs[name]["verified"] and all(fault["applied"] for fault in faults)
        assert (lost["asked_by"], lost["resent_packets"] == 1) == (request, alone)
        assert marked["gbps_after"] < 0.6 * marked["gbps_before"]
    assert runs["selective"]["retransmitted_packets"] == 4 and runs["selective"]["timeouts"] == 0


def test_incast(example):
    runs = example("incast")
    dcqcn, pfc = runs["dcqcn"], runs["pfc-alone"]
    assert len(dcqcn["flows"]) == 16 and dcqcn["dropped_packets"] == pfc["dropped_packets"] == 0
    assert dcqcn["utilisation"] >= 0.9 and dcqcn["fairness"] >= 0.95
    assert dcqcn["pause_frames"] < pfc["pause_frames"] / 10
    assert dcqcn["cnps"] == sum(dcqcn["series"]["cnps"]) == sum(flow["cnps"] for flow in dcqcn["flows"]) > 0
    assert max(dcqcn["series"]["queue_bytes"][100:]) < min(pfc["series"]["queue_bytes"][100:]) / 4
    assert all(3 < flow["series"]["allowed_gbps"][-1] < 10 for flow in dcqcn["flows"])
    assert [remark["kind"] for remark in pfc["remarks"]] == ["pauses_without_marks"] and not dcqcn["remarks"]


def test_victim_flow(example):
    bystander = {name: group(run, "bystander")["goodput_gbps"] for name, run in example("victim-flow").items()}
    assert bystander["undisturbed"] > 97 and bystander["pfc-alone"] < 20
    assert bystander["dcqcn"] > 90 and bystander["virtual-output-queues"] > 90


def test_pfc_deadlock(example):
    runs = example("pfc-deadlock")
    stuck, freed = runs["no-watchdog"], runs["watchdog"]
    rates = stuck["series"]["goodput_gbps"]
    assert min(rates[1:20]) > 100 and not any(rates[40:])
    assert stuck["dropped_packets"] == stuck["watchdog_events"] == 0
    rates = freed["series"]["goodput_gbps"]
    assert 0 in rates[25:60] and min(rates[-20:]) > 100
    assert freed["watchdog_events"] > 0 and freed["dropped_packets"] == freed["drops"]["watchdog"]


def test_pfc_storm(example):
    runs = example("pfc-storm")
    stuck, freed = (group(runs[name], "bystander")["series"]["goodput_gbps"] for name in ("no-watchdog", "watchdog"))
    assert min(stuck[2:20]) > 0 and not any(stuck[30:])
    assert not any(freed[30:55]) and min(freed[80:]) > 80
    assert runs["watchdog"]["watchdog_events"] == 1


def test_lossy(example):
    runs = example("lossy")
    losses = ["0%", "0.01%", "0.1%", "1%", "5%"]
    selective, go_back_n = ([runs[f"{recovery}, fabric.loss={loss}"]["goodput_gbps"] for loss in losses]
                            for recovery in ("selective", "go-back-n"))
    assert all(run["verified"] for run in runs.values())
    assert selective[3] >= 0.9 * selective[0] > go_back_n[3] > 2 * go_back_n[4]
    assert go_back_n == sorted(go_back_n, reverse=True)
    run = runs["selective, fabric.loss=1%"]
    assert 0 < run["retransmitted_packets"] <= run["dropped_packets"]


def test_ets(example):
    gold, silver = (flow["goodput_gbps"] for flow in example("ets")[""]["flows"])
    assert 100 * gold / (gold + silver) == pytest.approx(70, abs=2) and gold + silver > 97


def test_line_rate(example):
    assert 380 <= example("line-rate")[""]["flows"][0]["goodput_gbps"] < 400


def uplink_loads(run, tier, above):
    return [link["utilisation"] for link in run["links"] if link["from"].startswith(tier) and above in link["to"]]


def test_fat_tree(example):
    sizes = [4, 16, 64] if FULL else [4, 16]
    runs = example("fat-tree", "--sweep", "fabric.hosts=" + ",".join(map(str, sizes)))
    for hosts in sizes:
        ecmp, spray, idle = (runs[f"{name}, fabric.hosts={hosts}"] for name in ("ecmp", "spray", "idle"))
        assert len(spray["flows"]) == 1 + hosts * (hosts - 1)
        # A fat tree does not block, so with spraying only a host's own link limits it. A packet of 4096 bytes takes
        # 4178 on the wire, a message of eight adds a RETH of 16, and each packet draws at most one ACK of 86.
        least, most = (hosts * 400 * 4096 / (4178 + 16 / 8 + ack) for ack in (86, 0))
        assert least < spray["goodput_gbps"] < most and ecmp["goodput_gbps"] < spray["goodput_gbps"]
        # Each uplink of a tier then carries the share of a host's traffic that leaves its edge switch, or its pod.
        # ECMP gives each a whole number of flows, so some carry much more than others.
        per_edge = 4 if hosts == 64 else 2
        for tier, above, hosts_below in ("edge", "agg", per_edge), ("agg", "core", per_edge ** 2):
            if hosts > hosts_below:
                even = pytest.approx((hosts - hosts_below) / (hosts - 1), rel=0.05)
                assert all(load == even for load in uplink_loads(spray, tier, above))
                assert not all(load == even for load in uplink_loads(ecmp, tier, above))
        # There and back over links of 1 µs and switches of 350 ns: three switches in a pod, and five between pods.
        switches = 3 if hosts == 4 else 5
        assert idle["latency_us"]["p50"] == pytest.approx(2 * (switches + 1 + 0.35 * switches), rel=0.01)
        assert group(spray, "ping")["latency_us"]["p50"] > idle["latency_us"]["p50"]
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 2 << 20


def test_all_reduce(example):
    runs = {name: group(run, "gradients") for name, run in example("all-reduce").items()}
    assert all(run["verified"] and run["iterations"] == 3 for run in runs.values())
    ring, halving = (runs[f"collective.algorithm={name}, collective.size=4k"] for name in ("ring", "halving-doubling"))
    assert halving["iteration_us"] < 0.6 * ring["iteration_us"]  # 6 steps, against 14
    assert 11 < runs["collective.algorithm=ring, collective.size=4M"]["bus_gbytes_per_second"] < 12.5


def test_storage(example):
    runs = [group(run, "disk") for run in example("storage").values()]
    assert all(run["verified"] for run in runs)
    assert runs[1]["iops"] > 3 * runs[0]["iops"] and runs[2]["iops"] > 3e6


def test_mixed_sizes(example):
    run = example("mixed-sizes")[""]
    assert run["verified"] and run["goodput_gbps"] == pytest.approx(56 * 1.4, rel=0.15)
    assert run["latency_us"]["p99"] > 3 * run["latency_us"]["p50"]


def test_permutation(example):
    runs = example("permutation", *([] if FULL else ["--set", "fabric.hosts=128"]))
    mrc, rc = runs["mrc"], runs["rc"]
    # The bytes alone take 165 µs.
    assert 165 < mrc["elapsed_us"] <= 230 and mrc["retransmitted_packets"] == mrc["trimmed_packets"]
    assert rc["elapsed_us"] > 2 * mrc["elapsed_us"] and rc["collided_links"] > 0 == mrc["collided_links"]


def test_slowdown(example):
    shorter = ["--set", "flow.duration=4ms"] if FULL else ["--set", "flow.duration=1ms", "--sweep", "flow.load=50%"]
    runs = example("slowdown", *shorter)
    shortest = {name: runs[f"{name}, flow.load=50%"]["slowdown_by_size"][0]["p99"]
                for name in ("dcqcn", "timely", "hpcc", "mrc")}
    # As in the HPCC paper: those two let queues build up, behind which short messages wait.
    assert max(shortest["hpcc"], shortest["mrc"]) < min(shortest["dcqcn"], shortest["timely"])
    assert all(run["unfinished_messages"] == 0 and len(run["slowdown_by_size"]) >= 15 for run in runs.values())


def test_training_step(example):
    run = example("training-step")[""]
    ends = [table["finished_us"] for table in run["groups"]]
    assert run["verified"] and ends == sorted(ends) and run["elapsed_us"] == pytest.approx(ends[-1], rel=0.01)
    assert 4 * 100 + 8 * 150 + 4 * 200 < run["elapsed_us"] < 4500
