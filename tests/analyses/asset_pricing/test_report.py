import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast
from tailcast.analyses.asset_pricing.histories import filtered_histories, observed_histories
from tailcast.errors import InputError
from testbed.peers.news import four_state_chain
from tests.analyses.asset_pricing.test_solutions import US, run
from tests.analyses.news.economy import economy, run_news

QUICK = {"job": "earlier", "grid": 24, "cycles": 40, "draws": 100}


@pytest.fixture(scope="module")
def job():
    return run_news(economy(), compare=True)


def price(job, threads=1, **fields):
    return tailcast.run("asset_pricing", QUICK | fields, results={"earlier": job}, threads=threads)


def test_counts_follow_the_states():
    states = np.array([[1], [1], [0], [0], [0], [1]])
    seen = observed_histories(states, states).seen
    assert seen.state.tolist() == [1, 1, 0, 0, 0, 1]
    assert seen.stays[:, -1].tolist() == [2, 1]
    assert seen.exits[:, -1].tolist() == [2, 1]


def test_filtered_counts_have_the_distribution_found_by_enumeration():
    random, chain = np.random.default_rng(0), (0.85, 0.6, 0.8)
    likelihoods = random.uniform(0.05, 1, (5, 4))
    matrix, predicted = four_state_chain(*chain)
    paths = np.array(list(itertools.product(range(4), repeat=5)))
    weights = predicted[paths[:, 0]] * matrix[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    weights *= likelihoods[np.arange(5), paths].prod(axis=1)
    filtered = []
    for likelihood in likelihoods:
        filtered.append(predicted * likelihood / (predicted @ likelihood))
        predicted = filtered[-1] @ matrix

    def last_quarter(histories):
        seen = histories.seen.take(np.arange(-histories.news.shape[1], 0))
        cells = (seen.switches, *seen.stays, histories.news[-1])
        return np.ravel_multi_index(cells, (6, 6, 6, 2))

    every = last_quarter(observed_histories(paths.T // 2, paths.T % 2))
    drawn = filtered_histories(np.array(filtered), np.tile(chain, (5, 1)), 40_000, random)
    # Each cell's standard error is at most 0.0025.
    np.testing.assert_allclose(
        np.bincount(last_quarter(drawn), minlength=432) / 40_000,
        np.bincount(every, weights / weights.sum(), minlength=432),
        atol=0.008,
    )


def test_a_job_gives_three_cases_and_their_paths(job):
    result = price(job)
    cases = result["cases"].set_index("case")
    assert cases.index.tolist() == ["news", "no_news", "no_survey"]
    assert cases["chi"].tolist() == [job.summary["chi"], 0.5, 0.5]
    assert cases["q22"]["news"] == cases["q22"]["no_news"] == job.summary["q22"]
    assert cases.iloc[0, -4:].tolist() == [32, 2, 4.5, 1.5]
    moments = result["moments"]
    assert (moments["q05"] <= moments["q50"]).all() and (moments["q50"] <= moments["q95"]).all()
    assert (
        moments["q50_tighter_cut"].notna().tolist() == (moments["economy"] == "learning").tolist()
    )
    spread = moments.query("measure == 'risk_free' and statistic == 'sd' and state == 'expansion'")
    spread = spread.set_index(["economy", "case"])["q50"]
    assert spread["known", "no_news"] < 1e-12 < spread["known", "news"]

    path = result["paths"].query("case == 'news' and economy == 'known' and measure == 'risk_free'")
    by_state = result["states"].query("case == 'news' and economy == 'known'").set_index("state")
    expected = job["probabilities"][by_state.index] @ by_state["risk_free"]
    assert path["period"].tolist() == job["probabilities"]["period"].tolist()
    # The mean of 100 draws, whose standard deviation is at most half the range.
    np.testing.assert_allclose(path["mean"], expected, atol=0.2 * np.ptp(by_state["risk_free"]))


def test_threads_do_not_change_a_bit(job):
    one, two = (price(job, threads, sensitivity=False) for threads in (1, 2))
    for table in one.tables:
        pd.testing.assert_frame_equal(one[table], two[table], check_exact=True)


def test_a_job_without_a_survey_gives_one_case():
    result = price(run_news(economy(), survey=None), learning=False)
    assert result["cases"]["case"].tolist() == ["no_survey"]


def test_realized_returns_earn_the_expected_sharpe_ratio():
    result = run(US | {"chi": 0.5}, quarters=1000, draws=400, grid=24, cycles=40)
    medians = result["moments"].query("statistic == 'mean' and state == 'expansion'")
    medians = medians.pivot(index="economy", columns="measure", values="q50")
    # The median of 400 ratios, each from 800 quarters, has a standard error of 0.0045.
    np.testing.assert_allclose(
        medians["realized_sharpe_ratio"], medians["sharpe_ratio"], atol=0.015
    )


def test_parameters_give_simulated_paths_around_the_stationary_mean():
    result = run(learning=False, quarters=30, draws=4000)
    assert result["paths"]["quarter"].is_monotonic_increasing
    path = result["paths"].query("case == 'news' and measure == 'risk_free'")
    assert path["quarter"].tolist() == list(range(1, 31))
    assert "date" not in path
    rates = result["states"].query("case == 'news'")["risk_free"].to_numpy()
    stationary = four_state_chain(US["q11"], US["q22"], US["chi"])[1]
    error = np.sqrt(stationary @ (rates - stationary @ rates) ** 2 / 4000)
    # Four standard errors, for the worst of 30 quarters.
    np.testing.assert_allclose(path["mean"], stationary @ rates, atol=4 * error)


def test_what_cannot_be_priced_is_refused(job):
    with pytest.raises(InputError, match=r"no finite price.*Lower beta"):
        run(beta=0.999)
    with pytest.raises(InputError, match="must be a news result"):
        price(replace(job, analysis="quantile"))
    with pytest.raises(InputError, match="Lower draws to 1000"):
        run(draws=5000, quarters=1000)
    for spec in ({}, {"job": "earlier", "parameters": US}, {"parameters": US, "gamma": 1}):
        with pytest.raises(ValidationError):
            tailcast.run("asset_pricing", spec)
