"""Every constant of the portfolio's design.

They were chosen on simulations, and on the markets that `testbed/cases/portfolio_markets.py` does
not set aside. A change that is guided by the others turns their record into an in-sample one.
"""

from typing import NamedTuple


class Recipe(NamedTuple):
    """Lengths are in months unless their name says days."""

    mature: float = 120
    """A holding with so much history is forecast from that alone."""
    minor: float = 0.1
    """A holding with less than this of the average one's risk tells nothing of the others."""
    cash_volatility: float = 0.01
    """Yearly. A holding that is calmer, and hardly ever loses, is cash."""
    present: float = 0.25
    """Periods count in full once holdings with this share of the risk have returns."""

    half_lives: tuple[float, ...] = (12, 36, 600)
    """Covariances are a mean of those that fade at these rates, the quickest first."""
    learning_rate: float = 0.3
    """How far that mean follows each rate's likelihood; below 1, since crashes come in runs."""
    half_life_days: float = 60
    summed_days: int = 3
    """Markets that close at different hours move together only over several days."""
    days_share: float = 0.5
    """Of the correlations, where holdings have daily returns."""
    volatility_tilt: float = 0.75
    """How far a holding's volatility in the shares goes from its past one to its outlook's,
    if the covariances are thought to change."""

    own_mean_share: float = 0.5
    """How much of a holding's own expected return, which is so uncertain, is credited to it."""

    parts_share: float = 0.5
    """How far the portfolio's volatility goes from its own outlook's to that of its parts."""

    steady_degrees: tuple[float, ...] = (4, 5, 7, 10, 20, 100)
    skews: tuple[float, ...] = (1.25,)
    unsteady: tuple[tuple[float, float], ...] = ((0.5, 6), (0.75, 3), (0.8, 12))
    """The rivals of a constant variance: the share that follows recent returns, and its half-life.
    Each kind of variance and tail starts with the same odds, so steadiness starts at an eighth."""
    suspect_sharpe_ratios: tuple[float, float] = (0.25, 0.5)
    """Monthly. Between these, a holding's steadiness comes to count for nothing."""
