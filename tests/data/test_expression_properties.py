"""Random expressions over every function: none sees the future, and none crashes."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tailcast.data.dataset import ColumnNote, Dataset
from tailcast.data.expressions import evaluate
from tailcast.data.expressions.functions import FUNCTIONS
from tailcast.errors import InputError

# x and y stand for series of the same frequency, and n for a count.
SAME_FREQUENCY = [
    *(f"({{x}} {operator} {{y}})" for operator in ("+", "-", "*", "<", ">=", "==")),
    "({x} / (1 + {y} ** 2))",
    *("log(1 + abs({x}))", "exp(min({x}, 1))", "sqrt(max({x}, {y}, 0))"),
    *(f"{name}({{x}}, {{n}})" for name in ("lag", "diff", "ma", "sum", "sd", "detrend", "fill")),
    *("logdiff(1 + abs({x}), {n})", "returns(1 + abs({x}))", "splice({x}, {y})", "on({x}, {y})"),
]
HOWS = ['({x}, "last")', '({x}, "mean")', '({x}, "sum")', '(abs({x}) / 1e3, "compound")']
FROM_FINER = {
    "m": [("d", "realized_var({x})"), ("d", "realized_cov({x}, {y})")]
    + [(finer, f"monthly{how}") for finer in "dw" for how in HOWS],
    "q": [(finer, f"quarterly{how}") for finer in "dwm" for how in HOWS],
}
START, END = "2018-01-01", "2021-12-31"


def expression(rng, frequency, depth):
    if depth == 0:
        leaves = [f"{frequency}.{column}" for column in ("a", "holes", "short")]
        extra = ["every_day.a"] if frequency == "d" else []
        return rng.choice([*leaves, *extra, f"transform({frequency}.a)"])
    form = rng.choice(SAME_FREQUENCY)
    if frequency in FROM_FINER and rng.random() < 0.4:
        frequency, form = rng.choice(FROM_FINER[frequency])
    x, y = (expression(rng, frequency, rng.randrange(depth)) for _ in range(2))
    return form.format(x=x, y=y, n=rng.randint(2, 4))


@pytest.fixture(scope="module")
def datasets():
    rng = np.random.default_rng(0)
    calendars = {code.lower(): pd.period_range(START, END, freq=code) for code in "WMQ"}
    calendars["d"] = pd.bdate_range(START, END).to_period("D")
    calendars["every_day"] = pd.period_range(START, END)
    notes = {"a": ColumnNote(transform_code=3), "holes": ColumnNote(release_lag=1)}
    built = {}
    for name, periods in calendars.items():
        frame = pd.DataFrame(rng.normal(size=(len(periods), 3)), periods, ["a", "holes", "short"])
        frame.iloc[3::7, 1] = np.nan
        frame.iloc[len(frame) // 2 :, 2] = np.nan
        built[name] = Dataset(frame, notes)
    return built


def known_by(data, day):
    return data[data.index.asfreq("D", how="end") <= day]


def test_the_generator_reaches_every_function():
    forms = "".join(SAME_FREQUENCY + [form for forms in FROM_FINER.values() for _, form in forms])
    assert {name for name in FUNCTIONS if f"{name}(" not in forms} == {"transform"}


@pytest.mark.parametrize("seed", range(3))
def test_changing_or_removing_the_future_leaves_the_past_alone(datasets, seed):
    rng, compared = random.Random(seed), 0
    for _ in range(100):
        text = expression(rng, rng.choice("dwmmq"), 3)
        day, lags = pd.Period("2019-03-01") + rng.randrange(900), rng.random() < 0.5
        cut = {name: replace(d, frame=known_by(d.frame, day)) for name, d in datasets.items()}
        changed = {
            name: replace(
                d, frame=pd.concat([cut[name].frame, 1 - 7 * d.frame[len(cut[name].frame) :]])
            )
            for name, d in datasets.items()
        }
        full, other, early = (
            known_by(evaluate(text, data, use_release_lags=lags), day).dropna()
            for data in (datasets, changed, cut)
        )
        assert other.equals(full), text
        # What could be computed at the time is never revised by rows that come later. The one
        # exception is a splice's stand-in, which gives way once the first series has a row again.
        if "splice" not in text:
            assert early.equals(full[: len(early)]), text
        compared += len(early) > 0
    assert compared > 80


def test_mangled_expressions_give_finite_values_or_a_refusal(datasets):
    rng, outcomes = random.Random(1), {"value": 0, "refusal": 0}
    scraps = [*"()+-*/,.'\"<=e019 \0\n\ud800é", "**", "1e308", "10000", "0", "lag(", "m.a", "d.a"]
    for _ in range(2500):
        text = expression(rng, rng.choice("dwmq"), 2)
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(scraps) + text[at + rng.randrange(3) :]
        try:
            assert not np.isinf(evaluate(text, datasets)).any(), text
            outcomes["value"] += 1
        except InputError:
            outcomes["refusal"] += 1
    assert min(outcomes.values()) > 25  # The mangling must reach evaluation too.
