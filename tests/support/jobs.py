"""Programs under `uroce run`."""
import itertools
import json

from support.program import checked
from support.waiting import wait_until


def words_of(command):
    return command.split() if isinstance(command, str) else command


def sent_nothing(result):
    return result.counters["tx_packets"] == 0


class Jobs:
    """A command is a list, or a string of words. Each result has its job's `counters` and `drops`."""

    def __init__(self, uroce, folder):
        self.uroce = uroce
        self._files = (folder / f"stats-{number}.json" for number in itertools.count())

    def start(self, command, options=(), **popen):
        stats = next(self._files)
        job = self.uroce.start("run", "--stats", stats, *options, "--", *words_of(command), **popen)
        job.stats = stats
        return job

    @staticmethod
    def finish(job, status=0):
        with job:
            result = job.finish(status)
        vars(result).update(json.loads(job.stats.read_text()))
        return result

    def run(self, command, options=(), status=0, **popen):
        return self.finish(self.start(command, options, **popen), status)

    def call(self, command, options=(), server_is_running=lambda: True, was_early=sent_nothing):
        """Runs a client. Few servers say when they listen, so it tries again while it was early."""
        def attempt():
            result = self.run(command, options, status=None)
            too_early = was_early(result) and server_is_running()
            attempts.append(result)
            return not too_early

        attempts = []
        try:
            wait_until(attempt, "the server")
        finally:
            print(attempts[-1].stdout, attempts[-1].stderr)
        return checked(attempts[-1], 0)

    def pair(self, server, client, options=(), was_early=sent_nothing):
        with self.start(server, options) as serving:
            called = self.call(client, options, lambda: serving.poll() is None, was_early)
            return self.finish(serving), called
