"""Size, power and coverage of the encompassing analysis's tests, by simulation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize

from tailcast.analyses.encompassing import confidence_set
from tailcast.analyses.encompassing.contests import Pair, output_at
from tailcast.analyses.encompassing.encompass import encompass
from tailcast.analyses.encompassing.report import compare_losses
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.losses import loss_of
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import random_stream
from testbed.cases.forecast_contests import (
    HISTORY,
    PERIODS,
    World,
    autoregression,
    garch_world,
    overlapping_world,
    unpredictable_world,
)

Rivals = Callable[[World], tuple[Floats, Floats]]


class Process(NamedTuple):
    name: str
    rivals: Rivals
    """The candidate's and the benchmark's forecasts."""
    weights: tuple[float, float] | None = None
    """The best combination's, where they are known."""
    world: Callable[[np.random.Generator, float, int], World] = garch_world

    def simulate(self, level: float | None, trials: int, seed: int = 0) -> World:
        return self.world(random_stream(seed, self.name, str(level or -1.0)), level, trials)


class Measured(NamedTuple):
    """Rejection rates of 5% tests. The textbook's power is at its true 5% critical value."""

    size: float = np.nan
    textbook_size: float = np.nan
    power: float = np.nan
    textbook_power: float = np.nan


def _noisy(world: World) -> tuple[Floats, Floats]:
    return world.truth, world.truth + world.noise(0.5)


def _halves(world: World) -> tuple[Floats, Floats]:
    noise = world.noise(0.5)
    return world.truth + noise, world.truth - noise


def _useless(world: World) -> tuple[Floats, Floats]:
    return world.truth + world.noise(0.97), world.truth


def _useless_beside_prevailing(world: World) -> tuple[Floats, Floats]:
    return world.prevailing() + world.noise(0.97), world.prevailing()


def _nested(world: World) -> tuple[Floats, Floats]:
    predictor = autoregression(world.rng, 0.97, *world.returns.shape)
    return world.regression(predictor), world.prevailing()


ENCOMPASSING = (
    Process("Right against right plus noise", _noisy, (1, 0)),
    Process("Right against prevailing", lambda w: (w.truth, w.prevailing()), (1, 0)),
    Process("Smoothed against right", lambda w: (w.smoothed(), w.truth), (0, 1)),
    Process("Useless against right and fixed", _useless, (0, 1), unpredictable_world),
    Process("Useless against prevailing", _useless_beside_prevailing, (0, 1), unpredictable_world),
    Process("Equal halves", _halves, (0.5, 0.5)),
    Process("Right against noisy, horizon 3", _noisy, (1, 0), overlapping_world(3)),
    Process("Right against noisy, horizon 12", _noisy, (1, 0), overlapping_world(12)),
)
NESTED = Process("Useless regression against prevailing", _nested, (0, 1), unpredictable_world)


def _draws(trials: int, count: int = 1999) -> Iterator[Draws]:
    """Fresh every hundred trials, so that no one set of draws biases a rate."""
    for first in range(0, trials, 100):
        yield from [Draws(first, count)] * min(100, trials - first)


def measured(null: Floats | None, alternative: Floats | None) -> Measured:
    """From trials by (default, textbook) p-values. A missing p-value does not reject."""
    if null is None:
        return Measured()
    null = np.nan_to_num(null, nan=1.0)
    sizes = (null <= 0.05).mean(axis=0)
    if alternative is None:
        return Measured(*sizes)
    corrected = alternative[:, 1] <= np.quantile(null[:, 1], 0.05)
    return Measured(*sizes, (alternative[:, 0] <= 0.05).mean(), corrected.mean())


def _spec(**fields: object) -> EncompassingSpec:
    return EncompassingSpec.model_validate({"job": "simulated", **fields})


def encompassing_rates(
    process: Process, level: float | None, trials: int, seed: int = 0, **fields: object
) -> tuple[Measured, Floats]:
    """Size is that of the test whose null holds, and power that of the other.

    Also the coverage of the two weights' 95% intervals.
    """
    world, spec = process.simulate(level, trials, seed), _spec(**fields)
    p_values, covered = [], []
    for pair, draws in zip(world.pairs(*process.rivals(world)), _draws(trials), strict=True):
        row, weights = encompass("candidate", pair, spec, draws, process is NESTED)
        ours = row.candidate_encompasses_p, row.benchmark_encompasses_p
        papers = row.gmm_candidate_encompasses_p, row.gmm_benchmark_encompasses_p
        p_values.append([ours, ours if level is None else papers])
        truths = zip(weights[-2:], process.weights, strict=True)
        covered.append([weight.lower <= truth <= weight.upper for weight, truth in truths])
    by_test = np.array(p_values, dtype=float).transpose(2, 0, 1)
    null, alternative = {(1, 0): by_test, (0, 1): by_test[::-1]}.get(process.weights, (None, None))
    return measured(null, alternative), np.mean(covered, axis=0)


def clark_west_power(trials: int, seed: int = 0) -> tuple[float, float]:
    """Its power, plain and size-corrected, when the regression's predictor is the true mean."""
    quiet = NESTED.simulate(None, trials, seed)
    world = garch_world(random_stream(seed, "clark_west"), None, trials)
    spec, draws = _spec(), Draws(0, 199)
    null, alternative = (
        np.array([encompass("c", p, spec, draws, True)[0].benchmark_encompasses_p for p in pairs])
        for pairs in (
            quiet.pairs(*NESTED.rivals(quiet)),
            world.pairs(world.regression(world.means), world.prevailing()),
        )
    )
    return (alternative <= 0.05).mean(), (alternative <= np.quantile(null, 0.05)).mean()


def _equally_wrong(errors: Callable[[World], Floats]) -> Rivals:
    return lambda world: (world.truth + errors(world), world.truth + errors(world))


def equally_noisy(rho: float) -> Rivals:
    return _equally_wrong(lambda world: world.noise(rho))


def _high_and_low(world: World) -> tuple[Floats, Floats]:
    """One too high and one too low by just as much loss, which skews the loss difference."""
    step = 0.3 * world.volatilities[:, HISTORY:]

    def loss(shift: float) -> float:
        shocks = (world.outcomes - world.truth) / step
        return float(loss_of(output_at(world.level, 1), shocks, np.array(shift)).mean())

    high = optimize.brentq(lambda shift: loss(shift) - loss(-1), 0.1, 3)
    return world.truth + high * step, world.truth - step


EQUAL_LOSS = (
    Process("Independent errors", equally_noisy(0.0)),
    Process("AR(0.9) errors", equally_noisy(0.9)),
    Process("AR(0.97) errors", equally_noisy(0.97)),
    Process("One high, one low", _high_and_low),
    Process("AR(0.5) errors, horizon 3", equally_noisy(0.5), world=overlapping_world(3)),
)


def _rolling_mean(world: World) -> Floats:
    totals = world.rng.standard_normal(world.returns.shape).cumsum(axis=1)
    return world.sized((totals[:, 60:] - totals[:, :-60]) / np.sqrt(60))


def _spells(world: World) -> Floats:
    """Errors that are drawn afresh every 40 periods on average."""
    spell = (world.rng.random(world.outcomes.shape) < 1 / 40).cumsum(axis=1)
    return world.sized(np.take_along_axis(world.rng.standard_normal(spell.shape), spell, axis=1))


def _cycle(world: World) -> Floats:
    lengths, phases = world.rng.uniform((60, 0), (240, 1), (len(world.outcomes), 2)).T[:, :, None]
    return world.sized(2**0.5 * np.sin(2 * np.pi * (np.arange(PERIODS) / lengths + phases)))


def _off_and_on(world: World) -> Floats:
    return 2**0.5 * world.noise(0.97) * (world.noise(0.97) > 0)


def _stale(world: World) -> Floats:
    """Errors of a forecast that is revised every 24 periods, all of whose revisions are noise."""
    trials = len(world.outcomes)
    revision = (np.arange(PERIODS) + world.rng.integers(24, size=(trials, 1))) // 24
    errors = autoregression(world.rng, 0.5, trials, revision.max() + 1)
    return world.sized(np.take_along_axis(errors, revision, axis=1))


def _drift(world: World) -> Floats:
    steps = world.rng.standard_normal((len(world.outcomes), PERIODS // 50 + 1, 50))
    return world.sized(steps.cumsum(axis=2).reshape(len(steps), -1) / 5)


def _skewed(world: World) -> Floats:
    sizes = np.abs(autoregression(world.rng, 0.98, *world.outcomes.shape))
    return world.sized((sizes - np.sqrt(2 / np.pi)) / np.sqrt(1 - 2 / np.pi))


def _useless_slope(world: World) -> Floats:
    predictor = autoregression(world.rng, 0.99, *world.returns.shape)
    return world.regression(predictor) - replace(world, level=None).prevailing()


# Diebold-Mariano's widening was chosen on these. The fluctuation test's was not.
LASTING_EQUAL_LOSS = (
    Process("AR(0.98) errors", equally_noisy(0.98)),
    Process("AR(0.95) errors, steady volatility", equally_noisy(0.95), world=unpredictable_world),
    Process("Errors of a 60-period rolling mean", _equally_wrong(_rolling_mean)),
    Process("Errors that change every 40 periods", _equally_wrong(_spells)),
    Process(
        "Half AR(0.97), half white", _equally_wrong(lambda w: (w.noise(0.97) + w.noise(0)) / 2**0.5)
    ),
    Process("AR(0.96) errors, horizon 3", equally_noisy(0.96), world=overlapping_world(3)),
    Process("Cycles of 60 to 240 periods", _equally_wrong(_cycle)),
    Process("AR(0.97) errors, half of the time", _equally_wrong(_off_and_on)),
    Process("AR(0.99) errors, twice as large", _equally_wrong(lambda w: 2 * w.noise(0.99))),
)
# These had no part in the design of either test.
FRESH_EQUAL_LOSS = (
    Process("Errors revised every 24 periods", _equally_wrong(_stale)),
    Process("Regressions on useless AR(0.99) predictors", _equally_wrong(_useless_slope)),
    Process("Errors that drift, and are reset every 50 periods", _equally_wrong(_drift)),
    Process("Skewed errors: the size of an AR(0.98)", _equally_wrong(_skewed)),
    Process("AR(0.985) errors, horizon 2", equally_noisy(0.985), world=overlapping_world(2)),
)


def _loss_p_values(pairs: Sequence[Pair]) -> Floats:
    """Tests by trials by (default, textbook). The textbook fluctuation test has no p-value, so a
    number that falls with its statistic and is 0.05 at the published value stands in."""
    p_values = []
    for pair, draws in zip(pairs, _draws(len(pairs), 399), strict=True):
        row, rolling = compare_losses("candidate", pair, 0.3, draws)
        published = 0.05 * rolling.published_critical_value / row.fluctuation
        average = row.diebold_mariano_p, row.diebold_mariano_asymptotic_p
        p_values.append([average, (row.fluctuation_p, published)])
    return np.array(p_values, dtype=float).transpose(1, 0, 2)


def loss_rates(
    process: Process, level: float | None, trials: int, seed: int = 0
) -> tuple[Measured, Measured]:
    """Diebold-Mariano, then the fluctuation test.

    The alternatives make the candidate right: always, and then in the last third alone, where the
    benchmark's errors also grow.
    """
    world = process.simulate(level, trials, seed)
    candidate, benchmark = process.rivals(world)
    late, truth = np.arange(PERIODS) >= PERIODS * 2 // 3, world.truth
    null = _loss_p_values(world.pairs(candidate, benchmark))
    half = max(trials // 2, 1)
    always = world.pairs(truth, truth + 1.5 * (benchmark - truth))
    lately = world.pairs(
        np.where(late, truth, candidate),
        np.where(late, truth + 2.5 * (benchmark - truth), benchmark),
    )
    return (
        measured(null[0], _loss_p_values(always[:half])[0]),
        measured(null[1], _loss_p_values(lately[:half])[1]),
    )


def loss_sizes(
    process: Process, level: float | None, trials: int, seed: int, periods: int
) -> Floats:
    """Those of Diebold-Mariano and the fluctuation test, on the first so many periods."""
    world = process.simulate(level, trials, seed)
    pairs = [pair.where(slice(periods)) for pair in world.pairs(*process.rivals(world))]
    return (_loss_p_values(pairs)[:, :, 0] <= 0.05).mean(axis=1)


def reversal_rates(level: float | None, trials: int, seed: int = 0) -> Measured:
    """The fluctuation test, when each forecast is too low for one half of the sample."""
    world = EQUAL_LOSS[0].simulate(level, trials, seed)
    null = _loss_p_values(world.pairs(*EQUAL_LOSS[0].rivals(world)))
    late, shift = np.arange(PERIODS) >= PERIODS // 2, 1.0 if level == 0.05 else 0.5
    pairs = world.pairs(world.truth - shift * late, world.truth - shift * ~late)
    return measured(null[1], _loss_p_values(pairs[: max(trials // 2, 1)])[1])


def confidence_set_rates(
    methods: int, rho: float, level: float, trials: int, bootstrapped: int, seed: int = 0
) -> Measured:
    """How often the set drops any of several equally good methods, or one with far larger errors.

    arch is slow, so it sees only the first `bootstrapped` trials.
    """
    world = garch_world(random_stream(seed, "set", methods, str((rho, level))), level, trials)
    errors, truth = np.stack([world.noise(rho) for _ in range(methods)], axis=1), world.truth
    p_values = np.full((2, trials, 2), np.nan)
    for trial, draws in enumerate(_draws(trials, 399)):
        for is_worse in (0, 1):
            errors[trial, 0] *= 2.5 if is_worse else 1
            forecasts, outcomes = truth[trial] + errors[trial], world.outcomes[trial]
            lost, watched = (
                loss_of(output_at(level, 1), outcomes, forecasts),
                slice(1 if is_worse else None),
            )
            length = confidence_set.set_block_length(forecasts, outcomes, 1)
            ours = confidence_set.sign_flip_p_values(lost, length, draws)
            p_values[is_worse, trial, 0] = ours[watched].min()
            if trial < bootstrapped:
                theirs = confidence_set.bootstrap_p_values(lost, 1, trial, 200)
                p_values[is_worse, trial, 1] = theirs[watched].min()
    ours = measured(*p_values)
    theirs = measured(*p_values[:, :bootstrapped]) if bootstrapped else Measured()
    return theirs._replace(size=ours.size, power=ours.power)
