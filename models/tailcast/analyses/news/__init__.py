"""News and uncertainty: a sequential recession filter with survey news (Song and Tang, 2017)."""

from tailcast.analyses.news.charts import charts
from tailcast.analyses.news.forecasters import methods
from tailcast.analyses.news.report import report, report_seconds
from tailcast.analyses.news.scores import squared_errors
from tailcast.analyses.news.spec import NewsSpec
from tailcast.engine.analysis import Forecasting

ANALYSIS = Forecasting(
    name="news",
    question="Is the economy in a recession, is bad news arriving, and how uncertain is growth?",
    spec=NewsSpec,
    example={
        "growth": "100 * logdiff(sample_macro.realgdp)",
        "particles": 2000,
        "backtest": {"start": "2005Q1"},
    },
    methods=methods,
    report_seconds=report_seconds,
    report=report,
    charts=charts,
    scores={"point_scores": squared_errors},
)
