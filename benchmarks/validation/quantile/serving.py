"""What respacing the quantiles does to real backtests, beside sorting alone."""

import numpy as np
import pandas as pd

from benchmarks.tools.markdown import table
from tailcast.analyses.quantile.model import quantile_model
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.core.specs import Estimation, Sample
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.series import Series
from tailcast.numerics.execution import Execution
from tailcast.numerics.quantiles.regression import tick_loss
from testbed.cases.outlook_assets import assets

LEVELS = QuantileSpec.model_fields["levels"].default


def _effect(returns: pd.Series, estimation: Estimation, first: int) -> tuple[float, ...]:
    """The share of forecasts that move and the share of tick loss that this saves.

    Then how many move, and their breaches of the lowest level, as served and when only sorted.
    """
    model = quantile_model("base", Series(returns), {}, Sample(), LEVELS)
    steps = steps_for(model, estimation, np.arange(first, len(model.design)))
    raw, outcomes = model.walk(steps, Execution()).values, model.design.target[steps.rows, None]
    served, ordered = model.served(raw, steps), np.sort(raw, axis=1)
    ours, plain = (tick_loss(outcomes - each, model.levels).sum() for each in (served, ordered))
    moved = (served != ordered).any(axis=1)
    breaches = ((outcomes < each)[moved, 0].sum() for each in (served, ordered))
    return moved.mean(), 1 - ours / plain, moved.sum(), *breaches


def respacing_effects() -> str:
    months = [asset.returns for asset in assets() if asset.set_aside]
    days = [each.daily[-5000:] for each in assets() if each.set_aside and each.daily is not None]
    rows = []
    for name, series, estimation, first in (
        ("Rolling, 60 months", months, Estimation(window="rolling", size=60, refit_every=3), 60),
        ("Rolling, 120 months", months, Estimation(window="rolling", size=120, refit_every=3), 120),
        ("Expanding from 240 months", months, Estimation(refit_every=6), 240),
        ("Expanding from 1,000 days", days, Estimation(refit_every=250), 1000),
    ):
        usable = [returns for returns in series if len(returns) > first + 60]
        effects = np.array([_effect(returns, estimation, first) for returns in usable])
        moved, saved, counts, *breaches = effects.T
        rates = (f"{each.sum() / counts.sum():.1%}" for each in breaches)
        losses = (f"{share:.2%}" for share in (saved.mean(), saved.min(), saved.max()))
        rows.append([name, len(usable), f"{np.median(moved):.1%}", *losses, *rates])
    header = ["Moved, median", "Loss saved, mean", "Least", "Most", "Breached", "Sorted alone"]
    return table(["Window", "Series", *header], rows)
