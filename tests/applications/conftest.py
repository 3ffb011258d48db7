"""Real applications, for `scripts/test --full`. They run as a user with no privilege, in a namespace of their own."""
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.jobs import Jobs
from support.namespace import one_host_namespace, skip_unless_in_ci
from support.program import Program

# Left out, and not skipped, because a skip means that something is missing.
collect_ignore_glob = [] if os.environ.get("UROCE_FULL_TESTS") else ["test_*.py"]
NOBODY = 65534


@pytest.fixture(scope="session")
def conda(project):
    """The folder with conda-forge's programs."""
    folder = Path(subprocess.check_output(
        ["bash", "-c", "source scripts/support/packages.sh && conda_folder"], cwd=project, text=True).strip())
    if not (folder / "complete").exists():
        skip_unless_in_ci(f"{folder} is missing; scripts/test --full makes it, with micromamba")
    return folder


@pytest.fixture(scope="session")
def users_uroce(build):
    """A copy, because the user may be unable to reach the build."""
    with tempfile.TemporaryDirectory(prefix="uroce-copy-") as name, one_host_namespace() as namespace:
        os.chmod(name, 0o755)
        libraries = "lib/client/uroce/verbs"
        shutil.copytree(build / libraries, Path(name, libraries), ignore=shutil.ignore_patterns("*.p", "*.a"))
        # In a user namespace of its own, another user is root only in name.
        drop = ["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"] if os.geteuid() == 0 else []
        yield Program(shutil.copy(build / "uroce", name),
                      [*namespace.prefix, "setpriv", *map(str, drop), "--bounding-set=-all", "--no-new-privs"])


@pytest.fixture
def home(link_folder, monkeypatch):
    """The user's working folder."""
    folder = link_folder / "home"
    folder.mkdir()
    monkeypatch.chdir(folder)
    for name in "HOME", "TMPDIR", "PWD":
        monkeypatch.setenv(name, str(folder))
    return folder


class UsersJobs(Jobs):
    """Each job first gets whatever the test has put in the folder."""

    def __init__(self, uroce, folder):
        super().__init__(uroce, folder)
        self._folder = folder

    def start(self, *arguments, **options):
        if os.geteuid() == 0:
            for path in self._folder, *self._folder.glob("home/**/"), *self._folder.glob("home/**/*"):
                os.lchown(path, NOBODY, NOBODY)
        return super().start(*arguments, **options)


@pytest.fixture
def jobs(users_uroce, link_folder, home):
    return UsersJobs(users_uroce, link_folder)


@pytest.fixture(scope="session")
def compiled():
    """`compiled("gcc", "x.c", "-lm")` builds a source of this folder once, where any user can run it."""
    with tempfile.TemporaryDirectory(prefix="uroce-programs-") as folder:
        os.chmod(folder, 0o755)
        programs = {}

        def compile_once(compiler, source, *options):
            key = compiler, source, options
            if key not in programs:
                program = Path(folder, f"{Path(source).stem}-{len(programs)}")
                Program(compiler)(Path(__file__).with_name(source), "-o", program, *options)
                programs[key] = program
            return programs[key]

        yield compile_once
