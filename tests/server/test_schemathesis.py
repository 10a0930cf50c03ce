"""Requests generated from the API's own description."""

import os
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.server.route_table import API, CALLERS
from tests.server.steps import park
from tests.support import needs
from tests.support.soak import scaled

schemathesis = needs.module("schemathesis")

# A stream has no end to wait for. Its parameters are those of other routes.
# The hooks' routes are private, so the description leaves them out.
ROUTES = [route for route in API if "/streams/" not in route and "/hooks" not in route]
EXAMPLES = int(os.environ.get("SIGNOFF_TEST_EXAMPLES", scaled(3, soak=8)))
# Invalid requests are slow to generate, and test_bad_input.py sends its own to every field.
MODES = scaled([schemathesis.GenerationMode.POSITIVE], soak=list(schemathesis.GenerationMode))


@pytest.fixture(scope="module")
def schema(service):
    park(service.api("alice", "caller"))
    return schemathesis.openapi.from_url(f"{service.url}/openapi.json")


def brief(wait):
    """A long poll of a parked call would outlast the request's timeout. Other values stay."""
    if isinstance(wait, list):
        return [brief(each) for each in wait]
    with suppress(TypeError, ValueError, OverflowError):
        if float(wait) > 0.05:
            return 0.05
    return wait


@pytest.mark.parametrize("route", ROUTES)
def test_no_request_gets_a_5xx_or_a_reply_that_the_description_lacks(service, schema, route):
    from schemathesis.specs.openapi.checks import response_schema_conformance

    method, path = route.split()
    role = "caller" if API[route] == CALLERS else "admin"
    token = service.token("fuzzer", role, acts_for_others=role == "caller")
    cases = [schema[path][method].as_strategy(generation_mode=mode) for mode in MODES]

    @settings(
        max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(st.one_of(cases))
    def fuzz(case):
        if case.query and "wait" in case.query:
            case.query["wait"] = brief(case.query["wait"])
        case.call_and_validate(
            headers={"Authorization": f"Bearer {token}"},
            checks=[schemathesis.checks.not_a_server_error, response_schema_conformance],
        )

    fuzz()
