"""The marginal likelihood, by importance sampling beside the particles.

The particles' own running estimate keeps every past error, and the part that their groups share
does not show in the groups' spread. Independent draws from a known density have neither fault,
and each move of the particles proposes a fresh set of them anyway.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tailcast.analyses.news.filtering import Filters, Observations
from tailcast.numerics.arrays import Floats


def log_mean_exp(logs: Floats) -> float:
    """Without overflow. It runs thrice a quarter, and SciPy's `logsumexp` is five times slower."""
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).mean()))


@dataclass(eq=False)
class ImportanceSample:
    """Independent parameter draws, each with its filter and its weight."""

    filters: Filters
    recession_next: Floats
    log_weights: Floats
    """Prior times likelihood so far, over the density from which the draws came."""

    def absorb(self, quarter: Observations) -> None:
        """Multiplies the weights by this quarter's likelihood."""
        latest = self.filters.run(quarter, self.recession_next)
        self.recession_next = latest.recession_next
        self.log_weights = self.log_weights + latest.log_likelihood

    def log_evidence(self) -> tuple[float, float]:
        """The log marginal likelihood and its Monte Carlo error."""
        weights = softmax(self.log_weights)
        return log_mean_exp(self.log_weights), float(weights.std(ddof=1) * np.sqrt(len(weights)))
