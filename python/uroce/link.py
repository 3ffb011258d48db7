"""The simulator's end of `uroce --link sim:PATH`."""
import os
import socket
import stat
from collections.abc import Iterable


class SimLink:
    """Listens on a Unix socket. One uroce process at a time may be connected, and another may follow it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self._connection: socket.socket | None = None
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if os.path.exists(self._path) and stat.S_ISSOCK(os.stat(self._path).st_mode):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
                # One that nobody listens on was left by a simulation that was killed.
                if probe.connect_ex(self._path) != 0:
                    os.unlink(self._path)
        self._listener.bind(self._path)
        self._listener.listen()

    def __enter__(self) -> "SimLink":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._listener.close()
        os.unlink(self._path)

    def exchange(self, now_ns: int, frames: Iterable[bytes] = (), wait: float = 0.05) -> list[bytes]:
        """Gives uroce the time and the design's frames, and returns those that uroce sends by then.

        With no uroce connected, it waits `wait` seconds for one, and otherwise drops the frames.
        """
        stamp = now_ns.to_bytes(8, "big")
        answers: list[bytes] = []
        try:
            if not self._connection:
                self._listener.settimeout(wait)
                self._connection = self._listener.accept()[0]
            for frame in (*frames, b""):
                self._connection.send(stamp + frame)
            while len(message := self._connection.recv(1 << 16)) > 8:
                answers.append(message[8:])
            if message:
                return answers
        except (TimeoutError, BlockingIOError, ConnectionError):
            pass
        if self._connection:
            self._connection.close()
        self._connection = None
        return answers
