"""What `uroce bench --verbs` refuses. These need no device."""
import subprocess

import pytest


@pytest.mark.parametrize("arguments, cause", [
    ("write", "--verbs needs a PEER"),
    ("serve", 'there is no RDMA device "absent0"'),
    *((f"serve {option}", f"leave out {option.split()[0]} with --verbs") for option in [
        "--link memif", "--address 192.0.2.2/24", "--gateway 192.0.2.9", "--vlan 5", "--priority 3", "--capture x",
        "--impair loss=0.1", "--lcores 0", "--eal x"]),
    ("write 192.0.2.1 --roce-version 1", "leave out --roce-version with --verbs"),
])
def test_refuses(build, arguments, cause):
    result = subprocess.run([build / "uroce", "bench", *arguments.split(), "--verbs", "absent0"],
                            capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr
