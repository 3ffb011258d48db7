import os
import subprocess

import pytest

from guest import Guest
from support.namespace import Namespace, skip_unless_in_ci


@pytest.fixture(scope="session")
def guest(project, build, tmp_path_factory):
    """Soft-RoCE at the far end of `guest.tap`, which has no address and lies in `guest.namespace`."""
    if os.geteuid() != 0:
        skip_unless_in_ci("the Soft-RoCE guest needs root, for its tap interface")
    script = project / "scripts/softroce-guest"
    subprocess.run([script, "prepare"], check=True, timeout=600)
    with Namespace() as namespace:
        namespace.ip("link set lo up")
        namespace.ip("tuntap add tap0 mode tap")
        namespace.ip(f"link set tap0 address 02:00:00:00:00:02 mtu {Guest.mtu} addrgenmode none")
        namespace.ip("link set tap0 txqueuelen 4096 up")
        with Guest(script, namespace, "tap0", tmp_path_factory.mktemp("guest"), shares=[build]) as booted:
            yield booted
