"""Keys, roles, the Host and Origin checks, and the audit trail."""

import re
import socket

import pandas as pd
import pytest
from fastapi.routing import iter_route_contexts
from prometheus_client.parser import text_string_to_metric_families
from starlette.datastructures import QueryParams

from tailcast_app.api.table_replies import table_reply
from tailcast_app.server.application import create_api
from tailcast_store import keys
from testbed.markets import simulated_market, small_spec
from testbed.service import Deployment, Rehearsal, ok, refusal
from tests.pages.keys import change_keys


def every_route():
    for route in iter_route_contexts(create_api().routes):
        path = re.sub(r"{[^}]*}", "x", route.path)
        for method in getattr(route, "methods", None) or ["GET"]:
            yield method, path


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def locked(backend, tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("locked"), backend, workers=1) as service:
        assert service.client.get("/v1/jobs").is_success
        service.writer = service.cli("keys", "create", "quant", "--role", "write")
        service.reader = service.cli("keys", "create", "grafana", "--role", "read")
        yield service


def test_every_route_needs_a_key_and_a_read_key_cannot_write(locked):
    routes = [(m, p) for m, p in every_route() if p not in ("/healthz", "/readyz") and m != "HEAD"]
    assert len(routes) > 35
    for method, path in routes:
        for headers in ({}, bearer("tck_wrong"), {"Authorization": "Basic !!"}):
            assert locked.client.request(method, path, headers=headers).status_code == 401, path
        status = locked.client.request(method, path, headers=bearer(locked.reader)).status_code
        assert (status == 403) == (method != "GET") and status != 401, (method, path)
    assert locked.client.get("/healthz").is_success and locked.client.get("/readyz").is_success


def test_a_key_works_as_the_basic_password_and_is_stored_only_as_a_digest(locked):
    assert locked.client.get("/v1/models", auth=("anyone", locked.reader)).is_success
    assert locked.reader not in str(locked.sql("SELECT * FROM api_keys")) + locked.log()


def test_revoking_counts_from_the_next_request(locked):
    key = locked.cli("keys", "create", "leaver")
    assert locked.client.get("/v1/models", headers=bearer(key)).is_success
    locked.cli("keys", "revoke", "leaver")
    assert locked.client.get("/v1/models", headers=bearer(key)).status_code == 401
    assert "exists" in locked.cli("keys", "create", "leaver", succeeds=False)


def test_the_audit_trail_says_who_changed_what(locked):
    headers = bearer(locked.writer) | {"X-Request-ID": "month-end-7"}
    content = simulated_market().to_csv(index_label="date")
    reply = locked.client.post("/v1/datasets/market/vintages", content=content, headers=headers)
    assert reply.headers["x-request-id"] == "month-end-7"
    model = {"analysis": "quantile", "spec": small_spec("market")}
    ok(locked.client.put("/v1/models/audited", json=model, headers=headers))
    ok(locked.client.delete("/v1/models/audited", headers=headers))
    trail = ok(locked.client.get("/v1/audit?actor=quant", headers=bearer(locked.reader)))
    actions = [entry["action"] for entry in trail]
    assert actions == ["model.archive", "model.save", "job.submit", "dataset.upload"]
    assert {entry["request_id"] for entry in trail} == {"month-end-7"}


def test_other_sites_cannot_use_an_open_service(client):
    assert "Host" in refusal(client.get("/v1/jobs", headers={"Host": "rebound.example"}), 400)
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert "Origin" in refusal(
            client.post("/v1/jobs/x/cancel", headers={"Origin": origin}), 403
        )
    own = {"Origin": str(client.base_url)}
    assert "no job" in refusal(client.post("/v1/jobs/x/cancel", headers=own), 404)


@pytest.mark.parametrize(
    "header", ["Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP", "Via"]
)
def test_a_forwarded_request_needs_a_key(client, header):
    assert "key" in refusal(client.get("/v1/jobs", headers={header: "127.0.0.1"}), 401)
    assert client.get("/readyz", headers={header: "127.0.0.1"}).is_success


def test_a_proxy_that_shows_only_in_its_protocol_needs_a_key(service):
    with socket.create_connection(("127.0.0.1", service.port)) as line:
        line.sendall(b"GET /v1/jobs HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        assert line.recv(12).endswith(b"401")


def test_allowed_hosts_need_a_key_and_a_session_is_not_one(backend, tmp_path):
    settings = {"allowed_hosts": "host.docker.internal", "workers": 1}
    with Rehearsal(tmp_path, backend, "2020-01-01T08:00", **settings) as service:
        client = service.client
        assert client.get("/v1/jobs").status_code == 401
        key = change_keys(service, keys.create, "quant", "write")
        from_docker = bearer(key) | {"Host": f"host.docker.internal:{service.port}"}
        assert client.get("/v1/jobs", headers=from_docker).is_success

        def sign_in():
            token = client.post("/login", data={"key": key}).cookies["tailcast_session"]
            client.cookies.clear()
            return token

        def works(token):
            return client.get(
                "/v1/jobs", headers={"Cookie": f"tailcast_session={token}"}
            ).is_success

        first, second = sign_in(), sign_in()
        assert works(first) and not works(key) and key not in first
        assert client.get("/v1/jobs", headers=bearer(first)).status_code == 401
        assert first not in str(service.sql("SELECT * FROM logins")) + service.log()
        client.post("/logout", headers={"Cookie": f"tailcast_session={first}"})
        service.set_clock("2020-01-01T19:59")
        assert works(second) and not works(first)
        service.set_clock("2020-01-01T20:00")
        assert not works(second) and works(third := sign_in())
        change_keys(service, keys.revoke, "quant")
        assert not works(third)


def test_nul_in_an_address_is_refused(client):
    assert "NUL" in refusal(client.get("/v1/jobs/a%00b"))
    assert "NUL" in refusal(client.get("/v1/jobs?analysis=a%00b"))


def test_metrics_parse_and_keep_callers_text_out_of_labels(client):
    client.get("/v1/jobs/whatever-a-caller-types")
    text = client.get("/metrics").text
    samples = {s.name: s for family in text_string_to_metric_families(text) for s in family.samples}
    assert samples["tailcast_workers"].value == 2
    assert 'route="/v1/jobs/{job_id}"' in text and "whatever" not in text


def test_text_stays_text_in_csv():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "plain"], "value": [-1.5, 2.0, None]})
    lines = table_reply(table, QueryParams("format=csv")).body.decode().splitlines()
    assert lines == ["'=name,value", "'=1+1,-1.5", "'@x,2.0", "plain,"]
