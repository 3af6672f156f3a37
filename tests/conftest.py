import hashlib
import os
import sys
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import settings

from testbed.nursery import open_nursery
from testbed.reference_data import ReferenceDataMissingError
from testbed.servers import Postgres, ProgramMissingError
from testbed.service import Deployment

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files first, so that none is left running alone at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("service", "pages", "cli"))


def _skip_for_what_is_missing():
    try:
        return (yield)
    except ReferenceDataMissingError as missing:
        pytest.skip(str(missing))
    except ProgramMissingError as missing:
        if os.environ.get("REQUIRE_TEST_PROGRAMS"):
            raise
        pytest.skip(str(missing))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_for_what_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_for_what_is_missing())


@pytest.fixture(scope="session", autouse=True)
def nursery():
    """Started by the first deployment that needs it."""
    with ExitStack() as stack:
        if sys.platform == "linux":
            Deployment.nursery = staticmethod(cache(lambda: stack.enter_context(open_nursery())))
        yield


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(scope="session", params=["embedded", "celery"])
def backend(request):
    """A Deployment's `postgres` argument: None for SQLite and the embedded pool."""
    return request.getfixturevalue("postgres") if request.param == "celery" else None


@pytest.fixture(scope="session")
def shared_deployment(tmp_path_factory):
    """One per backend, kept while pytest switches between the two."""
    with ExitStack() as stack:
        yield cache(
            lambda backend: stack.enter_context(
                Deployment(tmp_path_factory.mktemp("service"), backend)
            )
        )


@pytest.fixture(scope="session")
def service(backend, shared_deployment):
    """A running service that tests share, on each backend. Use names of your own in it."""
    return shared_deployment(backend)


@pytest.fixture
def client(service):
    return service.client


@pytest.fixture
def name(request):
    """A dataset or model name that no other test uses."""
    return f"n{hashlib.sha256(request.node.nodeid.encode()).hexdigest()[:10]}"
