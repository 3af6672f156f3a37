"""How often the shortfall test fails forecasts that are right, or too narrow by a known factor."""

import numpy as np
from scipy import stats

from tailcast.evaluation.pairing import Paired
from tailcast.evaluation.shortfall import ShortfallTest, shortfall_test
from tailcast.forecasting.measures import Output
from testbed.cases.outlook_processes import autoregression


def student_tail(level: float, degrees: float) -> tuple[float, float]:
    """The quantile and expected shortfall of Student's t."""
    quantile = stats.t.ppf(level, degrees)
    return quantile, -stats.t.pdf(quantile, degrees) * (degrees + quantile**2) / (
        degrees - 1
    ) / level


def tested(outcomes, quantiles, shortfalls, level: float, horizon: int = 1) -> ShortfallTest:
    shortfall, quantile = (
        Paired(
            output=Output(measure, level, horizon),
            forecast=np.broadcast_to(forecast, outcomes.shape),
            outcomes=outcomes,
            benchmark=np.full(len(outcomes), np.nan),
        )
        for measure, forecast in (("expected_shortfall", shortfalls), ("quantile", quantiles))
    )
    return shortfall_test(shortfall, quantile)


def trials(
    periods: int, level: float, degrees: float, narrowing: float = 1, count: int = 2000
) -> list[ShortfallTest]:
    """Returns are Student's t with a drifting mean and volatility, which the forecasts know."""
    rng, found = np.random.default_rng([periods, int(degrees)]), []
    tail = narrowing * np.array(student_tail(level, degrees))
    for _ in range(count):
        mean, drift = autoregression(rng.standard_normal((2, periods)), 0.9)
        mean, spread = 0.3 + 0.2 * mean, np.exp(0.4 * drift)
        outcomes = mean + spread * rng.standard_t(degrees, periods)
        found.append(tested(outcomes, *(mean + spread * tail[:, None]), level))
    return found


def failure_rate(tests: list[ShortfallTest]) -> float:
    """The share that are amber or red."""
    return float(np.mean([test.zone in ("amber", "red") for test in tests]))
