"""Section 4.1 of Cenesizoglu and Timmermann (2007), claim by claim."""

import json
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import tailcast
from testbed.paper_data import paper_datasets
from testbed.reference_data import PRESETS


def preset(name: str) -> dict:
    return json.loads((PRESETS / f"{name}.json").read_text())["spec"]


class Evidence:
    """One estimator's weights and tests against both benchmarks."""

    def __init__(self, backtest: tailcast.Result, *, as_in_paper: bool) -> None:
        self.predictors = list(backtest.provenance["spec"]["predictors"])
        self.prefix = "gmm_" if as_in_paper else ""
        self.results = {
            benchmark: tailcast.run(
                "encompassing",
                preset(f"encompassing_{benchmark}") | {"keep_constant": as_in_paper},
                results={"quantile": backtest},
            )
            for benchmark in ("prevailing", "garch")
        }

    def _rows(self, table: str, benchmark: str, level: float) -> pd.DataFrame:
        rows = self.results[benchmark][table]
        return rows[rows["level"] == level].set_index("candidate")

    def weights(self, level: float, term: str, benchmark: str = "prevailing") -> pd.DataFrame:
        rows = self._rows("weights", benchmark, level).query("term == @term")
        columns = rows[[f"{self.prefix}estimate", f"{self.prefix}p_value"]]
        return columns.set_axis(["estimate", "p"], axis="columns")

    def significant(self, level: float, term: str) -> pd.Series:
        """The single-predictor models' weights that are significant at 10%."""
        return self.weights(level, term).loc[self.predictors].query("p <= 0.1")["estimate"]

    def p_values(self, level: float, benchmark: str = "prevailing") -> pd.DataFrame:
        names = [f"{self.prefix}{side}_encompasses_p" for side in ("candidate", "benchmark")]
        rows = self._rows("tests", benchmark, level)[names]
        return rows.set_axis(["candidate", "benchmark"], axis="columns")

    def encompassing(self, level: float, benchmark: str = "prevailing") -> list[str]:
        rows = self.p_values(level, benchmark)
        return list(rows.query("candidate > 0.05 and benchmark <= 0.05").index)


Found = tuple[str, list[bool]]
"""What we get, and whether each part of the claim holds."""


def _counts(term: str, levels: tuple[float, ...], holds: Callable[[int], bool]):
    def find(evidence: Evidence) -> Found:
        counts = [len(evidence.significant(level, term)) for level in levels]
        return ", ".join(map(str, counts)), [holds(count) for count in counts]

    return find


def _right_tail_signs(evidence: Evidence) -> Found:
    weights = pd.concat([evidence.significant(level, "candidate") for level in (0.9, 0.95)])
    return f"{(weights > 0).sum()} of {len(weights)} positive", [bool((weights > 0).all())]


def _both_rejected(evidence: Evidence) -> Found:
    counts = [
        int((evidence.p_values(level).loc[evidence.predictors] <= 0.05).all(axis=1).sum())
        for level in (0.05, 0.1, 0.5)
    ]
    return f"both rejected for {', '.join(map(str, counts))}", [count > 8 for count in counts]


def _encompass(names: tuple[str, ...], holds: Callable[[list[bool]], list[bool]]):
    def find(evidence: Evidence) -> Found:
        winners = {level: evidence.encompassing(level) for level in (0.9, 0.95)}
        text = "; ".join(
            f"{level}: {', '.join(name for name in names if name in won) or 'none'}"
            for level, won in winners.items()
        )
        return text, holds([name in won for won in winners.values() for name in names])

    return find


def _average_encompasses(benchmark: str, levels: tuple[float, ...]):
    def find(evidence: Evidence) -> Found:
        rows = [evidence.p_values(level, benchmark).loc["equal_weight"] for level in levels]
        text = "; ".join(f"p {row.candidate:.3f}, {row.benchmark:.3f}" for row in rows)
        return text, ["equal_weight" in evidence.encompassing(level, benchmark) for level in levels]

    return find


def _average_outweighs(benchmark: str, levels: tuple[float, ...], *, expected: bool = True):
    def find(evidence: Evidence) -> Found:
        own, theirs = (
            [evidence.weights(a, term, benchmark).estimate["equal_weight"] for a in levels]
            for term in ("candidate", "benchmark")
        )
        pairs = list(zip(own, theirs, strict=True))
        text = "; ".join(f"{first:.2f} against {second:.2f}" for first, second in pairs)
        return text, [(first > max(second, 0)) == expected for first, second in pairs]

    return find


class Claim(NamedTuple):
    text: str
    find: Callable[[Evidence], Found]


CLAIMS = (
    Claim(
        "Few of the 16 models get a significant weight at 0.05, 0.1 and 0.5 (taken as 4 or fewer)",
        _counts("candidate", (0.05, 0.1, 0.5), lambda count: count <= 4),
    ),
    Claim(
        "There the prevailing quantile's is significant in most cases: 9, 16 and 14",
        _counts("benchmark", (0.05, 0.1, 0.5), lambda count: count > 8),
    ),
    Claim(
        "At 0.9 and 0.95 most models get a significant weight: 12",
        _counts("candidate", (0.9, 0.95), lambda count: count > 8),
    ),
    Claim("Those weights are always positive", _right_tail_signs),
    Claim("At 0.05, 0.1 and 0.5, in most cases neither side encompasses the other", _both_rejected),
    Claim(
        "The payout ratio and inflation encompass the prevailing quantile at 0.9 and 0.95",
        _encompass(("de", "infl"), lambda parts: parts),
    ),
    Claim(
        "So do some valuation ratios",
        _encompass(("dp", "dy", "ep"), lambda parts: [any(parts)]),
    ),
    Claim(
        "The equal-weight forecast outweighs the prevailing quantile at 0.05, 0.9 and 0.95",
        _average_outweighs("prevailing", (0.05, 0.9, 0.95)),
    ),
    Claim("It encompasses it at 0.05 and 0.95", _average_encompasses("prevailing", (0.05, 0.95))),
    Claim(
        "It outweighs GARCH at 0.05, 0.1 and 0.95", _average_outweighs("garch", (0.05, 0.1, 0.95))
    ),
    Claim("It encompasses GARCH at 0.1 and 0.95", _average_encompasses("garch", (0.1, 0.95))),
    Claim("GARCH outweighs it at 0.5", _average_outweighs("garch", (0.5,), expected=False)),
)


def claim_rows() -> list[list[str]]:
    backtest = tailcast.run("quantile", preset("quantile"), paper_datasets("gw"))
    estimators = [Evidence(backtest, as_in_paper=as_in_paper) for as_in_paper in (True, False)]
    rows = []
    for claim in CLAIMS:
        row = [claim.text]
        for text, parts in map(claim.find, estimators):
            row += [text, "yes" if all(parts) else "partly" if any(parts) else "**no**"]
        rows.append(row)
    return rows
