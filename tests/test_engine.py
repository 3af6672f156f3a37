"""What the engine does the same way for every analysis, on inputs that once told them apart."""

import ast
import re
import sys
import tomllib
from dataclasses import replace
from importlib.metadata import packages_distributions

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import tailcast
from tailcast.analyses import get_analysis
from tailcast.core.specs import explain_invalid
from testbed.markets import simulated_market, small_spec
from testbed.reference_data import ROOT

MARKET = simulated_market()


def test_the_benchmark_is_there_whatever_the_spec_lists():
    spec = small_spec("m", benchmarks=[], backtest={"start": "2015-01"})
    result = tailcast.run("quantile", spec, {"m": MARKET})
    assert "prevailing" in set(result["forecast"]["method"])
    assert result["scores"]["skill"].notna().all()


def test_a_backtest_with_no_breach_gives_no_verdict():
    calm = MARKET.assign(
        r=MARKET["r"].where(MARKET.index < "2017-01", MARKET["r"].clip(lower=-0.03))
    )
    spec = {
        "target": "m.r",
        "levels": [0.01],
        "horizons": [1],
        "benchmarks": [],
        "backtest": {"start": "2017-01"},
    }
    result = tailcast.run("outlook", spec, {"m": calm})
    assert (
        result["scores"][["n", "breaches", "few_breaches"]].to_numpy().tolist()
        == [[36, 0, True]] * 2
    )
    assert (
        result["comparisons"]
        .query("score not in ('squared_error', 'brier')")["p_value"]
        .isna()
        .all()
    )
    assert "more than chance" not in repr(result) and "Too few breaches" in repr(result)

    contest = tailcast.run("encompassing", {"job": "o", "levels": [0.01]}, results={"o": result})
    assert (
        contest["tests"]["verdict"].item()
        == contest["comparisons"]["better"].item()
        == "cannot_tell"
    )
    assert contest["comparisons"]["diebold_mariano_p"].isna().all()
    assert contest["confidence_set"]["included"].all()
    assert len(set(contest.warnings) & set(result.findings)) == 1


def test_implied_volatility_keeps_its_release_lag_in_the_risk_return_study():
    data = dict(tailcast.sample_datasets())
    yields = data["sample_yields"].frame
    data["vix"] = replace(data["sample_yields"], frame=yields[["aaa"]], release_lags={"aaa": 2})
    spec = {
        **get_analysis("risk_return").example,
        "backtest": None,
        "bootstraps": 0,
        "permutations": 0,
    }
    design = tailcast.run("risk_return", spec | {"implied_volatility": "vix.aaa"}, data)["design"]
    known = yields["aaa"].shift(3)[pd.PeriodIndex(design["period"], freq="M")]
    np.testing.assert_array_equal(design["lag_implied_volatility"], known)


def test_every_package_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    declared = {re.match(r"[\w-]+", line)[0] for line in project["project"]["dependencies"]}
    imported = set()
    for folder in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        for source in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(source.read_text())):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module.partition(".")[0])
    outside = {
        name for name in imported - sys.stdlib_module_names if not name.startswith("tailcast")
    }
    providers = packages_distributions()
    needed = {providers[name][0].lower().replace("_", "-") for name in outside}
    assert needed <= declared


def test_a_list_of_bad_items_is_not_also_called_empty():
    def refusal(levels):
        with pytest.raises(ValidationError) as invalid:
            tailcast.run("outlook", {"target": "m.r", "levels": levels}, {"m": MARKET})
        return explain_invalid(invalid.value.errors())

    assert refusal([5]) == "levels.0: Input should be less than 1"
    assert "at least 1 item" in refusal([])
