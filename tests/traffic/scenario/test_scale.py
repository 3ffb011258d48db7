"""What a scenario costs, in CPU time and memory."""
import json
import os
import subprocess

from support.namespace import Namespace
from support.program import Program

FULL = os.environ.get("UROCE_FULL_TESTS", "0") != "0"


def measure(uroce, folder, text):
    """The report, and what the process used."""
    (folder / "test.toml").write_text(text)
    with open(folder / "report.json", "w") as output:
        command = ["timeout", "300", uroce.path, "traffic", folder / "test.toml", "--json"]
        process = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return json.loads((folder / "report.json").read_text()), usage


def test_ten_thousand_flows_connect_and_send_in_five_seconds(uroce, tmp_path):
    report, _ = measure(uroce, tmp_path, 'fabric.hosts = 11\n[[flow]]\nto = "h0"\ncopies = 1000\nsize = 64\ncount = 1')
    assert len(report["flows"]) == report["messages"] == 10_000
    assert report["cpu_seconds"] < 5


def test_memory_does_not_grow_with_a_run(uroce, tmp_path):
    # One flow is offered more than it can send, so that a backlog would show.
    flows = ('flow = [{size = "1..200", rate = "1Gbps", arrivals = "poisson", burst = 3, qps = 2, verify = true},\n'
             '        {size = 64, rate = "10Gbps", depth = 1}]')
    _, short = measure(uroce, tmp_path, f'duration = "10ms"\n{flows}')
    report, long = measure(uroce, tmp_path, f'duration = "300ms"\n{flows}')
    assert report["messages"] > 400_000
    assert long.ru_maxrss - short.ru_maxrss < 1024


PERMUTATION = ('fabric = {{topology = "fat-tree", hosts = {}}}\n'
               'flow = [{{pattern = "permutation", size = {}, count = 1, transport = "mrc"}}]')


def test_a_large_fabric_holds_no_payloads(uroce, tmp_path):
    hosts = 8192 if FULL else 256
    report, usage = measure(uroce, tmp_path, PERMUTATION.format(hosts, 100_000 if FULL else 2_000_000))
    assert report["messages"] == hosts and usage.ru_maxrss < hosts << 10


def test_a_sweep_gives_the_same_results_on_threads_and_on_ranks(uroce, tmp_path):
    file = tmp_path / "test.toml"
    file.write_text('fabric.hosts = 4\nflow = [{pattern = "random", load = "50%", count = 20}]\n'
                    'sweep.seed = [1, 2, 3, 4, 5]')
    command = "traffic", file, "--json", "--simulate"
    alone = Program("taskset")("-c", min(os.sched_getaffinity(0)), uroce.path, *command)
    with Namespace() as host:
        host.ip("link set lo up")
        ranks = Program("mpirun").inside(host)(
            "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader",
            "--mca", "btl_vader_backing_directory", tmp_path, "-n", 3, uroce.path, *command)
    first, *others = ([(run["name"], run["flows"]) for run in json.loads(result.stdout)["variants"]]
                      for result in (alone, uroce(*command), ranks))
    assert others == [first, first] and len(first) == 5 and first[0][1] != first[1][1]
