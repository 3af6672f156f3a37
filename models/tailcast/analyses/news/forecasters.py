"""The paper's three variants, as forecasting methods."""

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
        """Windows that share their start are one pass; rolling ones each need their own."""
        values = np.empty((len(steps), len(self.outputs)))
        troubles: dict[int, Trouble] = {}
        windows = list(steps.by_window())
        last_stops = {window.start: window.stop for window, _ in windows}
        quarters, done, start = sum(stop - start for start, stop in last_stops.items()), 0, -1
        for window, held in windows:
            if window.start != start:
                start = window.start
                learner = self._learner(Window(start, last_stops[start]), execution.threads)
            while start + learner.particles.quarters < window.stop:
                learner.step()
                done += 1
                execution.progress(done / quarters)
            state = {"draws": learner.representative_draws()}
            for step in held:
                values[step] = self.predict(state, window, int(steps.rows[step]))
            if caveat := learner.caveat():
                troubles |= dict.fromkeys(held, Trouble("degraded", caveat))
        return Walked(values, state | learner.history()._asdict(), troubles)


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
