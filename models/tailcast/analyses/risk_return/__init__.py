"""The shape of the risk-return relation, from boosted trees (Rossi and Timmermann, 2010)."""

from tailcast.analyses.risk_return.charts import charts
from tailcast.analyses.risk_return.report import methods, report, report_seconds
from tailcast.analyses.risk_return.scores import comparisons
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="risk_return",
    question="Does the expected return rise with risk, and what are both likely to be next period?",
    spec=RiskReturnSpec,
    example={
        "target": "sample_factors.mkt_rf",
        "unit": "percent",
        "volatility": "sqrt(realized_var(100 * returns(sample_sp500.close)))",
        "predictors": {
            "default_spread": "sample_yields.baa - sample_yields.aaa",
            "yield_change": "diff(sample_yields.aaa)",
            "last_return": "sample_factors.mkt_rf",
        },
        "boosting": {"trees": 500, "learning_rate": 0.01},
        "permutations": 19,
        "bootstraps": 39,
        "group_sizes": [40],
        "horizons": [1],
        "backtest": {"start": "2017-01"},
    },
    methods=methods,
    report_seconds=report_seconds,
    report=report,
    charts=charts,
    returns={"groups": ("mean", "lower", "upper"), "fitted": ("mean", "volatility")},
    scores={"comparisons": comparisons},
)
