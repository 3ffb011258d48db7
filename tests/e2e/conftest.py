import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Program:
    def __init__(self, path):
        self.path = path

    def __call__(self, *arguments, status=0, timeout=120, **options):
        """Runs it to its end, and checks the exit status unless that is None. `options` are subprocess.run's."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        result = subprocess.run([self.path, *map(str, arguments)], encoding="utf-8", errors="replace", timeout=timeout,
                                **(streams | options))
        assert status is None or result.returncode == status, f"{result.stdout}\n{result.stderr}"
        return result


@pytest.fixture(scope="session")
def build():
    """The build folder under test."""
    folder = Path(os.environ.get("UROCE_BUILD", ROOT / "build/release")).resolve()
    assert (folder / "uroce").exists(), f"{folder} holds no uroce; run scripts/test, or set UROCE_BUILD"
    return folder


@pytest.fixture(scope="session")
def uroce(build):
    """`uroce("decode", path)` runs the program; `uroce.path` is for tests that start it themselves."""
    return Program(build / "uroce")
