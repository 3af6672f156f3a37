"""Regime probabilities at given parameters."""

from typing import NamedTuple

import numpy as np

from tailcast.analyses.regime.model import Problem
from tailcast.analyses.regime.workspace import Workspace
from tailcast.numerics.arrays import Floats


class Probabilities(NamedTuple):
    """Regimes by rows, given the returns before the row, through it, and of the whole sample."""

    predicted: Floats
    filtered: Floats
    smoothed: Floats
    transitions: Floats
    """From, to, and the row that the move leads into."""
    log_likelihood: float

    @property
    def staying(self) -> Floats:
        """Of each regime in each row, given that it held in the row before."""
        return self.transitions.diagonal().T


def probabilities_at(problem: Problem, theta: Floats) -> Probabilities:
    """Runs Hamilton's filter and the smoother at the parameter vector `theta`."""
    from tailcast.analyses.regime.filter_kernels import run_filter

    work = Workspace.for_problem(problem)
    value = run_filter(problem, theta, work)
    smoothed = work.predicted * work.pull
    # Dividing by the sum keeps rounding from carrying a probability past 1.
    predicted, filtered, smoothed = (
        chances / chances.sum(axis=0)
        for chances in (work.predicted, work.filtered[:, 1:], smoothed)
    )
    return Probabilities(predicted, filtered, smoothed, work.transitions, value)


def transitions_at(problem: Problem, theta: Floats, drivers: Floats) -> Floats:
    """The transition matrices for other values of the drivers, on the last axis."""
    from tailcast.analyses.regime.transition_kernels import fill_transitions

    states = np.empty(drivers.shape[1], dtype=np.int64)
    elsewhere = problem._replace(drivers=np.ascontiguousarray(drivers), states=states)
    work = Workspace.for_problem(elsewhere)
    fill_transitions(elsewhere, theta, work)
    return work.transitions
