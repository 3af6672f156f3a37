"""The outlook against the prevailing quantile, GJR-GARCH and RiskMetrics."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binom

from benchmarks.tools.markdown import table
from benchmarks.validation.outlook import classes, design
from tailcast.analyses.outlook.comparisons import ComparisonRow
from tailcast.core.specs import Sample
from tailcast.forecasting.tracks import Track
from tailcast.presentation.wording import p_value
from testbed.cases import outlook_study as study
from testbed.cases.outlook_study import planned, scored, track_of
from testbed.paper_data import paper_datasets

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


def _tested(row: ComparisonRow) -> str:
    return f"{row.saved:+.1%} ({p_value(row.p_value)})"


def _coverage(track: Track) -> Iterator[tuple[float, int, int, int]]:
    """Each level one period ahead, with its hits and their Bonferroni-adjusted 95% band."""
    columns = [c for c, o in enumerate(track.outputs) if o.measure == "quantile" and o.horizon == 1]
    for column in columns:
        errors, level = (track.realized - track.values)[:, column], track.outputs[column].level
        band = binom.interval(1 - 0.05 / len(columns), np.isfinite(errors).sum(), level)
        yield level, int((errors < 0).sum()), *map(int, band)


def _market() -> str:
    data = paper_datasets("gw", "daily", "vixcls")
    prevailing, gjr = (
        track_of(planned(study.MARKET, data), method) for method in ("prevailing", "gjr_garch")
    )
    outlooks = {n: track_of(planned(study.MARKET | more, data)) for n, more in INPUTS.items()}
    savings = [
        ("GJR", *(f"{scored(gjr, prevailing, s).saved:.1%}" for s in SPANS.values()), *"   ")
    ]
    for name, track in outlooks.items():
        saved = (f"{scored(track, prevailing, span).saved:.1%}" for span in SPANS.values())
        savings.append((name, *saved, *(_tested(scored(track, gjr, s)) for s in SPANS.values())))
    outlook = outlooks[HEADLINE]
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
    outside = sum(not low <= hit <= high for hit, low, high in zip(hits, lows, highs, strict=True))
    bands = [("Hits", *hits), ("Band", *(f"{a}-{b}" for a, b in zip(lows, highs, strict=True)))]
    return f"""
### The US market

Goyal and Welch's excess return, 660 months from 1970-01, a rolling window of 515 months, every
method refit monthly. The daily returns are French's. The first three columns are tail tick loss
(5, 10, 90, 95%) saved against the prevailing quantile. The last three are the share of GJR's loss
saved, with two-sided Diebold-Mariano p-values. The headline is the row with daily returns alone.

{table(["Method", *SPANS, *(f"Against GJR, {span}" for span in SPANS)], savings)}

Over the whole span the headline saves {ratio:.2f} times what GJR does. Its hits lie outside their
Bonferroni-adjusted 95% band at {outside} of the {len(levels)} levels:

{table(["Level", *(f"{100 * level:g}%" for level in levels)], bands)}

The headline's other losses, as the share saved against each rival at 1, 3 and 12 months:

{table(["Loss", *(f"{rival.method}, {horizon}" for rival, horizon in cells)], others)}
"""


def report() -> str:
    return f"""
Every second series of each class was set aside before any was scored, and the method was
[developed on the rest](../analyses/outlook.md#how-it-was-chosen). The US market was not set aside,
and one rule for cash was mended after its scoring.

### Every class of asset

Each series is forecast monthly after its first five years, with daily returns where it has them.
The first six figures are pooled breach rates by level and horizon. They are bold above
1.4%, 1.8% and 2.5% for the 1% quantile, and 6.2%, 6.8% and 8% for the 5% quantile. The last four
are the median share of the prevailing quantile's tail tick loss (5, 10, 90, 95%) saved one month
ahead, bold where a rival is ahead. Daily GJR is refit yearly and run to the month's end on its own
past errors. RiskMetrics is normal, with a decay of 0.97.

The series that were set aside:

{classes.by_class(set_aside=True)}

Those that the method was developed on:

{classes.by_class(set_aside=False)}

Countries and momentum (long-short) are AQR's; industries, factors and bills French's; currencies
the ECB's; hedge funds EDHEC's, and scored from 2002 to 2009 only, so 2008 weighs heavily. Bonds and
other cash are zeros built from the Federal Reserve's yields. Smoothed series are the countries,
geared by 1.2 and averaged with a weight of 0.25 on the newest month. Sold options are puts on the
US market, priced at the VIX. Series of a class move together, so they are far fewer trials than
they look, and those set aside are not independent of the rest.

- One day ahead, with both refit every 21 days, the outlook is ahead of GJR on
  {classes.one_day(True)}, among those set aside, and on
  {classes.one_day(False)}, among the rest.
- Bills' chance of a loss over twelve months was
  {classes.bills()}.

Breach rates of forecasts from only 6 to 23 months, on five stretches of each series set aside:

{classes.young()}
{_market()}
### What each part adds

The rise in tail tick loss, 1 and 12 months ahead, when a part is taken out. These are the series
that the method was developed on.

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

### The test of expected shortfall

The share of 2,000 backtests that are amber or red, on returns with a drifting mean and volatility.
Size is for right forecasts, and its standard error is 0.5%. `power` is the figure that the table
reports, against twice as many breaches.

{design.shortfall_rates()}
"""
