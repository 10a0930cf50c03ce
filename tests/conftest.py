import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.support.soak import scaled

# Container images often forbid .pyc files, and then each of the tests' processes compiles signoff.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The frameworks' modules are millions of objects, which the collector would walk again and again.
gc.set_threshold(100_000, 20, 20)

settings.register_profile(
    "seeded",
    max_examples=scaled(30, soak=500),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.command_line",
    "tests.support.billing",
    "tests.support.databases",
    "tests.support.scheduling",
    "tests.support.syncing",
    "tests.support.warm",
]


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in os.environ:
        if name.startswith("SIGNOFF_") and not name.startswith("SIGNOFF_TEST_"):
            monkeypatch.delenv(name)
    # Or a command would turn to the guard in the developer's own home.
    monkeypatch.setenv("SIGNOFF_DIR", ".vendo")
