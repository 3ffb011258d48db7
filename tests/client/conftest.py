import pytest

from support.jobs import Jobs
from support.namespace import one_host_namespace


@pytest.fixture(scope="session")
def one_host():
    with one_host_namespace() as namespace:
        yield namespace


@pytest.fixture
def jobs(uroce, one_host, link_folder):
    return Jobs(uroce.inside(one_host), link_folder)
