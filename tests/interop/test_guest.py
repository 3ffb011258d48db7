"""The guest itself works, so that a failure in the other tests here is uroce's."""
import signal

import pytest


def test_reports_each_commands_output_and_status(guest):
    result = guest.run("echo out; echo err >&2; exit 3", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "err\n", 3)


def test_stops_commands_on_request_and_on_timeout(guest):
    with guest.start("trap 'echo interrupted; exit 0' INT; echo waiting; while :; do sleep 1; done") as job:
        job.wait_for_output("waiting")
        assert job.stop(signal.SIGINT).stdout == "waiting\ninterrupted\n"
    with pytest.raises(TimeoutError):
        guest.run(["sleep", 1000], timeout=0.2)
