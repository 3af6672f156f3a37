"""Run an analysis on DataFrames, with no service."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from tailcast.data.dataset import Dataset
from tailcast.data.expressions import evaluate
from tailcast.data.frames import as_dataset
from tailcast.engine import execute, prepare
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution
from tailcast.registry import get_analysis
from tailcast.results import Result
from tailcast.specs import Spec

Data = Mapping[str, pd.DataFrame | Dataset]


def _datasets(data: Data | None) -> dict[str, Dataset]:
    if data is None:
        return {}
    if not isinstance(data, Mapping) or not all(
        isinstance(table, pd.DataFrame | Dataset) for table in data.values()
    ):
        raise InputError(
            'data must map names to tables, as in {"fund": frame}, '
            '{"fund": series.to_frame("ret")} or {"fund": tailcast.read("returns.xlsx")}.'
        )
    return {name: as_dataset(table) for name, table in data.items()}


def run(
    analysis: str,
    spec: Mapping[str, Any] | Spec,
    data: Data | None = None,
    *,
    results: Mapping[str, Result] | None = None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda fraction: None,
) -> Result:
    """Run `analysis` with the spec that its HTTP route takes.

    `data` maps the dataset names in the spec's expressions to dated DataFrames. `results` maps the
    names in its `job` or `model` fields to earlier results.
    """
    chosen = get_analysis(analysis)
    parsed = chosen.spec.model_validate(spec)
    given = results or {}
    referenced = {ref: given[ref.name] for ref in parsed.references() if ref.name in given}
    prepared = prepare(chosen, parsed, _datasets(data), referenced)
    return execute(prepared, Execution(threads, progress))[0]


def series(expression: str, data: Data, *, use_release_lags: bool = False) -> pd.Series:
    """Evaluate an expression such as `log(gw.d12 / gw.price)`."""
    return evaluate(expression, _datasets(data), use_release_lags=use_release_lags)
