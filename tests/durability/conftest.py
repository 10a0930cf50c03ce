import pytest

from tests.durability.host import Host, Site
from tests.durability.replica import Replica
from tests.support.databases import PostgresServer, for_one_test


class Stage:
    """Makes sites, hosts and replicas, and leaves none running after the test."""

    def __init__(self, scratch):
        self._scratch = scratch
        self.sites, self.hosts, self.replicas = [], [], []

    def site(self, database=None, **options):
        scratch = self._scratch / f"site-{len(self.sites)}"
        scratch.mkdir()
        self.sites.append(Site.create(scratch, database, **options))
        return self.sites[-1]

    def host(self, site):
        self.hosts.append(Host(site))
        return self.hosts[-1]

    def replica(self, site, **options):
        self.replicas.append(Replica(site, **options))
        return self.replicas[-1]

    async def clear(self):
        for replica in self.replicas:
            replica.kill()
        for host in self.hosts:
            await host.guard.aclose()


@pytest.fixture
async def stage(tmp_path):
    stage = Stage(tmp_path)
    yield stage
    await stage.clear()


@pytest.fixture(params=["sqlite", "postgresql"])
def new_database(request):
    """Makes databases of each kind. None is the default SQLite file in the site's folder."""

    def make(*, empty=False):
        how = PostgresServer.new_database if empty else PostgresServer.migrated_database
        return None if request.param == "sqlite" else for_one_test(request, how)

    return make
