"""`tailcast apply` and `tailcast run`."""

import os
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from tailcast_app.cli.startup import open_store_as_user
from tailcast_app.presets import PRESETS

if TYPE_CHECKING:
    from rich.progress import Progress

    from tailcast import Dataset

commands = typer.Typer()


def progress_bars() -> "Progress":
    """On standard error, and only if that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)


@commands.command()
def apply(
    file: Annotated[str, typer.Argument(help=f"A TOML file, or {' or '.join(PRESETS)}.")],
) -> None:
    """Set up datasets, sources, models and jobs from one file. Applying it again adds nothing."""
    from tailcast_app.cli.applying import Applier
    from tailcast_app.cli.documents import read_document
    from tailcast_app.cli.setups import Setup
    from tailcast_workers.runtime.background import configured_workers

    path = PRESETS[file] if file in PRESETS and not Path(file).is_file() else Path(file)
    if not path.exists():
        sys.exit(f"Error: There is no file {file}. The presets are {' and '.join(PRESETS)}.")
    setup = Setup.model_validate(read_document(path))
    # The workers that this command starts would log across its progress bars.
    os.environ.setdefault("TAILCAST_LOG_LEVEL", "error")
    open_store_as_user()
    workers = configured_workers()
    workers.start()
    try:
        with progress_bars() as progress:
            applier = Applier(progress, workers.dispatch)
            applier.apply(setup, path.parent)
    finally:
        workers.stop()
    for label, job in applier.started.items():
        print(f"{label}: {job.status}, {job.id}")
    if applier.faults:
        sys.exit("\n".join(f"Error in {label}: {fault}" for label, fault in applier.faults.items()))


def _read_data(options: list[str], needed: set[str], **how: Any) -> dict[str, "Dataset"]:
    import tailcast
    from tailcast.data.frames import DataWarning
    from tailcast.data.samples import SAMPLE_CREDITS

    data = dict(tailcast.sample_datasets()) if needed & SAMPLE_CREDITS.keys() else {}
    for option in options:
        name, _, location = option.partition("=")
        if not location:
            raise typer.BadParameter(f"write {option!r} as NAME=FILE", param_hint="--data")
        file, _, table = (location, "", "") if Path(location).exists() else location.partition("#")
        with warnings.catch_warnings(record=True, action="always", category=DataWarning) as caught:
            data[name] = tailcast.read(file, table=table or None, **how)
        for warning in caught or []:
            print(f"Warning in {name}: {warning.message}", file=sys.stderr)
    for name in sorted(needed - data.keys()):
        raise tailcast.InputError(f"There is no dataset {name!r}. Give it as --data {name}=FILE.")
    return data


@commands.command()
def run(
    spec: Annotated[Path, typer.Argument(help="A JSON or TOML file with analysis and spec.")],
    data: Annotated[
        list[str] | None, typer.Option(metavar="NAME=FILE[#TABLE]", help="Repeat for each dataset.")
    ] = None,
    date_format: Annotated[str | None, typer.Option(help="Such as %d/%m/%Y.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="The mark.")] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Accept doubtful values.")] = False,
    analysis: Annotated[
        str | None, typer.Option(help="For a file that holds just the spec.")
    ] = None,
    table: Annotated[str | None, typer.Option(help="Print this table as CSV.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write every table as CSV to this folder.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    threads: Annotated[int, typer.Option(min=1, envvar="TAILCAST_THREADS")] = 1,
) -> None:
    """Run one analysis on files, with no server, and print its findings."""
    import tailcast
    from tailcast.analyses import get_analysis
    from tailcast.core.inputs import datasets_used
    from tailcast.presentation.table_text import arrow_table, csv_parts
    from tailcast_app.cli.documents import JobEntry, read_document

    document = read_document(spec)
    if not analysis and not (isinstance(document, dict) and "analysis" in document):
        raise tailcast.InputError(
            f'{spec} names no analysis. Write {{"analysis": "outlook", "spec": {{...}}}}, or give '
            "--analysis for a file that holds just the spec."
        )
    entry = JobEntry.model_validate(
        {"analysis": analysis, "spec": document} if analysis else document
    )
    parsed = get_analysis(entry.analysis).spec.model_validate(entry.spec)
    datasets = _read_data(
        data or [], datasets_used(parsed), date_format=date_format, decimal=decimal, confirm=confirm
    )
    with progress_bars() as bars:
        task = bars.add_task(entry.analysis, total=1)
        result = tailcast.run(
            entry.analysis,
            parsed,
            datasets,
            threads=threads,
            progress=lambda done: bars.update(task, completed=done),
        )
    if out:
        out.mkdir(parents=True, exist_ok=True)
        for name, rows in result.tables.items():
            (out / f"{name}.csv").write_bytes(b"".join(csv_parts([arrow_table(rows)])))
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
        report.write_text(tailcast.report(result), encoding="utf-8")
    print(result, file=sys.stderr if table else sys.stdout)
    if table:
        if table not in result.tables:
            raise tailcast.InputError(f"There is no table {table!r}; the list is above.")
        sys.stdout.buffer.writelines(csv_parts([arrow_table(result[table])]))
