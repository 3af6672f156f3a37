"""The paper's three variants, as forecasting methods."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from tailcast.analyses.news.filtering import Filters, Observations, Parameters
from tailcast.analyses.news.learning import Learner
from tailcast.analyses.news.priors import Prior
from tailcast.analyses.news.quarters import FEWEST_QUARTERS, Quarters, build_quarters
from tailcast.analyses.news.spec import NewsSpec, Variant, uses_survey
from tailcast.core.inputs import Inputs
from tailcast.core.results import State
from tailcast.data.calendars import ordinals
from tailcast.data.revisions import differ
from tailcast.forecasting.forecaster import Fit, Forecaster, Steps, Trouble, Walked, Window
from tailcast.forecasting.measures import Output, at_levels
from tailcast.forecasting.methods import Methods
from tailcast.forecasting.series import Series
from tailcast.numerics.arrays import Floats
from tailcast.numerics.execution import Execution

MEASURES = ("p_recession", "p_decline", "mean", "volatility")
"""The outputs before the quantiles."""


@dataclass(frozen=True, eq=False, kw_only=True)
class NewsForecaster(Forecaster):
    """The state is equally weighted parameter `draws`, and the `History` that led to them."""

    method: Variant
    design: Quarters
    spec: NewsSpec
    prior: Prior
    minimum_rows: int = FEWEST_QUARTERS
    windows_per_task: int | None = None

    def _observations(self, start: int, stop: int) -> Observations:
        survey = self.design.survey[start:stop]
        survey = survey if uses_survey(self.method) else np.full(len(survey), np.nan)
        return Observations.of(self.design.target[start:stop], survey, self.spec.survey_clip)

    def _learner(self, window: Window, threads: int) -> Learner:
        return Learner(
            self.prior,
            self._observations(*window),
            self.spec.particles,
            (self.spec.seed, f"{self.series.name}/{self.method}"),
            int(ordinals(self.design.periods)[window.start]),
            threads,
        )

    def fit_seconds(self, rows: float) -> float:
        share = (1 + len(self.prior.learned)) / 10
        per_particle = share * (3e-5 + 3e-7 * rows) + 1e-7 * rows
        return 0.1 * share + 4e-4 * rows + self.spec.particles * per_particle

    def walk_seconds(self, steps: Steps) -> float:
        passes = {window.start: window.stop - window.start for window, _ in steps.by_window()}
        per_step = 2e-3 + 2e-4 * len(self.spec.levels) + 1e-7 * self.spec.particles
        return sum(map(self.fit_seconds, passes.values())) + len(steps) * per_step

    def fit(self, window: Window) -> Fit:
        learner = self._learner(window, 1)
        for _ in range(*window):
            learner.step()
        state = {"draws": learner.representative_draws(), **learner.history()._asdict()}
        return Fit(state, learner.caveat())

    def predict(self, state: State, window: Window, row: int) -> Floats:
        from tailcast.analyses.news.kernels import mixture_quantile

        draws = np.asarray(state["draws"], dtype=np.float64)
        recession = Filters(draws).run(self._observations(window.start, row)).recession_next
        weights = np.concatenate([1 - recession, recession]) / len(recession)
        named = Parameters(*draws)
        means, sigmas = np.append(named.mu1, named.mu2), np.append(named.sigma1, named.sigma2)
        mean = float(weights @ means)
        volatility = float(np.sqrt(weights @ (sigmas**2 + (means - mean) ** 2)))
        quantiles = [
            mixture_quantile(weights, means, sigmas, level, mean + volatility * ndtri(level))
            for level in self.spec.levels
        ]
        decline = weights @ ndtr(-means / sigmas)
        return np.array([recession.mean(), decline, mean, volatility, *quantiles])

    def walk(self, steps: Steps, execution: Execution) -> Walked:
        [walked] = self.walk_revised([(self, steps)], execution)
        return walked

    def walk_revised(
        self, walks: Sequence[tuple["NewsForecaster", Steps]], execution: Execution
    ) -> list[Walked]:
        """A window takes up the pass before it at the first quarter in which they differ.

        So expanding windows are one pass, a revision costs the quarters since the earliest that it
        touches, and rolling windows each need their own.
        """
        passes = [(each, window) for each, steps in walks for window, _ in steps.by_window()]
        learners = _learners(passes, execution)
        return [forecaster._walk_with(learners, steps) for forecaster, steps in walks]

    def _walk_with(self, learners: Iterator[Learner], steps: Steps) -> Walked:
        values = np.empty((len(steps), len(self.outputs)))
        troubles: dict[int, Trouble] = {}
        for (window, held), learner in zip(steps.by_window(), learners, strict=False):
            state = {"draws": learner.representative_draws()}
            for step in held:
                values[step] = self.predict(state, window, int(steps.rows[step]))
            if caveat := learner.caveat():
                troubles |= dict.fromkeys(held, Trouble("degraded", caveat))
        return Walked(values, state | learner.history()._asdict(), troubles)


_Pass = tuple[NewsForecaster, Window]


def _shared_quarters(before: _Pass, after: _Pass) -> int:
    """How many quarters two passes start with alike."""
    if len({each.design.periods[window.start] for each, window in (before, after)}) > 1:
        return 0
    old, new = (np.array(each._observations(*window)) for each, window in (before, after))
    length = min(old.shape[1], new.shape[1])
    return int(np.append(differ(old[:, :length], new[:, :length]).any(axis=0), True).argmax())


def _learners(passes: Sequence[_Pass], execution: Execution) -> Iterator[Learner]:
    """Each pass's, at its window's end. One is kept only where a later pass will branch off."""
    shared = np.array([0, *itertools.starmap(_shared_quarters, itertools.pairwise(passes))])
    quarters, done = sum(stop - start for _, (start, stop) in passes) - shared.sum(), 0
    kept: dict[int, Learner] = {}
    for number, (forecaster, window) in enumerate(passes):
        data = forecaster._observations(*window)
        if shared[number]:
            learner = kept[shared[number]].branch(data)
        else:
            learner = forecaster._learner(window, execution.threads)
        forks = set(np.minimum.accumulate(shared[number + 1 :]).tolist())
        kept = {at: each for at, each in kept.items() if at in forks and at <= shared[number]}
        while learner.particles.quarters < len(data.growth):
            learner.step()
            execution.progress((done := done + 1) / quarters)
            if learner.particles.quarters in forks:
                kept[learner.particles.quarters] = learner.branch(data)
        yield learner


def variant_priors(spec: NewsSpec) -> dict[Variant, Prior]:
    """By method, the one that the spec asks for first."""
    marginals = dict(spec.priors)
    if spec.news_accuracy != "learned":
        marginals["chi"] = spec.news_accuracy
    variants: dict[Variant, Prior] = {}
    if spec.survey and spec.news_accuracy != 0.5:
        variants["news"] = Prior(marginals)
    if spec.survey:
        variants["no_news"] = Prior(marginals | {"chi": 0.5})
    variants["no_survey"] = Prior(marginals | {"chi": 0.5, "bias": 0.0, "sigma_z": 1.0})
    return variants if spec.compare else dict([next(iter(variants.items()))])


def methods(spec: NewsSpec, inputs: Inputs, series: Series) -> Methods:
    """One forecaster for each variant."""
    design = build_quarters(spec, inputs, series)
    outputs = (*map(Output, MEASURES), *at_levels("quantile", spec.levels))
    variants = (
        NewsForecaster(method=method, design=design, outputs=outputs, spec=spec, prior=prior)
        for method, prior in variant_priors(spec).items()
    )
    return Methods(tuple(variants), design)
