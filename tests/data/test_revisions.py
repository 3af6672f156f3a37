import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.data.dataset import Dataset
from tailcast.data.revisions import compare, upsert
from tailcast.data.scale_checks import suspicions
from tests.support.files import read

SAMPLES = tailcast.sample_datasets()
FACTORS, YIELDS, PRICES = (SAMPLES[f"sample_{n}"].frame for n in ("factors", "yields", "sp500"))


def doubts(old, new):
    return suspicions(Dataset(old), Dataset(new))


def with_last_rows_times(frame, factor, rows=1):
    return pd.concat([frame[:-rows], factor * frame[-rows:]])


@pytest.mark.parametrize("factor", [12, 100, 1000, 0.01, 0.001])
def test_a_rescaled_history_is_suspect_even_when_rounded_and_revised(factor):
    noise = np.random.default_rng(0).normal(1, 0.01, FACTORS.shape)
    assert len(doubts(FACTORS, (factor * noise * FACTORS).round(5))) == 4
    assert not doubts(FACTORS, (1.15 * noise * FACTORS).round(2))


@pytest.mark.parametrize(
    ("frame", "factor", "rows"),
    [
        (FACTORS / 100, 100, 1),
        (FACTORS, 0.01, 1),
        (FACTORS[["mkt_rf"]], 0.01, 6),
        (YIELDS, 100, 1),
        (YIELDS, 0.01, 1),
        (PRICES, 10, 1),
        (PRICES, 0.001, 3),
        (PRICES, 0, 1),
    ],
)
def test_new_rows_in_another_unit_are_suspect(frame, factor, rows):
    assert doubts(frame[:-rows], with_last_rows_times(frame, factor, rows))
    assert not doubts(frame[:-rows], frame)


def test_no_quarter_of_real_markets_is_suspect_as_it_arrives():
    markets = pd.concat([FACTORS, YIELDS], axis="columns").dropna()
    held = [n for n in range(60, len(markets), 3) if doubts(markets[:n], markets[: n + 3])]
    assert [str(markets.index[n]) for n in held] == []


@pytest.mark.parametrize("values", [[-1, *[0.5] * 70, 0.001], [0, *[1] * 70, 0]])
def test_an_index_or_a_dummy_may_return_to_zero(values):
    frame = pd.DataFrame({"x": values}, FACTORS.index[: len(values)], dtype=float)
    assert not doubts(frame[:-1], frame)


def test_decades_of_growth_are_not_a_jump():
    level = pd.DataFrame({"p": 1.02 ** np.arange(600)}, FACTORS.index[:600])
    assert not doubts(level[:60], level)


def test_changes_count_cells_that_appear_or_vanish_as_revisions():
    old = read("date,a,b\n2024-01,1,\n2024-02,2,5\n2024-03,3,6\n").dataset
    new = read("date,a,b,c\n2024-01,1,4,0\n2024-02,,5,0\n2024-03,3,6,0\n").dataset
    changes = compare(old, new)
    assert (changes.revised, changes.revised_cells, changes.columns_added) == (2, 2, ["c"])


def test_an_appended_row_gets_its_derived_series():
    old = read("yyyymm,Index,D12,E12\n202401,100,2,5\n202402,125,2,5\n").dataset
    merged = upsert(old, read("yyyymm,Index,D12\n202403,160,4\n").dataset).frame
    assert merged.loc["2024-03", ["price", "dp", "dy"]].tolist() == pytest.approx(
        [160, np.log(4 / 160), np.log(4 / 125)]
    )
    revised = upsert(old, read("yyyymm,price\n202401,80\n").dataset).frame
    assert revised.loc["2024-02", "dy"] == pytest.approx(np.log(2 / 80))
