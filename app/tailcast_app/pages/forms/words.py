"""What forms call a spec's fields and values. A field that is not here goes by its own name."""

import re

from tailcast.presentation.wording import sentence, words

USUAL = (
    *("target", "targets", "growth", "volatility", "holdings", "weights", "portfolios"),
    *("job", "model", "forecasts", "benchmark", "parameters", "observations", "persistence"),
    *("survey", "predictors", "transition", "limits", "stresses", "observed_t", "searched"),
    *("horizons", "levels", "backtest"),
)
"""Shown first and in this order, with any other that is required. The rest are folded away."""
LAST = ("sample", "unit", "estimation", "use_release_lags", "seed")

_LABELS = {
    "target": "Return to forecast",
    "targets": "Or several returns",
    "daily": "Daily returns",
    "transition": "Drivers of the switch",
    "subperiods": "Spans scored apart",
    "sample": "Periods to use",
    "size": "Window size",
    "use_release_lags": "Apply release lags",
    "seed": "Random seed",
    "job": "Earlier job",
    "model": "Saved model",
    "of": "Applies to",
    "r2": "R²",
    "observed_t": "Observed t-ratio",
    "trading_costs_bp": "Trading costs, in basis points",
    "name": "Model name",
    "reason": "Reason for the change",
    "schedule": "Refit on a schedule",
    "cron": "Schedule",
    "refit_on_data": "Refit when its data change",
    "p_loss": "Probability of a loss",
    "prevailing": "Prevailing (always there)",
    "garch": "GARCH",
    "gjr_garch": "GJR-GARCH",
    "riskmetrics": "RiskMetrics",
    "amount": "Profit and loss",
    "t": "Student t",
}
HINTS = {
    "target": "Pick a column. A price needs `returns(…)` around it.",
    "targets": "Each is forecast on its own.",
    "holdings": "The returns of what is held.",
    "weights": "Such as 40% for each holding. What they leave of 100% earns nothing.",
    "predictors": "As they are dated. Each is lagged for you.",
    "backtest": "Also forecast the past, to see how the method would have done.",
    "schedule": "By default at 06:00 on the first of each month.",
    "refit_every": "Periods. The parameters are held in between.",
    "floor": "Losses are negative, such as -6%.",
    "of": "Only for a contribution or a stress.",
    "shocks": "In place of a start and an end: one period's return, such as -20%.",
    "name": "Lower-case letters, digits and underscores.",
    "reason": "Kept with the new version.",
    "unit": "Of the returns. Left out, it follows from the data.",
}
ROWS = {
    **dict.fromkeys(("targets", "portfolios", "daily", "series", "consumption"), "series"),
    **dict.fromkeys(("subperiods", "subsamples"), "span"),
    "stresses": "stress",
    "proxies": "proxy",
    "transition": "driver",
}
"""What one row is, where that is not the field's name less its `s`."""
KEYS = {
    **dict.fromkeys(("weights", "daily", "proxies"), "Holding"),
    **dict.fromkeys(("levels", "shortfalls"), "Level, such as 0.05"),
    "shocks": "Holding or column",
    "signs": "Predictor",
}
WHOLE_DATASET = {"weights": "A dataset of dated weights"}
VALUES = {"weights": "Weight", "groups": "Holdings", "shocks": "Return", "signs": "Sign"}


def label_of(value: object) -> str:
    """Of a field or an option."""
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return _LABELS.get(str(value)) or sentence(words(str(value)))


def with_labels(message: str, fields: set[str]) -> str:
    """Specs' messages quote the fields that they mean."""
    return re.sub(r'"(\w+)"', lambda m: f"“{label_of(m[1])}”" if m[1] in fields else m[0], message)
