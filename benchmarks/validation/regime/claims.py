"""Kim, Roh, Min and Byun's claims beside what the presets give."""

import numpy as np

import tailcast
from benchmarks.tools.markdown import table
from testbed.cases.regime_specs import LIKE_STATSMODELS, paper_data, paper_spec

# Mean and standard deviation in percent, skewness, excess kurtosis, first autocorrelation.
TABLE_1 = {
    "loser": (0.369, 9.064, 1.375, 6.491, 0.201),
    "p5": (0.799, 5.294, -0.108, 4.407, 0.201),
    "winner": (1.127, 6.516, -0.661, 2.664, 0.162),
    "spread": (0.758, 5.999, -2.971, 17.000, 0.166),
}
VARIANTS = {
    "The paper's model": {},
    "With the default prior": {"prior": "weak"},
    "Logit, separate intercepts": LIKE_STATSMODELS,
    "Driver: leading index, from 1982": {"transition": {"leading": "usslind.usslind"}},
    "Driver: industrial production, 12-month growth": {
        "transition": {"production": "lag(logdiff(indpro.indpro, 12))"}
    },
    "Student-t errors": {"errors": "t"},
    "States fixed at NBER dates": {"observed_states": "usrec.usrec", "shared_intercept": False},
}


def verdict(count, total):
    return "reproduces" if count == total else "in part" if count > total / 2 else "**does not**"


def moments_section(result):
    moments = result["moments"].set_index("series")
    ours = moments[["mean", "std_dev", "skewness", "excess_kurtosis", "autocorrelation"]]
    ours = ours * [100, 100, 1, 1, 1]
    rows = [
        [name, *(f"{a:.2f} ({b:.2f})" for a, b in zip(ours.loc[name], published, strict=True))]
        for name, published in TABLE_1.items()
    ]
    return table(["Ours (paper)", "Mean, %", "Deviation, %", "Skewness", "Kurtosis", "Lag 1"], rows)


def larger_loadings(result, regime, larger, smaller):
    slopes = result["coefficients"].query("equation == 'mean' and term != 'const'")
    sizes = slopes[slopes.regime == regime].pivot(index="term", columns="series", values="estimate")
    return int((sizes[larger].abs() > sizes[smaller].abs()).sum())


def expected_spread(result):
    """From the legs' separate models, in percent: in recessions and outside them."""
    cycle = result["cycle"].query("series == 'spread' and model == 'separate'").set_index("phase")
    return 100 * cycle.expected["recession"], 100 * cycle.expected["expansion"]


def decile_claims(result):
    deciles = list(paper_spec()["targets"])
    moments = result["moments"].set_index("series").loc[deciles]
    rising, falling = (moments["mean"].diff() > 0).sum(), (moments.skewness.diff() < 0).sum()
    yield "Mean returns rise from losers to winners", f"{rising} of 9 steps", verdict(rising, 9)
    yield (
        "Skewness falls, almost monotonically",
        f"{falling} of 9 steps",
        verdict(min(falling, 8), 8),
    )

    volatile = result["probabilities"].query("regime == 'high_vol'")
    smoothed = volatile.pivot(index="period", columns="series", values="smoothed")[deciles]
    recession = result["spread"].recession.to_numpy() == 1
    inside, outside = smoothed[recession].mean(), smoothed[~recession].mean()
    yield (
        "The volatile state is the recession state",
        f"Its probability averages {inside.mean():.0%} in recessions and {outside.mean():.0%} "
        f"outside; higher in {(inside > outside).sum()} of 10",
        verdict((inside > outside).sum(), 10),
    )

    constants = result["coefficients"].query("equation == 'mean' and term == 'const'")
    high, low = (
        constants[constants.regime == regime].set_index("series").loc[deciles]
        for regime in ("high_vol", "low_vol")
    )
    counts = {
        "The volatile state's constant is the lower": (high.estimate < low.estimate, 10),
        "It is negative": (high.estimate < 0, 10),
        "It is significant at 1% in 8 of 10": (high.p_value < 0.01, 8),
        "It rises from losers to winners": (high.estimate.diff().iloc[1:] > 0, 9),
        "The calm state's constant is never significant": (low.p_value > 0.05, 10),
    }
    for claim, (holds, needed) in counts.items():
        yield claim, f"{holds.sum()} of {len(holds)}", verdict(min(holds.sum(), needed), needed)
    tests = result["tests"].query("term == 'all' and series != 'spread'")
    for test, claim in (
        ("equal_slopes", "Its premise that slopes differ across states"),
        ("constant_transitions", "Its premise that the bill rate moves the transitions"),
    ):
        count = (tests[tests.test == test].verdict == "rejected").sum()
        yield claim, f"Significant at 5% in {count} of 10", verdict(count, 10)


def spread_claims(result):
    for regime, state, legs in (
        ("high_vol", "recession", ("loser", "winner")),
        ("low_vol", "expansion", ("winner", "loser")),
    ):
        count = larger_loadings(result, regime, *legs)
        claim = f"In the {state} state, {legs[0]}s load more than {legs[1]}s"
        yield claim, f"On {count} of 4 predictors", verdict(count, 4)
    test = result["tests"].query("test == 'asymmetry' and term == 'all'").iloc[0]
    yield (
        "Winners and losers respond asymmetrically",
        f"Likelihood ratio p = {test.p_value:.3f}, score test p = {test.score_p:.2f}",
        "reproduces" if test.verdict == "rejected" else "cannot tell",
    )
    inside, outside = expected_spread(result)
    found = f"{inside:.2f}% a month in recessions, {outside:.2f}% outside"
    yield "Expected momentum profits are procyclical", found, verdict(inside < outside, 1)
    spread = result["spread"]
    turns, values = np.diff(spread.recession.to_numpy()), 100 * spread.separate.to_numpy()
    peaks, troughs = values[:-1][turns == 1], values[:-1][turns == -1]
    above, negative = (peaks > outside).sum(), (troughs < 0).sum()
    found = f"Above the expansions' mean at {above} of {len(peaks)} peaks"
    yield "They spike just before a recession", found, verdict(above, len(peaks))
    found = f"At {negative} of {len(troughs)} troughs; mean {troughs.mean():.2f}%"
    yield "They are negative at its end", found, verdict(negative, len(troughs))


def variant_row(name, result):
    inside, outside = expected_spread(result)
    test = result["tests"].query("test == 'asymmetry' and term == 'all'").iloc[0]
    return [
        name,
        f"{inside:.2f}",
        f"{outside:.2f}",
        f"{larger_loadings(result, 'high_vol', 'loser', 'winner')} of 4",
        f"{larger_loadings(result, 'low_vol', 'winner', 'loser')} of 4",
        f"{test.p_value:.3f} ({test.score_p:.2f})",
    ]


def trading_section(data):
    result = tailcast.run("regime", paper_spec("regime_trading") | {"levels": [0.05]}, data)
    trading = result["trading"].query("cost_bp == 10").set_index(["series", "state", "strategy"])
    rows = []
    for series in ("loser", "winner", "spread"):
        for state in ("all", "recession", "expansion"):
            rule, hold = (trading.loc[series, state, s] for s in ("switching", "buy_and_hold"))
            gain = f"{100 * rule.gain:.2f} ({rule.gain_p:.2f})"
            sharpes = f"{rule.sharpe:.2f}", f"{hold.sharpe:.2f}"
            rows.append([series, state, int(rule.n), *sharpes, gain.removesuffix(" (nan)")])
    rules = trading.xs("switching", level="strategy")
    losers, in_recessions = rules.loc["loser", "all"], rules.loc["loser", "recession"]
    checks = [
        losers.gain > max(rules.gain["winner", "all"], 0),
        in_recessions.gain > rules.gain["loser", "expansion"],
    ]
    significant = ((rules.gain > 0) & (rules.gain_p < 0.05)).sum()
    header = ["Portfolio", "State", "Months", "Sharpe, rule", "Sharpe, hold", "Gain, % (p)"]
    return (
        "The paper finds its trading rule most valuable for losers (here: "
        f"{verdict(checks[0], 1)}) and in recessions ({verdict(checks[1], 1)}). From 1977, "
        f"refitted quarterly and paying 10 basis points a trade, {significant} of its gains over "
        f"buy-and-hold, in {len(rules)} pairs of portfolio and state, are positive at 5%.\n\n"
        + table(header, rows)
    )


def paper_section():
    data, spec = paper_data("usslind", "indpro"), paper_spec()
    result = tailcast.run("regime", spec, data)
    legs = {"targets": {name: spec["targets"][name] for name in ("loser", "winner")}}
    variants = [
        variant_row(name, tailcast.run("regime", spec | legs | fields, data))
        for name, fields in VARIANTS.items()
    ]
    header = ["Model", "Expected spread in recessions, %", "Outside, %"]
    header += ["Volatile: losers load more", "Calm: winners load more", "Asymmetry p (score)"]
    return "\n\n".join(
        [
            "### Kim, Roh, Min and Byun (2014)",
            "1960-03 to 2012-12, with their probit, shared intercept and plain likelihood. "
            "The portfolios are "
            "French's equal-weighted deciles, sorted on months 2 to 12 and held one month; theirs "
            "are sorted on six months and held six, so no figure should match exactly.",
            moments_section(result),
            table(["Claim", "Here", "Verdict"], [*decile_claims(result), *spread_claims(result)]),
            "They report both main findings as robust to other drivers, fat tails and outside "
            "states. Their leading indicator is the Conference Board's, which is not public; the "
            "Philadelphia Fed's stands in for it.",
            table(header, variants),
            trading_section(data),
        ]
    )
