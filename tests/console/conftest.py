from contextlib import ExitStack, closing

import pytest

from tests.console.browser import Browser
from tests.console.steps import POLICY, notes_connector
from tests.support.billing import Shop
from tests.support.service import serve


@pytest.fixture
def books(tmp_path):
    """The billing shop, for tests that have no event loop."""
    shop = Shop(tmp_path / ".vendo", None)
    shop.policy(POLICY)
    yield shop
    for guard in shop.guards:
        guard.close()


@pytest.fixture
def start(books):
    """Serves the shop, with any further connectors."""
    with ExitStack() as stack:

        def start(*connectors, **options):
            guard = books.open(books.billing, notes_connector(), *connectors)
            return stack.enter_context(serve(guard, **options))

        yield start


@pytest.fixture
def console(start):
    return start()


@pytest.fixture(scope="session")
def browser():
    with closing(Browser()) as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a page as someone. A script error or a breach of the CSP fails the test."""

    def visit(service, path="/", who=("bob", "approver"), **options):
        page = browser.window(**options)
        if who:
            service.sign_in(page.context, *who)
        page.goto(service.url + path)
        return page

    with browser.in_use():
        yield visit
        assert browser.release() == []
