"""Real processes over memif."""
import os
import random
import signal
import time

import pytest

KILLS = int(os.environ.get("UROCE_KILLS", 10))


def is_up(state):
    return state.up


def exchange(one, other, count=3000):
    """Frames of every size cross in both directions at once."""
    before = [peer.wait(is_up) for peer in (one, other)]
    for peer in one, other:
        peer.ask(f"stream {count}")
    for receiver, sender, old, senders_old in zip((one, other), (other, one), before, before[::-1]):
        # A sender gives up on a receiver that the machine holds back for long enough, and counts what it gave up.
        new = receiver.wait(
            lambda state: state.received - old.received + sender.ask().discarded - senders_old.discarded == count)
        assert new.corrupt == 0 and new.received > old.received
        assert new.gaps - old.gaps <= sender.ask().discarded - senders_old.discarded + (senders_old.sent > 0)


@pytest.fixture
def ends(start):
    server = start()
    server.ask()
    client = start()
    for peer in server, client:
        peer.wait(is_up)
    return {"server": server, "client": client}


def test_carries_frames_and_leaves_nothing(start, link_folder):
    one, other = start(), start()
    exchange(one, other, 100_000)
    state = one.ask()
    assert (state.mac, state.mtu) == ("02:00:00:00:00:42", 4192)
    one.finish()
    other.finish()
    assert list(link_folder.iterdir()) == []


def test_alone_it_is_down_and_counts_what_it_discards(start, link_folder):
    peer = start()
    peer.ask("stream 1000")
    state = peer.wait(lambda state: state.sent == 1000)
    assert (state.up, state.discarded) == (False, 1000)
    peer.finish()
    assert list(link_folder.iterdir()) == []


@pytest.mark.parametrize("role", ["server", "client"])
def test_survives_a_peer_killed_in_mid_stream(start, ends, link_folder, role):
    victim = ends.pop(role)
    (survivor,) = ends.values()
    survivor.stream_without_end()
    descriptors = set()
    for _ in range(KILLS):
        received = survivor.wait(is_up).received
        victim.wait(lambda state: state.received > 0)
        victim.stream_without_end()
        survivor.wait(lambda state: state.received > received)
        victim.kill()
        assert survivor.wait(lambda state: not state.up).corrupt == 0
        descriptors.add(len(os.listdir(f"/proc/{survivor.process.pid}/fd")))
        victim = start()
    victim.wait(is_up)
    victim.kill()
    survivor.finish()
    assert len(descriptors) == 1
    assert list(link_folder.iterdir()) == []


@pytest.mark.parametrize("role", ["server", "client"])
def test_survives_a_peer_killed_while_connecting(start, ends, role):
    ends.pop(role).kill()
    (survivor,) = ends.values()
    delays = random.Random(1)
    for _ in range(KILLS // 2):
        victim = start()
        victim.ask()
        time.sleep(delays.uniform(0, 0.008))
        victim.kill()
    newcomer = start()
    newcomer.wait(is_up)
    exchange(survivor, newcomer)


def test_starts_again_after_both_ends_were_killed(start, ends, link_folder):
    for peer in ends.values():
        peer.kill()
    assert list(link_folder.iterdir()) != []
    exchange(start(), start())


@pytest.mark.parametrize("role", ["server", "client"])
def test_a_process_closes_and_opens_its_link_again(ends, role):
    for _ in range(3):
        ends[role].ask("reopen")
        ends[role].wait(is_up)
        exchange(*ends.values())
    for peer in ends.values():
        peer.finish()


def test_refuses_a_third_process(start, ends):
    assert "memif:default already joins two processes" in start().refusal(1)
    exchange(*ends.values())


def test_names_keep_links_apart(start, ends):
    exchange(start("memif:other"), start("memif:other"))
    assert [peer.ask().received for peer in ends.values()] == [0, 0]


def test_pushes_back_and_then_discards_while_the_peer_is_stopped(ends):
    sender, receiver = ends.values()
    receiver.process.send_signal(signal.SIGSTOP)
    sender.stream_without_end()
    state = sender.wait(lambda state: state.discarded > 0)
    assert state.up and state.sent - state.discarded <= 1024
    receiver.process.send_signal(signal.SIGCONT)
    assert receiver.wait(lambda state: state.received > 2000).corrupt == 0


def test_clients_do_not_block_on_a_stopped_server(start, ends):
    server, client = ends.values()
    server.process.send_signal(signal.SIGSTOP)
    for _ in range(4):
        client.kill()
        client = start()
        first = client.ask().now
        assert not client.wait(lambda state: state.now > first + 20_000_000).up
    server.process.send_signal(signal.SIGCONT)
    client.wait(is_up)
    exchange(server, client)
