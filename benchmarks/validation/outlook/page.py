"""The outlook against the prevailing quantile and arch's GJR-GARCH, from 1970 on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import binom

from benchmarks.tools.markdown import table
from benchmarks.validation.outlook import design
from tailcast.analyses.outlook.comparisons import ComparisonRow
from tailcast.core.specs import Sample
from tailcast.forecasting.tracks import Track
from tailcast.presentation.wording import p_value
from testbed.cases import outlook_study as study
from testbed.cases.outlook_study import planned, scored, track_of
from testbed.paper_data import paper_datasets

TITLE = "Outlook"

SPANS = {
    "1970-2024": Sample(),
    "1970-2005": Sample(end="2005-12"),
    "2006-2024": Sample(start="2006-01"),
}
HEADLINE = "With daily returns"
INPUTS = {
    "Monthly returns alone": {},
    HEADLINE: study.DAILY,
    "With daily returns and 11 predictors": study.DAILY | study.PREDICTORS,
    "With those and the VIX from 1990": study.DAILY | study.PREDICTORS | study.IMPLIED,
}
EVERY_CHECKED = 10


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _tested(row: ComparisonRow) -> str:
    return f"{row.saved:+.1%} ({p_value(row.p_value)})"


def _coverage(track: Track) -> Iterator[tuple[float, int, int, int]]:
    """Each level one period ahead, with its hits and their Bonferroni-adjusted 95% band."""
    columns = [c for c, o in enumerate(track.outputs) if o.measure == "quantile" and o.horizon == 1]
    for column in columns:
        errors, level = (track.realized - track.values)[:, column], track.outputs[column].level
        band = binom.interval(1 - 0.05 / len(columns), np.isfinite(errors).sum(), level)
        yield level, int((errors < 0).sum()), *map(int, band)


def _is_covered(track: Track) -> bool:
    return all(low <= hits <= high for _, hits, low, high in _coverage(track))


def _market() -> str:
    data = paper_datasets("gw", "daily", "vixcls")
    prevailing, gjr = (
        track_of(planned(study.MARKET, data), method) for method in ("prevailing", "gjr_garch")
    )
    outlooks = {n: track_of(planned(study.MARKET | more, data)) for n, more in INPUTS.items()}
    savings = [
        ("arch GJR", *(f"{scored(gjr, prevailing, s).saved:.1%}" for s in SPANS.values()), *"   ")
    ]
    for name, track in outlooks.items():
        saved = (f"{scored(track, prevailing, span).saved:.1%}" for span in SPANS.values())
        savings.append((name, *saved, *(_tested(scored(track, gjr, s)) for s in SPANS.values())))
    outlook = outlooks[HEADLINE]
    ahead = all(scored(outlook, gjr, span).saved > 0 for span in SPANS.values())
    ratio = scored(outlook, prevailing).saved / scored(gjr, prevailing).saved
    losses = {
        "Tail tick": ("tail_tick", None),
        "Tick, all 11 levels": ("mean_tick", None),
        **{f"Tick at {level:.0%}": ("tick", level) for level in (0.01, 0.05, 0.5, 0.95, 0.99)},
        "Fissler-Ziegel at 2.5%": ("fissler_ziegel", 0.025),
        "Fissler-Ziegel at 5%": ("fissler_ziegel", 0.05),
        "Squared error of the mean": ("squared_error", None),
        "Brier score of a loss": ("brier", None),
    }
    cells = [(rival, horizon) for rival in (gjr, prevailing) for horizon in (1, 3, 12)]
    others = [
        (name, *(_tested(scored(outlook, rival, key=(horizon, *key))) for rival, horizon in cells))
        for name, key in losses.items()
    ]
    levels, hits, lows, highs = zip(*_coverage(outlook), strict=True)
    bands = [("Hits", *hits), ("Band", *(f"{a}-{b}" for a, b in zip(lows, highs, strict=True)))]
    return f"""
### The US market

Goyal and Welch's excess return, 660 months from 1970-01, a rolling window of 515 months, every
method refit monthly. The daily returns are French's. The first three columns are tail tick loss
(5, 10, 90, 95%) saved against the prevailing quantile. The last three are the share of GJR's loss
saved, with two-sided Diebold-Mariano p-values. The row with daily returns alone was named the
headline before scoring.

{table(["Method", *SPANS, *(f"Against GJR, {span}" for span in SPANS)], savings)}

- Ahead of GJR in both subperiods: {_verdict(ahead)}.
- 1.3 times GJR's saving: {_verdict(ratio >= 1.3)}, at {ratio:.2f} times.
- Coverage within Bonferroni-adjusted bands at every level: {_verdict(_is_covered(outlook))}.

{table(["Level", *(f"{100 * level:g}%" for level in levels)], bands)}

The headline's other losses, as the share saved against each rival at 1, 3 and 12 months:

{table(["Loss", *(f"{rival.method}, {horizon}" for rival, horizon in cells)], others)}
"""


class _Portfolio(NamedTuple):
    outlook: Track
    held: Track
    """The outlook refit every 12 months, as `gjr` is."""
    prevailing: Track
    gjr: Track


def _portfolio(returns: pd.Series) -> _Portfolio:
    monthly, data = _portfolio_spec(returns), study.as_data(returns)
    yearly = planned(monthly | {"estimation": study.WINDOW | {"refit_every": 12}}, data)
    plan = planned(monthly, data)
    return _Portfolio(
        track_of(plan),
        track_of(yearly),
        track_of(plan, "prevailing"),
        track_of(yearly, "gjr_garch"),
    )


def _portfolio_spec(returns: pd.Series) -> dict:
    start = max(pd.Period("1970-01"), returns.index[24])
    return {"target": "target.x", **study.LATER, "horizons": [1], "backtest": {"start": str(start)}}


def _group(name: str, members: list[_Portfolio]) -> tuple[object, ...]:
    rows = [scored(one.outlook, one.gjr) for one in members]
    return (
        name,
        len(members),
        f"{np.median([scored(one.outlook, one.prevailing).saved for one in members]):.1%}",
        f"{np.median([scored(one.gjr, one.prevailing).saved for one in members]):.1%}",
        sum(row.saved > 0 for row in rows),
        sum(scored(one.held, one.gjr).saved > 0 for one in members),
        sum(row.p_value < 0.05 and row.saved > 0 for row in rows),
        sum(row.p_value < 0.05 and row.saved < 0 for row in rows),
        *(
            sum(_is_covered(getattr(one, method)) for one in members)
            for method in ("outlook", "gjr")
        ),
    )


def _portfolios() -> str:
    series = study.portfolios()
    found = {name: _portfolio(returns) for name, returns in series.items()}
    every = list(found.values())
    groups = {"Momentum deciles": every[:10], "Industries": every[10:], "All": every}
    header = [
        *("Portfolios", "Number", "Outlook's median saving", "GJR's", "Ahead of GJR"),
        *("Ahead, both refit yearly", "Ahead, p < 0.05", "Behind, p < 0.05"),
        *("Covered at all 11 levels", "GJR covered"),
    ]
    against = {name: scored(one.outlook, one.gjr) for name, one in found.items()}
    behind = [f"{name} {_tested(row)}" for name, row in against.items() if row.saved <= 0]
    share, checks = 1 - len(behind) / len(found), []
    for name in list(series)[EVERY_CHECKED // 2 :: EVERY_CHECKED]:
        monthly = track_of(
            planned(_portfolio_spec(series[name]), study.as_data(series[name])), "gjr_garch"
        )
        checks.append((name, _tested(against[name]), _tested(scored(found[name].outlook, monthly))))
    return f"""
### 59 portfolios, from monthly returns alone

French's equal-weighted momentum deciles and value-weighted industries, less the bill rate, scored
in the same way. To keep this run short, arch's GJR is refit every 12 months here, which flatters \
the
outlook: a narrow lead can vanish against monthly refits, as the second table shows.

{table(header, (_group(name, members) for name, members in groups.items()))}

Ahead of yearly GJR on at least 80%: {_verdict(share >= 0.8)}, at {share:.0%}. Behind it on:
{", ".join(behind) or "none"}. The portfolios move together, so these are far fewer than 59
independent trials. Every tenth, also against GJR refit monthly:

{table(["Portfolio", "Against GJR refit yearly", "Against GJR refit monthly"], checks)}
"""


def report() -> str:
    return f"""
The design was fixed on simulations and on returns before 1970, and committed before it was scored
on later ones. Earlier prototypes had been scored on the US market, so that test is
[not wholly blind](analyses/outlook.md#how-it-was-chosen).
{_market()}{_portfolios()}
### What each part adds, before 1970

Tail tick loss saved by a variant against the outlook itself, so a negative figure speaks for the
design. These are the data that it was chosen on. The two added methods are refit yearly.

{design.ablations()}

### Simulations

{design.SERIES} fresh series of {design.MONTHS} months each, scored after the first 120, with 95%
Monte Carlo intervals. The share of outcomes below each quantile, in percent:

{design.calibration()}

What an optional input adds:

{design.inputs()}

The 5% Diebold-Mariano test on tick loss at the 5% level, with overlapping normal returns. Size is
for two forecasts with equal, persistent errors; power is against one that is also 30% too narrow.
The last column is how often the test declares that narrow forecast the better one. A row of zeros
has too few separate breaches for any verdict.

{design.rejection_rates()}
"""
