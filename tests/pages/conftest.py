import pytest

from tests.pages.browser import Visitor, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def visitor(browser, site):
    """A visitor to the module's `site`, who must meet no fault."""
    visitor = Visitor(browser, site.url)
    yield visitor
    visitor.context.close()
    assert visitor.faults == []
