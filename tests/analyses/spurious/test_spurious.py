import pytest
from pydantic import ValidationError

import tailcast
from tailcast.errors import InputError

BASE = {"observations": 120, "persistence": 0.95, "trials": 1000}


def critical_values(**fields):
    return tailcast.run("spurious", BASE | fields)["critical_values"]


def test_the_published_critical_values():
    # Ferson, Sarkissian and Simin (Journal of Finance, 2003). Theirs are simulated too, hence 7%.
    table = critical_values(observations=824, persistence=[0, 0.95, 0.99], trials=10_000)
    assert table["critical_t"].tolist() == pytest.approx([1.99, 2.73, 4.45], rel=0.07)


def test_the_published_span_of_the_remedies():
    extreme = {"persistence": 0.99, "trials": 10_000}
    least = critical_values(**extreme, observations=60, standard_errors="ols")
    most = critical_values(**extreme, observations=2000, standard_errors="white")
    assert least["critical_t"].item() == pytest.approx(2.24, rel=0.07)
    assert most["critical_t"].item() == pytest.approx(6.12, rel=0.07)
    detrended = critical_values(**extreme, observations=[60, 350], remedy="detrend")
    assert detrended["critical_t"].max() < 2.5


def test_lists_give_every_combination_and_each_row_as_it_is_alone():
    table = critical_values(
        r2=[0.01, 0.1], standard_errors=["ols", "newey_west"], lags=[None, 20], observed_t=[2, 3]
    )
    assert len(table) == 2 * 3 * 2
    alone = critical_values(lags=20, observed_t=3)
    assert table.iloc[-1].drop("case").equals(alone.iloc[0].drop("case"))


def test_white_errors_are_newey_west_with_no_lags():
    white, no_lags = critical_values(standard_errors="white"), critical_values(lags=0)
    assert white["critical_t"].item() == no_lags["critical_t"].item()


def test_mining_a_pool_favours_its_persistent_members():
    table = critical_values(observations=400, pool=[0, 0, 0, 0.98], searched=[1, 10])
    assert table["winner_persistence"][0] == pytest.approx(0.245, abs=0.04)  # three errors
    assert table["winner_persistence"][1] > 0.35
    assert table["predictor_persistence"].isna().all()


def test_findings_judge_the_observed_t_and_state_the_assumption():
    result = tailcast.run("spurious", BASE | {"observed_t": [0, 3.5, 50], "search_limit": 100})
    text = " ".join(result.findings)
    assert "0 is not significant even with no search" in text
    assert f"about {result['critical_values']['critical_searches'][1]} searches" in text
    assert "50 stays significant after 100 searches" in text
    assert "holds 10% of the return's variance" in text


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"lags": 120}, "below the 120 observations"),
        ({"lags": 4, "standard_errors": "ols"}, "applies only"),
        ({"significance": 0.001}, "at least 5000"),
        ({"searched": [*range(1, 51)], "observations": [*range(50, 100)]}, "2,500 combinations"),
    ],
)
def test_what_cannot_work_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        critical_values(**fields)


@pytest.mark.parametrize("fields", [{"persistence": 1}, {"r2": 10}, {"pool": []}, {"searched": []}])
def test_fields_are_bounded(fields):
    with pytest.raises(ValidationError):
        critical_values(**fields)
