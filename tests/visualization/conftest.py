import pytest
from tests.visualization.browsers import BROWSERS, Page, start


@pytest.fixture(scope="session", params=BROWSERS)
def _browser(request):
    with start(request.param) as driver:
        yield Page(driver)


@pytest.fixture
def browser(_browser):
    """A page in each browser in turn, which all tests share. No script may fail in it."""
    _browser.errors.clear()
    yield _browser
    assert _browser.errors == []
