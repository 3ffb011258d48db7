import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def project():
    return Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def build(project):
    """The build folder whose programs are tested."""
    folder = Path(os.environ.get("UROCE_BUILD", project / "build/release")).resolve()
    assert folder.is_dir(), f"{folder} does not exist; build first, or set UROCE_BUILD"
    return folder
