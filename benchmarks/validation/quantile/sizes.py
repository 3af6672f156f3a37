"""Size, power and interval coverage of the quantile analysis' tests, by simulation."""

from functools import cache

import numpy as np
import pandas as pd

from benchmarks.tools.markdown import rate, table
from tailcast.analyses.quantile.significance import score_p_values
from tailcast.analyses.quantile.spec import QuantileSpec
from tailcast.evaluation.coverage import coverage_tests
from tailcast.numerics.regression import regress
from testbed.cases.quantile_processes import Process, simulated_coefficients

ROWS, SAMPLES, LEVELS, SEED = 432, 2000, (0.05, 0.5), 2007

CONSTANT = Process()
PERSISTENT = Process(predictor_persistence=0.95)
SKEWED = Process(predictor_persistence=0.5, predictor_skew=1, degrees_of_freedom=5)
SPIKY = Process(predictor_persistence=0.5, predictor_skew=2)
VALUATION = Process(predictor_persistence=0.99, feedback=-0.95, predictor_mean=-10)
UNIT_ROOT = VALUATION._replace(predictor_persistence=0.9999)
VOLATILE = Process(0.8, 0.17, predictor_persistence=0.9, feedback=-0.5)
DYNAMIC = Process(0.7, 0.25, -0.2)
STATIC = Process(location_on_predictor=0.5, predictor_persistence=0.5)

NULLS = [
    ("Constant quantiles, white-noise predictor", CONSTANT, "symmetric", "x"),
    ("Constant quantiles, predictor persistence 0.95", PERSISTENT, "symmetric", "x"),
    ("Constant quantiles, t(5) returns, lognormal predictor", SKEWED, "symmetric", "x"),
    ("Valuation ratio: persistence 0.99, shock correlation -0.95", VALUATION, "symmetric", "x"),
    ("Moving scale, predictor persistence 0.9, shock correlation -0.5", VOLATILE, "symmetric", "x"),
    ("Moving scale and location", DYNAMIC, "symmetric", "x"),
    ("Static model, lognormal predictor", SKEWED, "none", "x"),
    ("Static model, valuation ratio", VALUATION, "none", "x"),
    ("Spiky predictor: lognormal, log deviation 2", SPIKY, "symmetric", "x"),
    ("Valuation ratio with persistence 0.9999", UNIT_ROOT, "symmetric", "x"),
    ("The same in the static model", UNIT_ROOT, "none", "x"),
    ("Constant quantiles", CONSTANT, "symmetric", "abs_return"),
    ("Constant quantiles", CONSTANT, "symmetric", "lag_quantile"),
    ("A predictor matters, with no persistence", STATIC, "symmetric", "lag_quantile"),
]
ALTERNATIVES = [
    (name, null, null._replace(location_on_predictor=slope), dynamics, "x")
    for name, null, slope, dynamics in (
        ("White-noise predictor, slope 0.2", CONSTANT, 0.2, "symmetric"),
        ("Predictor persistence 0.95, slope 0.2", PERSISTENT, 0.2, "symmetric"),
        ("Moving scale and location, slope 0.4", DYNAMIC, 0.4, "symmetric"),
        ("Static model, valuation ratio, slope 0.15", VALUATION, 0.15, "none"),
        ("Static model, valuation ratio, slope -0.2", VALUATION, -0.2, "none"),
    )
] + [
    ("Moving scale and location", CONSTANT, DYNAMIC, "symmetric", term)
    for term in ("abs_return", "lag_quantile")
]
IDENTIFIED = [
    ("Persistence 0.7, predictor slope 0.6", Process(0.7, 0.2, 0, 0.6, 0.5), "symmetric"),
    (
        "The same with t(5) returns",
        Process(0.7, 0.15, 0, 0.6, 0.9, degrees_of_freedom=5),
        "symmetric",
    ),
    ("Persistence 0.5, strong slopes", Process(0.5, 0.3, -0.2, 1.0), "symmetric"),
    ("Persistence 0.8, weak slopes", Process(0.8, 0.15, 0, 0.3), "symmetric"),
    ("Static model", STATIC, "none"),
]


@cache
def _coefficients(process: Process, dynamics: str) -> pd.DataFrame:
    return simulated_coefficients(process, LEVELS, SAMPLES, rows=ROWS, seed=SEED, dynamics=dynamics)


def _by_level(process: Process, dynamics: str, term: str) -> list[pd.DataFrame]:
    found = _coefficients(process, dynamics)
    return [found[(found["term"] == term) & (found["level"] == level)] for level in LEVELS]


def _power_cells(ours: np.ndarray, textbook: np.ndarray, textbook_null: np.ndarray) -> list[str]:
    """From p-values. The textbook test is given the critical value that makes its size 5%."""
    corrected = np.mean(textbook < np.quantile(np.nan_to_num(textbook_null, nan=1), 0.05))
    return [
        rate(ours <= 0.05),
        f"{corrected:.1%}",
        f"{np.mean(ours <= 0.05) / corrected:.2f}",
    ]


def coefficient_sizes() -> str:
    rows = [
        [name, f"`{term}`"]
        + [rate(part[p] <= 0.05) for p in ("p_value", "wald_p") for part in _by_level(*case, term)]
        for name, *case, term in NULLS
    ]
    header = ["`p_value`, 0.05", "`p_value`, 0.5", "t-test, 0.05", "t-test, 0.5"]
    return table(["Process", "Term", *header], rows)


def summary_sizes() -> str:
    """Bonferroni's test over the default levels, and the constant."""
    rows, levels = [], QuantileSpec.model_fields["levels"].default
    for name, process, *_ in (NULLS[0], NULLS[8], NULLS[3]):
        found = simulated_coefficients(process, levels, SAMPLES // 2, rows=ROWS, seed=SEED)
        smallest = found[found["term"] == "x"].groupby("sample")[["p_value", "wald_p"]].min()
        constant = _by_level(process, "symmetric", "const")[1]
        p_values = [*(len(levels) * smallest.to_numpy().T), constant["p_value"], constant["wald_p"]]
        rows.append([name, *(rate(p <= 0.05) for p in p_values)])
    header = ["`bonferroni_p`", "`wald_bonferroni_p`", "`const` at 0.5", "Its t-test"]
    return table(["Process", *header], rows)


def least_squares_p_values(process: Process, rows: int = ROWS) -> np.ndarray:
    """The slope's default, Newey-West and plain p-values, by samples."""
    returns, predictors, *_ = process.simulate(SAMPLES, rows + 1, SEED)
    fits = (regress(r[1:], x[:-1, None]) for r, x in zip(returns, predictors, strict=True))
    return np.array(
        [[[*score_p_values(f)], f.p_values("newey_west"), f.p_values("ols")] for f in fits]
    )[:, :, 1].T


def least_squares_tests() -> str:
    rows = []
    for name, process, slope in (
        ("White-noise predictor", CONSTANT, 0.12),
        ("t(5) returns, lognormal predictor", SKEWED, 0.08),
        ("Moving scale, predictor persistence 0.9", VOLATILE, 0.12),
        ("Valuation ratio", VALUATION, 0.15),
        ("Valuation ratio", VALUATION, -0.2),
        ("The same with persistence 0.999", VALUATION._replace(predictor_persistence=0.999), 0.3),
    ):
        null = least_squares_p_values(process)
        found = least_squares_p_values(process._replace(location_on_predictor=slope))
        power = _power_cells(found[0], found[1], null[1])
        rows.append([name, *(rate(p <= 0.05) for p in null), slope, *power])
    sizes = ["`p_value`", "`newey_west_p`", "`ols_p`"]
    return table(["Process", *sizes, "Slope", "Power", "Size-corrected Newey-West", "Ratio"], rows)


def fresh_least_squares_sizes() -> str:
    """On processes that had no part in the test's design."""
    rows = []
    for note, process, persistence, feedback, n in (
        ("Normal", CONSTANT, 0.9999, -0.99, 240),
        ("Normal", CONSTANT, 0.995, 0.8, 120),
        ("Normal", CONSTANT, 0.98, -0.9, 60),
        ("t(4)", Process(degrees_of_freedom=4), 0.9995, -0.97, 1000),
        ("Moving scale", VOLATILE, 0.999, -0.97, 648),
        ("Normal, lognormal predictor", Process(predictor_skew=0.5), 0.998, -0.9, 360),
    ):
        null = process._replace(predictor_persistence=persistence, feedback=feedback)
        sizes = (rate(p <= 0.05) for p in least_squares_p_values(null, n))
        rows.append([note, persistence, feedback, n, *sizes])
    header = ["Returns", "Persistence", "Shock correlation", "Rows"]
    return table([*header, "`p_value`", "`newey_west_p`", "`ols_p`"], rows)


def coefficient_power() -> str:
    rows = []
    for name, null, alternative, dynamics, term in ALTERNATIVES:
        pairs = _by_level(alternative, dynamics, term), _by_level(null, dynamics, term)
        for level, found, under_null in zip(LEVELS, *pairs, strict=True):
            cells = _power_cells(found["p_value"], found["wald_p"], under_null["wald_p"])
            rows.append([name, f"`{term}`", level, *cells])
    return table(["Alternative", "Term", "Level", "Power", "Size-corrected t-test", "Ratio"], rows)


def interval_coverage() -> str:
    rows = []
    for name, process, dynamics in IDENTIFIED:
        for term in ["x"] + ["abs_return", "lag_quantile"] * (dynamics != "none"):
            parts = [part[~part["at_bound"]] for part in _by_level(process, dynamics, term)]
            covered = [rate(part["truth"].between(part["lower"], part["upper"])) for part in parts]
            rows.append([name, f"`{term}`", *covered])
    return table(["Process", "Term", "Level 0.05", "Level 0.5"], rows)


def _backtest_p_values(outcomes: np.ndarray, forecasts: np.ndarray, level: float) -> pd.DataFrame:
    batches = enumerate(np.array_split(np.arange(SAMPLES), 20))
    return pd.DataFrame(
        [
            t
            for seed, at in batches
            for t in coverage_tests(outcomes[at].T, forecasts[at].T, level, seed)
        ]
    )


def backtest_tests() -> tuple[str, str]:
    """The size and the power of the coverage tests."""
    sizes, powers, tests = [], [], ("kupiec", "christoffersen", "dq")
    for n, level, wrong_level in ((ROWS, 0.05, 0.08), (ROWS, 0.5, 0.56), (120, 0.05, 0.1)):
        returns, _, location, scale = DYNAMIC.simulate(SAMPLES, n, SEED)
        right, wrong = (
            location + scale * DYNAMIC.innovation_quantile(a) for a in (level, wrong_level)
        )
        null, shifted = (
            _backtest_p_values(returns, forecasts, level) for forecasts in (right, wrong)
        )
        flat = _backtest_p_values(
            returns, np.full_like(returns, np.quantile(returns, level)), level
        )
        columns = [f"{test}{kind}_p" for kind in ("", "_asymptotic") for test in tests]
        sizes.append([n, level, *(rate(null[column] <= 0.05) for column in columns)])
        cases = [(f"Hit {wrong_level:.0%} of the time", shifted, test) for test in tests]
        cases += [("A constant forecast", flat, test) for test in tests[1:]]
        for name, found, test in cases:
            textbook = f"{test}_asymptotic_p"
            cells = _power_cells(found[f"{test}_p"], found[textbook], null[textbook])
            powers.append([name, n, level, f"`{test}_p`", *cells])
    names = ["Kupiec", "Christoffersen", "DQ"]
    return (
        table(["n", "Level", *names, *(f"{name}, χ²" for name in names)], sizes),
        table(["Alternative", "n", "Level", "Test", "Power", "Size-corrected χ²", "Ratio"], powers),
    )
