"""The quantile paper's study, as the speed and validation pages use it."""

import json
from typing import Any

from tailcast.analyses.quantile import ANALYSIS
from tailcast.analyses.quantile.model import QuantileModel
from tailcast.engine.running import prepare
from tailcast.forecasting.forecaster import Steps
from testbed.paper_data import paper_datasets
from testbed.reference_data import ROOT

PRESET = ROOT / "app" / "tailcast_app" / "presets" / "papers" / "quantile.json"


def study_spec(**changes: Any) -> dict[str, Any]:
    return json.loads(PRESET.read_text())["spec"] | changes


def planned_models(spec: dict[str, Any], data=None) -> list[tuple[QuantileModel, Steps]]:
    """Each predictor's model, with the windows that its backtest fits."""
    plan = prepare(ANALYSIS, ANALYSIS.spec.model_validate(spec), data or paper_datasets("gw")).plan
    return [(model, steps) for model, steps in plan.steps.items() if not model.is_benchmark]
