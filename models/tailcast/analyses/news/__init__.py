"""News and uncertainty: a sequential recession filter with survey news (Song and Tang, 2017)."""

from tailcast.analyses.news.forecasters import methods
from tailcast.analyses.news.report import report, work
from tailcast.analyses.news.spec import NewsSpec
from tailcast.analysis import Forecasting

ANALYSIS = Forecasting(
    name="news",
    question="Is the economy in a recession, is bad news arriving, and how uncertain is growth?",
    spec=NewsSpec,
    example={
        "growth": "100 * logdiff(sample_macro.realgdp)",
        "particles": 2000,
        "backtest": {"start": "2005Q1"},
    },
    warns_of_persistence=False,
    methods=methods,
    work=work,
    report=report,
)
