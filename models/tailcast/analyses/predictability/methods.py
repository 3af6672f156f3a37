"""Check a request against its data, and lay out the forecasting methods."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailcast.analyses.predictability.forecasters import ComponentMean, SignedMean
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.data.calendars import frequency_of, label, parse_period
from tailcast.errors import InputError
from tailcast.inputs import Inputs
from tailcast.numerics.checks import require_returns, require_rows, require_unit, require_variation
from tailcast.numerics.design import Design, build_design
from tailcast.numerics.forecaster import Combination, Forecaster, Methods
from tailcast.numerics.mean_forecasts import LinearMean, PrevailingMean
from tailcast.specs import Sample

COMPONENTS = "principal_components"
WINDOW_ROWS = 24
"""The fewest rows behind a forecast."""
TEST_ROWS = 30
"""The fewest rows behind the tests."""


def restricted(method: str) -> str:
    return f"{method}_restricted"


def predictor_designs(spec: PredictabilitySpec, methods: Methods) -> dict[str, Design]:
    return {f.method: f.design for f in methods.forecasters if f.method in spec.predictors}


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
    require_rows(design, max(TEST_ROWS, 5 * longest), what)
    require_returns("target", design.target)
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


def _component_forecaster(spec: PredictabilitySpec, inputs: Inputs) -> Forecaster:
    minimum_rows = WINDOW_ROWS + 2 * (spec.components - 1)
    try:
        design = build_design(inputs.series["target"], inputs.group("predictors"), spec.sample)
        require_rows(design, minimum_rows + 1, "The span that the predictors share")
    except InputError as error:
        raise InputError(f'{error} Or omit {COMPONENTS} with "components": 0.') from None
    return ComponentMean(
        method=COMPONENTS, design=design, minimum_rows=minimum_rows, components=spec.components
    )


def methods(spec: PredictabilitySpec, inputs: Inputs) -> Methods:
    _check_fields(spec)
    target = inputs.series["target"]
    designs = {}
    for name, series in inputs.group("predictors").items():
        designs[name] = build_design(target, {name: series}, spec.sample)
        _check_design(spec, name, designs[name])
    _check_benchmark_start(spec, min(design.periods[0] for design in designs.values()))
    history = Sample(start=spec.benchmark_start or spec.sample.start, end=spec.sample.end)
    benchmark = PrevailingMean(design=build_design(target, {}, history), minimum_rows=WINDOW_ROWS)
    if spec.backtest and spec.investor:
        require_unit("target", benchmark.design.target, spec.unit, benchmark.design.frequency)

    forecasters: list[Forecaster] = [
        LinearMean(method=name, design=design, minimum_rows=WINDOW_ROWS)
        for name, design in designs.items()
    ]
    forecasters += _restricted_forecasters(spec, designs)
    if spec.components and len(designs) > 1:
        forecasters.append(_component_forecaster(spec, inputs))
    combinations = [Combination("equal_weight", tuple(designs))]
    if spec.restrictions:
        combinations.append(Combination(restricted("equal_weight"), (*map(restricted, designs),)))
    return Methods((*forecasters, benchmark), tuple(combinations))
