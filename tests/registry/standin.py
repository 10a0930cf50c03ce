"""The MCP Registry's list of servers, as its documentation describes it."""

from datetime import UTC, datetime, timedelta

from tests.support.standin import StandIn

_OFFICIAL = "io.modelcontextprotocol.registry/official"


def npm(identifier="weather-mcp", version="1.0.0", **more):
    package = {"registryType": "npm", "identifier": identifier, "version": version}
    return {**package, "transport": {"type": "stdio"}, **more}


class McpRegistry(StandIn):
    def __init__(self):
        super().__init__()
        self.route("GET", "/v0.1/servers")(self._list)
        self.reset()

    def reset(self):
        super().reset()
        self._listings = {}
        self._now = datetime(2020, 1, 1, tzinfo=UTC)

    def publish(self, name, description="", *, version="1.0.0", status="active", **ways):
        """Each change comes an hour after the last, and replaces the server's latest version."""
        self._now += timedelta(hours=1)
        server = {"name": name, "description": description, "version": version}
        stamp = self._now.isoformat().replace("+00:00", "Z")
        meta = {"status": status, "isLatest": True, "publishedAt": stamp, "updatedAt": stamp}
        self._listings[name] = {
            "server": server | (ways or {"packages": [npm(version=version)]}),
            "_meta": {_OFFICIAL: meta},
        }

    def _list(self, request):
        limit = int(request.query.get("limit", 30))
        assert limit <= 100
        since = request.query.get("updated_since")

        def is_listed(name):
            meta = self._listings[name]["_meta"][_OFFICIAL]
            return meta["updatedAt"] > since if since else meta["status"] != "deleted"

        after = request.query.get("cursor", "")
        names = [name for name in sorted(self._listings) if name > after and is_listed(name)]
        page = names[:limit]
        more = {"nextCursor": page[-1]} if len(names) > limit else {}
        servers = [self._listings[name] for name in page]
        return {"servers": servers, "metadata": {"count": len(page), **more}}
