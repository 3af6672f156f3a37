"""A store that grows with the news, can be freed, and is read without being held in memory."""

import json
import socket

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tailcast.presentation.table_text import json_parts
from testbed.markets import simulated_market, small_spec
from testbed.reading import visible
from testbed.servers import eventually
from testbed.service import Deployment, ok, refusal

MARKET = simulated_market()


def test_a_vintage_stores_what_changed_and_reads_back_whole(service, client, name):
    values = np.random.default_rng(0).normal(0, 0.04, (620, 20)).round(6)
    months = pd.period_range("1960-01", periods=620, freq="M")
    table = pd.DataFrame(values, months).add_prefix("c").rename_axis("date")
    table.iloc[:5, 3] = np.nan
    revised = table.iloc[1:].drop(columns="c7").assign(c1=table["c1"] + (months == "1990-01") / 100)
    states = [table.iloc[:stop] for stop in range(600, 621)] + [revised]
    uploads = []
    for number, state in enumerate(states):
        mode = "append" if number % 2 and state is not revised else "replace"
        file = (state.iloc[-1:] if mode == "append" else state).to_csv().encode()
        published = f"2020-01-{number + 1:02}"
        reply = client.upload(name, file, mode=mode, published_at=published, confirm=True)
        uploads.append((reply["vintage"], file, published))
    sizes = "SELECT length(original) + length(content) FROM vintages WHERE dataset = :name"
    first, *later = (size for (size,) in service.sql(f"{sizes} ORDER BY number", name=name))
    assert sum(later) < 0.5 * first and later[0] < 0.01 * first
    for (vintage, file, published), state in zip(uploads, states, strict=True):
        assert client.get(f"/v1/datasets/{name}/vintages/{vintage}/original").content == file
        for column in ("c1", "c3", "c19"):
            read = client.frame("/v1/series", expr=f"{name}.{column}", as_of=published)
            assert read.iloc[:, -1].dropna().tolist() == state[column].dropna().tolist()
    ok(client.delete(f"/v1/datasets/{name}"))


def test_a_one_off_job_can_be_deleted_unless_something_needs_it(client, name):
    client.upload(name, MARKET)
    job = client.run("quantile", small_spec(name, backtest={"start": "2012-01"}))
    reader = client.run("encompassing", {"job": job})
    assert reader in refusal(client.delete(f"/v1/jobs/{job}"), 409)
    assert "replayable" in refusal(client.delete(f"/v1/datasets/{name}"), 409)
    for each in (reader, job):
        ok(client.delete(f"/v1/jobs/{each}"))
        refusal(client.get(f"/v1/jobs/{each}/result"), 404)
    ok(client.delete(f"/v1/datasets/{name}"))


def test_pruning_leaves_all_that_a_model_answers_from(client, name):
    base = f"/v1/models/{name}"
    client.upload(name, MARKET.iloc[:-1])
    first = client.save_model(name, small_spec(name, backtest={"start": "2018-01"}))["job"]["id"]
    client.upload(name, MARKET)
    client.settle(name)
    client.wait(ok(client.post(f"{base}/refit"))["id"])
    pack = ok(client.post("/v1/packs", json={"title": "Before", "models": [name]}))["id"]
    parts = ["forecasts?kind=all", "changes", f"changes?since={first}", "scenario?set.x=1"]
    parts += ["track-record", "tables/scores", "tables/backtest", "tables/fits"]
    paths = [*(f"{base}/{part}" for part in parts), f"/v1/forecasts?pack={pack}"]
    before = [client.read(path) for path in paths]
    fitted = client.read(f"/v1/jobs/{first}/tables/fitted")
    assert "history" in refusal(client.delete(f"/v1/jobs/{first}"), 409)

    assert "models" in refusal(client.post("/v1/jobs/prune", params={"models": name, "keep": 1}))
    assert "query" in refusal(client.post("/v1/jobs/prune?keep=1", json={"model": name}))
    pruned = ok(client.post("/v1/jobs/prune", params={"model": name, "keep": 1}))
    assert pruned["runs"] == 1 and pruned["freed_bytes"] > 20_000
    assert ok(client.post("/v1/jobs/prune", params={"model": name, "keep": 1}))["runs"] == 0
    assert [client.read(path) for path in paths] == before
    assert client.get(f"/models/{name}").is_success and client.get("/v1/pack").is_success
    for page in (f"/jobs/{first}", f"/v1/jobs/{first}/report"):
        assert "were pruned" in visible(client.get(page))
    assert "replay" in refusal(client.get(f"/v1/jobs/{first}/tables/fitted"), 409)
    reading = {"job": first}
    assert "pruned" in refusal(client.post("/v1/analyses/encompassing", json=reading))
    replay = client.wait(ok(client.post(f"/v1/jobs/{first}/replay"))["id"])
    result = client.read(f"/v1/jobs/{replay}/result")
    assert result["summary"]["replay_matches"] and "not pruned" in result["findings"][0]
    assert client.read(f"/v1/jobs/{replay}/tables/fitted") == fitted


def test_a_record_of_several_blocks_and_pages_reads_as_its_backtest(client, name):
    client.upload(name, simulated_market(600, "1960-01"))
    levels = [n / 100 for n in range(1, 100)]
    spec = small_spec(name, levels=levels, dynamics="none", estimation={"refit_every": 600})
    spec |= {"backtest": {"start": "1972-01"}, "predictors": {c: f"{name}.{c}" for c in "xz"}}
    job = client.save_model(name, spec)["job"]["id"]
    reply = client.get(f"/v1/models/{name}/forecasts")
    assert reply.headers["transfer-encoding"] == "chunked"
    record = pd.DataFrame(reply.json())
    made = pd.concat(client.frame(f"/v1/jobs/{job}/tables/{t}") for t in ("backtest", "forecast"))
    assert len(record) > 150_000
    for column in made:
        assert record[column].dropna().tolist() == made[column].dropna().tolist(), column
    query = {"method": "x", "shape": "wide", "format": "csv"}
    lines = client.get(f"/v1/models/{name}/tables/backtest", params=query).text.splitlines()
    assert len(lines) == record["origin"].nunique() and "q99" in lines[0]


@pytest.mark.parametrize("length", [0, 3, 30_000])
def test_json_by_columns_is_what_the_standard_library_reads_back(length):
    cells = {
        'odd, "name"': ['a,"b"\\', "\n\0é", None],
        "number": [1e-300, None, 0.1 + 0.2],
        "count": [2**62, None, -1],
        "flag": [True, False, None],
        "same": ["x,y"] * 3,
        "absent": [None] * 3,
        "last": [1.0, 2.5, -3e22],
    }
    rows = [{name: column[at % 3] for name, column in cells.items()} for at in range(length)]
    table = pa.table(cells).take(np.arange(length) % 3)
    assert json.loads(b"".join(json_parts([table[:0], table, table[1:]]))) == rows + rows[1:]
    same = b"".join(json_parts([table.select(["same"])]))
    assert json.loads(same) == [{"same": "x,y"}] * length


def test_a_job_that_would_not_fit_in_memory_is_refused(client, name):
    client.upload(name, simulated_market(1500, "1890-01"))
    spec = small_spec(name, levels=[n / 100 for n in range(1, 100)], dynamics="none")
    spec["predictors"] = {f"x{n}": f"lag({name}.x, {n})" for n in range(200)}
    assert "MAX_JOB_BYTES" in refusal(client.post("/v1/analyses/quantile", json=spec))


def test_an_upload_that_stalls_is_timed_out_and_one_that_drops_is_no_crash(tmp_path):
    with Deployment(tmp_path, workers=1, body_timeout_seconds=0.5) as service:

        def half_sent(path):
            connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
            head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9000\r\n\r\n"
            connection.sendall(f"{head}date,r\n2020-01,0.1\n".encode())
            return connection

        for path in ("/v1/datasets/slow/vintages", "/v1/analyses/quantile"):
            with half_sent(path) as stalled:
                answer = stalled.makefile("rb").read()
            assert answer.startswith(b"HTTP/1.1 408") and b"BODY_TIMEOUT" in answer
            half_sent(path).close()
        eventually(lambda: service.log().replace(" ", "").count('"status":400') == 2)
        assert "Traceback" not in service.log() and service.client.read("/v1/datasets") == []
