import numpy as np

from benchmarks.tools.markdown import rate, table
from benchmarks.validation.monotonicity.cases import LEVEL, beta_deciles, simulated_tests

REFERENCE_P_VALUES = {"wolak": 0.96, "mr": 0.03, "up": 0.65, "down": 0.93}
VERDICTS = ("increasing", "not_decreasing", "non_monotonic", "not_increasing", "decreasing")
SAMPLES = 800


def report() -> str:
    tests = beta_deciles()["tests"].set_index("test")
    deciles = table(
        ["Test", "Statistic", "p-value", "Reference p-value"],
        (
            [test, f"{tests['statistic'][test]:.5f}", f"{tests['p_value'][test]:.3f}", p_value]
            for test, p_value in REFERENCE_P_VALUES.items()
        ),
    )
    steps = np.linspace(-1, 1, 10)
    runs = {f"Flat, {n} months": simulated_tests(n, 0 * steps, SAMPLES) for n in (60, 120, 480)}
    for name, means in {
        "Rise": 0.3 * steps,
        "Plateau": 0.6 * np.minimum(steps, 0),
        "Rise with a dip": 0.3 * steps - 0.15 * (np.arange(10) == 5),
        "Hump": -0.6 * steps**2,
    }.items():
        runs[name] = simulated_tests(480, means, SAMPLES)
    rejections = table(
        ["Means", "p-value", "Wolak", "MR", "Up", "Down"],
        (
            [name, kind, *(rate(run[prefix + test] <= LEVEL) for test in REFERENCE_P_VALUES)]
            for name, run in runs.items()
            for kind, prefix in (("plain", "plain_"), ("adjusted", ""))
            if name.startswith("Flat") or not prefix
        ),
    )
    verdicts = table(
        ["Means", *(f"`{verdict}`" for verdict in (*VERDICTS, "cannot_tell"))],
        (
            [name, *(f"{(run['verdict'] == v).mean():.1%}" for v in (*VERDICTS, "cannot_tell"))]
            for name, run in runs.items()
        ),
    )
    return f"""### The beta deciles

Patton and Timmermann's ten beta-sorted portfolios, block length 10. The reference value of Wolak's
statistic is 0.54854.

{deciles}

### Size and power

Rejections at 5%, with 95% Monte Carlo intervals, in {SAMPLES} samples of ten fat-tailed portfolios
with a common factor. The patterns that are not flat span about 0.6% a month, over 480 months. The
plateau is flat from the middle on, and the dip is one step that falls by 0.08%.

{rejections}

The verdicts in the same samples, which use the adjusted p-values:

{verdicts}"""
