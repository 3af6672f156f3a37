"""The risk of a portfolio: its distribution, who contributes it, stress tests and limits."""

from tailcast.analyses.outlook.comparisons import comparisons
from tailcast.analyses.portfolio.charts import charts, series_charts
from tailcast.analyses.portfolio.limits import breached_limits
from tailcast.analyses.portfolio.methods import build_methods
from tailcast.analyses.portfolio.report import build_report, drawdown_scores, report_seconds
from tailcast.analyses.portfolio.spec import PortfolioSpec
from tailcast.analyses.portfolio.what_if import rebalance, suppose
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="portfolio",
    question="What can this portfolio lose, and who contributes the risk?",
    spec=PortfolioSpec,
    example={
        "holdings": {
            "market": "sample_factors.mkt_rf / 100",
            "size": "sample_factors.smb / 100",
            "value": "sample_factors.hml / 100",
            "sp500": 'returns(monthly(sample_sp500.close, "last"))',
        },
        "weights": {"market": 0.4, "sp500": 0.3, "value": 0.3, "size": -0.1},
        "proxies": {"sp500": "sample_factors.mkt_rf / 100"},
        "groups": {"equity": ["market", "sp500"], "styles": ["size", "value"]},
        "stresses": {"crash": {"shocks": {"market": -0.2}}},
        "limits": [{"measure": "expected_shortfall", "level": 0.025, "floor": -0.12}],
        "sample": {"start": "1963-07", "end": "2018-11"},
        "backtest": {"start": "2017-07"},
    },
    methods=build_methods,
    report_seconds=report_seconds,
    report=build_report,
    charts=charts,
    returns={
        "contributions": ("contribution", "standalone"),
        "group_contributions": ("contribution", "standalone"),
        "stresses": ("return", "contribution"),
        "limits": ("floor", "ceiling", "value"),
        "risk_history": ("contribution",),
    },
    scores={"comparisons": comparisons, "drawdown_scores": drawdown_scores},
    series_charts=series_charts,
    suppose=suppose,
    rebalance=rebalance,
    breached_limits=breached_limits,
    warns_of_persistence=False,
)
