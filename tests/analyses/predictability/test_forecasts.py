import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tailcast
from testbed.cases.predictability_study import rapach_zhou_figures
from testbed.cases.predictor_processes import Process
from testbed.peers.predictive_regressions import statsmodels_backtest

PROCESS = Process(rows=240, predictors=4, persistence=0.9, correlation=-0.6, planted_r2=0.05)
FRAME = PROCESS.frame(0).assign(r=lambda frame: frame["r"] + 0.004)
TARGET, LAGGED = FRAME["r"].to_numpy()[1:], FRAME.to_numpy()[:-1, 1:]
ROWS = range(180, 240)


def run(subperiods=(), **fields):
    backtest = {"start": "1915-02", "subperiods": subperiods}
    spec = PROCESS.spec(diagnostics=False, backtest=backtest).model_dump() | fields
    return tailcast.run("predictability", spec, {"d": FRAME})


def forecasts(result):
    return result["backtest"].pivot(index="period", columns="method", values="value")


def test_the_published_rapach_zhou_figures_to_their_printed_digits():
    assert [f for f in rapach_zhou_figures(diagnostics=False) if not f.agrees] == []


def test_forecasts_and_scores_agree_with_a_statsmodels_loop():
    result = run()
    ours, expected = forecasts(result), statsmodels_backtest(TARGET, LAGGED, 60)
    prevailing = np.array([TARGET[:row].mean() for row in ROWS])
    np.testing.assert_allclose(ours[["x0", "x1", "x2", "x3"]], expected, atol=1e-12)
    np.testing.assert_allclose(ours["equal_weight"], expected.mean(axis=1), atol=1e-12)
    np.testing.assert_allclose(ours["prevailing"], prevailing, atol=1e-12)
    errors = [np.sum((TARGET[180:] - values) ** 2) for values in (expected[:, 0], prevailing)]
    assert result["scores"]["r2_oos"][0] == pytest.approx(1 - errors[0] / errors[1])


@pytest.mark.parametrize("count", [1, 3])
def test_components_are_found_afresh_in_each_window(count):
    ours = forecasts(run(components=count, estimation={"window": "rolling", "size": 100}))
    model = make_pipeline(StandardScaler(), PCA(count), LinearRegression())
    for row in ROWS[::15]:
        model.fit(LAGGED[row - 100 : row], TARGET[row - 100 : row])
        expected = model.predict(LAGGED[[row]]).item()
        assert ours["principal_components"].iloc[row - 180] == pytest.approx(expected, abs=1e-12)


def test_restrictions_drop_a_wrong_sign_and_then_a_negative_forecast():
    ours = forecasts(run(restrictions={"signs": {"x0": -1, "x1": 1}}))
    for column, sign in (0, -1), (1, 1), (2, 0):
        fits = [sm.OLS(TARGET[:row], sm.add_constant(LAGGED[:row, column])).fit() for row in ROWS]
        wrong = np.array([fit.params[1] * sign < 0 for fit in fits])
        expected = np.where(wrong, ours["prevailing"], ours[f"x{column}"]).clip(0)
        np.testing.assert_allclose(ours[f"x{column}_restricted"], expected, atol=1e-12)
    assert (ours["x0_restricted"] != ours["x0"].clip(0)).any()
    members = ours[[f"x{column}_restricted" for column in range(4)]]
    np.testing.assert_allclose(ours["equal_weight_restricted"], members.mean(axis=1))


def test_utility_is_that_of_a_ledger_kept_month_by_month():
    result = run(investor={"risk_aversion": 5, "cost": 0.005, "min_weight": -0.5})

    def utility(values, cost):
        earned, held = [], 0.0
        for row, forecast in zip(ROWS, values, strict=True):
            weight = min(max(forecast / 5 / TARGET[row - 60 : row].var(ddof=1), -0.5), 1.5)
            earned.append(weight * TARGET[row] - cost * abs(weight - held))
            risky, cash = weight * (1 + TARGET[row]), 1 - weight
            held = risky / (risky + cash)
        return 12 * (np.mean(earned) - 2.5 * np.var(earned, ddof=1))

    ours, row = forecasts(result), result["scores"].iloc[0]
    for column, cost in ("utility_gain", 0.005), ("utility_gain_before_costs", 0):
        gain = utility(ours["x0"], cost) - utility(ours["prevailing"], cost)
        assert row[column] == pytest.approx(gain)
    assert row["utility_gain"] < row["utility_gain_before_costs"]


def test_a_subperiod_is_scored_like_a_backtest_of_its_own():
    table = run([{"start": "1917-01"}, {"start": "1800-01", "end": "1800-12"}])["subperiod_scores"]
    alone = run(backtest={"start": "1917-01"})["scores"]
    assert table[table["start"] == "1917-01"].drop(columns=["start", "end"]).equals(alone)
    assert set(table["start"]) == {"1917-01"}


def test_a_predictor_that_was_never_scored_is_not_counted_as_beaten():
    frame = FRAME.assign(x1=FRAME["x1"][:200], x2=FRAME["x2"][210:])
    frame["x3"] = frame["x3"].where(frame.index < "1914-01")
    spec = PROCESS.spec(diagnostics=False, components=0, backtest={"start": "1915-02"})
    result = tailcast.run("predictability", spec, {"d": frame})
    scores = result["scores"].set_index("method").loc[["x0", "x1", "x2"]]
    assert scores["n"].tolist() == [60, 20, 6]
    expected = f"Over 6 to 60 periods out of sample, {(scores['r2_oos'] > 0).sum()} of 3 predictors"
    assert expected in " ".join(result.findings)


def test_the_benchmark_can_start_before_the_sample():
    ours = forecasts(run(sample={"start": "1905-02"}, benchmark_start="1905-01"))
    assert ours["prevailing"].iloc[0] == pytest.approx(TARGET[59:180].mean())
    expected = statsmodels_backtest(TARGET[60:], LAGGED[60:, :1], 60)
    np.testing.assert_allclose(ours[["x0"]], expected, atol=1e-12)
