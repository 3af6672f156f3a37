"""The outlook on real series of every class of asset."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.tools.markdown import table
from tailcast.evaluation.pairing import pair_tracks
from tailcast.forecasting.tracks import Track
from testbed.cases.outlook_assets import Asset, assets
from testbed.cases.outlook_peers import PLAIN, daily_plan, plan_for, rivals
from testbed.cases.outlook_study import MOST_BREACHES, as_data, planned, scored, track_of

_PEERS = ("Monthly GJR", "Daily GJR", "RiskMetrics")
_CELLS = [(level, horizon) for level in (0.01, 0.05) for horizon in (1, 3, 12)]


class _Scored(NamedTuple):
    breaches: np.ndarray
    """For each of `_CELLS`, the breaches and the forecasts."""
    saved: dict[str, float]


def _breaches(track: Track) -> np.ndarray:
    pairs = {each.output: each.known() for each in pair_tracks([track])}
    return np.array([(pairs["quantile", *c].hits, len(pairs["quantile", *c])) for c in _CELLS])


def _score(asset: Asset) -> _Scored:
    tracks = rivals(asset) | {"Outlook": track_of(plan_for(asset))}
    prevailing = tracks.pop("Prevailing")
    saved = {name: scored(track, prevailing).saved for name, track in tracks.items()}
    return _Scored(_breaches(tracks["Outlook"]), saved)


def _rates(members: Sequence[_Scored]) -> Iterator[str]:
    for (level, horizon), (hits, n) in zip(_CELLS, sum(m.breaches for m in members), strict=True):
        rate = f"{hits / n:.1%}"
        yield f"**{rate}**" if hits / n > MOST_BREACHES[horizon][level] else rate


def _savings(members: Sequence[_Scored]) -> Iterator[str]:
    medians = {
        name: np.median(saved)
        for name in ("Outlook", *_PEERS)
        if len(saved := [m.saved[name] for m in members if name in m.saved]) == len(members)
    }
    for name in ("Outlook", *_PEERS):
        is_ahead = medians.get(name, -1) > medians["Outlook"]
        yield (
            ("**{:.1%}**" if is_ahead else "{:.1%}").format(medians[name])
            if name in medians
            else ""
        )


def by_class(set_aside: bool) -> str:
    """Pooled breach rates, and the median tail loss saved."""
    groups = defaultdict(list)
    for asset in assets():
        if asset.set_aside == set_aside:
            groups[asset.kind].append(_score(asset))
    every = [member for members in groups.values() for member in members]
    groups |= {"All": every, "All with daily returns": [m for m in every if "Daily GJR" in m.saved]}
    header = ["Class", "Series", *(f"{a:.0%}, {h}" for a, h in _CELLS), "Outlook", *_PEERS]
    return table(header, ((k, len(m), *_rates(m), *_savings(m)) for k, m in groups.items()))


def one_day(set_aside: bool) -> str:
    """How often the outlook is ahead of GJR, in a sentence's words."""
    plans = [daily_plan(a) for a in assets() if a.set_aside == set_aside and a.daily is not None]
    saved = np.array([scored(track_of(p), track_of(p, "gjr_garch")).saved for p in plans])
    return f"{(saved > 0).sum()} of {len(saved)} series (median saving {np.median(saved):.1%})"


def bills() -> str:
    """The chance of a loss over twelve months, in a sentence's words."""
    [returns] = [asset.returns for asset in assets() if asset.name == "Bills"]
    track = track_of(planned(PLAIN | {"backtest": {"start": "1960-01"}}, as_data(returns)))
    chances = track.values[:, track.outputs.index(("p_loss", None, 12))]
    rates = 12 * returns.to_numpy()[-len(chances) :]
    years = 1970 + track.origins // 12
    lately = chances[(years >= 2010) & (years <= 2023)].mean()
    return (
        f"at most {chances[rates > 0.01].max():.2%} whenever they paid over 1% a year, and\n  "
        f"{lately:.1%} on average from 2010 to 2023, when they mostly paid nothing"
    )


def young() -> str:
    """Breach rates of forecasts from 6 to 23 months of each series that was set aside."""
    rng, found = np.random.default_rng(104), []
    for asset in (asset for asset in assets() if asset.set_aside):
        for start in rng.integers(len(asset.returns) - 36, size=5):
            returns = asset.returns.iloc[start : start + 36]
            if returns.iloc[:6].nunique() > 2:
                spec = PLAIN | {"backtest": {"start": str(returns.index[6])}}
                track = track_of(planned(spec, as_data(returns)))
                found.append(
                    _Scored(_breaches(track.where(np.arange(len(track.origins)) < 18)), {})
                )
    return table([f"{level:.0%}, {horizon}" for level, horizon in _CELLS], [list(_rates(found))])
