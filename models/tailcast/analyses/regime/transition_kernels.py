"""Transition matrices, the stationary start, and the gradient in the moves."""

from tailcast.analyses.regime.function_kernels import normal_tail_and_density, offsets
from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats
from tailcast.numerics.vector_kernels import EXPONENT_LIMIT, floored_exp, loop_kernel, sum_kernel

_RAREST_MOVE = 1e-30


@loop_kernel
def _probit(i: int, n: int, work: Workspace) -> None:
    """Turn the index of leaving regime i into the probabilities of leaving and staying."""
    # A loop that writes to two rows of one array does not vectorise, hence the scratch row.
    P, slope, stay = work.transitions, work.move_density, work.weight
    for t in range(n):
        index = P[i, 1 - i, t]
        tail, slope[i, t] = normal_tail_and_density(index)
        P[i, 1 - i, t] = tail if index < 0 else 1 - tail
        stay[t] = 1 - tail if index < 0 else tail
    for t in range(n):
        P[i, i, t] = stay[t]


@loop_kernel
def _logit(i: int, n: int, work: Workspace) -> None:
    """Turn the log odds of the moves from regime i, against staying, into probabilities."""
    P, stay = work.transitions, work.weight
    for t in range(n):
        stay[t] = 1.0
    for j in range(len(P)):
        if j != i:
            for t in range(n):
                index = EXPONENT_LIMIT if P[i, j, t] > EXPONENT_LIMIT else P[i, j, t]
                P[i, j, t] = odds = floored_exp(index)
                stay[t] += odds
    for t in range(n):
        P[i, i, t] = stay[t] = 1 / stay[t]
    for j in range(len(P)):
        if j != i:
            for t in range(n):
                P[i, j, t] *= stay[t]


@loop_kernel
def _repeat_first(values: Floats) -> None:
    for i in range(len(values)):
        first = values[i, 0]
        for t in range(values.shape[1]):
            values[i, t] = first


@loop_kernel
def fill_transitions(problem: Problem, theta: Floats, work: Workspace) -> None:
    """Writes every row's transition matrix to `work.transitions`."""
    K, z, P = problem.regimes, problem.drivers, work.transitions
    q, at = len(z), offsets(problem)[2]
    n = z.shape[1] if q > 1 else 1
    for i in range(K):
        for j in range(K):
            if j != i:
                constant = theta[at]
                for t in range(n):
                    P[i, j, t] = constant
                for c in range(1, q):
                    weight = theta[at + c]
                    for t in range(n):
                        P[i, j, t] += weight * z[c, t]
                at += q
        if problem.probit and K == 2:
            _probit(i, n, work)
        else:
            _logit(i, n, work)
        if q == 1:
            _repeat_first(P[i])
    if q == 1 and problem.probit:
        _repeat_first(work.move_density)


@loop_kernel
def start_stationary(K: int, work: Workspace) -> None:
    """The first matrix's stationary distribution, by the Markov chain tree theorem.

    A regime's share is the weight of the trees of moves that lead to it. Nothing is subtracted, so
    it and its derivative stay accurate when regimes are nearly absorbing, where solving fails.
    """
    P, trees, weights, f = work.transitions, work.trees, work.tree_weights, work.filtered
    total = 0.0
    for tree in range(len(trees)):
        weights[tree] = 1.0
        for i in range(K):
            if trees[tree, i] != i:
                weights[tree] *= P[i, trees[tree, i], 0] + _RAREST_MOVE
        total += weights[tree]
    for k in range(K):
        f[k, 0] = 0.0
    for tree in range(len(trees)):
        weights[tree] /= total
        f[trees[tree, K], 0] += weights[tree]


@loop_kernel
def _pull_through_start(K: int, work: Workspace) -> None:
    """The log-likelihood's derivative in each move's probability in the first matrix."""
    P, trees, weights, out = work.transitions, work.trees, work.tree_weights, work.start_pull
    for i in range(K):
        for j in range(K):
            out[i, j] = 0.0
    for tree in range(len(trees)):
        effect = weights[tree] * (work.pull[trees[tree, K], 0] - 1)
        for i in range(K):
            j = trees[tree, i]
            if j != i:
                out[i, j] += effect / (P[i, j, 0] + _RAREST_MOVE)


@sum_kernel
def move_gradient(problem: Problem, work: Workspace, gradient: Floats) -> None:
    """The transition parameters' part of the log-likelihood's gradient."""
    K, z = problem.regimes, problem.drivers
    P, f, force = work.transitions, work.filtered, work.force
    pull, ahead, slope, first = work.pull, work.ahead, work.move_density, work.start_pull
    q, n = z.shape
    _pull_through_start(K, work)
    at = offsets(problem)[2]
    for i in range(K):
        for j in range(K):
            if j == i:
                continue
            if problem.probit:
                for t in range(n):
                    force[t] = f[i, t] * slope[i, t] * (pull[j, t] - pull[i, t])
                force[0] = slope[i, 0] * first[i, j]
            else:
                for t in range(n):
                    force[t] = f[i, t] * P[i, j, t] * (pull[j, t] - ahead[i, t])
                force[0] = P[i, j, 0] * first[i, j]
                for k in range(K):
                    force[0] -= P[i, j, 0] * P[i, k, 0] * first[i, k]
            for c in range(q):
                total = 0.0
                for t in range(n):
                    total += force[t] * z[c, t]
                gradient[at + c] = total
            at += q
