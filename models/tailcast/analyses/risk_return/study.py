"""The in-sample study as a list of rounds: the main one, longer horizons, and robustness checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import pandas as pd

from tailcast.analyses.risk_return.curves import dependence_grids, dependence_table, linear_table
from tailcast.analyses.risk_return.influence import influence_tables, permutation_seconds
from tailcast.analyses.risk_return.refits import bootstrap
from tailcast.analyses.risk_return.shape import PAPER_DRAWS, Grouping, group_count, groupings
from tailcast.analyses.risk_return.spec import RiskReturnSpec
from tailcast.analyses.risk_return.system import Equation, Model, Observations, fit_system
from tailcast.analyses.risk_return.verdicts import verdict_tables
from tailcast.data.calendars import label
from tailcast.errors import InputError
from tailcast.numerics.execution import Execution, random_stream
from tailcast.numerics.monotonicity import comparison_seconds


@dataclass(frozen=True, eq=False)
class Round:
    """Both stages on one set of observations. Beyond one period, only the shape is tested."""

    spec: RiskReturnSpec
    observations: Observations
    prefix: str = ""
    """Of its tables' names."""
    labels: Mapping[str, str | int] = field(default_factory=dict)
    """Leading columns that tell it from other rounds with that prefix."""

    @cached_property
    def equations(self) -> list[Equation]:
        """Those of both stages that have rows enough, not yet fitted."""
        return self.observations.outline(self.spec.boosting)

    @cached_property
    def tested(self) -> list[Grouping]:
        """The monotonicity tests that those rows allow."""
        return list(groupings({e.model: e.size for e in self.equations}, self.spec.group_sizes))

    @cached_property
    def seconds(self) -> tuple[float, float, float]:
        """For the fits and their bootstrap, the monotonicity tests and the permutations."""
        spec, sizes = self.spec, {e.model: e.size for e in self.equations}
        fit, refit = (
            sum(equation.seconds(boosting) + 5e-4 for equation in self.equations)
            for boosting in (spec.boosting, spec.boosting.for_draws)
        )
        tests = sum(
            comparison_seconds(sizes[model], group_count(sizes[model], size), PAPER_DRAWS)
            + 1e-4 * spec.bootstraps
            for model, _, size in self.tested
        )
        is_full = self.observations.horizon == 1
        shuffles = permutation_seconds(spec, self.equations) if is_full else 0.0
        return fit + spec.bootstraps * refit + 0.03, tests, shuffles

    def fit(self) -> dict[str, Model]:
        """Both stages' models, by name."""
        streams = partial(random_stream, self.spec.seed, "study", self.observations.horizon)
        return fit_system(self.observations, self.spec.boosting, streams)

    def tables(self, models: Mapping[str, Model], execution: Execution) -> dict[str, pd.DataFrame]:
        """From `fit`'s models, under this round's prefix and labels."""
        spec, observations = self.spec, self.observations
        refitting, testing, shuffling = execution.stages(self.seconds)
        grids = dependence_grids(models) if observations.horizon == 1 else {}
        refits = bootstrap(spec, observations, models, self.tested, grids, refitting)
        tables = verdict_tables(spec, observations, models, self.tested, refits, testing)
        if observations.horizon == 1:
            tables |= influence_tables(spec, models, shuffling)
            tables["partial_dependence"] = dependence_table(
                spec, observations, models, grids, refits
            )
            tables["linear"] = linear_table(models, refits)
        return {
            self.prefix + name: table.assign(**self.labels)[[*self.labels, *table.columns]]
            for name, table in tables.items()
        }


def _require_several_blocks(each: Round, where: str) -> Round:
    """A resample of one or two blocks is nearly the sample, so anything would look significant."""
    shortest = min(each.equations, key=lambda equation: equation.size)
    if 3 * (each.spec.block_length or 0) > shortest.size:
        raise InputError(
            f"block_length is over a third of the {shortest.size} rows that {shortest.model} has "
            f"in {where}. Shorten it."
        )
    return each


def plan_rounds(spec: RiskReturnSpec, observations: Observations) -> Iterator[Round]:
    """The main round first. A horizon that leaves too few rows for a test has none."""
    yield _require_several_blocks(Round(spec, observations), "the sample")
    for horizon in spec.horizons:
        if horizon > 1 and (longer := Round(spec, observations.over(horizon))).tested:
            yield longer
    for position, span in enumerate(spec.subsamples):
        part, needed = observations.within(span), spec.boosting.minimum_rows + 1
        if len(part.periods) < needed:
            raise InputError(
                f"subsamples.{position} holds {len(part.periods)} of the study's rows and needs "
                f"at least {needed}. Widen it."
            )
        labels = {"start": label(part.periods[0]), "end": label(part.periods[-1])}
        yield _require_several_blocks(
            Round(spec, part, "subsample_", labels), f"subsamples.{position}"
        )
    for trees in spec.tree_counts:
        boosting = spec.boosting.model_copy(update={"trees": trees})
        varied = spec.model_copy(update={"boosting": boosting, "permutations": 0})
        yield Round(varied, observations, "tree_count_", {"trees": trees})


def run_rounds(
    rounds: Sequence[Round], execution: Execution
) -> tuple[dict[str, Model], dict[str, pd.DataFrame]]:
    """The main round's models, and every round's tables."""
    main, *_ = rounds
    models = main.fit()
    parts: dict[str, list[pd.DataFrame]] = {}
    for each, stage in zip(rounds, execution.stages([sum(r.seconds) for r in rounds]), strict=True):
        for name, table in each.tables(models if each is main else each.fit(), stage).items():
            parts.setdefault(name, []).append(table)
    return models, {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
