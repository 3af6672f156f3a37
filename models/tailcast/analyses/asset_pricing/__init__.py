"""Epstein-Zin asset prices with news and learning (Song and Tang, 2017, section 4)."""

from tailcast.analyses.asset_pricing.cases import check
from tailcast.analyses.asset_pricing.charts import charts
from tailcast.analyses.asset_pricing.report import report
from tailcast.analyses.asset_pricing.spec import AssetPricingSpec
from tailcast.engine.analysis import Study

ANALYSIS = Study(
    name="asset_pricing",
    question="What do news and learning about recessions do to interest rates and equity premia?",
    spec=AssetPricingSpec,
    example={
        "parameters": {
            "mu1": 0.85,
            "mu2": -0.3,
            "sigma1": 0.65,
            "sigma2": 0.9,
            "q11": 0.93,
            "q22": 0.7,
            "chi": 0.8,
        },
        "grid": 32,
        "cycles": 150,
        "draws": 200,
    },
    check=check,
    report=report,
    charts=charts,
)
