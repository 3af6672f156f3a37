"""Expected shortfall, from a job and from outside."""

import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast

MARKET = "sample_factors.mkt_rf / 100"
SPREAD = f"lag(sd({MARKET}, 60))"
DATA = tailcast.sample_datasets()


def normal(quantile, shortfall):
    return {
        "levels": {"0.025": f"{quantile} * {SPREAD}"},
        "shortfalls": {"0.025": f"{shortfall} * {SPREAD}"},
    }


def compare(**forecasts):
    spec = {"target": MARKET, "forecasts": forecasts, "benchmark": "wide", "draws": 199}
    return tailcast.run("encompassing", spec, DATA)


def test_outside_shortfalls_get_the_table():
    table = compare(narrow=normal(-1.5, -1.8), wide=normal(-2.2, -3.2))["shortfall_scores"]
    assert table.set_index("method")["zone"].to_dict() == {"narrow": "red", "wide": "green"}
    returns, spread = (tailcast.series(each, DATA) for each in (MARKET, SPREAD))
    realised = -1.5 * spread - (-1.5 * spread - returns).clip(lower=0) / 0.025
    assert table["ratio"][0] == pytest.approx((realised / (-1.8 * spread)).mean())


def test_a_job_gets_the_table_of_its_own_backtest():
    spec = {"target": MARKET, "levels": [0.05], "horizons": [1], "backtest": {"start": "1990-01"}}
    job = tailcast.run("outlook", spec, DATA)
    found = tailcast.run("encompassing", {"job": "past", "draws": 199}, DATA, results={"past": job})
    pd.testing.assert_frame_equal(
        *(r["shortfall_scores"].sort_values("method", ignore_index=True) for r in (found, job))
    )


def test_a_shortfall_must_lie_below_a_quantile_of_its_own():
    with pytest.raises(tailcast.InputError, match="losses are negative"):
        compare(flipped=normal(-2, 2.4), wide=normal(-2.2, -3.2))
    with pytest.raises((tailcast.InputError, ValidationError), match="needs its quantile"):
        compare(lone=normal(-2, -2.4) | {"levels": {"0.05": SPREAD}}, wide=normal(-2.2, -3.2))
