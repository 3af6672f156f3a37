"""Markov switching regressions with time-varying transitions (Kim, Roh, Min and Byun, 2014)."""

from tailcast.analyses.regime.charts import charts
from tailcast.analyses.regime.methods import methods, report_seconds
from tailcast.analyses.regime.report import report
from tailcast.analyses.regime.spec import RegimeSpec
from tailcast.analyses.regime.trading import mean_scores, trading
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="regime",
    question="Is the market in a calm or a volatile regime, and what does that mean for returns?",
    spec=RegimeSpec,
    example={
        "target": "sample_factors.mkt_rf / 100",
        "predictors": {"credit": "detrend(sample_yields.baa - sample_yields.aaa, 12)"},
        "transition": {"credit": "detrend(sample_yields.baa - sample_yields.aaa, 12)"},
        "sample": {"start": "1965-01"},
        "backtest": {"start": "2017-01"},
    },
    methods=methods,
    report_seconds=report_seconds,
    report=report,
    charts=charts,
    returns={
        "regimes": ("mean", "volatility"),
        "expected": ("mean", "volatility", "realized"),
        "moments": ("mean", "std_dev"),
        "cycle": ("expected", "realized"),
        "trading": ("mean", "volatility", "gain"),
    },
    scores={"mean_scores": mean_scores, "trading": trading},
    # A spread is set beside its legs.
    sees_whole_book=True,
)
