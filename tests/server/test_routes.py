"""Every route, with every credential and with none."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from signoff.server import cookies
from tests.server.route_table import ANYONE, CALLERS, CREDENTIALS, ROUTES
from tests.support.service import csrf_of

# Signing out comes last, since it ends the session that walks the table.
WALK = sorted(ROUTES, key=lambda route: route == "POST /sign-out")
PEOPLE = sorted(set(CREDENTIALS) - CALLERS)


def declared(app):
    for route in iter_route_contexts(app.routes):
        for method in (route.methods or {"*"}) - {"HEAD"}:
            yield f"{method} {route.path}"


def ask(http, route, headers=None):
    """The reply's status and headers. Its body is not read, since a stream has no end."""
    method, path = route.split()
    path = re.sub(r"\{.*?\}", "0", path)
    with http.stream("GET" if method == "*" else method, path, headers=headers) as reply:
        return reply


def mistakes(http, name):
    for route in WALK:
        status = ask(http, route, {cookies.CSRF_HEADER: csrf_of(http)}).status_code
        if name in ROUTES[route]:
            as_expected = status not in (401, 403) and status < 500
        else:
            as_expected = status == (401 if name == "nobody" else 403)
        if not as_expected:
            yield f"{route} gave {name} {status}"


def test_the_table_lists_exactly_the_routes_of_the_app(service):
    assert set(declared(service.app)) == set(ROUTES)


@pytest.mark.parametrize("name", sorted(ANYONE))
def test_each_route_lets_in_only_the_tokens_that_the_table_names(service, name):
    roles, tenant = CREDENTIALS.get(name, ([], ""))
    http = service.api(name, *roles, tenant=tenant) if roles else service.http()
    http.cookies.set(cookies.BROWSER, "a-browser")

    assert list(mistakes(http, name)) == []


@pytest.mark.parametrize("name", PEOPLE)
def test_each_route_lets_in_only_the_sessions_that_the_table_names(service, name):
    roles, tenant = CREDENTIALS[name]

    assert list(mistakes(service.session(name, *roles, tenant=tenant), name)) == []


def test_no_route_changes_anything_for_a_session_without_its_csrf_token(service):
    browser = service.session("admin", "admin")
    changing = [route for route in WALK if not route.startswith(("GET", "*"))]

    assert [route for route in changing if ask(browser, route).status_code != 403] == []


def test_every_reply_carries_the_security_headers(service):
    stranger = service.http()
    for route in [*WALK, "GET /no-such-page"]:
        headers = ask(stranger, route).headers
        policy = headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy, route
        assert "unsafe" not in policy and "http" not in policy, route
        assert headers["x-content-type-options"] == "nosniff", route
