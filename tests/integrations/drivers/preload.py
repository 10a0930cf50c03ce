"""Imported by the fork server only. Its processes are too brief to need the collector."""

import gc
from contextlib import suppress
from importlib import import_module

gc.disable()

from tests.integrations.drivers.base import DRIVERS, driver_class  # noqa: E402

for module in ("signoff.guard", "signoff.client.client", "signoff.store.schema"):
    import_module(module)
for name in DRIVERS:
    with suppress(ModuleNotFoundError):
        driver_class(name)
