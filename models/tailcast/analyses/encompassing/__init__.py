"""Does one forecast contain all that another knows? After Giacomini and Komunjer (2005)."""

from tailcast.analyses.encompassing.charts import charts
from tailcast.analyses.encompassing.report import check, report
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.engine.analysis import Study


def _normal_forecasts(months: int) -> dict[str, object]:
    mean, deviation = (f"lag({how}(sample_factors.mkt_rf, {months}))" for how in ("ma", "sd"))
    return {
        "levels": {
            "0.05": f"{mean} - 1.645 * {deviation}",
            "0.95": f"{mean} + 1.645 * {deviation}",
        },
        "mean": mean,
    }


ANALYSIS = Study(
    name="encompassing",
    question="Does one forecast add anything to another, and how should the two be weighted?",
    spec=EncompassingSpec,
    example={
        "target": "sample_factors.mkt_rf",
        "unit": "percent",
        "forecasts": {"three_years": _normal_forecasts(36), "twenty_years": _normal_forecasts(240)},
        "benchmark": "twenty_years",
        "sample": {"start": "1970-01"},
    },
    warns_of_persistence=False,
    check=check,
    report=report,
    charts=charts,
)
