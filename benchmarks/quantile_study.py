"""The quantile paper's study, as the speed and validation pages use it."""

import json
from typing import Any

from benchmarks.paper_data import paper_datasets
from benchmarks.reference_data import ROOT
from tailcast.analyses.quantile import ANALYSIS
from tailcast.analyses.quantile.model import QuantileModel
from tailcast.engine import prepare
from tailcast.numerics.forecaster import Steps

PRESET = ROOT / "app" / "tailcast_app" / "presets" / "papers" / "quantile.json"


def study_spec(**changes: Any) -> dict[str, Any]:
    return json.loads(PRESET.read_text())["spec"] | changes


def planned_models(spec: dict[str, Any], data=None) -> list[tuple[QuantileModel, Steps]]:
    """Each predictor's model, with the windows that its backtest fits."""
    plan = prepare(ANALYSIS, ANALYSIS.spec.model_validate(spec), data or paper_datasets("gw")).plan
    pairs = zip(plan.methods.forecasters, plan.steps, strict=True)
    return [(model, steps) for model, steps in pairs if not model.is_benchmark]
