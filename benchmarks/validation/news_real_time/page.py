"""The paper's sample, with each quarter's own vintage of GDP beside today's."""

from functools import cache
from itertools import groupby

import numpy as np
import pandas as pd

import tailcast
from benchmarks.tools.markdown import table
from tailcast.analyses import get_analysis
from tailcast.analyses.news.scores import recession_score
from tailcast.data.calendars import from_ordinals, labels, ordinals
from tailcast.engine.running import prepare
from tailcast.evaluation.draws import Draws
from tailcast.evaluation.pairing import pair_rows
from tailcast.evaluation.scorebook import Scorebook
from tailcast.forecasting.measures import Output
from tailcast.forecasting.plan import steps_for
from tailcast.forecasting.tracks import FORECAST_KEY
from tailcast.numerics.execution import Execution
from testbed.cases.news_study import preset
from testbed.paper_data import paper_datasets

TITLE = "News in real time"

SPEC = preset("news") | {"growth": "100 * logdiff(routput.routput)", "sentiment": None}
SIZE = 0.05
CLAIMS = [
    ("NBER recession next quarter", Output("p_recession"), "prevailing"),
    ("The same", Output("p_recession"), "no_survey"),
    ("The same", Output("p_recession"), "no_news"),
    ("A fall in GDP", Output("p_decline"), "prevailing"),
    ("Mean growth", Output("mean"), "prevailing"),
    ("The same", Output("mean"), "no_survey"),
    ("The same", Output("mean"), "no_news"),
    ("The 10% quantile of growth", Output("quantile", 0.1), "prevailing"),
]
INTRODUCTION = """Song and Tang could use only revised GDP. Here their sample is run on the
Philadelphia Fed's vintages: each quarter from 1978Q4 to 2016Q2 is filtered and forecast from the
first vintage that holds it, about six weeks after its end. "Revised" is the vintage of May 2024.
The survey is never revised. The priors were chosen with these years known, which flatters both."""


def _data():
    return paper_datasets("routput", "spf", "usrec")


@cache
def _run(**backtest):
    return tailcast.run("news", SPEC | {"backtest": SPEC["backtest"] | backtest}, _data())


@cache
def _filtered_in_real_time():
    """By quarter, the chance that it was a recession, from the fit behind its own forecast."""
    analysis = get_analysis("news")
    spec = analysis.spec.model_validate(SPEC | {"compare": False})
    walks, origins = [], []
    for issues in prepare(analysis, spec, _data()).publication.issues():
        for issued in issues:
            model = issued.forecasters[0]
            for row in np.searchsorted(ordinals(model.design.origins), issued.origins):
                walks.append((model, steps_for(model, spec.estimation, np.array([row]))))
            origins += issued.origins.tolist()
    walked = walks[0][0].walk_revised(walks, Execution())
    quarters = labels(from_ordinals(np.array(origins), "quarterly"))
    return pd.Series([each.state["recession"][-1] for each in walked], quarters)


def _first_alarm(chances):
    return next((quarter for quarter, chance in chances.items() if chance > 0.5), "none")


def _recessions():
    revised = _run(data="latest")
    then = _filtered_in_real_time()
    now = revised["probabilities"].set_index("period")["recession"][then.index]
    dates = revised["outside_series"].set_index("period")["recessions"][then.index]
    spells = [list(run) for is_in, run in groupby(dates.index, dates.get) if is_in]
    episodes = [
        [f"{spell[0]} to {spell[-1]}"]
        + [
            cell
            for own in (then[spell], now[spell])
            for cell in (_first_alarm(own), f"{own.max():.0%}")
        ]
        for spell in spells
    ]
    header = ["NBER recession", "First above 50%, as published", "Highest", "Revised", "Highest"]
    scores = []
    for name, own in (("As published", then), ("Revised", now)):
        score = recession_score(name, own.to_numpy(), dates.to_numpy())
        alarms = ", ".join(own.index[(own > 0.5) & (dates == 0)]) or "none"
        scores.append(
            [name, f"{score.brier:.3f}", f"{score.auc:.3f}", f"{score.hit_rate:.0%}", alarms]
        )
    gaps = (then - now).abs()
    return "\n\n".join([
        "### Is this quarter a recession?",
        table(header, episodes),
        table(["Data", "Brier score", "AUC", "Recession quarters called", "False alarms"], scores),
        f"Revisions move a quarter's probability by {100 * gaps.mean():.1f} points on average. The "
        f"largest move is in {gaps.idxmax()}, from {then[gaps.idxmax()]:.0%} at the time to "
        f"{now[gaps.idxmax()]:.0%} today.",
    ])  # fmt: skip


def _books():
    """On revised data; as published; and as published, against first releases."""
    revised, first = _run(data="latest")["backtest"], _run(outcomes="first_release")["backtest"]
    published = first.drop(columns="realized").merge(revised[[*FORECAST_KEY, "realized"]])
    return [Scorebook(pair_rows(rows), Draws(0)) for rows in (revised, published, first)]


def _verdict(revised, *published):
    if all(published):
        return "**survives**" if revised else "shows only as published"
    if any(published):
        return "depends on the outcomes"
    return "**does not survive**" if revised else "not shown on either"


def _forecasts():
    rows, books = [], _books()
    for name, output, rival in CLAIMS:
        cells, is_shown = [], []
        for book in books:
            ours, theirs = (book.find("target", method, output) for method in ("news", rival))
            pair = ours.against(theirs).known()
            p_value = pair.diebold_mariano(book.draws).p_value
            cells.append(f"{pair.skill:.1%} ({p_value:.3f})")
            is_shown.append(pair.skill > 0 and p_value < SIZE)
        rows.append([name, f"`{rival}`", *cells, _verdict(*is_shown)])
    header = ["Forecast", "Against", "Revised", "As published", "And first releases", "The gain"]
    return (
        "### Forecasts\n\nThe loss that `news` saves, one quarter ahead, with Diebold-Mariano "
        f"p-values. A gain counts as shown at p < {SIZE}. The last column of figures scores "
        "against GDP as it was first released, and the others against today's.\n\n"
        + table(header, rows)
    )


def report():
    return "\n\n".join([" ".join(INTRODUCTION.split()), _recessions(), _forecasts()])
