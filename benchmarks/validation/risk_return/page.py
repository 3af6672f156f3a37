from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest

from benchmarks.tools.markdown import table
from benchmarks.validation.risk_return.claims import (
    beta_deciles,
    claim_rows,
    figure_rows,
    measure_in_own_process,
    run_preset,
)
from benchmarks.validation.risk_return.sizes import (
    LEVEL,
    Experiment,
    experiment,
    permutation_rejections,
    portfolio_rejections,
)
from tailcast.numerics.arrays import Bools

DEPARTURES = """
- The verdict comes from a block bootstrap that refits all models, with Wolak's distance taken at
  equal weights and a test of the slope in each third. The paper's own test is reported beside it.
- Predictors are shifted in time, not shuffled, and the top three and five are chosen afresh in each
  draw. `"shuffle": "plain"` gives the paper's procedure. Draws stop once ten have done as well.
- Influence is by split gain, which reproduces the paper; its equation 9 is `error_reduction`.
- Predictors are cut into at most 256 bins, and under the default settings every second tree takes
  the half of the rows that the one before left out.
- Forecasts use squared loss and a tree count chosen within each window.
- Our copy of the paper ends at its equation 19, so the later claims are those of its introduction,
  and the subsample dates, tree counts and backtest are ours. The VIX starts in 1990, the factors
  come from FRED-MD, and daily returns for the covariance are French's market return.
- Inflation is used in its own month, as the paper's figures require. It is published a month later.
"""


def _rate(hits: Bools) -> str:
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    return f"{hits.mean():.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _verdict_rows(runs: dict[str, Experiment]) -> Iterator[list[object]]:
    critical = [
        (test, np.quantile(runs[null].column(test), 1 - LEVEL))
        for test, null in (("wolak", "Flat"), ("mr", "Flat"), ("mr", "Plateau"))
    ]
    for name, run in runs.items():
        corrected = [_rate(run.column(test) > value) for test, value in critical]
        if name.startswith("Flat"):
            corrected = ["", "", ""]
        yield [
            name,
            len(run.trials),
            _rate(run.rejects_increasing),
            _rate(run.column("wolak_p") <= LEVEL),
            corrected[0],
            _rate(run.says("increasing")),
            *corrected[1:],
        ]


def _recovery_row(name: str, run: Experiment) -> list[str]:
    means, truth = 100 * run.column("means"), 100 * run.column("truth")
    shown = [0, 3, 7, 11, 14]
    return [
        name,
        ", ".join(f"{value:.2f}" for value in truth.mean(axis=0)[shown]),
        ", ".join(f"{value:.2f}" for value in means.mean(axis=0)[shown]),
        f"{np.sqrt(((means - truth) ** 2).mean()):.2f}",
        f"{run.covered.mean():.0%}",
        f"{run.covered.mean(axis=0).min():.0%}",
    ]


def _portfolio_rows(samples: int) -> Iterator[list[object]]:
    steps = np.linspace(-1, 1, 10)
    tests = ("wolak", "mr", "up", "down")
    for months in (120, 480):
        flat = portfolio_rejections(months, 0 * steps, samples)
        for kind, prefix in (("plain", "plain_"), ("adjusted", "")):
            yield [
                f"Flat, {months} months",
                kind,
                *(_rate(flat[prefix + t] <= LEVEL) for t in tests),
            ]
    for name, means in (("Plateau", 0.6 * np.minimum(steps, 0)), ("Hump", -0.6 * steps**2)):
        found = portfolio_rejections(months, means, samples // 2)
        rates = (_rate(found[test] <= LEVEL) for test in tests)
        yield [f"{name} of 0.6%, {months} months", "adjusted", *rates]
    corrected = _rate(found["statistic"] > np.quantile(flat["statistic"], 1 - LEVEL))
    yield [f"{name} of 0.6%, {months} months", "size-corrected", corrected, "", "", ""]


def simulations() -> str:
    runs = {
        "Flat": experiment("flat", 984, 800),
        "Flat, another predictor moves the mean": experiment("flat", 480, 400, slope=0.006),
        "Flat, 19 resamples of each sample": experiment(
            "flat", 480, 400, 19, boosting={"trees": 200, "learning_rate": 0.05}
        ),
        "Hump": experiment("hump", 984, 150),
        "Increasing": experiment("increasing", 984, 400),
        "Plateau": experiment("plateau", 984, 400),
    }
    verdicts = table(
        [
            "Relation",
            "Samples",
            'Verdict rejects "increasing"',
            "Plain Wolak",
            "Wolak, size-corrected",
            'Verdict says "increasing"',
            "MR, size-corrected when flat",
            "MR, size-corrected at the plateau",
        ],
        _verdict_rows(runs),
    )
    recovery = table(
        ["Relation", "Truth", "Mean estimate", "RMSE", "90% bands cover", "In the worst group"],
        (_recovery_row(name, runs[name]) for name in ("Flat", "Increasing", "Plateau", "Hump")),
    )
    permutations = table(
        ["Shuffle", "One predictor, no effect", "Top three, no effect", "One predictor, slope 0.5"],
        (
            [
                shuffle,
                *map(_rate, permutation_rejections(shuffle, 0, 150)),
                _rate(permutation_rejections(shuffle, 0.5, 40)[0]),
            ]
            for shuffle in ("circular", "plain")
        ),
    )
    portfolios = table(["Means", "p-value", "Wolak", "MR", "Up", "Down"], _portfolio_rows(800))
    return f"""### Size and power of the verdict

Tests are at 5%, with 95% Monte Carlo intervals. The markets
(`testbed/cases/risk_return_processes.py`)
have persistent stochastic volatility, six predictors and 984 months (480 in the second and third
rows), in groups of 65. The hump is 4% a month high, the rise spans about as much, and the plateau
rises up to median volatility and is flat beyond. Models have 1,000 trees at a rate of 0.01 (200 at
0.05 in the third row), which is the default's total shrinkage. Except in the third row, each sample
is resampled once and the errors are pooled (the warp-speed method).

{verdicts}

To call the plateau "increasing" is an error. The verdict guards against it by asking for a rise in
every third of the groups, and so finds a real rise less often than an MR test that is corrected for
flat relations alone.

### Recovering the curve

Percent a month in groups 1, 4, 8, 12 and 15 of fitted volatility. Equation 13 holds last month's
fitted mean fixed, and the trees shrink, so a real curve comes out flatter than it is. The bands
allow for the part of that which refitting repeats. They fall short at a peak.

{recovery}

### Permutation tests

Rejections at 5% over 360 months, for five predictors with autocorrelation 0.95 and an outcome with
a persistent part of its own. The plain shuffle's power comes with its excess size.

{permutations}

### Sorted portfolios

Rejections at 5% for ten fat-tailed portfolios with a common factor. The verdict uses the
adjusted p-values. MR often passes the plateau, so `increasing` does not rule out flat parts.

{portfolios}"""


def report() -> str:
    tests = beta_deciles()["tests"].set_index("test")
    references = {"wolak": 0.96, "mr": 0.03, "up": 0.65, "down": 0.93}
    deciles = table(
        ["Test", "Statistic", "p-value", "Reference p-value"],
        (
            [k, f"{tests['statistic'][k]:.5f}", f"{tests['p_value'][k]:.3f}", p]
            for k, p in references.items()
        ),
    )
    figures = table(["Figure", "Paper", "Tailcast", "LightGBM"], figure_rows())
    main = measure_in_own_process("risk_return")
    robust = run_preset("risk_return_robustness", bootstraps=39)
    factors = run_preset("risk_return_factors", bootstraps=39)
    claims = table(["Claim", "What we get", "Holds"], claim_rows(main.result, robust, factors))
    return f"""### The paper's figures

Goyal and Welch's 2024 file, 1927 to 2008, over five seeds. Shares are relative influence. The tests
also check that, without subsampling or binning, the trees are scikit-learn's. Under absolute loss
that takes one change to it: our leaves step by the mean of two middle residuals, not the lower.

{figures}

### The paper's claims

From the three [presets](../analyses/risk_return.md#the-paper), the last two with 39 bootstraps. A
claim about shape holds only if the bootstrap supports it. Failing to support one does not show its
opposite.

{claims}

The main preset is the full default study: three risks, three horizons, 199 permutations and 199
bootstraps. On one thread it took {main.seconds:.0f} s of processor time and at most
{main.peak_megabytes:.0f} MB of resident memory, sampled at its {main.reports:,} progress reports,
which were never more than {main.longest_silence:.1f} s apart.

{simulations()}

Patton and Timmermann's ten beta-sorted portfolios, block length 10. The reference value of Wolak's
statistic is 0.54854.

{deciles}

### Departures from the paper
{DEPARTURES}"""
