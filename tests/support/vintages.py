"""Each analysis's example, with the sample data published again and again."""

import pandas as pd

import tailcast
from tailcast.analyses import all_analyses, get_analysis
from tailcast.core.inputs import datasets_used
from tailcast.engine.analysis import Forecasting
from testbed.cases.vintages import revised_vintages

FORECASTING = [analysis.name for analysis in all_analyses() if isinstance(analysis, Forecasting)]


def example_vintages(name):
    """The spec, each dataset's vintages, and their days. The third period's never came."""
    analysis = get_analysis(name)
    start = pd.Period(analysis.example["backtest"]["start"])
    days = [str((start + ahead).start_time.date().replace(day=10)) for ahead in (0, 1, 3, 4)]
    histories = {
        dataset: revised_vintages(tailcast.sample_datasets()[dataset].frame, days, size=0.002)
        for dataset in datasets_used(analysis.spec.model_validate(analysis.example))
    }
    return dict(analysis.example), histories, days
