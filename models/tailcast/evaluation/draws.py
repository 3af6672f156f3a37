"""The simulated hits and signs behind the p-values, shared by the tests at one level."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtri

from tailcast.numerics.arrays import Floats
from tailcast.numerics.bootstrap import batch_sizes
from tailcast.numerics.execution import random_stream

DRAWS = 1999


@dataclass(eq=False)
class Draws:
    """Streams are keyed by what is drawn, so a p-value does not depend on the other candidates."""

    seed: int
    count: int = DRAWS
    _signs: Floats = field(default_factory=lambda: np.empty((0, 0)))
    _breaches: dict[tuple[int, float, int], Any] = field(default_factory=dict)

    def signs(self, blocks: int) -> Floats:
        """Blocks by draws, each +1 or -1."""
        if len(self._signs) < blocks:
            # A longer draw starts with the shorter one, so only the longest is kept.
            uniforms = random_stream(self.seed, "signs").random((blocks, self.count))
            self._signs = np.where(uniforms < 0.5, -1.0, 1.0)
        return self._signs[:blocks]

    def breaches(self, periods: int, rate: float, horizon: int) -> Any:
        """A sparse 0/1 matrix, draws by periods: a right forecast's breaches at this rate.

        Above horizon 1 they cluster as those of overlapping sums of normal returns do.
        """
        from scipy import sparse

        key = (periods, rate, horizon)
        if key not in self._breaches:
            stream, parts = random_stream(self.seed, "breaches", *map(str, key)), []
            for size in batch_sizes(self.count, periods + horizon):
                if horizon == 1:
                    breached = stream.random((size, periods)) < rate
                else:
                    walks = stream.standard_normal((size, periods + horizon)).cumsum(axis=1)
                    sums = walks[:, horizon:] - walks[:, :-horizon]
                    breached = sums < np.sqrt(horizon) * ndtri(rate)
                parts.append(sparse.csr_array(breached))
            self._breaches.clear()
            self._breaches[key] = sparse.vstack(parts, format="csr").astype(np.float64)
        return self._breaches[key]
