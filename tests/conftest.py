import os
import tempfile
from pathlib import Path

import pytest

from support.program import Program


@pytest.fixture(scope="session")
def project():
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build(project):
    """The build folder whose programs are tested."""
    folder = Path(os.environ.get("UROCE_BUILD", project / "build/release")).resolve()
    assert folder.is_dir(), f"{folder} does not exist; build first, or set UROCE_BUILD"
    return folder


@pytest.fixture(scope="session")
def uroce(build):
    """`uroce("decode", path)` runs the program to its end, and `uroce.start(...)` in the background."""
    return Program(build / "uroce")


@pytest.fixture
def link_folder(monkeypatch):
    """Outside pytest's own folder, whose paths can be too long for a socket."""
    with tempfile.TemporaryDirectory(prefix="uroce-test-") as folder:
        monkeypatch.setenv("UROCE_RUNTIME_DIR", folder)
        yield Path(folder)
