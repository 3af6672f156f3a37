"""The news model written plainly, sharing no code with Tailcast.

Parameters are arrays of mu1, mu2, sigma1, sigma2, q11, q22, chi, bias and sigma_z.
"""

import itertools
import math

import numba
import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, ndtr, ndtri

NAMES = ("mu1", "mu2", "sigma1", "sigma2", "q11", "q22", "chi", "bias", "sigma_z")
FOUR_STATES = tuple(itertools.product((0, 1), repeat=2))
PRIORS = (
    stats.norm(0.85, 0.25),
    stats.norm(-0.3, 0.35),
    stats.lognorm(0.3, scale=0.65),
    stats.lognorm(0.3, scale=0.9),
    stats.beta(32, 2),
    stats.beta(4.5, 1.5),
    stats.beta(3, 2, loc=0.5, scale=0.5),
    stats.norm(0, 0.3),
    stats.lognorm(0.5, scale=0.35),
)


def four_state_chain(q11, q22, chi):
    """The transition matrix and its stationary distribution, with any batch axis last."""
    q = [[q11, 1 - q11], [1 - q22, q22]]
    signal = [[chi, 1 - chi], [1 - chi, chi]]
    news = [[sum(q[i][k] * signal[n][k] for k in (0, 1)) for n in (0, 1)] for i in (0, 1)]
    matrix = [
        [q[i][j] * signal[n][j] / news[i][n] * news[j][m] for j, m in FOUR_STATES]
        for i, n in FOUR_STATES
    ]
    share = [(1 - q22) / (2 - q11 - q22), (1 - q11) / (2 - q11 - q22)]
    return np.array(matrix), np.array([share[i] * news[i][n] for i, n in FOUR_STATES])


def simulate(parameters, quarters, random):
    """Growth, the anxious index and the state. One seed gives the same growth for every chi."""
    *_, q11, q22, chi, bias, sigma_z = parameters
    states = [int(random.random() < (1 - q11) / (2 - q11 - q22))]
    for chance in random.random(quarters):
        states.append(int(chance < (q22 if states[-1] else 1 - q11)))
    now, following = np.array(states[:-1]), np.array(states[1:])
    growth = random.normal(np.take(parameters, now), np.take(parameters, 2 + now))
    news = np.where(random.random(quarters) < chi, following, 1 - following)
    expansion_next = four_state_chain(q11, q22, chi)[0][2 * now + news, :2].sum(axis=1)
    return growth, 1 - ndtr(random.normal(bias + ndtri(expansion_next), sigma_z)), now


def enumerate_paths(parameters, growth, probits):
    """The log-likelihood and last four-state probabilities, summed over all 4^T paths."""
    *_, q11, q22, chi, bias, sigma_z = parameters
    matrix, start = four_state_chain(q11, q22, chi)
    paths = np.array(list(itertools.product(range(4), repeat=len(growth))))
    logs = np.log(start[paths[:, 0]]) + np.log(matrix[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    means, sigmas = np.take(parameters, paths // 2), np.take(parameters, 2 + paths // 2)
    logs += np.nansum(stats.norm.logpdf(growth, means, sigmas), axis=1)
    surveyed = bias + ndtri(matrix[:, :2].sum(axis=1))
    logs += np.nansum(stats.norm.logpdf(probits, surveyed[paths], sigma_z), axis=1)
    total = logsumexp(logs)
    return total, np.bincount(paths[:, -1], np.exp(logs - total))


def numpy_log_likelihood(draws, growth, probits):
    """Vectorised over draws, with the same shortcut as Tailcast: the past is one probability."""
    *_, q11, q22, chi, bias, sigma_z = draws
    matrix, start = four_state_chain(q11, q22, chi)
    expansion_next = (matrix[:, 0] + matrix[:, 1]).reshape(2, 2, -1)
    start = start.reshape(2, 2, -1)
    ahead = start.sum(axis=1)
    scale = start / ahead[:, None] / (2 * np.pi * draws[2:4, None] * sigma_z)
    surveyed = bias + ndtri(expansion_next)
    growth_weight, survey_weight = -0.5 / draws[2:4] ** 2, -0.5 / sigma_z**2
    total = np.zeros(draws.shape[1])
    for y, z in zip(growth, probits, strict=True):
        joint = survey_weight * (z - surveyed) ** 2
        joint += (growth_weight * (y - draws[:2]) ** 2)[:, None]
        np.exp(joint, out=joint)
        joint *= scale
        joint *= ahead[:, None]
        likelihood = joint.sum(axis=(0, 1))
        total += np.log(likelihood)
        ahead[0] = np.einsum("ijp,ijp->p", joint, expansion_next) / likelihood
        ahead[1] = 1 - ahead[0]
    return total


@numba.njit(error_model="numpy")
def _hamilton(draws, matrices, starts, surveyed, growth, probits):
    totals = np.zeros(draws.shape[1])
    predicted, joint = np.empty(4), np.empty(4)
    for d in range(len(totals)):
        for k in range(4):
            predicted[k] = starts[k, d]
        for t in range(len(growth)):
            likelihood = 0.0
            for k in range(4):
                square = ((growth[t] - draws[k // 2, d]) / draws[2 + k // 2, d]) ** 2
                scale = draws[2 + k // 2, d] * math.sqrt(2 * math.pi)
                if not math.isnan(probits[t]):
                    square += ((probits[t] - surveyed[k, d]) / draws[8, d]) ** 2
                    scale *= draws[8, d] * math.sqrt(2 * math.pi)
                joint[k] = predicted[k] * math.exp(-0.5 * square) / scale
                likelihood += joint[k]
            totals[d] += math.log(likelihood)
            for m in range(4):
                predicted[m] = 0.0
                for k in range(4):
                    predicted[m] += joint[k] * matrices[k, m, d] / likelihood
    return totals


class Posterior:
    """Under the default priors, with every parameter learned but those in `fixed`."""

    def __init__(self, growth, probits, fixed):
        self.growth, self.probits, self.fixed = growth, probits, fixed
        self.free = [k for k, name in enumerate(NAMES) if name not in fixed]

    def _log_likelihood(self, points):
        draws = np.array([np.full(points.shape[1], self.fixed.get(name, 0.0)) for name in NAMES])
        draws[self.free] = points
        matrices, starts = four_state_chain(*draws[4:7])
        surveyed = draws[7] + ndtri(matrices[:, 0] + matrices[:, 1])
        return _hamilton(draws, matrices, starts, surveyed, self.growth, self.probits)

    def log_density(self, points):
        """Normalised but for the marginal likelihood, on the parameters' own scales."""
        ordered = stats.norm.cdf(0.85 + 0.3, scale=math.hypot(0.25, 0.35))
        prior = sum(PRIORS[k].logpdf(x) for k, x in zip(self.free, points, strict=True))
        with np.errstate(all="ignore"):
            total = prior - math.log(ordered) + self._log_likelihood(points)
        return np.where((points[0] > points[1]) & ~np.isnan(total), total, -np.inf)

    def metropolis(self, chains, steps, random):
        """Random-walk chains from the prior, as steps by parameters by chains.

        A warm-up of a third as many steps again tunes the walk, and is discarded. Halfway through
        it, chains stranded far below the rest restart from one of the others.
        """
        points = np.array([PRIORS[k].rvs(chains, random_state=random) for k in self.free])
        density, kept, warm_up = self.log_density(points), [], steps // 3
        for step in range(-warm_up, steps):
            if step == -warm_up // 2:
                sound = np.flatnonzero(density > density.max() - 15)
                source = np.arange(chains)
                stranded = np.setdiff1d(source, sound)
                source[stranded] = random.choice(sound, len(stranded))
                points, density = points[:, source], density[source]
            if step == -warm_up or (step <= 0 and step % 25 == 0):
                root = np.linalg.cholesky(np.cov(points)) * 1.7 / math.sqrt(len(points))
            stride = np.where(random.random(chains) < 0.8, 1.0, 0.3)
            proposed = points + stride * (root @ random.standard_normal(points.shape))
            offered = self.log_density(proposed)
            accepted = offered > density + np.log(random.random(chains))
            points = np.where(accepted, proposed, points)
            density = np.where(accepted, offered, density)
            if step >= 0 and step % 5 == 0:
                kept.append(points)
        return np.array(kept)

    def log_marginal_likelihood(self, sample, count, random):
        """By importance sampling from a Student t fitted to `sample`, with its standard error."""
        bounded = np.isin(self.free, (4, 5))
        free = sample.copy()
        free[bounded] = np.log(sample[bounded] / (1 - sample[bounded]))
        proposal = stats.multivariate_t(free.mean(axis=1), np.cov(free), df=4)
        points = proposal.rvs(count, random_state=random).T
        logs = -proposal.logpdf(points.T)
        points[bounded] = expit(points[bounded])
        with np.errstate(divide="ignore"):
            logs += np.log(points[bounded] * (1 - points[bounded])).sum(axis=0)
        logs += self.log_density(points)
        estimate = logsumexp(logs) - math.log(count)
        return estimate, np.exp(logs - estimate).std() / math.sqrt(count)
