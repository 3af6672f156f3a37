"""The regime specs and data that the tests, benchmarks and validation share."""

import json

import pandas as pd

import tailcast
from tailcast.analyses.regime import ANALYSIS
from tailcast.analyses.regime.fitted import Fitted
from tailcast.analyses.regime.forecaster import RegimeMixture
from tailcast.data.frames import as_dataset
from tailcast.engine.running import prepare
from tailcast.forecasting.forecaster import Window
from testbed.paper_data import paper_datasets
from testbed.reference_data import ROOT

SIMULATED = {
    "target": "sim.r",
    "predictors": {"x1": "sim.x1", "x2": "sim.x2"},
    "transition": {"z": "sim.z"},
}
PLAIN = {"prior": "none"}
LIKE_STATSMODELS = {"link": "logit", "shared_intercept": False} | PLAIN


def paper_spec(name: str = "regime") -> dict:
    preset = ROOT / "app" / "tailcast_app" / "presets" / "papers" / f"{name}.json"
    return json.loads(preset.read_text())["spec"]


def paper_data(*more: str) -> dict:
    return paper_datasets("gw", "momentum", "gs10", "bogmbase", "usrec", *more)


def forecasters(spec: dict, data: dict) -> list[RegimeMixture]:
    datasets = {name: as_dataset(table) for name, table in data.items()}
    return prepare(ANALYSIS, ANALYSIS.spec.model_validate(spec), datasets).plan.roster.of_kind(
        RegimeMixture
    )


def whole_fit(forecaster: RegimeMixture) -> Fitted:
    return Fitted(forecaster, forecaster.fit(Window(0, len(forecaster.design))))


def run(frame: pd.DataFrame | tailcast.Dataset, **fields) -> tailcast.Result:
    """A job on what `simulate` gives."""
    return tailcast.run("regime", SIMULATED | fields, {"sim": frame})


def by_term(coefficients: pd.DataFrame, column: str = "estimate") -> pd.Series:
    return coefficients.set_index(["regime", "equation", "term"])[column].sort_index()
