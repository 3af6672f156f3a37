"""Critical values under spurious regression and data mining (Ferson, Sarkissian and Simin)."""

from tailcast.analyses.spurious.cases import check
from tailcast.analyses.spurious.charts import charts
from tailcast.analyses.spurious.report import report
from tailcast.analyses.spurious.spec import SpuriousSpec
from tailcast.engine.analysis import Study

ANALYSIS = Study(
    name="spurious",
    question="How large a t-ratio can a useless but persistent, data-mined predictor reach?",
    spec=SpuriousSpec,
    example={
        "observations": 824,
        "persistence": [0, 0.95, 0.99],
        "searched": [1, 10],
        "observed_t": 2.5,
        "trials": 2000,
    },
    check=check,
    report=report,
    charts=charts,
)
