"""Tell a real predictor from a persistent, data-mined one, and forecast the mean return."""

from tailcast.analyses.predictability.charts import charts
from tailcast.analyses.predictability.methods import methods
from tailcast.analyses.predictability.report import report, report_seconds
from tailcast.analyses.predictability.scores import scores
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="predictability",
    question="Is the return predictable, and is this variable the reason?",
    spec=PredictabilitySpec,
    example={
        "target": "sample_factors.mkt_rf / 100",
        "predictors": {
            "default_spread": "sample_yields.baa - sample_yields.aaa",
            "bill_rate": "sample_factors.rf",
        },
        "horizons": [1, 12],
        "trials": 1000,
        "restrictions": {"signs": {"default_spread": 1, "bill_rate": -1}},
        "backtest": {"start": "2000-01"},
    },
    methods=methods,
    report_seconds=report_seconds,
    report=report,
    charts=charts,
    scores={"scores": scores},
    warns_of_persistence=False,
)
