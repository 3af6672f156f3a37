"""The economies to price: the cases of the paper's Table 3 that the input allows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import ValidationError

from tailcast.analyses.asset_pricing.economy import Economy
from tailcast.analyses.asset_pricing.solutions import Counts, KnownSolution
from tailcast.analyses.asset_pricing.spec import AssetPricingSpec, Parameters
from tailcast.core.inputs import Inputs
from tailcast.core.needs import Reference
from tailcast.core.results import Result
from tailcast.errors import InputError
from tailcast.numerics.arrays import Floats
from tailcast.numerics.news_model import STATE_NAMES, recession_share

PAPER_QUARTERS = 191
PRIOR_QUARTERS = 40
MOST_SITUATIONS = 1_000_000
MOST_GRID_VALUES = 30_000_000


class FilteredHistory(NamedTuple):
    """What one variant of a `news` job believed in each quarter."""

    method: str
    periods: pd.PeriodIndex
    probabilities: Floats
    """Quarters by four states."""
    chain: Floats
    """Quarters by the posterior medians of q11, q22 and chi."""


@dataclass(frozen=True, eq=False)
class Case:
    """One row of the paper's Table 3: parameters, investors' prior, and any real history."""

    name: str
    spec: AssetPricingSpec
    parameters: Parameters
    prior: Counts
    history: FilteredHistory | None

    @property
    def staying(self) -> Floats:
        """q11 and q22."""
        return np.array([self.parameters.q11, self.parameters.q22])

    @property
    def quarters(self) -> int:
        """The length of a simulated history."""
        return self.spec.quarters or (len(self.history.periods) if self.history else PAPER_QUARTERS)

    @property
    def longest_history(self) -> int:
        """In quarters, of the simulated and the filtered."""
        return max(self.quarters, len(self.history.periods) if self.history else 0)

    @cached_property
    def known(self) -> KnownSolution:
        """The solution when investors know q11 and q22."""
        return KnownSolution(Economy.of(self.spec, self.parameters), self.staying)

    @property
    def is_finite(self) -> bool:
        """Whether discounted payoffs shrink, so that prices exist."""
        return self.known.radius < 1 - 1e-7

    def divergence(self) -> str:
        """The message for a case that is not finite."""
        return (
            f"The case {self.name} has no finite price at these preferences: discounted dividends "
            f"or consumption do not shrink (spectral radius {self.known.radius:.5f}). Lower beta "
            "or dividend_volatility, or move psi towards 1."
        )


def _centred_prior(parameters: Parameters, quarters: float) -> Counts:
    recession = recession_share(parameters.q11, parameters.q22)
    spent = quarters * np.array([1 - recession, recession])
    staying = np.array([parameters.q11, parameters.q22])
    return Counts(spent * staying, spent * (1 - staying))


def _job_case(spec: AssetPricingSpec, job: Result, method: str) -> Case:
    estimates, filtered = job["variant_parameters"], job["variant_probabilities"]
    filtered = filtered[filtered["method"] == method]
    medians = estimates[estimates["method"] == method].pivot(
        index="period", columns="parameter", values="q50"
    )
    medians = medians.reindex(columns=list(Parameters.model_fields), fill_value=0.5)
    try:
        parameters = Parameters.model_validate(medians.iloc[-1].to_dict())
    except ValidationError as error:
        problems = "; ".join(f"{''.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(
            f"The job's {method} estimates cannot be priced ({problems}). Its growth must be in "
            'percent a quarter; otherwise give "parameters".'
        ) from None
    prior = _centred_prior(parameters, spec.prior_quarters or PRIOR_QUARTERS)
    for state, name in enumerate(("q11", "q22")):
        stated = job.provenance["spec"]["priors"][name]
        if spec.prior_quarters is None and isinstance(stated, dict):
            prior.stays[state], prior.exits[state] = stated["a"], stated["b"]
    history = FilteredHistory(
        method,
        pd.PeriodIndex(filtered["period"], freq="Q"),
        filtered[list(STATE_NAMES)].to_numpy(np.float64),
        medians[["q11", "q22", "chi"]].to_numpy(np.float64),
    )
    return Case(method, spec, parameters, prior, history)


def build_cases(spec: AssetPricingSpec, inputs: Inputs) -> list[Case]:
    """`no_news` keeps the parameters and history of `news`, and only takes the news away."""
    if spec.parameters:
        name = "news" if spec.parameters.chi > 0.5 else "no_news"
        prior = _centred_prior(spec.parameters, spec.prior_quarters or PRIOR_QUARTERS)
        cases = [Case(name, spec, spec.parameters, prior, None)]
    else:
        assert spec.job is not None
        job = inputs.results[Reference("job", spec.job)]
        if job.analysis != "news":
            raise InputError(f"job must be a news result, but {spec.job} ran {job.analysis}.")
        methods = {job.summary["method"]} | {"no_survey"} & set(job["variant_parameters"]["method"])
        cases = [_job_case(spec, job, method) for method in sorted(methods)]
    if (lead := cases[0]).name == "news":
        silent = lead.parameters.model_copy(update={"chi": 0.5})
        cases.insert(1, replace(lead, name="no_news", parameters=silent))
    return cases


def check(spec: AssetPricingSpec, inputs: Inputs) -> tuple[list[Case], float]:
    """The cases, unless the leading one has no finite price or they need too much memory."""
    lead, *_ = cases = build_cases(spec, inputs)
    if not lead.is_finite:
        raise InputError(lead.divergence())
    quarters = lead.longest_history
    if spec.draws * quarters > MOST_SITUATIONS:
        raise InputError(
            f"draws times quarters is {spec.draws * quarters:,}, above the limit of "
            f"{MOST_SITUATIONS:,}. Lower draws to {MOST_SITUATIONS // quarters}."
        )
    if spec.learning and spec.grid**2 * quarters > MOST_GRID_VALUES:
        raise InputError(
            f"grid is too fine for {quarters} quarters of history. Lower it to "
            f"{int((MOST_GRID_VALUES / quarters) ** 0.5)}."
        )
    solutions = spec.learning * (1 + spec.sensitivity)
    pricing = 0.02 + 1e-6 * spec.draws * quarters
    solving = 0.03 + 2.8e-7 * spec.grid**2 * (2 * spec.cycles + quarters / 3)
    return cases, len(cases) * ((1 + solutions) * pricing + solutions * solving)
