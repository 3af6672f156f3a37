"""Write this release's store from simulated data: `python -m tests.service.stores.write`."""

import json
import lzma
import tempfile
from importlib.metadata import version
from pathlib import Path

from testbed.markets import simulated_market, small_spec
from testbed.service import Rehearsal

MARKET = simulated_market()
LAST_INSTANT = "2019-12-02T09:00"


def use(service):
    client = service.client
    client.upload("market", MARKET.loc[:"2019-10"])
    client.put("/v1/datasets/market", json={"description": "Simulated", "release_lags": {"z": 1}})
    client.save_model("tails", small_spec("market", backtest={"start": "2019-01"}))
    client.save_model("states", {"target": "market.r"}, analysis="regime")
    service.set_clock(LAST_INSTANT)
    for table in (MARKET.loc[["2019-11"]], MARKET.loc[["2019-11"]].assign(r=-0.12)):
        client.upload("market", table, mode="append")
        for model in ("tails", "states"):
            client.settle(model)
    client.run("spurious", {"observations": 100, "persistence": 0.9, "trials": 1000})


def paths(client):
    yield from ("/v1/datasets", "/v1/datasets/market/vintages", "/v1/series?expr=market.r")
    yield from ("/v1/models", "/v1/jobs")
    for model in ("tails", "states"):
        yield from (f"/v1/models/{model}/{part}" for part in ("forecast", "forecasts?kind=all"))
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
        service.stop_workers()
        replies = {path: service.client.read(path) for path in paths(service.client)}
        store = (service.settings["home"] / "tailcast.db").read_bytes()
    Path(f"{stem}.db.xz").write_bytes(lzma.compress(store))
    Path(f"{stem}.json.xz").write_bytes(lzma.compress(json.dumps(replies).encode()))
