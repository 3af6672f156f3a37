"""A user's month over HTTP, on SQLite with the embedded pool and on Postgres with Celery."""

import io

import pandas as pd
import pytest

import tailcast
from testbed.markets import simulated_market, small_spec
from testbed.service import ok, refusal

MARKET = simulated_market()


def test_a_job_serves_exactly_what_the_library_computes(client, name):
    client.upload(name, MARKET)
    spec = small_spec(name, backtest={"start": "2018-01"})
    reply = client.post("/v1/analyses/quantile", json=spec)
    assert reply.status_code == 202
    job = client.read(reply.headers["location"], wait=300)
    assert (job["status"], job["progress"], job["error"]) == ("succeeded", 1.0, None)

    expected = tailcast.run("quantile", spec, {name: MARKET})
    result = client.read(f"/v1/jobs/{job['id']}/result")
    assert result["findings"] == expected.findings
    assert result["tables"] == list(expected.tables)
    assert result["provenance"]["vintages"][name].startswith("vin_")
    for table in ("forecast", "backtest", "design"):
        served = client.frame(f"/v1/jobs/{job['id']}/tables/{table}")
        served = served.astype(expected[table].dtypes.to_dict())
        pd.testing.assert_frame_equal(served, expected[table], check_exact=True)


def test_tables_filter_widen_and_export(client, name):
    client.upload(name, MARKET)
    job = client.run("quantile", small_spec(name, backtest={"start": "2018-01"}))
    path = f"/v1/jobs/{job}/tables/backtest"

    for start, end in (("2018-03", "2018Q2"), ("2018-03-31", "2018-06-30T00:00:00Z")):
        rows = client.read(path, method="x", level="0.05", **{"from": start, "to": end})
        assert [row["period"] for row in rows] == ["2018-03", "2018-04", "2018-05", "2018-06"]
    assert client.read(path, to="1517443200000")[-1]["date"] == "2018-01-31"

    long = client.frame(path, method="x")
    wide = client.frame(path, method="x", shape="wide")
    assert wide["q05"].tolist() == long.loc[long["level"] == 0.05, "value"].tolist()
    assert wide["realized"].tolist() == MARKET.loc["2018-01":, "r"].tolist()
    assert (wide["q05"] <= wide["q50"]).all() and (wide["q50"] <= wide["q95"]).all()

    text = client.get(path, params={"method": "x", "format": "csv"}).text
    exported = pd.read_csv(io.StringIO(text))
    assert exported["value"].tolist() == long["value"].tolist()

    origins = client.frame(f"/v1/jobs/{job}/tables/origins", **{"from": "2019-11"})
    assert set(origins["origin"]) == {"2019-11", "2019-12"}
    assert "stauts" in refusal(client.get("/v1/jobs?stauts=failed"))
    assert "metod" in refusal(client.get(path, params={"metod": "x"}))
    assert "level" in refusal(client.get(path, params={"level": "low"}))
    assert "from" in refusal(client.get(path, params={"from": "yesterday"}))
    assert "backtest" in refusal(client.get(f"/v1/jobs/{job}/tables/nothing"), 404)


def test_appending_a_month_issues_a_forecast_and_keeps_the_last(client, name):
    client.upload(name, MARKET.iloc[:-1])
    client.save_model(name, small_spec(name))
    first = client.read(f"/v1/models/{name}/forecasts")
    assert {(r["origin"], r["period"], r["kind"], r["realized"]) for r in first} == {
        ("2019-11", "2019-12", "live", None)
    }

    client.upload(name, MARKET.iloc[-1:], mode="append")
    client.settle(name)
    newest = client.read(f"/v1/models/{name}/forecast")
    assert {(row["origin"], row["period"]) for row in newest} == {("2019-12", "2020-01")}
    record = client.read(f"/v1/models/{name}/forecasts")
    assert record[: len(first)] == [row | {"realized": MARKET["r"].iloc[-1]} for row in first]
    assert len(record) == len(first) + len(newest)


def test_a_job_keeps_its_pinned_data_and_replays(client, name):
    client.upload(name, MARKET)
    job = client.run("quantile", small_spec(name, backtest={"start": "2019-01"}))
    client.upload(name, simulated_market(seed=1), confirm="true")

    replay = client.wait(ok(client.post(f"/v1/jobs/{job}/replay"))["id"])
    summary = client.read(f"/v1/jobs/{replay}/result")["summary"]
    assert (summary["replay_matches"], summary["max_difference"]) == (True, 0)
    assert "replayable" in refusal(client.delete(f"/v1/datasets/{name}"), 409)


def test_a_replay_notices_an_altered_result(service, client, name):
    client.upload(name, MARKET)
    job, other = (
        client.run("quantile", small_spec(name, dynamics=d)) for d in ("none", "symmetric")
    )
    service.sql(
        "UPDATE result_tables SET content = (SELECT content FROM result_tables "
        "WHERE job_id = :other AND name = 'forecast') WHERE job_id = :job AND name = 'forecast'",
        job=job,
        other=other,
    )
    replay = client.wait(ok(client.post(f"/v1/jobs/{job}/replay"))["id"])
    summary = client.read(f"/v1/jobs/{replay}/result")["summary"]
    assert summary["replay_matches"] is False
    assert summary["max_difference"] > 1e-4


def test_an_idempotency_key_gives_one_job(client, name):
    client.upload(name, MARKET)

    def post(**fields):
        body = small_spec(name, **fields)
        return client.post("/v1/analyses/quantile", json=body, headers={"Idempotency-Key": name})

    assert ok(post())["id"] == ok(post())["id"]
    assert "Idempotency-Key" in refusal(post(seed=1))


def test_job_lists_page_newest_first(client, name):
    client.upload(name, MARKET)
    submitted = [client.submit("quantile", small_spec(name)) for _ in range(3)]
    first = client.get("/v1/jobs", params={"limit": 2})
    second = client.get(first.links["next"]["url"])
    assert [job["id"] for job in ok(first) + ok(second)][:3] == submitted[::-1]


BROKEN = MARKET.assign(
    gap=MARKET["x"].mask(MARKET.index == "2008-10"),
    twice=2 * MARKET["x"] + 1,
    flat=3.0,
    price=100 * (1 + MARKET["r"]).cumprod(),
)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"levels": [0]}, "levels"),
        ({"levels": [0.5, 1]}, "levels.1"),
        ({"levels": [5]}, "levels"),
        ({"predictors": {"holed": "{}.gap"}}, "holed has no value for 2008-10"),
        ({"predictors": {"a": "{}.x", "b": "{}.twice"}, "joint": True}, "collinear"),
        ({"predictors": {"pegged": "{}.flat"}}, "pegged is constant"),
        ({"sample": {"start": "2019-06"}}, "usable rows"),
        ({"sample": {"start": "2030-01"}}, "covers 2000-01 to 2019-12"),
        ({"backtest": {"start": "2000-03"}}, "earliest start"),
        ({"estimation": {"window": "rolling"}}, "size"),
        ({"target": "{}.price"}, "target looks like a price"),
        ({"target": "{}.rr"}, "rr"),
        ({"target": "nowhere.r"}, "nowhere"),
        ({"predictors": {"garch": "{}.x"}}, "built-in"),
        ({"predictor": {}}, "predictor: there is no such field"),
    ],
)
def test_a_bad_spec_is_refused_and_nothing_is_stored(service, client, fields, named):
    client.upload("broken", BROKEN)
    spec = small_spec("broken") | fields
    spec["target"] = spec["target"].format("broken")
    spec["predictors"] = {k: v.format("broken") for k, v in spec["predictors"].items()}
    stored = "SELECT (SELECT count(*) FROM jobs), (SELECT count(*) FROM models)"
    before = service.sql(stored)
    assert named in refusal(client.post("/v1/analyses/quantile", json=spec))
    model = {"analysis": "quantile", "spec": spec}
    assert named in refusal(client.put("/v1/models/broken", json=model))
    assert service.sql(stored) == before


@pytest.mark.parametrize(
    ("body", "named"),
    [
        (b'{"target": "a.b", "levels": [NaN]}', "levels"),
        (b'{"target": "a.b", "levels": [1e999]}', "levels"),
        (b'{"target": "a.\\ud800"}', "target"),
        (b'{"target": "a.b\\u0000"}', "target"),
        (b'{"target": ', "not JSON"),
        (b"[]", "body"),
    ],
)
def test_bad_json_is_refused(client, body, named):
    headers = {"Content-Type": "application/json"}
    assert named in refusal(client.post("/v1/analyses/quantile", content=body, headers=headers))


def test_an_oversized_body_is_refused_naming_its_limit(client):
    chunked = iter([b" " * 2**20, b"{}"])
    assert "MAX_REQUEST_BYTES" in refusal(
        client.post("/v1/analyses/quantile", content=chunked), 413
    )
    upload = client.post("/v1/datasets/huge/vintages", content=bytes(50 * 2**20 + 1))
    assert "MAX_UPLOAD_BYTES" in refusal(upload, 413)


def test_work_past_the_limit_is_refused(client, name):
    days = pd.period_range("1900-01-01", periods=40_000, freq="D")
    client.upload(name, simulated_market(40_000, "1000-01").set_axis(days))
    spec = small_spec(name, backtest={"start": "1902-01"}, levels=[n / 100 for n in range(1, 100)])
    assert "MAX_JOB_SECONDS" in refusal(client.post("/v1/analyses/quantile", json=spec))
