"""Tests of monotonicity in sorted portfolios' mean returns (Patton and Timmermann, 2010)."""

from tailcast.analyses.monotonicity.charts import charts
from tailcast.analyses.monotonicity.report import check, report
from tailcast.analyses.monotonicity.spec import MonotonicitySpec
from tailcast.engine.analysis import Study

ANALYSIS = Study(
    name="monotonicity",
    question="Do the mean returns of sorted portfolios rise from each one to the next?",
    spec=MonotonicitySpec,
    example={
        "portfolios": ["sample_factors.smb", "sample_factors.hml", "sample_factors.mkt_rf"],
        "bootstraps": 999,
    },
    check=check,
    report=report,
    charts=charts,
    returns={"means": ("mean", "std_error", "difference", "difference_std_error")},
)
