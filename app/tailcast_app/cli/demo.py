"""Load the sample data into a running service, and run every analysis on it."""

from pathlib import Path

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from tailcast.analyses import all_analyses
from tailcast.engine.analysis import Forecasting
from tailcast_app.cli.applying import Applier
from tailcast_app.cli.documents import JobEntry
from tailcast_app.cli.setups import Setup
from tailcast_store import saved_models
from tailcast_store.database import database
from tailcast_workers.operations import record_views
from tailcast_workers.operations.model_admin import ModelDefinition
from tailcast_workers.operations.samples import load_samples

FIRST_MODEL = "sample_quantile"


def _examples() -> Setup:
    """A saved model of each analysis that forecasts, and a job of each other."""
    models, jobs = {}, {}
    for analysis in all_analyses():
        spec = dict(analysis.example)
        if isinstance(analysis, Forecasting):
            models[f"sample_{analysis.name}"] = ModelDefinition(
                analysis=analysis.name, spec=spec, schedule=None, description=analysis.question
            )
        else:
            jobs[analysis.name] = JobEntry(analysis=analysis.name, spec=spec)
    return Setup.model_validate({"models": models, "jobs": jobs})


def _print_forecast(console: Console, address: str) -> None:
    with database().read() as session:
        rows = record_views.current_forecast(session, saved_models.get(session, FIRST_MODEL))
    rows = rows[rows["level"].isin([0.05, 0.1, 0.5, 0.9, 0.95])]
    console.print(
        f"\nForecast of the US market's excess return for {rows['period'].iloc[0]}, from sample "
        f"data that end in {rows['origin'].iloc[0]}:"
    )
    table = Table("quantile", *(f"{level:.0%}" for level in rows["level"].unique()))
    for method, quantiles in rows.groupby("method", sort=False):
        table.add_row(str(method), *(f"{value:+.1%}" for value in quantiles["value"]))
    console.print(table)
    for what, path in (
        ("Dashboard", "/"),
        ("This model", f"/models/{FIRST_MODEL}"),
        ("Its forecast", f"/v1/models/{FIRST_MODEL}/forecast?shape=wide"),
        ("Monthly pack", "/v1/pack"),
        ("API reference", "/docs"),
    ):
        console.print(f"{what:<14}{address}{path}")


def show_demo(address: str) -> None:
    """Prints the first forecast as soon as it exists, then runs the other examples."""
    console = Console(soft_wrap=True, markup=False, highlight=False)
    load_samples()
    applier, examples = Applier(Progress(disable=True)), _examples()
    applier.apply(Setup(models={FIRST_MODEL: examples.models[FIRST_MODEL]}), Path())
    if not applier.faults:
        _print_forecast(console, address)
    applier.apply(examples, Path())
    for name, fault in applier.faults.items():
        console.print(f"Error in {name}: {fault}")
    finished = sum(job.status == "succeeded" for job in applier.started.values())
    console.print(f"\n{finished} analyses are on the dashboard. Serving until Ctrl-C.")
