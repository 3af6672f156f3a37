"""The methods that a spec asks for, and the refusals that need no fitting."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tailcast.analyses.outlook.methods import outlook_outputs
from tailcast.analyses.outlook.recipe import MINIMUM_ROWS
from tailcast.analyses.outlook.spec import LEVELS
from tailcast.analyses.portfolio.days import read_days
from tailcast.analyses.portfolio.distributions import design_of
from tailcast.analyses.portfolio.forecasters import Holding, Portfolio, RiskMetrics
from tailcast.analyses.portfolio.limits import require_testable
from tailcast.analyses.portfolio.model import Model
from tailcast.analyses.portfolio.spec import PortfolioSpec
from tailcast.analyses.portfolio.stresses import planned_stresses
from tailcast.core.inputs import Inputs
from tailcast.data.alignment import aligned, coverage_text, require_no_gap
from tailcast.data.calendars import from_ordinals, label, ordinals, parse_period
from tailcast.data.checks import require_variation
from tailcast.data.names import suggestion
from tailcast.data.units import Unit
from tailcast.errors import FitError, InputError
from tailcast.forecasting.design import Design
from tailcast.forecasting.holdings import Holdings, lacks_returns
from tailcast.forecasting.measures import DRAWDOWN, Output
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.series import Series, read_series
from tailcast.numerics.arrays import Floats

# No real portfolio holds so many times its capital, in one holding or on balance, or gross.
_MOST_WEIGHT, _MOST_GROSS = 20, 50


def _require_known_names(spec: PortfolioSpec, inputs: Inputs) -> None:
    named = {"proxies": list(spec.proxies), "daily": list(spec.daily)}
    named |= {f"groups.{group}": list(names) for group, names in spec.groups.items()}
    known = set(spec.mix.names)
    for field, names in named.items():
        for name in (name for name in names if name not in known):
            advice = suggestion(name, spec.mix.names)
            raise InputError(f"{field} names {name!r}, which is not a holding. {advice}")
    if spec.daily and not inputs.group("daily"):
        raise inputs.faults[f"daily.{next(iter(spec.daily))}"]


def require_shares(weights: Floats, unit: Unit) -> None:
    """Refuse rows of weights in percent or money, unless they count lots of profit and loss."""
    largest = max(np.abs(weights).max(), np.abs(weights.sum(axis=1)).max())
    gross = np.abs(weights).sum(axis=1).max()
    if (largest > _MOST_WEIGHT or gross > _MOST_GROSS) and unit != "amount":
        raise InputError(
            f"The weights reach {gross:,.6g} gross, and they must be shares of the capital, as "
            '0.25 is a quarter. Divide percent by 100, as in "weights.* / 100", and money by the '
            "capital."
        )


def _require_history(spec: PortfolioSpec, inputs: Inputs, model: Model) -> None:
    """For the holdings that are held now. One that was sold needs no data."""
    holdings, origin = model.holdings, model.latest
    for at in np.flatnonzero(model.weights_at(-1)):
        if not holdings.has_returns[at] and holdings.names[at] not in spec.proxies:
            raise lacks_returns(spec.mix, holdings.names[at], inputs.faults)
    if origin < 0:
        fields = [f"holdings.{holdings.names[at]}" for at in np.flatnonzero(model.weights_at(-1))]
        spans = coverage_text({f: inputs.series[f] for f in fields[:12] if f in inputs.series})
        raise InputError(f"The holdings have no period in common: {spans}.")
    weights = model.weights_at(origin)
    for at in np.flatnonzero(weights):
        rows = np.flatnonzero(
            holdings.launched[: origin + 1, at] & (holdings.earning[: origin + 1, at] != 0)
        )
        if np.isnan(own := holdings.own[rows, at]).any():
            require_no_gap(f"holdings.{holdings.names[at]}", own, holdings.periods[rows])
    try:
        layout = model.layout(weights, origin)
    except FitError as error:
        raise InputError(str(error)) from None
    known = np.nan_to_num(holdings.spliced[layout.first : origin + 1])
    require_variation("The portfolio", known @ weights)
    launched = [at for at in layout.columns if holdings.launched[origin, at]]
    own = holdings.own[layout.first : origin + 1, launched]
    if (~np.isnan(own)).sum() > len(launched) and not (np.nanmax(own, 0) > np.nanmin(own, 0)).any():
        raise InputError("Every holding is constant over the sample. Give their returns.")


def _require_weights_for_backtest(spec: PortfolioSpec, series: Series, holdings: Holdings) -> None:
    if spec.backtest is None:
        return
    start = parse_period(spec.backtest.start, series.frequency, "start")
    if start.ordinal <= holdings.held_from[0]:
        [first] = from_ordinals(holdings.held_from[:1], series.frequency)
        raise InputError(
            f"backtest.start is {spec.backtest.start}, but the first weights are held from the end "
            f"of {label(first)}. The earliest start is {label(first + 1)}."
        )


def _design(series: Series, model: Model, first: int) -> Design:
    periods = model.holdings.periods[first : model.latest + 1]
    return design_of(series, periods, aligned(series.returns, periods))


def _benchmark_design(series: Series, model: Model, first: int) -> Design:
    """Until most of it was launched the portfolio earned little, which says nothing of its risk."""
    design = _design(replace(series, holdings=model.holdings.pro_forma()), model, first)
    stop = model.histories.invested_at + 1 - first
    return replace(design, fresh_start=(stop - MINIMUM_ROWS, stop))


def _idle(spec: PortfolioSpec, model: Model) -> frozenset[str]:
    """The fields of the holdings that are not held."""
    weights = zip(model.holdings.names, model.weights_at(model.latest), strict=True)
    return frozenset(f"{of}.{name}" for name, w in weights if not w for of in ("holdings", "daily"))


def _holdings(
    spec: PortfolioSpec, inputs: Inputs, model: Model, idle: frozenset[str]
) -> Iterator[Methods]:
    """Those that can be forecast. They wait for the portfolio, and their faults are not its."""
    holdings, outputs = model.holdings, outlook_outputs(spec.levels, spec.horizons)
    periods, layout = holdings.periods, model.held_layout(model.latest)
    # The unit of those that are ever held was settled together.
    settled = spec.model_copy(update={"unit": model.unit})
    is_weighted = np.count_nonzero(holdings.weights, axis=0)
    for column, name in enumerate(holdings.names):
        rows = np.flatnonzero(~np.isnan(holdings.own[: model.latest + 1, column]))
        if not len(rows):
            continue
        last, start = int(rows[-1]), int(model.histories.starts[rows[-1], column])
        first = model.past_of(column, layout if last == model.latest else None, last).first
        with suppress(InputError):
            series = read_series(settled if is_weighted[column] else spec, name, inputs.series)
            series.verdict.require(name, relied_on=spec.compounds)
            if first == start:
                require_variation(name, holdings.own[start : last + 1, column])
            if last + 1 - first < MINIMUM_ROWS or series.unit != model.unit:
                continue
            kept = np.searchsorted(ordinals(series.calendar), periods[last].ordinal, side="right")
            series = replace(series, returns=series.returns.iloc[:kept], idle=idle)
            designs = {
                at: design_of(series, periods[at : last + 1], holdings.own[at : last + 1, column])
                for at in {first, start}
            }
            method = Holding(
                model=model, offset=first, column=column, design=designs[first], outputs=outputs
            )
            yield Methods((method,), designs[start], needs_benchmarks=False)


def build_methods(spec: PortfolioSpec, inputs: Inputs, series: Series) -> Methods:
    """The portfolio's outlook and RiskMetrics, with the outlook of each holding."""
    holdings = series.holdings
    assert holdings is not None
    _require_known_names(spec, inputs)
    require_shares(holdings.weights, series.unit)
    _require_weights_for_backtest(spec, series, holdings)
    model = Model(
        holdings,
        read_days(holdings, inputs.group("daily")),
        series.unit,
        horizons=tuple(sorted({1, *spec.horizons})),
        # With the usual ones, so that asking for fewer levels does not loosen the bound.
        levels=tuple(sorted({*spec.loss_levels, *(level for level in LEVELS if level <= 0.5)})),
        size=spec.estimation.size,
        seed=spec.seed,
    )
    _require_history(spec, inputs, model)
    weights = model.weights_at(model.latest)
    require_testable(spec, planned_stresses(spec, inputs, model, weights), model)

    series = replace(series, idle=_idle(spec, model))
    plain = outlook_outputs(spec.levels, spec.horizons)
    falls = [Output(DRAWDOWN, a, h) for h in spec.horizons if h > 1 for a in spec.loss_levels]
    outputs = tuple(sorted([*plain, *falls], key=lambda output: output.horizon))
    begins = int(np.searchsorted(ordinals(holdings.periods), series.calendar[0].ordinal))
    layout = model.layout(weights, model.latest)
    first = min(begins, layout.first)
    design = _design(series, model, first)
    riskmetrics = RiskMetrics(model=model, offset=first, design=design, outputs=plain)
    return Methods(
        (Portfolio(model=model, offset=first, design=design, outputs=outputs),),
        _benchmark_design(series, model, min(begins, model.latest)),
        rivals=(riskmetrics,) if riskmetrics.method in spec.benchmarks else (),
        needs_benchmarks=False,
        parts=tuple(_holdings(spec, inputs, model, series.idle)),
    )
