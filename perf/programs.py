"""Running the built programs, on links of this process's own."""
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parent.parent / "build/release"
SERVER = "192.0.2.1"
#: The two CPUs that uroce and the floor take.
CPUS = sorted(os.sched_getaffinity(0))[:2]

SCRATCH = tempfile.TemporaryDirectory(prefix="uroce-perf-")
os.environ["UROCE_RUNTIME_DIR"] = SCRATCH.name


def output_of(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, timeout=300).stdout


def enter_own_network() -> None:
    """Runs this script again in a network namespace, because other programs' servers listen on every address."""
    if "UROCE_PERF_NETWORK" not in os.environ:
        sys.exit(subprocess.call(["unshare", "--net", "--map-root-user", sys.executable, "-B", *sys.argv],
                                 env=os.environ | {"UROCE_PERF_NETWORK": "own"}))
    output_of(*"ip link set lo up".split())


def processor() -> str:
    return str(re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0])


def uroce(arguments: str, prefix: Sequence[str] = ()) -> Any:
    return json.loads(output_of(*prefix, BUILD / "uroce", *arguments.split(), "--json"))


@contextmanager
def serving(*command: object) -> Iterator[int]:
    """Yields a server's PID once it is ready, and ends it afterwards."""
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not any("serving on" in line for line in server.stderr or []):
                raise subprocess.CalledProcessError(server.wait(), words, stderr="it did not start")
            yield server.pid
        finally:
            server.terminate()
            server.communicate()


def daemon_command(port: str = "", rest: str = '[bench]\nallow = "192.0.2.0/24"') -> list[object]:
    """`port` is more lines for [port]."""
    config = Path(SCRATCH.name, "uroced.toml")
    config.write_text(f"[port]\nlcores = {CPUS[-1]}\n{port}\n[metrics]\nenabled = false\n{rest}")
    return [BUILD / "uroced", "--config", config]
