"""Transition matrices, the stationary start, and the gradient in the moves."""

from tailcast.analyses.regime.function_kernels import (
    bounded_exp,
    loop_kernel,
    normal_tail_and_density,
    offsets,
    sum_kernel,
)
from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats

_RAREST_MOVE = 1e-30


@loop_kernel
def _softmax(P: Floats, i: int, scratch: Floats) -> None:
    """Turn the indices of the moves from regime i, among them 0 for staying, into probabilities."""
    K, _, n = P.shape
    for t in range(n):
        scratch[t] = 0.0
    for j in range(K):
        for t in range(n):
            scratch[t] = P[i, j, t] if P[i, j, t] > scratch[t] else scratch[t]
    for j in range(K):
        for t in range(n):
            P[i, j, t] = bounded_exp(P[i, j, t] - scratch[t])
    for t in range(n):
        scratch[t] = 0.0
    for j in range(K):
        for t in range(n):
            scratch[t] += P[i, j, t]
    for j in range(K):
        for t in range(n):
            P[i, j, t] /= scratch[t]


@loop_kernel
def fill_transitions(problem: Problem, theta: Floats, work: Workspace) -> None:
    """Writes every row's transition matrix to `work.transitions`."""
    K, z, P, slope = problem.regimes, problem.drivers, work.transitions, work.move_density
    (q, n), stay, leave = z.shape, work.weight, work.force
    at = offsets(problem)[2]
    for i in range(K):
        for j in range(K):
            constant = 0.0 if j == i else theta[at]
            for t in range(n):
                P[i, j, t] = constant
            if j != i:
                for c in range(1, q):
                    weight = theta[at + c]
                    for t in range(n):
                        P[i, j, t] += weight * z[c, t]
                at += q
        if K != 2:
            _softmax(P, i, work.force)
            continue
        # A loop that touches two rows of one array does not vectorise, hence the scratch rows.
        if problem.probit:
            for t in range(n):
                index = P[i, 1 - i, t]
                tail, slope[i, t] = normal_tail_and_density(index)
                leave[t] = tail if index < 0 else 1 - tail
                stay[t] = 1 - tail if index < 0 else tail
        else:
            for t in range(n):
                odds = bounded_exp(P[i, 1 - i, t])
                stay[t] = 1 / (1 + odds)
                leave[t] = odds * stay[t]
        for t in range(n):
            P[i, i, t] = stay[t]
        for t in range(n):
            P[i, 1 - i, t] = leave[t]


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
    K, z, P, f, force = (
        problem.regimes,
        problem.drivers,
        work.transitions,
        work.filtered,
        work.force,
    )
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
