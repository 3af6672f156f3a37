from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.stats.multitest import multipletests

import tailcast
from tailcast.analyses import all_analyses
from tailcast.analyses.predictability.attribution import attribute
from tailcast.analyses.predictability.bias import amihud_hurvich
from tailcast.analyses.predictability.ivx import instrument_decay, ivx
from tailcast.analyses.predictability.kernels import bootstrap_walds
from tailcast.analyses.predictability.multiple_testing import holm_sidak, romano_wolf
from tailcast.analyses.predictability.spec import PredictabilitySpec
from tailcast.data.samples import sample_datasets
from tailcast.engine.running import prepare
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution
from tailcast.numerics.mining.search import Null, Search, mine
from testbed.cases.predictability_study import ivx_figures
from testbed.cases.predictor_processes import Process
from testbed.peers.predictive_regressions import autoregressions, slope_t_ratios

SMALL = Process(rows=300, predictors=3)


def run(process=SMALL, frame=None, seed=0, **fields):
    spec = process.spec().model_dump() | {"trials": 400, "search_limit": 50} | fields
    frame = process.frame(seed) if frame is None else frame
    return tailcast.run("predictability", spec, {"d": frame})


def test_the_published_ivx_figures_to_their_printed_digits():
    assert [figure for figure in ivx_figures() if not figure.agrees] == []


@pytest.mark.parametrize("horizon", [1, 6])
def test_the_conventional_and_detrended_rows_agree_with_statsmodels(horizon):
    process = SMALL._replace(hidden_r2=0.3)
    frame = process.frame(0)
    table = run(process, trials=0, horizons=[horizon], sample={"start": "1900-08"})["regressions"]
    row, x = table.iloc[0], frame["x0"]
    summed = frame["r"].rolling(horizon).sum().shift(-horizon)["1900-07":]

    def fit(predictor):
        plain = sm.OLS(summed, sm.add_constant(predictor["1900-07":]), missing="drop").fit()
        beyond = np.abs(sm.tsa.acf(plain.resid, nlags=12)) > 2 / np.sqrt(plain.nobs)
        lags = horizon if horizon > 1 else np.flatnonzero(beyond)[-1]
        return plain, plain.model.fit(cov_type="HAC", cov_kwds={"maxlags": lags})

    plain, robust = fit(x)
    expected = plain.nobs, plain.params["x0"], plain.tvalues["x0"], robust.tvalues["x0"]
    assert row[["n", "slope", "t_ols", "t_newey_west"]].tolist() == pytest.approx(expected)
    assert row["r2"] == pytest.approx(plain.rsquared)
    assert row["autocorrelation"] == pytest.approx(sm.tsa.acf(x["1900-07":].iloc[:-1])[1])
    _, robust = fit(x - x.rolling(12).mean().shift())
    assert row["detrended_slope"] == pytest.approx(robust.params["x0"])
    assert row["detrended_t"] == pytest.approx(robust.tvalues["x0"])


def test_ivx_keeps_its_size_and_the_corrected_slope_its_centre_where_ols_does_not():
    process = Process(rows=200, predictors=1, persistence=0.98, correlation=-0.95)
    samples = [process.draw(seed) for seed in range(600)]
    ols = np.array([np.polyfit(x[0, :-1], y, 1)[0] for y, x in samples])
    corrected = np.array([amihud_hurvich(y, x[0]) for y, x in samples])
    stambaugh_bias = 0.95 * 0.04 / np.sqrt(1 - 0.98**2) * (1 + 3 * 0.98) / 200
    assert ols.mean() == pytest.approx(stambaugh_bias, rel=0.17)  # three standard errors
    # The correction is of second order in 1 / n, and leaves a little so near a unit root.
    assert abs(corrected[:, 0].mean()) < 0.25 * ols.mean()
    assert corrected[:, 2].mean() == pytest.approx(-0.95, abs=0.005)
    size = np.mean([ivx(y, x.T, [1])[0].p_value < 0.05 for y, x in samples])
    assert size == pytest.approx(0.05, abs=0.027)  # three standard errors


def test_the_corrected_t_is_standard_normal_for_a_less_persistent_predictor():
    process = Process(rows=100, predictors=1, persistence=0.8, correlation=-0.9)
    t = np.array([amihud_hurvich(y, x[0]).t for y, x in map(process.draw, range(600))])
    assert t.std() == pytest.approx(1, abs=0.1)  # three standard errors


def test_the_bootstrap_kernel_gives_the_wald_statistic_of_the_sample_it_builds():
    random = np.random.default_rng(0)
    returns, innovations = random.normal(size=(2, 150))
    signs, x = random.choice(np.int8([-1, 1]), (1, 150)), [0.7]
    for shock in signs[0] * innovations:
        x.append(0.9 * x[-1] + shock)
    fits = ivx(signs[0] * returns, np.array(x)[:, None], [1, 5])
    share, decay = fits[0].exogenous_share, instrument_decay(150)
    walds = bootstrap_walds(signs.T, returns, innovations, 0.7, 0.9, decay, share, np.array([1, 5]))
    assert walds[:, 0] == pytest.approx([fit.wald for fit in fits], rel=1e-9)


def test_the_adjustments_agree_with_holm_sidak_for_independent_tests():
    p_values = np.array([0.03, 0.001, 0.4, 0.012, 0.011])
    expected = multipletests(p_values, method="holm-sidak")[1]
    for tried, remaining in (5, [2, 5, 1, 3, 4]), (9, [6, 9, 5, 7, 8]), (2, [1, 2, 1, 1, 1]):
        by_hand = 1 - (1 - p_values) ** remaining
        by_hand[3] = max(by_hand[3], by_hand[4])
        assert holm_sidak(p_values, tried) == pytest.approx(by_hand)
    draws = np.random.default_rng(0).random((5, 200_000))
    assert romano_wolf(1 - p_values, draws) == pytest.approx(expected, abs=0.004)  # three errors


def test_a_copy_of_a_predictor_is_no_further_search_but_an_unseen_one_is():
    process = SMALL._replace(predictors=1, planted_r2=0.02)
    alone = run(process, trials=0)["regressions"]["adjusted_p"][0]
    copies = run(process, trials=0, predictors={"a": "d.x0", "b": "3 * d.x0"})
    assert copies["regressions"]["adjusted_p"].tolist() == [alone, alone]
    assert "leaves out b" in " ".join(copies.findings)
    assert run(process, trials=0, searched=20)["regressions"]["adjusted_p"][0] > 5 * alone


@pytest.mark.parametrize(
    "changes", [{"correlation": -0.9}, {"correlation": -0.9, "turbulent": True}]
)
def test_predictable_rarely_endorses_a_useless_predictor(changes):
    process = Process(rows=240, predictors=6, **changes)
    size = np.mean([process.predictable(seed, bootstraps=99).any() for seed in range(300)])
    assert size <= 0.08


def test_attributable_rarely_endorses_a_useless_predictor():
    process = Process(rows=240, predictors=10, hidden_r2=0.1)
    size = np.mean([process.beyond_critical_t(seed, trials=200).any() for seed in range(300)])
    assert size <= 0.08


def test_a_strong_real_predictor_passes_both_tests():
    result = run(SMALL._replace(planted_r2=0.5))
    table = result["regressions"]
    assert table["predictable"][0]
    assert table["attributable"].tolist() == [True, False, False]
    assert (table["critical_searches"][0], table["beyond_limit"][0]) == (51, True)
    assert result.findings[0].startswith("Is the return predictable? Yes.")
    assert result.findings[1].startswith("Is a particular variable the reason? Yes, x0")


def test_a_hidden_expected_return_makes_the_return_predictable_but_no_variable_the_reason():
    result = run(Process(rows=600, predictors=20, hidden_r2=0.1))
    assert result.summary["predictable"]
    assert result.summary["attributable"] == []
    assert "no evidence against" in result.findings[1]
    assert "holds 10% of the return's variance" in result.findings[2]


def test_no_table_or_summary_attributes_what_ivx_does_not_confirm():
    process = Process(rows=120, predictors=1, persistence=0.99, correlation=-0.95)
    result = run(process, seed=264)
    assert result["regressions"][["beyond_critical_t", "predictable"]].values.tolist() == [
        [True, False]
    ]
    assert not result["regressions"]["attributable"].any()
    assert not result["sensitivity"]["attributable"].any()
    assert result.summary["attributable"] == []
    assert "Cannot tell. The t-ratio of x0" in result.findings[1]
    assert "would pass" not in result.findings[1]


@pytest.mark.parametrize("predictors", [2, 3])
def test_the_joint_test_is_quoted_only_where_it_holds_its_size(predictors):
    result = run(SMALL._replace(predictors=predictors), trials=0)
    assert result["joint"]["df"].item() == predictors
    assert ("joint IVX" in " ".join(result.findings)) == (predictors == 2)


def test_only_a_close_call_gets_every_trial_and_no_verdict_changes():
    search, null = Search(observations=100, pool=(0.9,), search_limit=1), Null(0.9, 0.1, 0.9)
    critical = mine(search, {null: []}, Execution())[null].critical_t
    trials = []
    for t in critical * np.array([0.5, 0.9, 0.99, 1.01, 1.1, 2]):
        [case] = attribute({search: {null: [("x", 1)]}}, {("x", 1): -t}, [("x", 1)], Execution())
        assert case.attributable == (t > critical)
        trials.append(case.trials)
    assert [trials[0], *trials[2:4], trials[-1]] == [1000, 10_000, 10_000, 1000]


def test_a_p_value_near_the_significance_gets_ten_times_the_draws():
    process = SMALL._replace(planted_r2=0.02)

    def p_value(**fields):
        return run(process, trials=0, **fields)["regressions"]["adjusted_p"][0]

    clear, precise = p_value(), p_value(bootstraps=9999)
    assert clear != precise
    assert 1000 * clear == pytest.approx(round(1000 * clear))
    assert p_value(significance=precise) == precise


def test_a_verdict_that_another_seed_could_change_says_so():
    process = SMALL._replace(predictors=1, planted_r2=0.08)
    result = run(process, assume={"r2": 0.0}, search_limit=1)
    assert result.summary["attributable"] and "another seed" not in result.findings[1]
    # At the level of its own p-value, a t-ratio is at its critical value.
    level = run(process, trials=2000, search_limit=1)["sensitivity"]["p_value"].iloc[-1]
    assert "another seed" in run(process, significance=level, trials=2000).findings[1]


def test_critical_values_follow_persistence_and_are_those_of_the_spurious_analysis():
    predictors = {"slow": "d.x0", "fast": "diff(d.x1)"}
    result = run(predictors=predictors, trials=4000, searched=4, sample={"start": "1901-01"})
    table, cases = result["regressions"], result["sensitivity"]
    assert table["critical_t"][0] > table["critical_t"][1] + 0.7
    assert cases["r2"].tolist() == [0.01, 0.05, 0.1] * 2
    assert cases["critical_t"][:3].is_monotonic_increasing
    assert table["beyond_critical_t"].eq(table["t_newey_west"].abs() > table["critical_t"]).all()
    own = table["assumed_persistence"].tolist()
    trials = int(cases["trials"][2])
    spec = {"observations": int(table["n"][0]), "searched": 4, "trials": trials, "pool": own}
    direct = tailcast.run(
        "spurious", spec | {"persistence": own[0], "predictor_persistence": own[0]}
    )
    assert direct["critical_values"]["critical_t"].item() == table["critical_t"][0]


def test_an_assumed_null_replaces_the_default():
    result = run(assume={"r2": 0.02, "persistence": 0.0}, searched=1, trials=100_000)
    returns, shocks = np.random.default_rng(0).normal(size=(2, 10_000, 300))
    expected = np.quantile(np.abs(slope_t_ratios(returns, autoregressions(shocks, 0.98))), 0.95)
    # Three standard errors of the difference between two simulations.
    assert result["regressions"]["critical_t"].tolist() == pytest.approx([expected] * 3, abs=0.085)
    assert set(result["sensitivity"]["r2"]) == {0.01, 0.02, 0.05, 0.1}
    assert "fewer than the 3 predictors" in result.warnings[0]


@pytest.mark.parametrize("ends_early", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        np.arange(301.0),
        1.01 ** np.arange(301),
        (-1.0) ** np.arange(301),
        np.arange(301) == 100,
        np.arange(301) > 280,
        1e9 + np.sin(np.arange(301)),
    ],
)
def test_trends_dummies_and_cycles_get_finite_verdicts(values, ends_early):
    frame = SMALL.frame(0).assign(x0=values.astype(float))
    frame.loc["1924-06" if ends_early else "2000-01" :, "x0"] = np.nan
    table = run(frame=frame, trials=100, horizons=[1, 3])["regressions"]
    assert np.isfinite(table[["t_newey_west", "ivx_wald", "adjusted_p", "critical_t"]]).all(
        axis=None
    )
    assert not table["predictable"].any()


def test_the_return_can_be_its_own_predictor():
    row = run(predictors={"own": "d.r"})["regressions"].iloc[0]
    assert row["innovation_correlation"] == pytest.approx(1)
    assert row["corrected_t"] == pytest.approx(row["t_ols"], abs=0.1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"horizons": [100]}, "at horizon 100 has 300 usable rows"),
        ({"sample": {"end": "1901-12"}}, "needs at least 30"),
        ({"predictors": {"flat": "d.x0 * 0 + 1"}}, "flat is constant"),
        ({"predictors": {"leak": "d.lead"}}, "next period's target itself"),
        ({"predictors": {"principal_components": "d.x0"}}, "built-in method"),
        ({"predictors": {"a": "d.x0", "a_restricted": "d.x1"}, "restrictions": {}}, "built-in"),
        ({"predictors": {"a": "d.early", "b": "d.late"}}, '"components": 0'),
        ({"restrictions": {"signs": {"dp": 1}}}, "names dp"),
        ({"components": 4}, "more than the 3 predictors"),
        ({"trials": 10}, "at least 80"),
        ({"benchmark_start": "1900-03"}, "the regressions start in 1900-02"),
        ({"target": "100 + d.x0"}, "looks like a price"),
        ({"target": "1e6 * d.r", "backtest": {"start": "1910-01"}}, "too large for decimals"),
    ],
)
def test_what_cannot_work_is_refused(fields, message):
    frame = SMALL.frame(0)
    frame = frame.assign(lead=frame["r"].shift(-1), early=frame["x0"][:99], late=frame["x1"][200:])
    with pytest.raises(InputError, match=message):
        run(frame=frame, **fields)


def test_daily_data_with_holidays_in_a_predictor():
    frame = SMALL.frame(0).set_axis(pd.bdate_range("2020-01-01", periods=301))
    frame.iloc[[40, 90], 1] = np.nan
    result = run(frame=frame)
    assert result["regressions"]["n"].tolist() == [298, 300, 300]
    assert result["joint"]["n"].item() == 298


@pytest.mark.parametrize(
    "analysis",
    [analysis for analysis in all_analyses() if "predictors" in analysis.example],
    ids=lambda analysis: analysis.name,
)
def test_the_other_analyses_warn_of_a_persistent_predictor(analysis):
    def warnings(expression):
        spec = analysis.spec.model_validate(analysis.example | {"predictors": {"z": expression}})
        return " ".join(prepare(analysis, spec, sample_datasets()).warnings)

    if analysis.spec is PredictabilitySpec:
        analysis = replace(analysis, example={"target": analysis.example["target"]})
    warning = warnings("sample_yields.baa")
    # One allows for persistence in its tests, and the other detrends its predictors itself.
    exempt = analysis.name in ("predictability", "outlook")
    assert ("z (0.99" in warning and "detrend" in warning) != exempt
    assert "detrend" not in warnings("detrend(sample_yields.baa, 12)")
