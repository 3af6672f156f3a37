"""The marginal likelihood, by importance sampling beside the particles.

The particles' own running estimate keeps every past error, and the part that their groups share
does not show in the groups' spread. Independent draws from a known density have neither fault,
and each move of the particles proposes a fresh set of them anyway.
"""

from dataclasses import dataclass

import numpy as np

from tailcast.analyses.news.filtering import Filters, Observations
from tailcast.numerics.arrays import Floats


@dataclass(eq=False)
class ImportanceSample:
    filters: Filters
    recession_next: Floats
    log_weights: Floats
    """Prior times likelihood so far, over the density from which the draws came."""

    def absorb(self, quarter: Observations) -> None:
        latest = self.filters.run(quarter, self.recession_next)
        self.recession_next = latest.recession_next
        self.log_weights = self.log_weights + latest.log_likelihood

    def log_evidence(self) -> tuple[float, float]:
        """The log marginal likelihood and its Monte Carlo error."""
        top = self.log_weights.max()
        weights = np.exp(self.log_weights - top)
        mean = weights.mean()
        return float(top + np.log(mean)), float(weights.std(ddof=1) / mean / np.sqrt(len(weights)))
