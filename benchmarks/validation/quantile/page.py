"""The quantile analysis against other solvers, published fits, simulation and its paper."""

import numpy as np

import tailcast
from benchmarks.tools.markdown import table
from benchmarks.validation.quantile import sizes
from benchmarks.validation.quantile.claims import (
    REPORTED_LEVELS,
    backtest_claims,
    by_level,
    in_sample_claims,
)
from benchmarks.validation.quantile.serving import respacing_effects
from tailcast.forecasting.forecaster import Window
from tailcast.numerics.quantiles.regression import quantile_regression, tick_loss
from testbed.cases.quantile_fits import (
    COLUMN_KINDS,
    ENGLE_MANGANELLI,
    awkward_column,
    engle_manganelli,
)
from testbed.cases.quantile_study import planned_models, study_spec
from testbed.paper_data import paper_datasets
from testbed.peers.quantile_multistart import mean_loss, multistart_loss
from testbed.peers.quantile_programme import highs_loss
from testbed.peers.quantreg import has_quantreg, run_quantreg

REGRESSIONS, WINDOWS = 2000, 500


def _static_solver() -> str:
    rng, worst = np.random.default_rng(0), 0.0
    for case in range(REGRESSIONS):
        rows, level = rng.integers(20, 600), rng.choice([0.01, 0.05, 0.25, 0.5, 0.9])
        kinds = [rng.choice(COLUMN_KINDS[:-2]), *rng.choice(COLUMN_KINDS, rng.integers(1, 7))]
        data = np.column_stack([awkward_column(kind, rows, rng) for kind in kinds])
        data = data[rng.integers(rows, size=rows)] if case % 2 else data
        target, regressors = data[:, 0] + rng.integers(-1, 2, rows), data[:, 1:]
        ours = quantile_regression(
            regressors * 10.0 ** rng.integers(-9, 10, len(kinds) - 1), target, level
        )
        theirs = highs_loss(np.column_stack([np.ones(rows), regressors]), target, level)
        worst = max(worst, abs(tick_loss(ours.residuals, level).mean() / theirs - 1))
    return (
        f"On {REGRESSIONS:,} regressions with ties, dummies, pegged and constant columns, "
        f"duplicate rows and scales from 1e-9 to 1e9, the loss is within {worst:.0e} of HiGHS's, "
        "relative."
    )


def _against_r() -> str:
    if not has_quantreg():
        return "R's quantreg was not installed for this run."
    worst = 0.0
    for model, _ in planned_models(study_spec(dynamics="none", backtest=None)):
        regressors, target = model.design.regressors[:-1], model.design.target
        script = f"coef(rq(y ~ x, tau = c({', '.join(map(str, model.levels))})))"
        theirs = run_quantreg(script, regressors, target).reshape(-1, 2)
        ours = model.fit(Window(0, len(target))).state["coefficients"]
        worst = max(worst, np.abs((ours - theirs) @ model.columns()[:, :-1]).max() / target.std())
    return (
        "On the paper's 16 predictors at 11 levels, fitted values are within "
        f"{worst:.0e} standard deviations of R quantreg's."
    )


def _dynamic_search() -> str:
    rng, excess = np.random.default_rng(0), []
    backtest = {"sample": {}, "backtest": {"start": "1950-01"}}
    planned = [
        pair
        for dynamics in ("symmetric", "symmetric", "asymmetric")
        for pair in planned_models(study_spec(dynamics=dynamics, **backtest))
    ]
    for case in range(WINDOWS):
        model, steps = planned[case % len(planned)]
        step, a = rng.integers(len(steps)), rng.integers(len(model.levels))
        window = Window(int(steps.starts[step]), int(steps.stops[step]))
        state, rows = model.fit(window).state, slice(*window)
        data = model.design.regressors[rows], model.design.target[rows]
        problem = (*data, model.levels[a], state["initial"][a])
        ours = mean_loss(np.append(state["coefficients"][a], state["persistence"][a]), *problem)
        excess.append(ours / multistart_loss(*problem, seed=case) - 1)
    return (
        f"On {WINDOWS} windows of the Goyal-Welch data (random predictor, level and origin; a "
        f"third asymmetric), the dynamic fit's loss is at worst {max(excess):.0e} above the "
        "multi-start search's, relative. "
        f"It is lower by over 1e-6 in {np.mean(np.array(excess) < -1e-6):.0%} "
        f"of them, and by up to {-min(excess):.2%}. "
        "The search's constants were chosen on other data."
    )


def _published_fits() -> str:
    rows = []
    for level, published in ENGLE_MANGANELLI.items():
        for source, fit in (("Published", published), ("Tailcast", engle_manganelli(level))):
            listed = (", ".join(f"{v:.4f}" for v in fit[key]) for key in ("coefficients", "errors"))
            tested = f"{fit['loss']:g}", f"{fit['hits']:.1%}", f"{fit['dq_p']:.4f}"
            rows.append([f"{level:.0%}", source, *listed, *tested])
    header = ["Constant, lag, positive, negative", "Standard errors", "Summed loss", "Hits", "DQ p"]
    symmetric = " and ".join(
        f"{engle_manganelli(a, 'symmetric')['loss']:.2f}" for a in ENGLE_MANGANELLI
    )
    return (
        f"{table(['Level', 'Source', *header], rows)}\n\n"
        f"Their symmetric rows do not reproduce; our summed losses there are {symmetric}."
    )


def _paper() -> str:
    data = paper_datasets("gw")
    result = tailcast.run("quantile", study_spec(), data)
    changes = {"initial": "iterated", "levels": REPORTED_LEVELS, "benchmarks": []}
    iterated = by_level(tailcast.run("quantile", study_spec(**changes), data), "skill")
    skill = by_level(result, "skill")
    skills = {f"`{method}`": skill.loc[method] for method in ("equal_weight", "base", "garch")}
    skills['`equal_weight`, with `"initial": "iterated"`'] = iterated.loc["equal_weight"]
    saved = table(
        ["Tick loss saved", *(f"{level:.0%}" for level in REPORTED_LEVELS)],
        [[name, *(f"{share:.1%}" for share in row)] for name, row in skills.items()],
    )
    claims = [*in_sample_claims(result), *backtest_claims(result)]
    return f"{saved}\n\n{table(['The paper', 'Tailcast', 'Reproduces'], claims)}"


def report() -> str:
    paper = _paper()
    backtest_sizes, backtest_power = sizes.backtest_tests()
    return f"""
### The optimum

{_static_solver()} {_against_r()}

{_dynamic_search()}

### The served distribution

`base` at the default levels, on the real series that [the outlook](outlook.md) sets aside. The rule
that respaces the quantiles was chosen on the others. The table has the share of each series'
forecasts that it moves at all, and the tick loss that it saves over sorting alone, summed over the
levels. The last two columns are the breaches of the 5% quantile among the forecasts that it moves.
The refits are every 3, 3, 6 and 250 periods.

{respacing_effects()}

### Engle and Manganelli (2004)

Their asymmetric model of the S&P 500, in their signs. Standard errors here use their uniform
kernel, and the DQ test its χ² limit.

{_published_fits()}

### Tests on coefficients

The share of {sizes.SAMPLES:,} samples of {sizes.ROWS} rows in which a 5% test rejects a true null,
at levels 0.05 and 0.5, with 95% Monte Carlo intervals. `x` is the predictor, and
the processes are in `benchmarks/validation/quantile/sizes.py`. With constant quantiles the
persistence is not identified. The t-test is `wald_p`.

{sizes.coefficient_sizes()}

Bonferroni's tests cover the 11 default levels, on {sizes.SAMPLES // 2:,} samples. The valuation
ratio's mean is far from 0, so the constant shares the slope's bias.

{sizes.summary_sizes()}

The slope in the `ols` table: each test's size, then the default's power at the slope shown.

{sizes.least_squares_tests()}

Its size on processes that had no part in its design:

{sizes.fresh_least_squares_sizes()}

The power of the tests on quantiles, beside a t-test that is told its true critical value.

{sizes.coefficient_power()}

The share of 95% intervals that cover the true slope where the dynamics are identified. A
persistence on its bound has no interval and is not counted.

{sizes.interval_coverage()}

### Tests on backtests

Rejections of the true quantile of a process with moving scale and location.

{backtest_sizes}

{backtest_power}

### Cenesizoglu and Timmermann (2007)

[The study](../../app/tailcast_app/presets/papers/quantile.json) runs on Goyal and Welch's 2024
file, forecasting 1970-01 to 2005-12. Lists of five are at 5, 10, 50, 90 and 95%.

{paper}

Departures from the paper:

- Its returns start in 1871 and this file's in 1926. Every window is 515 months, or all that a
  predictor has until then. `csp` ends in 2002, after which `equal_weight` averages 15.
- The quantile before the first period is the window's sample quantile. The paper's restarts are
  the last row of the first table.
- P-values are rank-score tests, since t-tests reject too often (above). Standard errors use a
  kernel density where the paper differentiates numerically.
- Quantiles are scored as they are served: sorted and, far from the data, respaced.
- GARCH has a constant mean, so its median is flat.
""".strip()
