"""Composio's API v3.1 as its documentation and official client describe it, traps included."""

import base64
import itertools
import math
from datetime import UTC, datetime, timedelta

from tests.support.standin import Reply, StandIn

KEY = "ak_stand_in_0123456789"
VERSION = "20260902_00"
_BASE = "/api/v3.1"


def tool(slug, toolkit, tags=(), *, no_auth=False, version=VERSION):
    about = {"available_versions": [version], "is_deprecated": False, "version": version}
    return {
        **about,
        "slug": slug,
        "name": slug.replace("_", " ").capitalize(),
        "description": f"Does what {slug} says.",
        "toolkit": {"slug": toolkit, "name": toolkit.title(), "logo": ""},
        "input_parameters": {"type": "object", "properties": {"text": {"type": "string"}}},
        "output_parameters": {},
        "tags": list(tags),
        "scopes": [],
        "no_auth": no_auth,
        "deprecated": {**about, "displayName": slug, "toolkit": {"logo": ""}},
    }


def error(status, slug, code, message):
    about = {"message": message, "code": code, "slug": slug, "status": status}
    return Reply(status, {"error": {**about, "request_id": "req_1"}})


def rate_limit(seconds):
    return Reply(429, {"message": "Rate limit exceeded"}, {"retry-after": str(seconds)})


class Composio(StandIn):
    def __init__(self):
        super().__init__()
        self.route("GET", f"{_BASE}/tools")(self._list_tools)
        self.route("POST", f"{_BASE}/tools/execute/{{slug}}")(self._execute)
        self.route("GET", f"{_BASE}/auth_configs")(self._list_auth_configs)
        self.route("GET", f"{_BASE}/connected_accounts")(self._list_accounts)
        self.route("POST", f"{_BASE}/connected_accounts/link")(self._link)
        self.route("DELETE", f"{_BASE}/connected_accounts/{{account_id}}")(self._delete)
        self.reset()

    def reset(self):
        super().reset()
        self.page_size = 3
        self.tools = [
            tool("GMAIL_FETCH_EMAILS", "gmail", ["readOnlyHint", "openWorldHint"]),
            tool("GMAIL_SEND_EMAIL", "gmail", ["createHint"]),
            tool("GMAIL_GET_THREAD", "gmail", ["readOnlyHint", "updateHint"]),
            tool("GMAIL_TIDY", "gmail", ["readOnlyHint", "destructiveHint"]),
            tool("GMAIL_DELETE_MESSAGE", "gmail", ["readOnlyHint"]),
            tool("GMAIL_FROBNICATE", "gmail"),
            tool("SLACK_SEND_MESSAGE", "slack", ["createHint"]),
            tool("HACKERNEWS_GET_USER", "hackernews", ["readOnlyHint"], no_auth=True),
            tool("COMPOSIO_MULTI_EXECUTE_TOOL", "composio"),
        ]
        self.auth_configs = {"gmail": "ENABLED", "slack": "DISABLED"}
        self.accounts = {}
        self.effects = []
        self._numbers = itertools.count(1)

    def add_account(self, user, toolkit="gmail", status="ACTIVE"):
        number = next(self._numbers)
        created = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number)).isoformat()
        self.accounts[f"ca_{number}"] = {
            "id": f"ca_{number}",
            "user_id": user,
            "toolkit": {"slug": toolkit},
            "status": status,
            "is_disabled": False,
            "created_at": created,
            "updated_at": created,
            "data": {},
            "state": {"authScheme": "OAUTH2", "val": {"status": "ACTIVE", "access_token": "ya29"}},
            "auth_config": {
                "id": f"ac_{toolkit}",
                "auth_scheme": "OAUTH2",
                "is_composio_managed": True,
                "is_disabled": False,
            },
        }
        return f"ca_{number}"

    def follow(self, url):
        """What happens when a person opens a connect link and consents."""
        self.accounts[url.rpartition("/lk_")[2]]["status"] = "ACTIVE"

    def answer(self, request):
        if (key := request.headers.get("x-api-key")) != KEY:
            return error(401, "APIKey_InvalidAPIKey", 801, f"Invalid API key: {key}")
        return super().answer(request)

    def _page(self, request, items):
        size = min(int(request.query.get("limit", 20)), self.page_size)
        cursor = request.query.get("cursor")
        number = int(base64.b64decode(cursor).split(b"-")[0]) if cursor else 1
        page = _numbered_page(items, number, size)
        if number < page["total_pages"]:
            page["next_cursor"] = base64.b64encode(f"{number + 1}-{size}".encode()).decode()
        return page

    def _list_tools(self, request):
        wanted = request.query.get("toolkit_slug")
        return self._page(
            request, [t for t in self.tools if wanted in (t["toolkit"]["slug"], None)]
        )

    def _list_auth_configs(self, request):
        """Stops at 50 items and never gives a cursor."""
        items = [
            {
                "id": f"ac_{toolkit}",
                "uuid": toolkit,
                "name": toolkit,
                "type": "default",
                "status": status,
                "toolkit": {"slug": toolkit, "logo": ""},
                "no_of_connections": 0,
                "tool_access_config": {},
            }
            for toolkit, status in self.auth_configs.items()
        ]
        return _numbered_page(items, int(request.query.get("cursor", 1)), 50)

    def _list_accounts(self, request):
        """An empty filter passes everything, and a comma separates values."""
        found = list(self.accounts.values())
        if users := request.query.get("user_ids"):
            found = [each for each in found if each["user_id"] in users.split(",")]
        if toolkits := request.query.get("toolkit_slugs"):
            found = [each for each in found if each["toolkit"]["slug"] in toolkits.split(",")]
        return self._page(request, found)

    def _link(self, request):
        toolkit = request.json["auth_config_id"].removeprefix("ac_")
        account = self.add_account(request.json["user_id"], toolkit, "INITIATED")
        link = {
            "connected_account_id": account,
            "link_token": f"lk_{account}",
            "redirect_url": f"{self.url}/link/lk_{account}",
            "expires_at": (datetime.now(UTC) + timedelta(minutes=10)).isoformat(),
        }
        return Reply(201, link)

    def _delete(self, request, account_id):
        """Takes no user, so it deletes anyone's account."""
        del self.accounts[account_id]
        return {"success": True}

    def _execute(self, request, slug):
        body = request.json
        known = next((each for each in self.tools if each["slug"] == slug), None)
        if known is None:
            return error(404, "Tool_ToolNotFound", 2401, f"Tool {slug} not found")
        usable = [
            account["id"]
            for account in self.accounts.values()
            if (account["user_id"], account["status"]) == (body["user_id"], "ACTIVE")
            and account["toolkit"]["slug"] == known["toolkit"]["slug"]
            and body.get("connected_account_id") in (account["id"], None)
        ]
        if not usable and not known["no_auth"]:
            return error(404, "ActionExecute_ConnectedAccountNotFound", 1810, "No account found")
        account = usable[-1] if usable else None
        self.effects.append((slug, account, body.get("version"), body["arguments"]))
        return {"successful": True, "data": {"account": account}, "error": None, "log_id": "log_1"}


def _numbered_page(items, number, size):
    return {
        "items": items[(number - 1) * size : number * size],
        "next_cursor": None,
        "current_page": number,
        "total_pages": math.ceil(len(items) / size),
        "total_items": len(items),
    }
