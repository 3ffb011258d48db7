"""Running the programs under test."""
import subprocess

TEXT_PIPES = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
              "encoding": "utf-8", "errors": "replace"}


def checked(result, status):
    assert status is None or result.returncode == status, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


class Running(subprocess.Popen):
    """Leaving its `with` block ends it."""

    def __exit__(self, *details):
        self.terminate()
        try:
            self.wait(30)
        finally:
            self.kill()
            super().__exit__(*details)

    def await_line(self, words):
        """Reads standard error up to the first line with these words, and returns that line."""
        seen = []
        for line in self.stderr:
            if words in line:
                return line
            seen.append(line)
        raise AssertionError(f"it exited {self.wait()} without saying {words!r}:\n{''.join(seen)}")

    def finish(self, status=0, timeout=120):
        output = self.communicate(timeout=timeout)
        return checked(subprocess.CompletedProcess(self.args, self.returncode, *output), status)


class Program:
    """`options` are those of subprocess."""

    def __init__(self, path, prefix=()):
        self.path = path
        self._command = [*prefix, path]

    def __call__(self, *arguments, status=0, timeout=120, **options):
        """Runs it to its end, and checks the exit status unless that is None."""
        command = [*self._command, *map(str, arguments)]
        return checked(subprocess.run(command, timeout=timeout, **(TEXT_PIPES | options)), status)

    def start(self, *arguments, **options):
        return Running([*self._command, *map(str, arguments)], **(TEXT_PIPES | options))

    def inside(self, namespace):
        return Program(self.path, namespace.prefix)
