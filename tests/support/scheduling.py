"""How `pytest -n auto` shares out the tests, so that no core is idle and no set-up is repeated."""

import os

import pytest
from xdist.scheduler import LoadFileScheduling

WHOLE = ("durability", "onchain", "console")
"""Folders that go to one worker, which alone then starts their fork server, chain or browser."""

SLOW = ("door", "server", "integrations", "mcp", "followers", "hooks", "testing")
"""Folders with long tests. They come next, which leaves the short ones to even out the end."""


def _folder(nodeid):
    return nodeid.removeprefix("tests/").partition("/")[0]


class _ByFolderOrFile(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return _folder(nodeid) if _folder(nodeid) in WHOLE else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False
    return _ByFolderOrFile(config, log)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than the cores, since many tests wait for a lease or a timeout."""
    return min(os.cpu_count() + 2, 6)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {folder: place for place, folder in enumerate(WHOLE + SLOW)}
    items.sort(key=lambda item: places.get(_folder(item.nodeid), len(places)))
