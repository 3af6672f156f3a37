"""Give young holdings the returns that they might have had before their launch.

Each is regressed on its proxy or else, oldest first, on the older holdings (Stambaugh 1997). Its
own residuals are drawn again and added, so that what is particular to it keeps its risk.
"""

import numpy as np
from scipy.special import ndtri

from tailcast.analyses.portfolio.smoothing import echoes_of, smoothed, unsmoothed
from tailcast.numerics.arrays import Floats, Ints
from tailcast.numerics.execution import random_stream

_FEWEST_ROWS = 6
_PENALTIES = np.logspace(2, -6, 17)
"""As shares of the regressors' largest eigenvalue."""
# Until its own returns say otherwise, a holding is like its proxy, or like the other holdings.
_PROXY_NOISE, _PEER_CORRELATION = 0.5, 0.7
_ROWS_WORTH_THE_PRIOR, _LEAST_SIZE = 5, 0.5


def _ridge(regressors: Floats, outcomes: Floats) -> tuple[Floats, Floats]:
    """Slopes on centred regressors, and leave-one-out residuals, at each outcome's best penalty.

    It is scikit-learn's `RidgeCV(alpha_per_target=True)`, which does not give those residuals.
    """
    rows, centred = len(outcomes), outcomes - outcomes.mean(axis=0)
    if regressors.shape[1] > rows:
        squares, left = np.linalg.eigh(regressors @ regressors.T)
    else:
        left, roots, _ = np.linalg.svd(regressors, full_matrices=False)
        squares = roots**2
    squares = np.maximum(squares, 0)
    inverses = 1 / (squares + _PENALTIES[:, None] * (squares.max() or 1))
    kept, loadings = squares * inverses, left.T @ centred
    leverages = 1 / rows + kept @ (left**2).T
    residuals = (centred - left @ (kept[:, :, None] * loadings)) / (1 - leverages)[:, :, None]
    best = (residuals**2).sum(axis=1).argmin(axis=0)
    slopes = regressors.T @ (left @ (inverses[best].T * loadings))
    return slopes, residuals[best, :, np.arange(len(best))].T


def _even_draws(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Evenly spaced chances down each column, so that only their order is luck.

    They are drawn backward from the launch, so that more history hardly changes them.
    """
    draws = np.random.default_rng(rng.integers(2**63)).random(shape)[::-1]
    return (draws.argsort(axis=0).argsort(axis=0) + 0.5) / shape[0]


def _extended(
    own: Floats,
    regressors: Floats,
    prior: Floats,
    prior_noise: Floats,
    rng: np.random.Generator | None,
) -> Floats:
    """The rows before those of `own`, which are the last of `regressors` and `prior`."""
    rows, earlier = len(own), len(prior) - len(own)
    expected, residuals = prior[:earlier], own - prior[earlier:]
    if rows >= _FEWEST_ROWS:
        centre, gaps = regressors[earlier:].mean(axis=0), residuals
        slopes, residuals = _ridge(regressors[earlier:] - centre, gaps)
        residuals = residuals - residuals.mean(axis=0)
        # A lucky start must not be written into all of the past.
        alpha = gaps.mean(axis=0) - centre @ slopes
        doubt = alpha**2 + 4 * residuals.var(axis=0) / rows
        alpha = np.divide(alpha**3, doubt, out=np.zeros_like(alpha), where=doubt > 0)
        expected = expected + alpha + regressors[:earlier] @ slopes
    if rng is None:
        return expected
    trust = rows**2 / (rows**2 + _ROWS_WORTH_THE_PRIOR**2)
    normals = ndtri(_even_draws(rng, expected.shape))
    # In order of size, so that one more residual changes each draw only a little.
    ranked = residuals[np.argsort(residuals.sum(axis=1), kind="stable")]
    again = ranked[(_even_draws(rng, (earlier,)) * rows).astype(np.int64)] if rows else 0
    filled: Floats = expected + np.sqrt(trust) * again + np.sqrt(1 - trust) * prior_noise * normals
    return filled


def _sizes(returns: Floats) -> Floats:
    centre = returns.mean(axis=0) if len(returns) >= _FEWEST_ROWS else 0
    sizes: Floats = np.sqrt(((returns - centre) ** 2).mean(axis=0))
    return sizes


def _from_peers(own: Floats, peers: Floats, rng: np.random.Generator | None) -> Floats:
    sizes, rows = _sizes(peers), len(own)
    if not (varies := sizes > 1e-9 * np.abs(peers).max(axis=0)).any():
        nothing = np.zeros((len(peers), own.shape[1]))
        return _extended(own, nothing, nothing, _sizes(own) if rows else nothing[0], rng)
    peers, typical = peers[:, varies] / sizes[varies], np.median(sizes[varies])
    common = peers.mean(axis=1, keepdims=True)
    common /= _sizes(common) or 1
    # Its size is judged against the others' in the same periods, which may have been calm ones.
    calm = np.median(_sizes(peers[-rows:])) if rows else 0
    seen = _sizes(own) / calm if calm else np.full(own.shape[1], typical)
    # A few returns can all be near 0 by chance.
    seen = np.maximum(seen, _LEAST_SIZE * typical * (rows < _FEWEST_ROWS))
    size = typical * (seen / typical) ** (rows / (rows + 1))
    prior = _PEER_CORRELATION * common * size
    return _extended(own, peers, prior, size * np.sqrt(1 - _PEER_CORRELATION**2), rng)


def filled(own: Floats, proxies: Floats, starts: Ints, seed: int | None) -> Floats:
    """`own` with no NaN. Its returns are unbroken from `starts`, and some reach the first row
    themselves or by proxy. With no seed, the filled ones are expected values.
    """

    def stream(*keys: int | str) -> np.random.Generator | None:
        return None if seed is None else random_stream(seed, "filling", *keys)

    is_own = ~np.isnan(own)
    echoes, starts = echoes_of(own, is_own), starts.copy()
    true = unsmoothed(own, echoes)
    for at in np.flatnonzero((starts > 0) & ~np.isnan(proxies).all(axis=0)):
        start, proxy = starts[at], proxies[:, at : at + 1]
        missing = np.flatnonzero(np.isnan(proxy[:, 0]))
        first = missing[missing < start].max(initial=-1) + 1
        if first < start:
            stop = missing[missing >= start].min(initial=len(own))
            proxy = proxy[first:stop]
            if echoes[at]:
                proxy = unsmoothed(proxy, echoes_of(proxy, np.isfinite(proxy)))
            noise, seen = _PROXY_NOISE * _sizes(proxy), true[start:stop, at : at + 1]
            extension = _extended(seen, proxy, proxy, noise, stream("proxy", int(start)))
            true[first:start, at], starts[at] = extension[:, 0], first
    for start in np.unique(starts[starts > 0]):
        cohort = starts == start
        true[:start, cohort] = _from_peers(
            true[start:, cohort], true[:, starts < start], stream("peers", int(start))
        )
    return np.where(is_own, own, smoothed(true, echoes))
