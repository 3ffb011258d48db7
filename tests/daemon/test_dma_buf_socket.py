"""A region whose socket hands over no dma-buf. tests/interop/test_dma_buf_daemon.py has those that do."""
import os
import socket

import pytest

from daemon import NAMED

ON_DMA_BUF = NAMED.replace('size = "4MiB"', 'dmabuf = "owner.sock"')


@pytest.fixture
def config(link_folder):
    (link_folder / "uroced.toml").write_text(ON_DMA_BUF + "[metrics]\nenabled = false\n")
    return link_folder / "uroced.toml"


@pytest.fixture
def owner(link_folder):
    with socket.create_server(str(link_folder / "owner.sock"), family=socket.AF_UNIX) as server:
        server.settimeout(60)
        yield server


@pytest.mark.parametrize("count, words", [
    (1, "a regular file or a memfd, not a dma-buf"), (0, "sent 0 descriptors"), (2, "sent 2 descriptors")])
def test_anything_but_one_dma_buf_is_refused(uroced, config, owner, count, words):
    with open(os.memfd_create("plain")) as plain, uroced.start("--config", config) as daemon:
        with owner.accept()[0] as connection:
            socket.send_fds(connection, [b"."], [plain.fileno()] * count)
            said = daemon.finish(status=1).stderr
    assert words in said and 'region "scratch"' in said


def test_an_owner_that_is_silent_or_absent_is_named(uroced, config, owner):
    assert "nothing hands over a dma-buf at" in uroced("--config", config, status=1).stderr
    owner.close()
    assert "nothing hands over a dma-buf at" in uroced("--config", config, status=1).stderr


def test_a_region_has_a_file_or_a_dma_buf(uroced, config):
    uroced("--config", config, "--check")
    config.write_text(ON_DMA_BUF.replace("dmabuf =", 'file = "both.bin"\ndmabuf ='))
    assert "give only one" in uroced("--config", config, "--check", status=2).stderr
