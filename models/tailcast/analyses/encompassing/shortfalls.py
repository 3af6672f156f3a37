"""Judge the expected shortfall of each entrant that forecasts it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.analyses.encompassing.contests import Lineup
from tailcast.analyses.encompassing.spec import EncompassingSpec
from tailcast.core.tables import Row, from_rows
from tailcast.data.calendars import ordinals
from tailcast.evaluation.scores import ShortfallScoreRow
from tailcast.evaluation.shortfall import shortfall_test


def _rows(spec: EncompassingSpec, lineup: Lineup) -> Iterator[Row]:
    for level, contest in lineup.contests.items():
        for name in contest:
            if (dated := lineup.entrants[name].shortfalls.get(level)) is None:
                continue
            values = dated.at(ordinals(lineup.periods)[lineup.rows(level, name)])
            known = np.isfinite(values)
            quantile = replace(lineup.pair(level, name), instruments=()).where(known)
            output = quantile.output._replace(measure="expected_shortfall")
            test = shortfall_test(
                replace(quantile, output=output, forecast=values[known]), quantile
            )
            series = spec.forecasts[name].series if name in spec.forecasts else None
            yield (
                series or spec.series or "target",
                name,
                lineup.horizon,
                level,
                len(quantile),
                *test,
            )


def shortfall_tables(spec: EncompassingSpec, lineup: Lineup) -> dict[str, pd.DataFrame]:
    """`shortfall_scores` over the periods of each level's contest, if any entrant has a row."""
    rows = list(_rows(spec, lineup))
    return {"shortfall_scores": from_rows(ShortfallScoreRow, rows)} if rows else {}
