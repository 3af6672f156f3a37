"""Values at the edge of what a database or a calendar can hold get an answer, never a crash."""

import itertools
import re

import pytest

from tailcast_app.server.application import create_api
from testbed.markets import simulated_market, small_spec
from testbed.service import refusal

FAR = ("0001-01-01", "0001-01-01T00:00:00", "9999-12-31", "9999-12-31T23:59:59Z", "-62135596800000")


def test_any_moment_is_answered_on_every_route_that_takes_one(client, name):
    client.upload(name, simulated_market())
    client.save_model(name, small_spec(name, backtest={"start": "2019-01"}), schedule=None)
    taken = [
        (path.replace("{name}", name), parameter["name"])
        for path, methods in create_api().openapi()["paths"].items()
        for parameter in methods.get("get", {}).get("parameters", ())
        if parameter["name"] in ("as_of", "since", "from", "to")
        and not re.search(r"{(?!name})", path)
    ]
    assert ("/v1/pack", "as_of") in taken and len(dict(taken)) > 5
    crashed, subjects = [], {"/v1/series": {"expr": f"{name}.r"}, "/v1/pack": {"model": name}}
    for (path, field), moment in itertools.product(taken, FAR):
        query = {field: moment} | subjects.get(path, {})
        crashed += [(path, query)] * client.get(path, params=query).is_server_error
    assert crashed == []


@pytest.mark.parametrize("text", ["\\u0000", "a\\ud800"])
def test_text_that_no_database_holds_is_refused_in_any_field(client, name, text):
    client.upload(name, simulated_market())
    model = f'"analysis": "quantile", "spec": {{"target": "{name}.r"}}'
    requests = [
        ("POST", "/v1/analyses/asset_pricing", '{"job": "?"}'),
        ("POST", "/v1/analyses/encompassing", '{"job": "?"}'),
        ("POST", "/v1/analyses/encompassing", '{"model": "?"}'),
        ("POST", "/v1/analyses/quantile", '{"target": "?"}'),
        ("POST", "/v1/analyses/quantile", '{"targets": {"?": "NAME.r"}}'),
        ("PUT", f"/v1/models/{name}", f'{{{model}, "description": "?"}}'),
        ("PUT", f"/v1/models/{name}", f'{{{model}, "schedule": {{"cron": "0 6 1 * ?"}}}}'),
        ("PUT", f"/v1/datasets/{name}", '{"description": "?"}'),
        ("PUT", f"/v1/datasets/{name}", '{"units": {"?": "percent"}}'),
        ("POST", "/v1/packs", '{"title": "?"}'),
        ("POST", "/v1/packs", '{"title": "t", "supersedes": "?"}'),
        ("POST", "/v1/packs", '{"title": "t", "models": ["?"]}'),
    ]
    for method, path, body in requests:
        content = body.replace("?", text).replace("NAME", name)
        headers = {"Content-Type": "application/json"}
        assert refusal(client.request(method, path, content=content, headers=headers)), body
