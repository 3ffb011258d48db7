"""What a scenario costs, in CPU time and memory."""
import json
import os
import subprocess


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
