"""A real dma-buf, which the guest makes with udmabuf, in a verbs program."""


def test_verbs_register_a_dma_buf(guest, build):
    command = [build / "uroce", "run", "--private", "--", build / "tests/interop/dma_buf_verbs"]
    assert "[  PASSED  ] 7 tests" in guest.run(command, timeout=180).stdout
