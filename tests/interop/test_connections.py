"""uroce's connection manager against Linux's."""
import os

import pytest

from choices import FULL
from networks import IPV6
from puppets import FLUSHED, PORTS, SUCCESS, connect, dial

each_connector = pytest.mark.parametrize("connector", ["uroce", "rxe"])
NO_LISTENER, CONSUMER_REJECT = 8, 28
# Linux passes on a SIDR_REP's own status, and uroce gives the reject reason that means the same.
SIDR_UNSUPPORTED, SIDR_REJECT = 1, 2


@each_connector
@pytest.mark.parametrize("transport, asking, answering", [("rc", 56, 196), ("ud", 180, 136)])
def test_carries_the_longest_private_data(puppets, connector, transport, asking, answering):
    ends = puppets(IPV6, connector)
    question, answer = os.urandom(asking), os.urandom(answering)
    assert dial(ends.first, ends.second, transport, question) == question
    ends.second.accept(data=answer)
    outcome = ends.first.outcome()
    assert (outcome.state, outcome.data) == ("established", answer)


@each_connector
@pytest.mark.parametrize("transport, room", [("rc", 148), ("ud", 136)])
def test_rejects_with_private_data(puppets, connector, transport, room):
    ends = puppets(first=connector)
    excuse = os.urandom(room)
    dial(ends.first, ends.second, transport)
    ends.second.reject(data=excuse)
    outcome = ends.first.outcome()
    reason = SIDR_REJECT if (connector, transport) == ("rxe", "ud") else CONSUMER_REJECT
    assert (outcome.state, outcome.reason, outcome.data) == ("rejected", reason, excuse)


@each_connector
@pytest.mark.parametrize("transport", ["rc", "ud"])
def test_refuses_a_port_with_no_listener(puppets, connector, transport):
    ends = puppets(first=connector)
    for end in ends.second, ends.first:
        end.open(type=transport)
    ends.first.connect(address=ends.second.address, port=next(PORTS))
    outcome = ends.first.outcome()
    reason = SIDR_UNSUPPORTED if (connector, transport) == ("rxe", "ud") else NO_LISTENER
    assert (outcome.state, outcome.reason) == ("rejected", reason)


@each_connector
@pytest.mark.parametrize("closer", ["first", "second"])
def test_closing_flushes_the_peers_receives(puppets, connector, closer):
    ends = puppets(first=connector)
    connect(ends.first, ends.second)
    closing, other = (ends.first, ends.second) if closer == "first" else (ends.second, ends.first)
    other.receive(length=8)
    closing.close()
    assert (other.outcome().state, other.wait().status, closing.outcome().state) == ("closed", FLUSHED, "closed")


# Linux waits more than 4 s before it repeats a request.
@pytest.mark.parametrize("connector, kind", [
    *(("uroce", kind) for kind in ["REQ", "REP", "RTU", "DREQ", "DREP"]),
    *(("rxe", kind) for kind in ["REP", "RTU", *(["REQ", "DREQ", "DREP"] if FULL else [])])])
def test_recovers_from_a_lost_message(puppets, connector, kind):
    ends = puppets(first=connector)
    ends.uroce.lose(kind=kind)
    connect(ends.first, ends.second)
    ends.second.receive(length=8)
    assert (ends.first.complete(op="send", length=8), ends.second.wait().status) == (SUCCESS, SUCCESS)
    ends.first.close()
    assert (ends.second.outcome().state, ends.first.outcome().state) == ("closed", "closed")
    assert ends.uroce.lose().lost == 1
