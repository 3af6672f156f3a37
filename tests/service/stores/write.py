"""Write this release's store from simulated data: `python -m tests.service.stores.write`."""

import json
import lzma
import tempfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from testbed.cases.vintages import alfred_wide, revised_vintages
from testbed.markets import simulated_market, small_spec
from testbed.service import Rehearsal, ok

MARKET = simulated_market()
UPLOADS = [MARKET.loc[:"2019-10"], MARKET.loc[["2019-11"]], MARKET.loc[["2019-11"]].assign(r=-0.12)]
FUNDS = pd.DataFrame({f"f{n}": simulated_market(seed=n)["r"] for n in (1, 2)}).loc["2015":]
FEW = {"levels": [0.025, 0.05], "horizons": [1], "backtest": {"start": "2019-07"}}
BOOKS = {
    "book": ("outlook", FEW | {"targets": "funds.*"}),
    "mix": ("portfolio", FEW | {"holdings": "funds.*", "weights": {"f1": 0.6, "f2": 0.4}}),
}
LAST_INSTANT = "2019-12-02T09:00"


def use(service):
    client = service.client
    client.upload("market", UPLOADS[0])
    client.put("/v1/datasets/market", json={"description": "Simulated", "release_lags": {"z": 1}})
    client.save_model("tails", small_spec("market", backtest={"start": "2019-01"}))
    client.save_model("states", {"target": "market.r"}, analysis="regime")
    service.set_clock(LAST_INSTANT)
    for table in UPLOADS[1:]:
        client.upload("market", table, mode="append")
        for model in ("tails", "states"):
            client.settle(model)
    client.run("spurious", {"observations": 100, "persistence": 0.9, "trials": 1000})


def send_pack(client, **definition):
    for model in BOOKS:
        client.settle(model)
    pack = ok(client.post("/v1/packs", json={"models": [*BOOKS], **definition}))["id"]
    ok(client.post(f"/v1/packs/{pack}/approval", json={"note": "Checked"}))
    return pack


def keep_a_book(client):
    """A month that is withdrawn again, and the packs from before and after."""
    first = client.upload("funds", FUNDS.loc[:"2019-10"])["vintage"]
    for model, (analysis, spec) in BOOKS.items():
        client.save_model(model, spec, analysis, schedule=None)
    client.upload("funds", FUNDS.loc[["2019-11"]], mode="append")
    mistaken = send_pack(client)
    ok(client.post(f"/v1/datasets/funds/vintages/{first}/restore"))
    send_pack(client, supersedes=mistaken)


def keep_a_history(client):
    days = [f"2019-{month}-10" for month in ("09", "10", "11")]
    vintages = revised_vintages(MARKET.loc["2019":], days)
    client.upload("revised", alfred_wide("X", {day: own["x"] for day, own in vintages.items()}))


def paths(client):
    yield from ("/v1/datasets", "/v1/models", "/v1/jobs", "/v1/packs", "/v1/events", "/v1/audit")
    for dataset in client.read("/v1/datasets"):
        yield f"/v1/datasets/{dataset['name']}/vintages"
    yield from (f"/v1/series?expr={column}" for column in ("market.r", "funds.f1", "revised.x"))
    yield "/v1/series/revisions?expr=revised.x"
    for model in client.read("/v1/models"):
        for part in ("forecast", "forecasts?kind=all", "versions"):
            yield f"/v1/models/{model['name']}/{part}"
    for pack in client.read("/v1/packs"):
        for table in ("summary", "alerts", "changes", "forecasts", "sources"):
            yield f"/v1/packs/{pack['id']}/tables/{table}"
    for job in client.read("/v1/jobs"):
        yield (result := f"/v1/jobs/{job['id']}/result")
        yield from (f"/v1/jobs/{job['id']}/tables/{name}" for name in client.read(result)["tables"])


if __name__ == "__main__":
    stem = Path(__file__).with_name(version("tailcast"))
    with (
        tempfile.TemporaryDirectory() as folder,
        Rehearsal(Path(folder), None, "2019-11-02T09:00") as service,
    ):
        use(service)
        keep_a_book(service.client)
        keep_a_history(service.client)
        service.stop_workers()
        replies = {path: service.client.read(path) for path in paths(service.client)}
        store = (service.settings["home"] / "tailcast.db").read_bytes()
    Path(f"{stem}.db.xz").write_bytes(lzma.compress(store))
    Path(f"{stem}.json.xz").write_bytes(lzma.compress(json.dumps(replies).encode()))
