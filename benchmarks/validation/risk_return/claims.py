"""Rossi and Timmermann's study on today's data, claim by claim."""

import json
from collections.abc import Iterator

import numpy as np
import pandas as pd

import tailcast
from tailcast.analyses.risk_return.spec import Boosting, RiskReturnSpec
from tailcast.core.inputs import datasets_used
from tailcast.core.results import Result
from tailcast.numerics.regression import regress
from testbed.paper_data import paper_datasets
from testbed.peers.boosting import fit_lightgbm
from testbed.reference_data import PRESETS


def preset(name: str) -> tuple[dict[str, object], dict[str, tailcast.Dataset]]:
    """Its spec and its data."""
    spec = json.loads((PRESETS / f"{name}.json").read_text())["spec"]
    return spec, paper_datasets(*datasets_used(RiskReturnSpec.model_validate(spec)))


def run_preset(name: str, **changes: object) -> Result:
    spec, data = preset(name)
    return tailcast.run("risk_return", spec | changes, data)


def point_estimates(seeds: int) -> Iterator[Result]:
    """The paper's fits on volatility under each seed, with no test."""
    spec, data = preset("risk_return")
    spec |= dict.fromkeys(("covariance", "implied_volatility", "activity"))
    spec |= {"permutations": 0, "bootstraps": 0, "horizons": [1], "group_sizes": [300]}
    return (tailcast.run("risk_return", spec | {"seed": seed}, data) for seed in range(seeds))


def _shares(result: Result, model: str) -> pd.Series:
    return 100 * result["influence"].set_index(["model", "term"])["influence"][model]


def _lightgbm_figures(design: pd.DataFrame, terms: list[str], seed: int) -> list[float]:
    def fit(columns: pd.DataFrame, target: pd.Series) -> tuple[pd.Series, pd.Series]:
        booster = fit_lightgbm(columns.to_numpy(), target.to_numpy(), Boosting(), seed)
        gains = pd.Series(booster.feature_importance("gain"), columns.columns)
        return 100 * gains / gains.sum(), pd.Series(booster.predict(columns.to_numpy()))

    (of_mean, mean), (of_risk, risk) = (
        fit(design[terms], design[outcome]) for outcome in ("target", "realized_volatility")
    )
    lagged = pd.DataFrame({"risk": risk, "lag_risk": risk.shift(), "lag_mean": mean.shift()})[1:]
    t = regress(mean[1:].to_numpy(), lagged.to_numpy()).t_statistics("newey_west")[1]
    return [of_mean["ep"], of_mean["infl"], of_risk["vol"], *fit(lagged, mean[1:])[0], t]


def figure_rows(seeds: int = 5) -> Iterator[list[str]]:
    """The paper's headline numbers beside ours and LightGBM's, over several seeds."""
    ours, theirs = [], []
    for seed, result in enumerate(point_estimates(seeds)):
        mean, t = _shares(result, "mean"), result["linear"]["t_statistic"][1]
        risk, relation = _shares(result, "volatility"), _shares(result, "mean_on_volatility")
        ours.append([mean["ep"], mean["infl"], risk["vol"], *relation, t])
        theirs.append(_lightgbm_figures(result["design"], list(mean.index), seed))
    published = {
        "Mean model: earnings-price ratio, %": "above 17",
        "Mean model: inflation, %": "above 17",
        "Volatility model: own lag, %": "near 70",
        "Equation 13: volatility, %": "8",
        "Equation 13: its lag, %": "9",
        "Equation 13: lagged mean, %": "83",
        "Equation 11: t on volatility": "2.8",
    }
    for at, row in enumerate(published.items()):
        columns = (np.array(found)[:, at] for found in (ours, theirs))
        yield [*row, *(f"{values.min():.1f} to {values.max():.1f}" for values in columns)]


def _holds(*conditions: bool) -> str:
    return "yes" if all(conditions) else "in part" if any(conditions) else "**no**"


def _listed(values: pd.Series, form: str = ".2f") -> str:
    return ", ".join(format(value, form) for value in values)


def _influence_claims(main: Result, robust: Result) -> Iterator[list[str]]:
    p_values = main["influence"].set_index(["model", "term"])["p_value"]
    significant = {m: list(p_values[m].index[p_values[m] <= 0.05]) for m in ("mean", "volatility")}
    yield [
        "Only inflation and the earnings-price ratio are significant for the mean",
        f"Significant: {', '.join(significant['mean']) or 'none'}; p for ep and infl: "
        f"{_listed(p_values['mean'][['ep', 'infl']], '.3f')}",
        _holds("ep" in significant["mean"], "infl" in significant["mean"])
        if set(significant["mean"]) <= {"ep", "infl"}
        else "in part",
    ]
    joint = main["joint_influence"].query("model == 'mean'")["p_value"]
    yield [
        "The top three and five are jointly significant",
        f"p = {_listed(joint, '.3f')}",
        _holds(*joint <= 0.05),
    ]
    halves = (
        robust["subsample_influence"].query("model == 'mean'").groupby(["start", "end"], sort=False)
    )
    leaders = [list(rows.nlargest(2, "influence")["term"]) for _, rows in halves][:2]
    yield [
        "The same two lead in both halves of the sample",
        "; ".join(map(", ".join, leaders)),
        _holds(*(term in ("ep", "infl") for pair in leaders for term in pair)),
    ]
    claimed = ("vol", "dfy", "excess_return", "de", "infl", "ep")
    yield [
        f"Significant for volatility: {', '.join(claimed)}",
        ", ".join(significant["volatility"]),
        _holds(*(term in significant["volatility"] for term in claimed)),
    ]
    curves = main["partial_dependence"].groupby(["model", "term"])["value"]
    inflation, own = (100 * curves.get_group(k) for k in (("mean", "infl"), ("volatility", "vol")))
    yield [
        "Inflation moves the expected return by 2% a month",
        f"{np.ptp(inflation):.1f}%",
        _holds(1.5 <= np.ptp(inflation) <= 2.5),
    ]
    yield [
        "Predicted volatility runs from about 2% to 8% with its own lag",
        f"{own.min():.1f}% to {own.max():.1f}%",
        _holds(1.5 <= own.min() <= 3, 7 <= own.max() <= 9),
    ]


def _shape_claims(main: Result, robust: Result, factors: Result) -> Iterator[list[str]]:
    linear = main["linear"].set_index(["model", "term"])
    for risk, claim, claimed in (
        ("volatility", "The linear slope on volatility is positive and significant", True),
        ("implied_volatility", "The linear slope on the VIX is positive but insignificant", False),
        ("covariance", "The linear slope on covariance risk is positive and significant", True),
    ):
        row = linear.loc[f"mean_on_{risk}", risk]
        refitted = row["estimate"] / row["bootstrap_std_error"]
        yield [
            claim,
            f"t = {row['t_statistic']:.1f} as the paper computes it, {refitted:.1f} when refitted",
            _holds(*(t > 0 and (t > 1.96) == claimed for t in (row["t_statistic"], refitted))),
        ]
    vix = _shares(main, "mean_on_implied_volatility")
    yield [
        "With the VIX, equation 13's shares are 18, 11 and 70%",
        _listed(vix, ".0f"),
        _holds(*np.abs(vix - [18, 11, 70]) < 4),
    ]
    curve = main["partial_dependence"].query(
        "model == 'mean_on_volatility' and term == 'volatility'"
    )
    values, peak = 100 * curve["value"].to_numpy(), int(curve["value"].argmax())
    yield [
        "The estimated curve rises with volatility and then falls",
        f"{values[0]:.2f}% a month, {values[peak]:.2f}% at the peak, then {values[-1]:.2f}%",
        _holds(values[peak] > values[0] + 0.1, values[peak] > values[-1] + 0.1),
    ]

    def tested(claim: str, rows: pd.DataFrame, rises: bool = False) -> list[str]:
        paper, ours = rows["paper_falls_p"] <= 0.05, rows["falls_p"] <= 0.05
        found = (
            f'Of {len(rows)} tests, the paper\'s rejects "increasing" in {paper.sum()}, and the '
            f"bootstrap in {ours.sum()}; verdicts: {', '.join(rows['verdict'].unique())}"
        )
        holds = rows["verdict"] == "increasing" if rises else ours
        return [claim, found, _holds(*holds)]

    verdicts = dict(list(main["verdicts"].groupby(["model", "term"])))
    yield tested(
        "The return is not monotonic in volatility, at 1 to 3 months",
        verdicts["mean_on_volatility", "volatility"],
    )
    yield tested("Nor in the VIX", verdicts["mean_on_implied_volatility", "implied_volatility"])
    yield tested(
        "It rises monotonically with covariance risk",
        verdicts["mean_on_covariance", "covariance"],
        True,
    )
    yield tested(
        "With both risks: not monotonic in volatility", verdicts["mean_on_both", "volatility"]
    )
    yield tested(
        "With both risks: rising in covariance", verdicts["mean_on_both", "covariance"], True
    )
    on_volatility, on_covariance = "model == 'mean_on_volatility'", "model == 'mean_on_covariance'"
    yield tested(
        "Not monotonic in volatility in subsamples",
        robust["subsample_verdicts"].query(on_volatility),
    )
    yield tested(
        "Nor with 5,000 or 15,000 trees", robust["tree_count_verdicts"].query(on_volatility)
    )
    yield tested("Nor with eight macro factors", factors["verdicts"].query(on_volatility))
    yield tested(
        "With factors: rising in covariance", factors["verdicts"].query(on_covariance), True
    )


def claim_rows(main: Result, robust: Result, factors: Result) -> Iterator[list[str]]:
    yield from _influence_claims(main, robust)
    yield from _shape_claims(main, robust, factors)
    activity = main["activity"]
    yearly = activity.query("horizon == 12")
    yield [
        "ADS changes correlate with durable and nondurable consumption, by 0.50 over a year",
        f"{activity['correlation'].min():.2f} at least; over a year "
        f"{_listed(yearly['correlation'])} "
        f"(with the index's level: {_listed(yearly['level_correlation'])})",
        _holds(activity["correlation"].min() > 0, yearly["correlation"].min() > 0.45),
    ]
    for measure in ("mean", "volatility"):
        rows = robust["comparisons"].query(f"measure == '{measure}'")
        yield [
            f"Out of sample the boosted {measure} does not overfit (here: beats each benchmark)",
            f"Squared error saved against {', '.join(rows['benchmark'])}, 1970 to 2008: "
            f"{_listed(rows['r2_oos'], '.1%')}",
            _holds(*rows["r2_oos"] > 0),
        ]
