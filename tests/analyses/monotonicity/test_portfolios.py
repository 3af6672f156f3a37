import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import tailcast
from benchmarks.validation.monotonicity.cases import beta_deciles


def sorts(rows=240, frequency="M"):
    returns = np.random.default_rng(0).standard_normal((rows, 3)) + np.array([0, 0.5, 1])
    return pd.DataFrame(
        returns, pd.period_range("2000-01", periods=rows, freq=frequency), list("abc")
    )


def run(frame, columns="abc", **spec):
    portfolios = [f"sorts.{column}" for column in columns]
    spec = {"portfolios": portfolios, "bootstraps": 499, **spec}
    return tailcast.run("monotonicity", spec, {"sorts": frame})


def test_the_beta_deciles_give_the_reference_results():
    tests = beta_deciles()["tests"].set_index("test")
    assert tests.loc["wolak", "statistic"] == pytest.approx(0.54854, abs=5e-6)
    # The references have two decimals, and both sides have simulation error.
    expected = {"wolak": 0.96, "mr": 0.03, "up": 0.65, "down": 0.93}
    assert tests["p_value"].to_dict() == pytest.approx(expected, abs=0.025)
    assert tests.loc["mr", "p_value"] < 0.05


def test_reversing_the_portfolios_reverses_the_verdict():
    rising, falling = run(sorts()), run(sorts(), "cba")
    assert (rising.summary["verdict"], falling.summary["verdict"]) == ("increasing", "decreasing")
    assert "MR p = 0.002 for a steady rise" in rising.findings[0]
    assert "MR p = 0.002 for a steady fall" in falling.findings[0]
    np.testing.assert_allclose(
        rising["decreasing_tests"]["statistic"], falling["tests"]["statistic"][:2]
    )


@pytest.mark.parametrize(
    ("middle", "verdict", "evidence"),
    [
        (2, "non_monotonic", r"p < 0.001 for a rise at any step, Wolak p < 0.001 for a fall"),
        (1, "not_decreasing", r"p < 0.001 for a rise at any step, MR p = 0.\d+ for a steady rise"),
    ],
)
def test_a_finding_quotes_the_tests_behind_its_verdict(middle, verdict, evidence):
    frame = sorts()
    result = run(frame - frame.mean() + [0, middle, 0.92])
    assert result.summary["verdict"] == verdict
    assert re.search(evidence, result.findings[0])


def test_portfolios_in_percent_and_in_decimals_are_not_compared():
    with pytest.raises(tailcast.InputError, match=r'portfolios\.0 .*"decimal".*"percent"'):
        run(sorts() * [0.04, 4, 4])


def test_a_finding_counts_the_steps_that_the_verdict_could_hide():
    frame = sorts()
    frame["c"] += frame["b"].mean() - frame["c"].mean() - 0.01
    steps = run(frame).findings[2]
    assert "1 up and 1 down. Taken one at a time, 1 up and 0 down are significant" in steps


def test_standard_errors_are_newey_wests():
    frame = sorts()
    fit = sm.OLS(frame["c"] - frame["b"], np.ones(240)).fit(cov_type="HAC", cov_kwds={"maxlags": 4})
    last = run(frame)["means"].iloc[-1]
    assert last["difference"] == pytest.approx(fit.params.iloc[0])
    assert last["difference_std_error"] == pytest.approx(fit.bse.iloc[0])


def test_units_change_no_test():
    pd.testing.assert_frame_equal(run(sorts())["tests"], run(sorts() * 1e-6)["tests"])


def test_the_span_is_what_all_portfolios_cover_within_the_sample():
    frame = sorts()
    frame.iloc[:12, 1] = np.nan
    summary = run(frame, sample={"end": "2010-12"}).summary
    assert (summary["start"], summary["end"], summary["n"]) == ("2001-01", "2010-12", 120)


def test_a_missing_day_is_dropped_but_a_missing_month_is_refused():
    days, months = sorts(frequency="D"), sorts()
    days.iloc[30, 1] = months.iloc[30, 1] = np.nan
    assert run(days).summary["n"] == 239
    with pytest.raises(tailcast.InputError, match=r"portfolios\.1 has no value for 2002-07"):
        run(months)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": "abb"}, r"portfolios\.2 less portfolios\.1 is constant"),
        ({"columns": "aba"}, "collinear"),
        ({"sample": {"start": "2019-01"}}, "need at least 36"),
        ({"sample": {"start": "2030-01"}}, "no row"),
        ({"block_length": 100}, "block_length"),
    ],
)
def test_what_cannot_be_tested_is_refused(arguments, message):
    with pytest.raises(tailcast.InputError, match=message):
        run(sorts(), **arguments)


def test_prices_are_refused():
    with pytest.raises(tailcast.InputError, match="looks like a price"):
        run(100 + sorts().cumsum())
