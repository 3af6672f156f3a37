"""Numbers and names as a reader wants them."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from tailcast.core.needs import UNNAMED, expression_title
from tailcast.core.specs import BENCHMARK, Spec
from tailcast.data.names import listing
from tailcast.evaluation.breaches import FEW_BREACHES, SIZE
from tailcast.forecasting.measures import Output, outputs_by_horizon

MISSING, MINUS = "\N{EN DASH}", "\N{MINUS SIGN}"

_NAMED = 3
_EVENTS = {
    "p_high_vol": "high volatility",
    "p_low_vol": "low volatility",
    "p_decline": "a decline",
    "p_loss": "a loss",
}


def number(value: Any, digits: int = 4, size: float | None = None) -> str:
    """`digits` significant digits, counted on `size` where a column's numbers should line up."""
    if pd.isna(value):
        return MISSING
    if not (size := size or abs(value)):
        return "0"
    if 1e-5 <= size < 1e12:
        text = f"{value:z,.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"
    else:
        text = f"{value:.1e}"
    return text.replace("-", MINUS)


def fixed(value: Any, decimals: int = 2) -> str:
    """A statistic or a ratio, to so many decimals."""
    return MISSING if pd.isna(value) else f"{value:z,.{decimals}f}".replace("-", MINUS)


def percent(share: Any, decimals: int = 1) -> str:
    """`-2.5%` for -0.025, or a dash."""
    return MISSING if pd.isna(share) else f"{fixed(100 * share, decimals)}%"


def chance(probability: Any) -> str:
    """As a percentage, which is never rounded to impossible or to certain."""
    if not pd.isna(probability) and 0 < min(probability, 1 - probability) < 0.0005:
        return "<0.1%" if probability < 0.5 else ">99.9%"
    return percent(probability)


def plainly(message: str) -> str:
    """Without the typography of pages, since logs and chat tools are searched for numbers."""
    return message.replace(MINUS, "-").replace("\N{NO-BREAK SPACE}", " ")


def typeset(message: str) -> str:
    """A plain message on a page, with the minus signs of the numbers around it."""
    return re.sub(r"(?<= )-(?=\d)", MINUS, message)


def level_name(level: float) -> str:
    """`2.5%` for 0.025."""
    return f"{100 * level:g}%"


def p_value(value: Any) -> str:
    """A p-value as a table shows it."""
    return MISSING if pd.isna(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def p_text(value: float) -> str:
    """A p-value as a sentence gives it: `p = 0.042` or `p < 0.001`."""
    shown = p_value(value)
    return f"p < {shown[1:]}" if shown.startswith("<") else f"p = {shown}"


def words(name: str) -> str:
    """`expected shortfall` for `expected_shortfall`."""
    return name.replace("_", " ")


def sentence(text: str) -> str:
    """With a capital, and the rest as it is."""
    return text[:1].upper() + text[1:]


def count(number_of: int, noun: str) -> str:
    """`1 model`, `1,200 models`."""
    return f"{number_of:,} {noun}{'' if number_of == 1 else 's'}"


def periods(horizon: int, period: str) -> str:
    """`3 months`, where `period` is the label of one of them. A date may be a day's or a week's."""
    noun = "quarter" if "Q" in period else "month" if len(period) == len("2008-10") else "period"
    return count(horizon, noun)


def span(horizon: int, period: str) -> str:
    """What a forecast covers: `for 2026-03`, or `over the 3 months to 2026-03`."""
    return f"for {period}" if horizon == 1 else f"over the {periods(horizon, period)} to {period}"


def method_name(method: str) -> str:
    """As a legend shows it, which marks the benchmark."""
    return f"{method} (benchmark)" if method == BENCHMARK else method


def output_name(measure: str, level: float | None = None) -> str:
    """`5% quantile`, `median`, `probability of recession`."""
    if measure.startswith("p_"):
        return f"probability of {_EVENTS.get(measure, words(measure.removeprefix('p_')))}"
    if level is None or math.isnan(level):
        return words(measure)
    if (measure, level) == ("quantile", 0.5):
        return "median"
    return f"{level_name(level)} {words(measure)}"


def of_series(series: str) -> str:
    """A title's ending. Most results have one series, which needs no mention."""
    return "" if series == UNNAMED else f": {series}"


def series_title(spec: Mapping[str, Any], series: str) -> str:
    """What a reader calls a series of a stored spec."""
    expression = spec.get("target") or spec.get("growth")
    return expression_title(expression) if series == UNNAMED and expression else series


def subject(spec: Spec) -> str:
    """The series that it is about, or else the results that it reads. It may be neither."""
    if not (needs := list(spec.needs())) or any(spec.references()):
        return listing(dict.fromkeys(reference.name for reference in spec.references()), _NAMED)
    leading = needs[0].field.partition(".")[0]
    titles = (
        need.name
        if "." in need.field and need.name.isidentifier()
        else expression_title(need.expression)
        for need in needs
        if need.field.partition(".")[0] == leading
    )
    return listing(dict.fromkeys(titles), _NAMED)


def few_breaches_text(thin: Collection[Output], judged: Collection[Output] = ()) -> str:
    """The one remark about quantiles whose breaches are too few to judge by, beside the others."""
    places = []
    for horizon, (_, own) in outputs_by_horizon(list(thin)).items():
        levels = sorted({output.level for output in own if output.level is not None})
        is_all = len(levels) > _NAMED and all(output.horizon != horizon for output in judged)
        over = f" over {horizon} periods" if horizon > 1 else ""
        places.append(("every level" if is_all else listing(map(level_name, levels))) + over)
    return (
        f"Fewer than {FEW_BREACHES} separate breaches are expected at {'; '.join(places)}. No test "
        "can tell two forecasts apart there, and coverage can fail but not pass. Start the "
        "backtest earlier."
    )


def coverage_verdict(scores: pd.DataFrame, size: float) -> str:
    """Kupiec's verdict, at that size, on one method's rows of `scores` for one horizon."""
    method, missed = scores["method"].iloc[0], scores[scores["kupiec_p"] <= size]
    if len(missed):
        rates = ", ".join(
            f"the {level_name(level)} quantile {percent(rate)} of the time"
            for rate, level in zip(missed["coverage"], missed["level"], strict=True)
        )
        return (
            f"Kupiec's test rejects the coverage of {method} at {len(missed)} of {len(scores)} "
            f"levels: returns fell below {rates}."
        )
    judged = scores[~scores["few_breaches"]]
    if judged.empty:
        return f"Too few breaches are expected to tell whether the coverage of {method} is right."
    text = f"Kupiec's test rejects the coverage of {method} at no level."
    if thin := [level_name(level) for level in scores["level"][scores["few_breaches"]]]:
        text += f" It cannot tell at {listing(thin)}, where too few breaches are expected."
    if (power := judged["kupiec_power"].min()) < 0.8:
        text += f" It would catch a doubled breach rate only {chance(power)} of the time."
    return text


def chance_text(p_value: float | None) -> str:
    """How a sentence on a difference in losses ends, given its Diebold-Mariano p-value."""
    if p_value is None or math.isnan(p_value):
        return "but that is too few forecasts or breaches to tell it from chance"
    verdict = "more than chance explains" if p_value <= SIZE else "within chance"
    return f"which is {verdict} (Diebold-Mariano {p_text(p_value)})"
