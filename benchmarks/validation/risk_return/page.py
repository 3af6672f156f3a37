from collections.abc import Iterator

import numpy as np

from benchmarks.tools.markdown import rate, table
from benchmarks.validation.risk_return.claims import (
    claim_rows,
    figure_rows,
    run_preset,
)
from benchmarks.validation.risk_return.sizes import (
    LEVEL,
    Experiment,
    experiment,
    permutation_rejections,
    served_coverage,
)
from tailcast.numerics.arrays import Bools

DEPARTURES = """
- The verdict comes from a block bootstrap that refits all models, with Wolak's distance taken at
  equal weights and a test of the slope in each third. The paper's own test is reported beside it.
- Predictors are shifted in time, not shuffled, and the top three and five are chosen afresh in each
  draw. `"shuffle": "plain"` gives the paper's procedure. Draws stop once ten have done as well.
- Influence is by split gain, which reproduces the paper; its equation 9 is `error_reduction`.
- Predictors are cut into at most 256 bins. Under the default settings the rows are dealt at random
  into 4, 8 or 16 blocks, and 6, 14 or 30 trees take balanced halves of those before the next deal.
- Bootstraps and permutations refit with 2,000 trees at 0.005, in place of 10,000 at 0.001.
- Forecasts use squared loss and a tree count chosen within each window.
- Our copy of the paper ends at its equation 19, so the later claims are those of its introduction,
  and the subsample dates, tree counts and backtest are ours. The VIX starts in 1990, the factors
  come from FRED-MD, and daily returns for the covariance are French's market return.
- Inflation is used in its own month, as the paper's figures require. It is published a month later.
"""


def _verdict_rows(runs: dict[str, Experiment]) -> Iterator[list[object]]:
    critical = [
        (test, np.quantile(runs[null].column(test), 1 - LEVEL))
        for test, null in (("wolak", "Flat"), ("mr", "Flat"), ("mr", "Plateau"))
    ]
    for name, run in runs.items():
        corrected = [rate(run.column(test) > value) for test, value in critical]
        if name.startswith("Flat"):
            corrected = ["", "", ""]
        yield [
            name,
            len(run.trials),
            rate(run.rejects_increasing),
            rate(run.column("wolak_p") <= LEVEL),
            corrected[0],
            rate(run.says("increasing")),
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
        f"{100 * run.widths.mean():.2f}",
    ]


def _coverage_row(name: str, covered: Bools) -> list[object]:
    worst = covered.mean(axis=0).argmin()
    place = f"{worst + 1} of {covered.shape[1]}"
    return [name, len(covered), f"{covered.mean():.0%}", rate(covered[:, worst]), place]


def _unseen_rows() -> Iterator[list[object]]:
    squared = {"trees": 1000, "learning_rate": 0.01, "loss": "squared"}
    for name, run in {
        "Valley, fat tails": experiment("valley", 984, 300, noise="fat-tailed"),
        "Valley, 2,000 months, valuation matters": experiment("valley", 2000, 200, slope=0.006),
        "Tent": experiment("tent", 984, 300),
        "Tent, 480 months, skewed, squared loss": experiment(
            "tent", 480, 300, noise="skewed", boosting=squared
        ),
        "Wave": experiment("wave", 984, 300),
        "Convex, 480 months, valuation matters": experiment("convex", 480, 300, slope=0.006),
    }.items():
        yield _coverage_row(name, run.covered)
    in_groups, on_curve = served_coverage("tent", 0.006, 200)
    yield _coverage_row("Whole runs: tent, valuation matters", in_groups)
    yield _coverage_row("Whole runs: the curve of valuation", on_curve)


def simulations() -> str:
    runs = {
        "Flat": experiment("flat", 984, 800),
        "Flat, another predictor moves the mean": experiment("flat", 480, 400, slope=0.006),
        "Flat, 19 resamples of each sample": experiment(
            "flat", 480, 400, 19, boosting={"trees": 200, "learning_rate": 0.05}
        ),
        "Flat, skewed returns": experiment("flat", 984, 400, noise="skewed"),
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
        [
            "Relation",
            "Truth",
            "Mean estimate",
            "RMSE",
            "90% bands cover",
            "In the worst group",
            "Width",
        ],
        (_recovery_row(name, runs[name]) for name in ("Flat", "Increasing", "Plateau", "Hump")),
    )
    permutations = table(
        ["Shuffle", "One predictor, no effect", "Top three, no effect", "One predictor, slope 0.5"],
        (
            [
                shuffle,
                *map(rate, permutation_rejections(shuffle, 0, 150)),
                rate(permutation_rejections(shuffle, 0.5, 40)[0]),
            ]
            for shuffle in ("circular", "plain")
        ),
    )
    unseen = table(
        ["Relation", "Samples", "90% bands cover", "At the worst point", "Which is"], _unseen_rows()
    )
    return f"""### Size and power of the verdict

Tests are at 5%, with 95% Monte Carlo intervals. The markets
(`testbed/cases/risk_return_processes.py`)
have persistent stochastic volatility, six predictors and 984 months (480 in the second and third
rows), in groups of 65. The hump is 4% a month high, the rise spans about as much, and the plateau
rises up to median volatility and is flat beyond. Models have 1,000 trees at a rate of 0.01 (200 at
0.05 in the third row), which is the default's total shrinkage. Except in the third row, each sample
is resampled once and the errors are pooled (the warp-speed method). With skewed returns the mean is
flat, and the median, which is what is fitted, rises a little.

{verdicts}

To call the plateau "increasing" is an error. The verdict guards against it by asking for a rise in
every third of the groups, and so finds a real rise less often than an MR test that is corrected for
flat relations alone.

### Recovering the curve

Percent a month in groups 1, 4, 8, 12 and 15 of fitted volatility. Equation 13 holds last month's
fitted mean fixed, and the trees shrink, so a real curve comes out flatter than it is. The bands'
allowance for that was chosen on the flat relation, the plateau and the hump.

{recovery}

The relations below had no part in that choice. Each has 984 months unless it says otherwise. The
tent has a sharp peak 3% a month high, the wave has a trough and a peak, and valuation adds 0.6% a
month for each standard deviation. The last two rows read the tables of `tailcast.run`, with 39
bootstraps of each sample and 250 trees at 0.04.

{unseen}

### Permutation tests

Rejections at 5% over 360 months, for five predictors with autocorrelation 0.95 and an outcome with
a persistent part of its own. The plain shuffle's power comes with its excess size.

{permutations}"""


def report() -> str:
    figures = table(["Figure", "Paper", "Tailcast", "LightGBM"], figure_rows())
    main = run_preset("risk_return")
    robust = run_preset("risk_return_robustness", bootstraps=39)
    factors = run_preset("risk_return_factors", bootstraps=39)
    claims = table(["Claim", "What we get", "Holds"], claim_rows(main, robust, factors))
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

{simulations()}

### Departures from the paper
{DEPARTURES}"""
