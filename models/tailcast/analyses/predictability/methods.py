"""Check a request against its data, and lay out the forecasting methods."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.linear import ComponentMean, LinearMean, SignedMean
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.core.inputs import Inputs
from tailcast.data.calendars import frequency_of, label, parse_period
from tailcast.data.checks import require_variation
from tailcast.errors import InputError
from tailcast.forecasting.design import Design, build_design
from tailcast.forecasting.forecaster import Forecaster
from tailcast.forecasting.methods import Combination, Methods, Roster
from tailcast.forecasting.series import Series

COMPONENTS = "principal_components"
WINDOW_ROWS = 24
"""The fewest rows behind a forecast."""
TEST_ROWS = 30
"""The fewest rows behind the tests."""


def restricted(method: str) -> str:
    """The name of a method's Campbell-Thompson version."""
    return f"{method}_restricted"


def predictor_designs(spec: PredictabilitySpec, roster: Roster) -> dict[str, Design]:
    """Each predictor's own rows."""
    return {f.method: f.design for f in roster.forecasters if f.method in spec.predictors}


def _check_fields(spec: PredictabilitySpec) -> None:
    built_in = {COMPONENTS}
    if spec.restrictions:
        built_in |= set(map(restricted, [*spec.predictors, "equal_weight"]))
        if unknown := sorted(spec.restrictions.signs.keys() - spec.predictors.keys()):
            raise InputError(
                f"restrictions.signs names {', '.join(unknown)}, but the predictors are "
                f"{', '.join(spec.predictors)}."
            )
    if clashes := sorted(built_in & spec.predictors.keys()):
        raise InputError(f"{clashes[0]!r} is a built-in method. Give the predictor another name.")
    if spec.components > len(spec.predictors):
        raise InputError(
            f"components is {spec.components}, more than the {len(spec.predictors)} predictors."
        )
    for name, draws in ("trials", spec.trials), ("bootstraps", spec.bootstraps):
        if 0 < draws < (fewest := round(4 / spec.significance)):
            raise InputError(
                f"{name} is {draws}, too few for a test at significance {spec.significance:g}. "
                f"Use at least {fewest}, or 0 to skip them."
            )


def _check_design(spec: PredictabilitySpec, name: str, design: Design) -> None:
    longest = spec.horizons[-1]
    what = f"The regression on {name}" + (f" at horizon {longest}" if longest > 1 else "")
    design.require_rows(max(TEST_ROWS, 5 * longest), what)
    require_variation(design.series.source, design.target)
    # The predictor must vary in the fewest rows that any of its regressions has.
    require_variation(name, design.regressors[: -max(longest, 2), 0])
    predictor, target = (v - v.mean() for v in (design.regressors[:-1, 0], design.target))
    if (predictor @ target) ** 2 > (1 - 1e-10) * (predictor @ predictor) * (target @ target):
        raise InputError(
            f"{name} is next period's target itself, so its dates must be shifted. Date each "
            "value by the period in which it became known."
        )


def _check_benchmark_start(spec: PredictabilitySpec, first_fitted: pd.Period) -> None:
    start = spec.benchmark_start
    if start and parse_period(start, frequency_of(first_fitted), "start") > first_fitted:
        raise InputError(
            f"benchmark_start is {start}, but the regressions start in {label(first_fitted)}. A "
            "benchmark with less history is too easy to beat. Start it no later, or set "
            "sample.start to shorten both."
        )


def _restricted_forecasters(
    spec: PredictabilitySpec, designs: dict[str, Design]
) -> Iterator[Forecaster]:
    if spec.restrictions is None:
        return
    for name, design in designs.items():
        yield SignedMean(
            method=restricted(name),
            design=design,
            minimum_rows=WINDOW_ROWS,
            sign=spec.restrictions.signs.get(name, 0),
            floor=0.0 if spec.restrictions.nonnegative else -np.inf,
        )


def _component_forecaster(spec: PredictabilitySpec, inputs: Inputs, series: Series) -> Forecaster:
    minimum_rows = WINDOW_ROWS + 2 * (spec.components - 1)
    try:
        design = build_design(series, inputs.group("predictors"), spec.sample)
        design.require_rows(minimum_rows + 1, "The span that the predictors share")
    except InputError as error:
        raise InputError(f'{error} Or omit {COMPONENTS} with "components": 0.') from None
    return ComponentMean(
        method=COMPONENTS, design=design, minimum_rows=minimum_rows, components=spec.components
    )


def methods(spec: PredictabilitySpec, inputs: Inputs, series: Series) -> Methods:
    """A regression on each predictor, and their combinations."""
    _check_fields(spec)
    designs = {}
    for name, predictor in inputs.group("predictors").items():
        designs[name] = build_design(series, {name: predictor}, spec.sample)
        _check_design(spec, name, designs[name])

    _check_benchmark_start(spec, min(design.periods[0] for design in designs.values()))
    history = build_design(series, {}, spec.history)

    forecasters: tuple[Forecaster, ...] = tuple(
        LinearMean(method=name, design=design, minimum_rows=WINDOW_ROWS)
        for name, design in designs.items()
    )
    combinations = [Combination("equal_weight", forecasters)]
    if signed := tuple(_restricted_forecasters(spec, designs)):
        forecasters += signed
        combinations.append(Combination(restricted("equal_weight"), signed))
    if spec.components and len(designs) > 1:
        forecasters += (_component_forecaster(spec, inputs, series),)
    return Methods(forecasters, history, tuple(combinations))
