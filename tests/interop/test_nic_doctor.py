"""`uroce doctor --test` in the guest, on its PCI NIC. Only a full run has this."""
import json

from test_nic import LINK


def test_doctor_tries_a_real_port(guest, build, uroce):
    guest.bind(LINK.removeprefix("pci:"), "vfio-pci")
    serve = "bench", "serve", "--link", f"iface:{guest.nic_tap}", "--address", "192.0.2.1/24", "-D", 900
    test = "doctor", "--test", "192.0.2.1", "--link", LINK, "--address", "192.0.2.2/24", "--timeout", 180
    # The kernel outside is the neighbour that sends to a multicast group.
    guest.namespace.ip(f"address add fe80::1/64 dev {guest.nic_tap} nodad")
    try:
        with guest.hugepages(96), uroce.inside(guest.namespace).start(*serve) as outside:
            outside.await_line("serving on")
            print(guest.run([build / "uroce", *test], timeout=900).stdout)
    finally:
        guest.namespace.ip(f"address flush dev {guest.nic_tap}")
    report = json.loads((guest.folder / "uroce-doctor.json").read_text())
    assert report["versions"]["driver"] == "vfio-pci"
    skipped = {step["step"] for step in report["steps"] if step["outcome"] != "passed"}
    assert skipped == {"flow_rules", "qp_masks", "steering", "full_ring", "kernel_arp", "settings"}
    (full_ring,) = (step for step in report["steps"] if step["step"] == "full_ring")
    assert full_ring["details"]["verified"] and "pause is not known to be on" in full_ring["message"]
