"""Load the sample data into a running service and show a forecast."""

import time

from rich.console import Console
from rich.table import Table

from tailcast.data.calendars import label, labels, periods_of
from tailcast.data.samples import SAMPLE_CREDITS, sample_datasets
from tailcast_store import datasets, jobs, model_views
from tailcast_store.database import database
from tailcast_store.schema import Job
from tailcast_store.uploads import UploadOptions, store_upload
from tailcast_workers.model_admin import ModelDefinition, save_model

MODEL = "sample_market"
DEFINITION = ModelDefinition(
    analysis="quantile",
    description="US market excess return, on sample data",
    spec={
        "target": "sample_factors.mkt_rf / 100",
        "predictors": {"dfy": "(sample_yields.baa - sample_yields.aaa) / 100"},
        "levels": [0.05, 0.25, 0.5, 0.75, 0.95],
        "backtest": {"start": "2009-01"},
    },
    schedule=None,
)


def load_samples() -> None:
    for name, table in sample_datasets().items():
        with database().read() as session:
            if datasets.latest_vintage(session, name):
                continue
        dated = table.frame.set_axis(labels(periods_of(table.frame)))
        store_upload(name, dated.to_csv(index_label="date").encode(), UploadOptions())
        with database().write() as session:
            dataset = datasets.lock(session, name)
            last = label(table.frame.index[-1])
            dataset.description = f"Sample data, ending {last}. {SAMPLE_CREDITS[name]}."
            dataset.is_sample = True


def _finished(job: Job) -> Job:
    while job.status in jobs.UNFINISHED:
        time.sleep(0.1)
        with database().read() as session:
            job = jobs.get(session, job.id)
    return job


def show_demo(address: str) -> None:
    console = Console(soft_wrap=True, markup=False, highlight=False)
    load_samples()
    model, job, _ = save_model(MODEL, DEFINITION)
    if (job := _finished(job)).status != "succeeded":
        console.print(f"The sample model's fit ended as {job.status}: {job.error}")
        return
    with database().read() as session:
        rows = model_views.current_forecast(session, session.get_one(type(model), model.id))
    quantiles = rows.pivot(index="method", columns="level", values="value")
    console.print(
        f"\nForecast of the US market's excess return for {rows['period'].iloc[0]}, from sample "
        f"data that end in {rows['origin'].iloc[0]}:"
    )
    table = Table("method", *(f"{level:.0%} quantile" for level in quantiles.columns))
    for method, values in quantiles.iterrows():
        table.add_row(str(method), *(f"{value:+.1%}" for value in values))
    console.print(table)
    for what, path in (
        ("Forecast", f"/v1/models/{MODEL}/forecast?shape=wide"),
        ("Track record", f"/v1/models/{MODEL}/track-record"),
        ("API reference", "/docs"),
    ):
        console.print(f"{what:<14}{address}{path}")
    console.print("Serving until Ctrl-C.")
