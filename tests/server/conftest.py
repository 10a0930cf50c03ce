from contextlib import ExitStack

import pytest

from tests.support.billing import Shop
from tests.support.service import serve


@pytest.fixture
def office(tmp_path):
    """A shop on SQLite, for tests that do not await."""
    shop = Shop(tmp_path / ".vendo", None)
    yield shop
    for guard in shop.guards:
        guard.close()


@pytest.fixture
def start(office):
    """Starts a service for the shop, once its files are written. Each call is one more replica."""
    with ExitStack() as services:

        def start(*connectors, **options):
            return services.enter_context(serve(office.open(*connectors), **options))

        yield start


@pytest.fixture(scope="module")
def common_shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("service") / ".vendo", None)


@pytest.fixture(scope="module")
def service(common_shop):
    """One service for a module's tests, which keep apart by using their own subjects."""
    guard = common_shop.open()
    with serve(guard) as served:
        yield served
    guard.close()
