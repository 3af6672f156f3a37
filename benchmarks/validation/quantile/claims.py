"""The claims of Cenesizoglu and Timmermann (2007), each judged from our run of their study."""

from collections.abc import Iterable, Iterator

import pandas as pd

from tailcast.core.results import Result

Claim = tuple[str, str, str]
REPORTED_LEVELS = [0.05, 0.1, 0.5, 0.9, 0.95]


def _verdict(*holds: bool) -> str:
    return "yes" if all(holds) else "in part" if any(holds) else "**no**"


def _listed(values: Iterable[object], form: str = "") -> str:
    return ", ".join(format(value, form) for value in values) or "none"


def _tail_claims(slopes: pd.DataFrame) -> Iterator[Claim]:
    for claim, names, levels, sign in (
        ("Higher `tms` and `ep` raise the left tail", ["tms", "ep"], [0.05, 0.1], 1),
        ("Higher `ntis` and `svar` lower the left tail", ["ntis", "svar"], [0.05, 0.1], -1),
        (
            "Higher `dfr`, `de` and `infl` lower the right tail",
            ["dfr", "de", "infl"],
            [0.9, 0.95],
            -1,
        ),
    ):
        tail = slopes[slopes["level"].isin(levels) & (sign * slopes["estimate"] > 0)]
        ours, wald = (
            [n for n in names if (tail.loc[tail["term"] == n, p] <= 0.05).any()]
            for p in ("p_value", "wald_p")
        )
        found = f"at 5%: {_listed(ours)} (by t-test: {_listed(wald)})"
        yield claim, found, _verdict(*(name in ours for name in names))


def in_sample_claims(result: Result) -> Iterator[Claim]:
    means = result["ols"].query("term != 'const'").set_index("term")
    ols = means["p_value"]
    weak, plain = (list(means.index[means[p] <= 0.1]) for p in ("p_value", "ols_p"))
    yield (
        "Only `infl`, `csp` and `ntis` predict the mean at 10%",
        f"{_listed(weak)} (by t-test: {_listed(plain)})",
        _verdict(len(weak) <= 4, set(weak) == {"infl", "csp", "ntis"}),
    )
    tested = result["significance"].query("term == method")
    ours, wald = ((tested[p] <= 0.05).sum() for p in ("bonferroni_p", "wald_bonferroni_p"))
    yield (
        "10 of 16 predict some quantile at 5% (Bonferroni), far more than predict the mean",
        f"{ours} (by t-test: {wald}), against {(ols <= 0.05).sum()} for the mean",
        _verdict(ours >= 10, ours > (ols <= 0.05).sum()),
    )
    coefficients = result["coefficients"].query("method != 'base'")
    slopes = coefficients.query("term == method")
    count = (slopes.query("term == 'ltr'")["p_value"] <= 0.05).sum()
    yield "`ltr` is significant at most levels", f"at {count} of 11", _verdict(count > 5)
    yield from _tail_claims(slopes)
    lags = coefficients.query("term == 'lag_quantile'")
    ours, wald = ((lags[p] <= 0.01).mean() for p in ("p_value", "wald_p"))
    yield (
        "The lagged quantile is highly significant at every level",
        f"at 1% in {ours:.0%} of fits (by t-test: {wald:.0%})",
        _verdict(ours > 0.9, ours > 0.25),
    )
    sizes = coefficients.query("term == 'abs_return'").groupby("level")["estimate"].median()
    yield (
        "A large return widens next month's distribution on both sides",
        f"median slope {sizes[0.05]:.2f} at 5%, {sizes[0.5]:.2f} at 50%, {sizes[0.95]:.2f} at 95%",
        _verdict(sizes[0.05] < 0, sizes[0.95] > 0),
    )
    fits = result["fits"].query("method == 'ltr' and level in (0.1, 0.95)")
    crossed = (fits["crossings"] / fits["n"]).max()
    yield (
        "Tail quantiles seldom cross (`ltr`)",
        f"in {crossed:.1%} of months",
        _verdict(crossed < 0.05),
    )
    moves = result["fitted"].groupby(["method", "level"])["value"].std()
    own, garch = moves["ltr"][[0.1, 0.5, 0.9]], moves["garch"][[0.1, 0.5, 0.9]]
    yield (
        "The median varies far less than the tails (`ltr`)",
        f"standard deviations at 10, 50, 90%: {_listed(own, '.3f')}",
        _verdict(*(own[0.5] < own[[0.1, 0.9]] / 2)),
    )
    yield (
        "GARCH's quantiles swing more at all three",
        f"{_listed(garch, '.3f')}",
        _verdict(*(garch > own)),
    )
    shifted = (
        result["scenarios"]
        .query("method == 'ltr'")
        .pivot(index="level", columns="scenario", values="value")
    )
    raised = (shifted["high"] > shifted["low"]).sum()
    yield (
        "Higher `ltr` shifts the distribution right",
        f"at {raised} of 11 levels",
        _verdict(raised == 11, raised > 5),
    )
    moments = result["moments"].query("method == 'ltr'")
    skewed, fat = (moments["skewness"] < 0).mean(), (moments["kurtosis"] > 0).mean()
    yield (
        "Skewness is mostly negative, and excess kurtosis mostly positive",
        f"in {skewed:.0%} and {fat:.0%} of months",
        _verdict(skewed > 0.5, fat > 0.5),
    )


def by_level(result: Result, column: str) -> pd.DataFrame:
    return result["scores"].pivot(index="method", columns="level", values=column)[REPORTED_LEVELS]


def backtest_claims(result: Result) -> Iterator[Claim]:
    """Lists of five are at 5, 10, 50, 90 and 95%."""
    coverage, skill = by_level(result, "coverage"), by_level(result, "skill")
    singles, combined = (
        skill.loc[list(result.provenance["spec"]["predictors"])],
        skill.loc["equal_weight"],
    )
    yield (
        "Coverage is close to the level",
        f"`equal_weight`: {_listed(coverage.loc['equal_weight'], '.1%')}",
        _verdict(*(by_level(result, "kupiec_p").loc["equal_weight"] > 0.05)),
    )
    upper = coverage.loc["garch", [0.9, 0.95]]
    yield (
        "GARCH's 90% and 95% quantiles are too high",
        _listed(upper, ".1%"),
        _verdict(*(upper > upper.index)),
    )
    beat = (singles > 0).sum()
    yield (
        "5, 6, 2, 12 and 9 of 16 beat the prevailing quantile: most only in the right tail",
        _listed(beat),
        _verdict(*((beat > 8) == (beat.index > 0.5))),
    )
    better = (singles > combined).sum()
    yield (
        "At most 4 single predictors beat `equal_weight`",
        _listed(better),
        _verdict(*(better <= 4)),
    )
    for side, levels in (("right", [0.9, 0.95]), ("left", [0.05, 0.1])):
        ours, garch = combined[levels], skill.loc["garch", levels]
        yield (
            f"`equal_weight` beats the prevailing quantile and GARCH in the {side} tail",
            f"loss saved {_listed(ours, '.1%')}; by GARCH {_listed(garch, '.1%')}",
            _verdict(*(ours > 0), *(ours > garch)),
        )
