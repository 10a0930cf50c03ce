from prometheus_client.parser import text_string_to_metric_families

from tests.server.steps import park, read_invoice

SECRET = "a-scrapers-long-secret"


def test_metrics_count_calls_and_the_queue_and_name_nobody(office, start, monkeypatch):
    monkeypatch.setenv("SCRAPER", SECRET)
    office.settings(auth={"metricsToken": "${SCRAPER}"})
    service = start()
    alice, scraper = service.api("alice", "caller", tenant="acme"), service.http(SECRET)
    read_invoice(alice)
    scraper.get("/metrics")
    read_invoice(alice)
    park(alice)
    denied = park(alice, id="c2")
    service.api("bob", "approver", tenant="acme").post(f"/v1/approvals/{denied}/deny")
    alice.get("/alice/was/here")

    text = scraper.get("/metrics").text

    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["signoff_calls_total", "ok", "read"] == 2
    assert values["signoff_calls_total", "blocked", "destructive"] == 1
    assert values["signoff_queue", "pending"] == 1
    assert values["signoff_decision_seconds_count", "deny"] == 1
    assert values["signoff_request_seconds_count", "POST", "call_tool", "200"] == 4
    assert [word for word in ("alice", "acme", "billing", denied) if word in text] == []
    assert scraper.get("/v1/audit/events").status_code == 401
