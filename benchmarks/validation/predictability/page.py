"""The predictability analysis against published figures and known answers."""

import numpy as np

from benchmarks.tools.markdown import rate, table, yes_or_no
from tailcast.analyses.predictability.ivx import ivx
from testbed.cases.predictability_study import ivx_figures, rapach_zhou_figures, run_preset
from testbed.cases.predictor_processes import Process, size_corrected_cutoff

BOOTSTRAPS = 399


def _published():
    exact = [
        table(
            [title, "Published", "Tailcast", "To the printed digit"],
            [(f.name, f.printed, f"{f.ours:.5g}", yes_or_no(f.agrees)) for f in figures],
        )
        for title, figures in (
            ("IVX", ivx_figures()),
            ("Out of sample", rapach_zhou_figures(diagnostics=False)),
        )
    ]
    return f"""### Published figures

Each comes from a [preset](../../app/tailcast_app/presets/papers) run as an ordinary request.

Kostakis, Magdalinos and Stamatogiannis (2015), on their data:

{exact[0]}

Rapach and Zhou (2013), on their data, forecasting 1957 to 2010:

{exact[1]}"""


def _empirical_claims():
    rows = run_preset("predictability_ferson", "gw")["regressions"]
    count, t = len(rows), rows["t_newey_west"].abs()
    yield (
        "The usual predictors are persistent, with median autocorrelation 0.95",
        f"median {rows['autocorrelation'].median():.2f} over {count} Goyal-Welch series",
        rows["autocorrelation"].median() >= 0.95,
    )
    yield (
        "Most have a t-ratio above 2 (8 of 13), and 6 survive spurious regression alone",
        f"{(t > 2).sum()} and {rows['beyond_critical_t'].sum()} of {count}, over 1927 to 1998",
        (t > 2).mean() > 0.5,
    )
    yield (
        "Five searches or fewer explain every one away",
        f"at most {rows['critical_searches'].max()}",
        rows["critical_searches"].max() <= 5,
    )
    predictors = {"dividend_yield": "gw.d12 / gw.price", "book_to_market": "gw.b_m"}
    later = run_preset(
        "predictability_ferson",
        "gw",
        predictors=predictors,
        diagnostics=False,
        sample={"start": "1927-01"},
        backtest={"start": "1991-01"},
    )["scores"]["r2_oos"][:2]
    yield (
        "The dividend yield and book-to-market fail on fresh data",
        f"out-of-sample R2 since 1991: {later[0]:.2%}, {later[1]:.2%}",
        (later < 0).all(),
    )


def _claims():
    claims = [(claim, got, yes_or_no(holds)) for claim, got, holds in _empirical_claims()]
    return f"""### The claims of Ferson, Sarkissian and Simin

{table(["Claim", "What we get", "Holds"], claims)}

The paper gives each predictor the series and years of the study that proposed it. We use the
nearest Goyal-Welch series over one span, so these rows test the claims and do not replicate its
Table 1. Its simulations are under [spurious](spurious.md)."""


def _size():
    shared = Process(correlation=-0.9)
    short = shared._replace(rows=240)
    turbulent = short._replace(turbulent=True)
    rows = []
    for verdict, name, process, samples in (
        ("predictable", "unpredictable returns", Process(), 400),
        ("predictable", "innovations correlated -0.9", shared, 800),
        ("predictable", "the same, T = 240", short, 500),
        ("predictable", "the same, with shocks tripled in the first fifth", turbulent, 300),
        ("attributable", "its null: a hidden expected return, R2 10%", Process(hidden_r2=0.1), 600),
        ("attributable", "outside its null: the R2 is really 15%", Process(hidden_r2=0.15), 150),
    ):
        judge, seeds = getattr(process, verdict), range(samples)
        endorsed = [judge(seed, bootstraps=BOOTSTRAPS).any() for seed in seeds]
        naive = np.mean([process.t_ratios(seed, "newey_west").max() > 1.96 for seed in seeds])
        rows.append((f"`{verdict}`", name, samples, rate(endorsed), f"{naive:.0%}"))
    return table(["Verdict", "Process", "Samples", "Endorses any", "Any t > 1.96"], rows)


def _ratio(ours, textbook):
    """The ratio of two rates on the same samples, with a delta-method interval."""
    ratio = ours.mean() / textbook.mean()
    margin = 1.96 * np.std(ours - ratio * textbook) / np.sqrt(len(ours)) / textbook.mean()
    return f"{ratio:.2f} ({ratio - margin:.2f} to {ratio + margin:.2f})"


def _power():
    shared, hidden = Process(correlation=-0.9), Process(hidden_r2=0.1)
    short = shared._replace(rows=240)
    rows = []
    for verdict, null, planted, name, samples in (
        ("predictable", Process(), 0.03, "independent innovations", 200),
        ("predictable", shared, 0.02, "correlated -0.9, positive slope", 200),
        ("predictable", shared, -0.04, "correlated -0.9, negative slope", 200),
        ("predictable", short, 0.06, "correlated -0.9, positive slope, T = 240", 1000),
        ("attributable", hidden, 0.1, "independent innovations", 200),
    ):
        process, seeds = null._replace(hidden_r2=0, planted_r2=planted), range(samples)
        if verdict == "predictable":
            errors, ours = "ols", [process.predictable(seed)[0] for seed in seeds]
        else:
            errors = "newey_west"
            ours = [process.attributable(seed, 1)[0] for seed in seeds]
        cutoff = size_corrected_cutoff(null, errors)
        textbook = np.array([process.t_ratios(seed, errors)[0] > cutoff for seed in seeds])
        cells = f"{abs(planted):.0%}", samples, rate(ours), f"{textbook.mean():.1%}"
        rows.append((f"`{verdict}`", name, *cells, _ratio(np.array(ours), textbook)))
    header = "Verdict", "Process", "Its R2", "Samples", "Power", "Textbook", "Ratio"
    return table(header, rows)


def _unadjusted():
    rows = []
    for count, turbulent in (1, False), (2, False), (12, False), (1, True):
        process = Process(predictors=count, correlation=-0.9, turbulent=turbulent)
        samples = map(process.draw, range(1000))
        p_values = np.array([[fit.p_value for fit in ivx(y, x.T, [1, 12])] for y, x in samples])
        volatility = "tripled in the first fifth" if turbulent else "constant"
        rows.append((count, volatility, *map(rate, (p_values < 0.05).T)))
    return table(["Predictors", "Volatility", "Horizon 1", "Horizon 12"], rows)


def report():
    return f"""{_published()}

{_claims()}

### Size and power of the verdicts

Each sample has 50 Gaussian AR(1) predictors of persistence 0.98 and, unless stated, T = 600. To
save time `bootstraps` is {BOOTSTRAPS}; `trials` is the default. Intervals are 95%.

{_size()}

For power, one of the 50 is real, and `bootstraps` is the default, 999. The textbook test is
the OLS t for `predictable` and the Newey-West t for `attributable`, against the 95th percentile of
the best of 50 under the true null, which no user could know. With innovations correlated -0.9, the
OLS t is biased upward, so that cutoff makes it nearly a one-sided test of a positive slope.

{_power()}

The published IVX test, as in `ivx_p` and the `joint` table, at a nominal 5% with innovations
correlated -0.9. It assumes constant volatility, which is why `predictable` uses the bootstrap.

{_unadjusted()}

### Departures from the paper

- Its pool of 500 series is unpublished, so the simulated search draws on the user's predictors.
- A predictor's sample autocorrelation is corrected for its downward bias before simulating.
  The paper uses it as it is, which sets the hurdle too low.
- The paper reads a t-ratio above 2 as evidence that returns are predictable. That ignores the
  search and any shocks that the predictor shares with the return, so `predictable` uses IVX, and
  `attributable` needs `predictable` too."""
