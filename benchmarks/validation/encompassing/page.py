"""The encompassing analysis: the paper's claims, and its tests' size, power and coverage."""

import numpy as np

from benchmarks.tools.markdown import table
from benchmarks.validation.encompassing import sizes
from benchmarks.validation.encompassing.claims import claim_rows
from benchmarks.validation.encompassing.sizes import Measured

TRIALS, SET_TRIALS, BOOTSTRAPPED, SEED = 2000, 1000, 300, 1
PRESETS = "../../app/tailcast_app/presets/papers"
RATES = ["Size", "Power", "Textbook size", "Textbook power", "Power ratio"]


def _level(level: float | None) -> str:
    return "mean" if level is None else f"{level:g}"


def _marked(text: str, is_met: bool) -> str:
    return text if is_met else f"**{text}**"


def _size(size: float, trials: int = TRIALS) -> str:
    margin = 196 * np.sqrt(size * (1 - size) / trials)
    return _marked(f"{100 * size:.1f} ± {margin:.1f}%", size <= 0.08)


def _rates(rates: Measured, trials: int = TRIALS) -> list[str]:
    if np.isnan(rates.size):
        return [""] * len(RATES)
    if not rates.power:
        return ["Too few breaches: no verdict", *[""] * (len(RATES) - 1)]
    ratio = rates.power / rates.textbook_power
    return [
        _size(rates.size, trials),
        f"{rates.power:.0%}",
        f"{rates.textbook_size:.1%}",
        f"{rates.textbook_power:.0%}",
        _marked(f"{ratio:.2f}", ratio >= 0.8),
    ]


def _coverage(covered: np.ndarray) -> str:
    return ", ".join(_marked(f"{share:.1%}", 0.9 <= share <= 0.98) for share in covered)


def _claims() -> str:
    header = ["The paper's claim", "Its estimator", "Holds", "Our default", "Holds"]
    return f"""### The paper's claims

Cenesizoglu and Timmermann (2007), section 4.1, on Goyal and Welch's 2024 file, 1970-01 to 2005-12.
Run [quantile.json]({PRESETS}/quantile.json), then
[encompassing_prevailing.json]({PRESETS}/encompassing_prevailing.json) and
[encompassing_garch.json]({PRESETS}/encompassing_garch.json). "Its estimator" is the `gmm_` columns
with `"keep_constant": true`. Weights count as significant at 10%, as in the paper. Paired p-values
test that the candidate encompasses the benchmark, then the reverse.

{table(header, claim_rows())}

Departures from the paper:

- Our returns start in 1926 and the paper's in 1871, so most rolling windows are shorter.
- GMM starts from the exact quantile regression, with Newey-West weights at that point, not from
  500 random weights and an identity matrix, whose result depends on the data's units.
- Our copy of the paper has lost its smoothing scale. The presets use a tenth of the returns'
  standard deviation, about 0.0045, and the shift that smoothing causes is taken out.
- The default weights, tests and treatment of the constant are ours, for the reasons measured
  below. They are described [with the analysis](../analyses/encompassing.md#the-model)."""


def _quantile_tests() -> str:
    rows = []
    for process in sizes.ENCOMPASSING:
        for level in (0.05, 0.5):
            rates, covered = sizes.encompassing_rates(process, level, TRIALS, SEED)
            rows.append([process.name, level, *_rates(rates), _coverage(covered)])
    scans = []
    for process, keep_constant in ((sizes.ENCOMPASSING[0], False), (sizes.ENCOMPASSING[1], True)):
        for level in (0.05, 0.5):
            scan = [
                sizes.encompassing_rates(
                    process, level, 1000, SEED, smoothing=scale, keep_constant=keep_constant
                )
                for scale in (0.03, 0.1, 0.25, 0.5)
            ]
            rates, covered = scan[0]
            papers = [f"{each.textbook_size:.0%}" for each, _ in scan]
            scans.append([process.name, level, *papers, f"{rates.size:.1%}", f"{min(covered):.0%}"])
    scan_header = ["Process", "Level", "0.03", "0.1", "0.25", "0.5", "Hit test", "Least coverage"]
    return f"""### Quantile encompassing tests and weights

All simulations have 432 periods, and {TRIALS:,} trials unless stated. Returns are GARCH(1,1) at
0.10 and 0.85 with t(7) shocks and an AR(0.9) mean; they are independent in the "useless" rows, and
overlapping sums of normal returns above horizon 1. "Right" is the true conditional quantile.
Noise is AR(0.5), or AR(0.97) for a useless forecast, at 0.35 of the volatility in the tail and 0.17
at the centre. "Prevailing" rolls over 515 periods; "smoothed" is an exponentially weighted normal
quantile; "equal halves" are the truth plus and minus one noise.

Each row names the candidate first. Size is that of the 5% test that the better forecast encompasses
the other, with a 95% Monte Carlo interval; power is that of the reverse test. The textbook test is
the GMM Wald test, and its power is taken at its true 5% critical value. Coverage is of the two
weights' 95% intervals. Bold marks a size above 8%, a power ratio below 0.8 and coverage outside 90%
to 98%.

{table(["Process", "Level", *RATES, "Coverage"], rows)}

No smoothing scale repairs the GMM test in the tail. Below is its size by scale with the constant
always kept (1,000 trials), and what keeping it beside a prevailing quantile does to the defaults:

{table(scan_header, scans)}"""


def _mean_tests() -> str:
    rows = []
    for process in sizes.ENCOMPASSING:
        rates, covered = sizes.encompassing_rates(process, None, TRIALS, SEED)
        size, power, _, corrected, ratio = _rates(rates)
        rows.append([process.name, size, power, corrected, ratio, _coverage(covered)])
    nested, _ = sizes.encompassing_rates(sizes.NESTED, None, TRIALS, SEED)
    header = ["Process", "Size", "Power", "Size-corrected power", "Power ratio", "Coverage"]
    power, corrected = sizes.clark_west_power(TRIALS, SEED)
    return f"""### Mean encompassing tests and weights

The Harvey-Leybourne-Newbold test is used as published, on the same processes.

{table(header, rows)}

Clark-West, with a rolling regression on a useless AR(0.97) predictor against the prevailing mean,
has size {_rates(nested)[0]}. When the predictor explains 2% of returns its power is {power:.0%},
against {corrected:.0%} at its true 5% critical value."""


def _loss_tests() -> str:
    averages, paths = [], []
    for process in sizes.EQUAL_LOSS:
        for level in (0.05, 0.5, None):
            average, path = sizes.loss_rates(process, level, TRIALS, SEED)
            averages.append([process.name, _level(level), *_rates(average)])
            paths.append([process.name, _level(level), *_rates(path)])
    for level in (0.05, 0.5):
        rates = sizes.reversal_rates(level, TRIALS, SEED)
        paths.append(["Independent errors; reversal", _level(level), *_rates(rates)])
    header = ["Process", "Level", *RATES]
    return f"""### Diebold-Mariano

Under the null both forecasts miss the truth by errors of one size, or one is too high and one too
low by amounts that cost the same. Under the alternative (half as many trials) the candidate is
right and the benchmark's errors are 1.5 times as large. The textbook test is Student's t with the
Harvey-Leybourne-Newbold correction.

{table(header, averages)}

### Fluctuation test

The same nulls, with a window of 0.3. Under the alternative the candidate turns right for the last
third, and the benchmark's errors grow 2.5 times; in a reversal each forecast is too low for one
half. The textbook test uses the published 3.012.

{table(header, paths)}"""


def _loss_sizes(processes: tuple[sizes.Process, ...]) -> str:
    rows = [
        [
            process.name,
            _level(level),
            n,
            *map(_size, sizes.loss_sizes(process, level, TRIALS, SEED, n)),
        ]
        for process in processes
        for level, n in ((0.05, 432), (0.5, 432), (None, 432), (None, 144))
    ]
    return table(["Process", "Level", "Periods", "Diebold-Mariano", "Fluctuation"], rows)


def _lasting_errors() -> str:
    return f"""### Both, when errors last for years

The size of each test on equal losses. Diebold-Mariano's widening was chosen on these processes:

{_loss_sizes(sizes.LASTING_EQUAL_LOSS)}

These had no part in the design of either test:

{_loss_sizes(sizes.FRESH_EQUAL_LOSS)}"""


def _confidence_sets() -> str:
    rows = []
    for methods, rho in ((4, 0.0), (4, 0.9), (19, 0.0), (19, 0.9)):
        for level in (0.05, 0.5):
            rates = sizes.confidence_set_rates(methods, rho, level, SET_TRIALS, BOOTSTRAPPED, SEED)
            rows.append([methods, rho, level, *_rates(rates, SET_TRIALS)])
    return f"""### Model confidence set

Size is how often the 95% set drops any of several equally good forecasts, and power how often it
drops one whose errors are 2.5 times the others' ({SET_TRIALS:,} trials). The textbook set is
arch's, on the first {BOOTSTRAPPED} trials with 200 resamples each.

{table(["Methods", "Errors' autocorrelation", "Level", *RATES], rows)}"""


def report() -> str:
    parts = _claims, _quantile_tests, _mean_tests, _loss_tests, _lasting_errors, _confidence_sets
    return "\n\n".join(part() for part in parts)
