"""Write a store with a model or job of each analysis, and the requests that made them:
`python -m tests.service.stores.write_examples`."""

import json
import lzma
import tempfile
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from testbed.markets import simulated_market, small_spec
from testbed.service import Rehearsal, ok
from tests.service.stores.write import LAST_INSTANT, MARKET

PREDICTIVE = {
    "target": "market.r",
    "predictors": {"x": "market.x"},
    "backtest": {"start": "2019-09"},
}
NO_DRAWS = {"permutations": 0, "bootstraps": 0, "boosting": {"trees": 50}}
ECONOMY = {"mu1": 0.85, "mu2": -0.3, "sigma1": 0.65, "sigma2": 0.9, "q11": 0.93, "q22": 0.7}
MODELS = {
    "quantile": small_spec("market", benchmarks=[], backtest={"start": "2019-09"}),
    "outlook": PREDICTIVE | {"levels": [0.05], "horizons": [1, 3], "benchmarks": ["prevailing"]},
    "portfolio": {
        "holdings": {"r": "market.r", "z": "market.z / 50"},
        "weights": {"r": 0.6, "z": 0.4},
        "backtest": {"start": "2019-09"},
    },
    "regime": PREDICTIVE | {"levels": [0.05], "starts": 4},
    "predictability": PREDICTIVE | {"diagnostics": False},
    "risk_return": PREDICTIVE
    | NO_DRAWS
    | {"volatility": "0.04 * exp(0.3 * lag(market.x))", "covariance": "market.r * market.z"},
    "news": {"growth": "economy.growth", "particles": 100, "backtest": {"start": "2019Q1"}},
}
JOBS = {
    "spurious": {"observations": 100, "persistence": 0.9, "trials": 1000},
    "monotonicity": {"portfolios": ["market.r", "market.z / 100"], "bootstraps": 99},
    "asset_pricing": {"parameters": ECONOMY, "learning": False, "draws": 20},
    "encompassing": {
        "target": "market.r",
        "forecasts": {"none": {"mean": "0 * market.r"}, "year": {"mean": "lag(ma(market.r, 12))"}},
        "benchmark": "none",
    },
}

if __name__ == "__main__":
    stem = Path(__file__).with_name("examples") / version("tailcast")
    models = {name: {"analysis": name, "spec": spec} for name, spec in MODELS.items()}
    quarters = pd.period_range(end="2019Q3", periods=40, freq="Q")
    growth = (0.7 + 0.6 * simulated_market(40)["z"]).set_axis(quarters).to_frame("growth")
    with (
        tempfile.TemporaryDirectory() as folder,
        Rehearsal(Path(folder), None, LAST_INSTANT) as service,
    ):
        client = service.client
        client.upload("market", MARKET.loc[:"2019-11"])
        client.upload("economy", growth)
        for name, spec in MODELS.items():
            client.save_model(name, spec, name)
        for name, spec in JOBS.items():
            reply = client.post(
                f"/v1/analyses/{name}", json=spec, headers={"Idempotency-Key": name}
            )
            client.wait(ok(reply)["id"])
        service.cli("export", Path(folder, "kept.db"))
        Path(f"{stem}.db.xz").write_bytes(lzma.compress(Path(folder, "kept.db").read_bytes()))
    Path(f"{stem}.json").write_text(json.dumps({"models": models, "jobs": JOBS}) + "\n")
