"""Forms as Python reads and writes them, with no browser."""

import json
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from tailcast.analyses import all_analyses, get_analysis
from tailcast.data.dataset import Dataset
from tailcast.data.samples import sample_datasets
from tailcast.engine.running import prepare
from tailcast_app.pages.cells import comparison
from tailcast_app.pages.forms import percentages
from tailcast_app.pages.forms.columns import held_in
from tailcast_app.pages.forms.continuing import stem_of
from tailcast_app.pages.forms.filled import Filled
from tailcast_app.pages.forms.offer import Offer
from tailcast_app.pages.forms.reading import Section
from tailcast_app.pages.forms.schema import controls_for
from tailcast_app.pages.forms.spec_form import entries_for
from tailcast_store.settings import Settings

MONTHS = pd.period_range("2010-01", periods=120, freq="M")
UNUSUAL = [
    (
        "outlook",
        {"targets": "returns(p.*)", "benchmarks": ["gjr_garch", "prevailing"], "seed": 2**53},
    ),
    ("outlook", {"target": "a.r", "benchmarks": [], "levels": [1e-7, 0.07, 1 / 3]}),
    (
        "quantile",
        {"target": "a.r", "initial": -0.1, "estimation": {"window": "rolling", "size": 60}},
    ),
    (
        "news",
        {
            "growth": "a.g",
            "survey": "a.s",
            "exclude": [],
            "news_accuracy": 0.8,
            "priors": {"mu1": 1, "q11": {"a": 3, "b": 1}},
        },
    ),
    (
        "predictability",
        {"target": "a.r", "predictors": {"x": "a.x"}, "investor": None, "restrictions": {}},
    ),
    ("portfolio", {"holdings": "a.*", "weights": {"x": "w.x / 100"}, "groups": {"none_yet": []}}),
    (
        "spurious",
        {
            "observations": [50, 824],
            "persistence": 0,
            "lags": [None, 3],
            "remedy": ["none", "detrend"],
        },
    ),
]


@pytest.fixture(autouse=True)
def stored_data(monkeypatch):
    returns = pd.DataFrame({"a": np.random.default_rng(0).normal(0, 0.04, 120)}, MONTHS)
    scales = {"f": (1, "decimal"), "pct": (100, "percent"), "pnl": (1e6, "amount")}
    data = {name: Dataset(by * returns, units={"a": unit}) for name, (by, unit) in scales.items()}
    monkeypatch.setattr(percentages, "_data", lambda names: data | sample_datasets())


def preset_specs():
    for file in (files("tailcast_app.presets") / "papers").iterdir():
        study = json.loads(file.read_text())
        yield study["analysis"], study["spec"]


def read(analysis, spec=None, **typed):
    """The spec, and the errors, of a form that shows `spec` and is then typed in."""
    fields = get_analysis(analysis).spec
    entries = entries_for(get_analysis(analysis), spec or {})
    form = Filled(entries | {f"spec.{k.replace('__', '.')}": text for k, text in typed.items()})
    return Section(form, controls_for(fields), "spec").validated(fields), form.errors


def test_a_form_gives_back_exactly_the_spec_that_it_showed():
    examples = [(analysis.name, dict(analysis.example)) for analysis in all_analyses()]
    for name, given in [*examples, *preset_specs(), *UNUSUAL]:
        spec = get_analysis(name).spec.model_validate(given)
        for shown in (given, spec.model_dump(mode="json")):
            assert read(name, shown) == (spec, {}), (name, shown)


def test_numbers_and_names_are_read_as_people_type_them():
    spec, _ = read(
        "outlook",
        target=" a.r ",
        levels="2.5 %; 0.07,10%",
        predictors="0 5 7",
        predictors__0__value="lag(macro.spread, 2)",
    )
    assert (spec.target, spec.levels) == ("a.r", (0.025, 0.07, 0.1))
    assert spec.predictors == {"spread": "lag(macro.spread, 2)"}


LIMITED = {
    "holdings": {"a": "f.a"},
    "weights": {"a": 1},
    "limits": [{"measure": "expected_shortfall", "level": 0.025, "floor": -0.06}],
}


@pytest.mark.parametrize(
    ("typed", "place", "says"),
    [
        ({"horizons": "1, 0"}, "horizons", "greater than or equal to 1"),
        ({"horizons": "1,200"}, "horizons", "thousands"),
        ({"seed": "0,5"}, "seed", "a point for decimals"),
        ({"backtest__start": "Jan 2010"}, "backtest.start", "2008-10"),
        ({"estimation__size": "60"}, "estimation", "“Window size”"),
        ({"holdings__several__0__name": "My Fund"}, "holdings.several.0.name", "lower-case"),
        ({"holdings__single": "f.*"}, "holdings", "not both"),
        ({"weights__several__0__value": ""}, "weights.several.0.value", "Fill this in"),
        ({"limits__0__value__floor": "-0.06"}, "limits.0.value.floor", "-0.06% or -6%"),
        ({"weights__several__0__value": "0.4"}, "weights.several.0.value", "0.4% or 40%"),
        ({"holdings__several__0__value": "pnl.a"}, "limits.0.value.floor", "Leave out the %"),
        ({"limits": "4 0", "limits__0__value__floor": "6"}, "limits.0.value", "are negative"),
        ({"limits__0__value__measure": ""}, "limits.0.value.measure", "Fill this in"),
        ({"limits__0__value__horizon": "2"}, "limits.0.value", "not among the “Horizons”"),
    ],
)
def test_a_mistake_is_told_beside_its_control(typed, place, says):
    _, errors = read("portfolio", LIMITED, **typed)
    assert says.lower() in errors[f"spec.{place}"].lower() and len(errors) <= 2, errors


@pytest.mark.parametrize(("data", "percent"), [("f", 0.01), ("pct", 1)])
def test_a_percentage_means_the_same_whatever_the_unit_of_the_returns(data, percent):
    limits = [*LIMITED["limits"], {"measure": "p_loss", "ceiling": 0.4}]
    stresses = {"crash": {"shocks": {"a": -0.2, "pct.a": -5, "pnl.a": -2}}}
    spec, _ = read(
        "portfolio",
        LIMITED | {"limits": limits, "stresses": stresses},
        holdings__several__0__value=f"{data}.a",
        weights__several__0__value="80",
        limits__0__value__floor="\N{MINUS SIGN}8 %",
    )
    assert (spec.limits[0].floor, spec.limits[1].ceiling) == (-8 * percent, 0.4)
    assert spec.stresses["crash"].shocks == {"a": -20 * percent, "pct.a": -5, "pnl.a": -2}
    assert spec.weights == {"a": 0.8}


def test_a_files_name_loses_only_what_changes_each_month():
    editions = ["2026-11", "Nov 2026", "30.11.2026", "20261130", "2026Q4 v2", "November (2)"]
    assert {stem_of(f"Alder Fund {each}.xlsx") for each in editions} == {"alder_fund"}
    assert stem_of("S&P 500 market.csv.gz") == "s_p_500_market"


def test_a_unit_is_guessed_only_where_the_numbers_show_it():
    r = np.random.default_rng(0).normal(0.005, 0.04, len(MONTHS))
    columns = {"r": r, "pct": 100 * r, "fund": 100 * np.cumprod(1 + r), "bills": 0.3 + r / 10}
    table = Dataset(pd.DataFrame(columns, MONTHS))
    assert [held_in(table, column).unit for column in columns] == [
        "decimal",
        "percent",
        "level",
        None,
    ]


def test_a_quiet_funds_percent_is_not_taken_for_decimals():
    quiet = np.random.default_rng(0).normal(0.1, 0.25, len(MONTHS))
    assert held_in(Dataset(pd.DataFrame({"r": quiet}, MONTHS)), "r").unit is None


@pytest.mark.parametrize(("count", "start"), [(500, "2010-01"), (1_000, "2015-01")])
def test_the_one_step_forecast_of_a_large_book_fits_the_default_memory(count, start):
    months = pd.period_range(end=MONTHS[-1], periods=160)
    returns = np.random.default_rng(0).normal(0.005, 0.04, (len(months), count))
    table = Dataset(pd.DataFrame(returns, months).add_prefix("fund_"))
    tested = Offer("funds", table, Filled()).backtest(months, count)
    assert tested == {"backtest": {"start": start}}
    outlook = get_analysis("outlook")
    spec = outlook.spec.model_validate({"targets": "funds.*", **tested})
    assert prepare(outlook, spec, {"funds": table}).estimated_bytes < Settings().max_job_bytes


def test_every_revised_cell_is_listed_with_the_digits_that_differ():
    old = pd.DataFrame({"a": 1.0, "period": 2.0}, MONTHS)
    new = old.iloc[1:].assign(a=1.5)
    new.loc[MONTHS[-1], "period"], new.loc[MONTHS[-2], "period"] = 2 + 1e-12, np.nan
    pages = [comparison(Dataset(old), Dataset(new), page) for page in (1, 2, 3)]
    cells = [cell for page in pages for cell in page.cells]
    assert len({cell[:2] for cell in cells}) == len(cells) == 121
    assert cells[0] == ("2019-12", "a", "1", "1.5", "+0.5") and pages[0].removed == "2010-01"
    assert float(cells[1][3]) == 2 + 1e-12 and cells[3][2:4] == ("2", "\N{EN DASH}")
