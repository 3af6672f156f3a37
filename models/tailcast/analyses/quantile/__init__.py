"""Dynamic quantile forecasts of returns, after Cenesizoglu and Timmermann (2007)."""

from tailcast.analyses.quantile.charts import charts
from tailcast.analyses.quantile.methods import build_methods, report_rows, report_seconds
from tailcast.analyses.quantile.report import build_report
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="quantile",
    question="How bad or good could next period's return be, and which predictors say so?",
    spec=QuantileSpec,
    example={
        "target": "sample_factors.mkt_rf / 100",
        "predictors": {
            "default_spread": "(sample_yields.baa - sample_yields.aaa) / 100",
            "yield_change": "diff(sample_yields.aaa) / 100",
        },
        "backtest": {"start": "2016-01"},
    },
    methods=build_methods,
    report_seconds=report_seconds,
    report_rows=report_rows,
    report=build_report,
    charts=charts,
    returns={
        "scenarios": ("value",),
        "fitted": ("value", "raw_value", "realized"),
        "moments": ("median", "interquartile_range"),
    },
)
