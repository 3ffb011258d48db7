"""`uroce bench` on uroce's stack against `uroce bench --verbs` on Soft-RoCE. Both ends check every byte."""
import zlib

import pytest

from choices import cases
from networks import IPV4, IPV6, NETWORKS

# Sizes that end in a short packet with padding. One is longer than Soft-RoCE's window of 128 packets.
WORKLOADS = {
    "write": "write -s 9001",
    "write_immediate": "write -s 9002 --immediate -q 2",
    "read": "read -s 9003",
    "send": "send -s 140001 -n 4",
    "send_immediate_srq": "send -s 4099 --immediate --srq -q 3 -n 12",
    "fetch_add": "atomic",
    "compare_swap": "atomic -A compare-swap",
    "uc_write_immediate": "write -c uc -s 5001",
    "uc_send": "send -c uc -s 5002",
    "ud_send_immediate": "send -c ud -s 1021 --immediate",
    "ud_send_srq": "send -c ud --srq -q 2",
}


@pytest.fixture
def bench(native, verbs, verbs_server):
    """Runs a workload with that client. Returns its report, and the report of the end on uroce's stack."""
    def run(client, network, workload, *port_options):
        operation, *options = workload
        if client == "uroce":
            return (native.run(operation, network.guest, *options, *network.options, *port_options),) * 2
        with native.serving(*network.options, *port_options) as served:
            result = verbs.run(operation, network.uroce, *options)
        assert (served["runs"], served["failed_runs"]) == (1, 0)
        return result, served

    return run


@cases(workload=WORKLOADS, network=NETWORKS, client=["uroce", "rxe"], mtu=[1024, 4096], link=["clean", "lossy"])
def test_both_ways(bench, case, request):
    workload = WORKLOADS[case.workload].split()
    if (case.workload, case.link) == ("uc_write_immediate", "lossy"):
        # Once a UC WRITE has lost a later packet, Soft-RoCE drops all that follow it. So these have only one.
        workload[-1] = "1001"
    workload += [] if "-n" in workload else ["-n", "48"]
    impair = ["--impair", f"loss=0.02,seed={zlib.crc32(request.node.name.encode())}"] if case.link == "lossy" else []
    result, ours = bench(case.client, case.network, [*workload, "-b", "-t", 8, "-m", case.mtu, "--verify"], *impair)

    assert (result["verified"], result["path_mtu"]) == (True, case.mtu)
    sent = 2 * result["qps"] * int(workload[workload.index("-n") + 1])
    assert result["messages"] + result["lost_messages"] == sent
    assert result["lost_messages"] <= (sent // 3 if impair and result["transport"] != "rc" else 0)
    assert ours["drops"]["bad_icrc"] == 0


def test_asking_soft_roce_for_selective_recovery_gets_go_back_n(bench):
    result, _ = bench("uroce", IPV4, "write -s 8k -n 64 -t 8 --verify --recovery selective".split(),
                      "--impair", "loss=0.05,seed=1")
    assert (result["recovery"], result["verified"]) == ("go-back-n", True)
    assert result["counters"]["packet_seq_err"] > 0 and result["counters"]["probes_sent"] == 0


def test_soft_roce_is_seldom_sent_a_packet_that_it_has(guest, bench):
    """The losses keep the adaptive timer running, and the emulated guest answers slowly and unevenly."""
    counter = f"cat /sys/class/infiniband/{guest.device}/ports/1/hw_counters/duplicate_request"
    before = int(guest.run(counter).stdout)
    messages, packets_each = 400, 16
    result, _ = bench("uroce", IPV4, f"write -s {packets_each}k -m 1024 -n {messages} -t 8".split(),
                      "--impair", "loss=0.002,seed=1")
    assert result["counters"]["packet_seq_err"] > 0
    assert int(guest.run(counter).stdout) - before < messages * packets_each / 100


def test_uc_write_with_a_gap_costs_uroce_only_that_message(bench):
    result, _ = bench("rxe", IPV4, "write -c uc -s 5001 -m 1024 -n 200 -t 8 --verify".split(), "--impair", "loss=0.02")
    assert result["verified"] and 0 < result["lost_messages"] < 60  # a tenth of them meet a loss


@pytest.mark.parametrize("client, workload", [
    ("uroce", "write"), ("uroce", "send -c ud"), ("uroce", "read"), ("rxe", "write -s 300"), ("rxe", "send")])
def test_latency(bench, client, workload):
    result, _ = bench(client, IPV4, [*workload.split(), "--latency", "-n", 40, "--verify"])
    assert result["verified"] and result["messages"] + result["lost_messages"] == 40


@pytest.mark.parametrize("client, workload", [("uroce", "write"), ("rxe", "read")])
def test_survives_duplicates_reordering_and_corruption(bench, client, workload):
    result, _ = bench(client, IPV6, [workload, "-b", "-s", "8k", "-n", 64, "-t", 8, "--verify"],
                      "--impair", "duplicate=0.03,reorder=0.03,corrupt=0.01")
    assert (result["verified"], result["messages"]) == (True, 128)


@pytest.mark.parametrize("client", ["uroce", "rxe"])
def test_both_ends_send_with_the_clients_dscp(bench, client, tmp_path):
    from scapy.layers.inet import IP, UDP
    from scapy.utils import rdpcap

    capture = tmp_path / "run.pcap"
    bench(client, IPV4, ["write", "-b", "-s", 2048, "-n", 4, "--dscp", 26], "--capture", capture)
    writes = [frame[IP] for frame in rdpcap(str(capture)) if UDP in frame and len(frame) > 2048]
    assert {(packet.src, packet.tos >> 2) for packet in writes} == {(IPV4.uroce, 26), (IPV4.guest, 26)}


@pytest.mark.parametrize("network, client", [(IPV4, "uroce"), (IPV6, "rxe")], ids=str)
def test_shares_the_kernels_address(guest, native, verbs, verbs_server, network, client):
    workload = ["-b", "-n", 16, "-s", "8k", "--verify"]
    guest.namespace.ip(f"address add {network.subnet} dev {guest.tap}" + (" nodad" if network is IPV6 else ""))
    try:
        if client == "uroce":
            result = native.run("write", network.guest, *workload)
        else:
            with native.serving():
                result = verbs.run("write", network.uroce, *workload)
    finally:
        guest.namespace.ip(f"address del {network.subnet} dev {guest.tap}")
    assert (result["verified"], result["messages"]) == (True, 32)


def test_verbs_client_settles_on_a_smaller_links_mtu(guest, bench):
    guest.namespace.ip(f"link set {guest.tap} mtu 1500")
    try:
        result, _ = bench("rxe", IPV4, ["write", "-n", 4, "--verify"])
    finally:
        guest.namespace.ip(f"link set {guest.tap} mtu {guest.mtu}")
    assert (result["verified"], result["path_mtu"]) == (True, 1024)


def test_verbs_server_refuses_an_mtu_that_its_link_lacks(guest, native, verbs_server):
    with guest.link_mtu(1500):
        assert "refused the connection" in native.run("write", IPV4.guest, *IPV4.options, status=1)["error"]
    verbs_server.wait_for_output("give the client -m 1024")


def test_verbs_client_explains_a_port_with_no_server(native, verbs):
    with native.serving(*IPV4.options):
        assert "refused the connection to port 9" in verbs.run("write", IPV4.uroce, "-p", 9, status=1)["error"]


def test_unknown_device_lists_those_there_are(guest, build):
    result = guest.run([build / "uroce", "bench", "serve", "--verbs", "mlx5_9"], check=False)
    assert result.returncode == 2 and "this machine has rxe0" in result.stderr
