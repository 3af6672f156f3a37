"""The news filter against enumeration and MCMC, in simulation, and beside its paper."""

import numpy as np

from benchmarks.tools.markdown import table
from tailcast.analyses.news.filtering import Filters, Observations
from tailcast.analyses.news.learning import Learner
from tailcast.analyses.news.priors import Prior
from tailcast.analyses.news.spec import Priors
from testbed.cases.news_study import paper_result, run_news, verdict
from testbed.peers.news import NAMES, PRIORS, Posterior, enumerate_paths, simulate

FIXED = {
    "news": {},
    "no_news": {"chi": 0.5},
    "no_survey": {"chi": 0.5, "bias": 0.0, "sigma_z": 1.0},
}
SEEDS, SIMULATIONS, QUARTERS = 12, 100, 191

DEPARTURES = """### Departures from the paper

- Our copy of the paper has lost its appendices, its tables' bodies and every digit 1. Its priors
  are unknown, so the defaults are ours, and "10%" above restores a lost digit.
- The paper extends conjugate particle learning. The survey equation depends on q11, q22 and chi, so
  we move particles by Metropolis steps on the exact likelihood instead.
- GDP is today's vintage. Sentiment is the quarter's mean, carried forward where it was not monthly.
"""


def _observations(result, method):
    design = result["design"]
    survey = design["survey"].to_numpy() * (np.nan if method == "no_survey" else 1)
    return Observations.of(design["target"].to_numpy(), survey, 0.005)


def _at(result, name, method, period="2016Q3"):
    rows = result[name]
    return rows[(rows["method"] == method) & (rows["period"] == period)]


def _estimates(result, method, period="2016Q3"):
    return _at(result, "variant_parameters", method, period).set_index("parameter")


def _enumeration(result):
    random = np.random.default_rng(0)
    draws = np.array([prior.rvs(10, random_state=random) for prior in PRIORS])
    data = _observations(result, "news").part(156, 164)
    ours = Filters(draws).run(data)
    logs, states = zip(*(enumerate_paths(column, *data) for column in draws.T), strict=True)
    return (
        "### The filter against enumeration\n\n"
        "On 2008 and 2009, for ten draws from the prior, a sum over all 65,536 state paths "
        f"differs from the filter by at most {np.abs(ours.log_likelihood - logs).max():.0e} in "
        f"log-likelihood and {np.abs(ours.states.T - states).max():.0e} in a state's probability."
    )


def _mcmc(runs):
    rows, medians = [], []
    for method, fixed in FIXED.items():
        random = np.random.default_rng(1)
        posterior = Posterior(*_observations(runs[0], method), fixed)
        chains = posterior.metropolis(150, 3600, random)
        names = [NAMES[k] for k in posterior.free]
        median, deviation = np.median(chains, axis=(0, 2)), chains.std(axis=(0, 2))
        r_hat = (deviation / np.sqrt(chains.var(axis=0, ddof=1).mean(axis=1))).max()
        ours = [_estimates(run, method).loc[names, "q50"] for run in runs[:3]]
        gaps = ", ".join(f"{(np.abs(each - median) / deviation).max():.3f}" for each in ours)
        sample = chains.swapaxes(0, 1).reshape(len(names), -1)
        evidence, error = posterior.log_marginal_likelihood(sample, 100_000, random)
        own = [
            _at(run, "diagnostics", method)["log_marginal_likelihood"].item() for run in runs[:3]
        ]
        listed = ", ".join(f"{value:.2f}" for value in own)
        rows.append([method, gaps, f"{r_hat:.3f}", listed, f"{evidence:.3f} ± {error:.3f}"])
        for source, values in (("Tailcast", ours[0]), ("MCMC", median)):
            cells = {name: f"{value:.3f}" for name, value in zip(names, values, strict=True)}
            medians.append([method, source, *(cells.get(name, "") for name in NAMES)])
    header = ["Variant", "Largest gap, in posterior deviations", "R-hat", "Log marginal likelihood"]
    return (
        "### The posterior against MCMC\n\nUS data, 1969Q1 to 2016Q3, default priors and 10,000 "
        "particles, on three seeds. The reference shares no code with Tailcast: 150 random-walk "
        "Metropolis chains of 3,600 steps after warm-up, on a textbook four-state filter. The aim "
        "is that no median is a quarter of a deviation away.\n\n"
        + table([*header, "By importance sampling"], rows)
        + "\n\n"
        + table(["Variant", "Medians from", *NAMES], medians)
    )


def _monte_carlo_errors(runs):
    rows = []
    for name, what, value, error in (
        ("variant_parameters", "Parameter means", "mean", "mc_error"),
        ("variant_probabilities", "Recession probability", "recession", "recession_mc_error"),
        ("diagnostics", "Log marginal likelihood", "log_marginal_likelihood", "mc_error"),
    ):
        cells = []
        for method in FIXED:
            parts = [run[name][run[name]["method"] == method] for run in runs]
            actual = np.var([part[value] for part in parts], axis=0, ddof=1)
            stated = np.mean([part[error] ** 2 for part in parts], axis=0)
            random = stated > 1e-20
            cells.append(f"{np.sqrt(np.mean(actual[random] / stated[random])):.2f}")
        rows.append([what, *cells])
    return (
        "### The stated Monte Carlo error\n\n"
        f"The spread over {SEEDS} seeds divided by the error that a run states, pooled over "
        "quarters; 1 is right, give or take about 0.15. For means and probabilities, groups of "
        "particles share their proposals, so the stated error can miss a part that they have in "
        "common.\n\n" + table(["", *FIXED], rows)
    )


def _learn(marginals, growth, survey, seed):
    data = Observations.of(growth, survey, 1e-9)
    learner = Learner(Prior(dict(Priors()) | marginals), data, 1000, (seed, "validation"))
    for _ in growth:
        learner.step()
    return learner.history()


def _coverage():
    random, covered = np.random.default_rng(2), []
    while len(covered) < SIMULATIONS:
        truth = np.array([prior.rvs(random_state=random) for prior in PRIORS])
        if truth[0] > truth[1]:
            history = _learn({}, *simulate(truth, QUARTERS, random)[:2], len(covered))
            band = history.parameter_bands[-1].T
            covered.append((band[:, 0] < truth) & (truth < band[:, 2]))
    by_economy = np.mean(covered, axis=1)
    return (
        "### Coverage\n\n"
        f"In {SIMULATIONS} economies drawn from the prior, with {QUARTERS} quarters and 1,000 "
        f"particles, the 90% intervals hold the truth {by_economy.mean():.1%} of the time (± "
        f"{1.96 * by_economy.std() / SIMULATIONS**0.5:.1%}). Each parameter's figure is ± 6%.\n\n"
        + table(NAMES, [[f"{share:.0%}" for share in np.mean(covered, axis=0)]])
    )


def _simulation_errors(chi):
    """Simulations by the RMSE of six parameters' medians and of the growth forecast."""
    truth = np.array([prior.median() for prior in PRIORS])
    truth[6] = chi
    errors = []
    for seed in range(SIMULATIONS):
        growth, survey, _ = simulate(truth, QUARTERS, np.random.default_rng(seed))
        history = _learn(dict(zip(NAMES[6:], truth[6:], strict=True)), growth, survey, seed)
        parameters = np.mean((history.parameter_bands[:, 1, :6] - truth[:6]) ** 2, axis=0)
        errors.append([*parameters, np.mean((growth[1:] - history.growth_next[:-1]) ** 2)])
    return np.sqrt(errors)


def _table_1():
    informed, uninformed = _simulation_errors(0.8), _simulation_errors(0.5)
    saved = 1 - informed.mean(axis=0) / uninformed.mean(axis=0)
    residuals = (informed - (1 - saved) * uninformed) / uninformed.mean(axis=0)
    margins = 1.96 * residuals.std(axis=0) / SIMULATIONS**0.5
    gains = [f"{gain:.1%} ± {margin:.1%}" for gain, margin in zip(saved, margins, strict=True)]

    def band(errors):
        return ", ".join(f"{value:.3f}" for value in np.quantile(errors, [0.05, 0.5, 0.95]))

    names = [*NAMES[:6], "Growth forecast"]
    rows = zip(names, map(band, informed.T), map(band, uninformed.T), gains, strict=True)
    text = (
        "### The paper's simulation (its Table 1)\n\n"
        f"{SIMULATIONS} samples of {QUARTERS} quarters at the prior medians, with 1,000 "
        "particles. Both columns share their growth; chi, the bias and sigma_z are known. Cells "
        "are the 5, 50 and 95% points of the RMSE, and the margins are 95% Monte Carlo "
        "intervals.\n\n"
        + table(["", "chi = 0.8", "chi = 0.5", "Mean RMSE saved"], rows)
        + "\n\nWith no news and a known bias, the survey is a direct noisy reading of q11 or q22, "
        "and unseen news blurs it. That is the likely reason why the exact posterior does not "
        "gain from news here, while an update that only counts transitions would."
    )
    claims = [
        ("News cuts the error in q11 and q22 by about 10%", f"{gains[4]} and {gains[5]}",
         (np.abs(saved - 0.1) < margins + 0.05)[4:6].all() and (saved > margins)[4:6].all()),
        ("It leaves the other parameters' errors as they are",
         f"{saved[:4].min():.1%} to {saved[:4].max():.1%} saved", (np.abs(saved[:4]) < 0.05).all()),
        ("It improves the growth forecast by 5%", gains[6], abs(saved[6] - 0.05) < 0.025),
    ]  # fmt: skip
    return text, claims


def _parameter_claims(result):
    news, no_news, alone = (_estimates(result, method) for method in FIXED)
    median, width, six = news["q50"], news["q95"] - news["q05"], list(NAMES[:6])
    shift = ((no_news["q50"] - median) / news["sd"])[six].abs().max()
    wider = int(((alone["q95"] - alone["q05"]) > width[six]).sum())
    variance = (alone["q50"]["sigma2"] / median["sigma2"]) ** 2
    low, high = news.loc["chi", ["q05", "q95"]]
    return [
        ("Recessions have negative growth, more variance and less persistence",
         f"mu2 {median.mu2:.2f}; sigma {median.sigma2:.2f} against {median.sigma1:.2f}; "
         f"q {median.q22:.2f} against {median.q11:.2f}",
         median.mu2 < 0 < median.mu1 and median.sigma2 > median.sigma1 and median.q22 < median.q11),
        ("Expansion parameters are the better measured",
         f"mu's interval is {width.mu1:.2f} wide against {width.mu2:.2f}",
         width.mu1 < width.mu2 and width.sigma1 < width.sigma2 and width.q11 < width.q22),
        ("News is right 80% of the time",
         f"{median.chi:.2f} ({low:.2f} to {high:.2f}); log Bayes factor for news "
         f"{result.summary['log_bayes_factor_for_news']:.1f}", low < 0.8 < high),
        ("Fixing chi at 0.5 hardly moves the estimates", f"At most {shift:.2f} deviations",
         shift < 0.5),
        ("Without the survey, 4 of 6 intervals widen", f"{wider} of 6", wider >= 4),
        ("Without it, mu2 is positive, its variance doubles and q22 rises",
         f"mu2 {alone.q50.mu2:.2f}, variance times {variance:.1f}, q22 {alone.q50.q22:.2f}",
         alone.q50.mu2 > 0 and 1.5 < variance < 2.5 and alone.q50.q22 > median.q22),
    ]  # fmt: skip


def _history_claims(result):
    chances, risk = result["probabilities"], result["uncertainty"]
    dated = result["outside_series"]["recessions"] == 1
    recovering = ~dated & (dated.rolling(5, min_periods=1).max() == 1)
    settled, bad = ~dated & ~recovering, ~dated & (chances["bad_news"] > 0.5)
    good, warned = chances["expansion_good_news"].mean(), chances["expansion_bad_news"].mean()
    scores = result["recession_scores"].set_index("method")
    alone = result["variant_probabilities"].query("method == 'no_survey'")["recession"]
    false_alarms = alone[~dated.to_numpy()].mean(), chances["recession"][~dated].mean()
    correlation, ratio = result["sentiment"]["correlation"].iloc[0], risk["ratio_to_no_news"]
    return [
        ("Most time is expansion with good news, and bad news in expansions is common",
         f"{good:.0%} and {warned:.0%} of the time", good > max(warned, 1 - good - warned) > 0.05),
        ("The recession probability follows NBER dates",
         f"AUC {scores.auc['news']:.2f}, Brier score {scores.brier['news']:.3f}",
         scores.auc["news"] > 0.9),
        ("Without the survey it is too high and less sharp",
         f"{false_alarms[0]:.0%} outside recessions against {false_alarms[1]:.0%}; "
         f"AUC {scores.auc['no_survey']:.2f}",
         false_alarms[0] > false_alarms[1] and scores.auc["no_survey"] < scores.auc["news"]),
        ("Bad news correlates about -0.5 with sentiment", f"{correlation:.2f}",
         abs(correlation + 0.5) < 0.1),
        ("Uncertainty is highest in recessions",
         f"Variance {risk.q50[dated].mean():.2f} against {risk.q50[~dated].mean():.2f}",
         risk.q50[dated].mean() > risk.q50[~dated].mean()),
        ("On average it is higher than without news", f"Ratio {ratio.mean():.3f}",
         ratio.mean() > 1),
        ("On average it is higher than without the survey",
         f"Ratio {risk.ratio_to_no_survey.mean():.2f}", risk.ratio_to_no_survey.mean() > 1),
        ("Bad news raises it in expansions",
         f"Ratio {ratio[bad].mean():.2f} with bad news, {ratio[~dated & ~bad].mean():.2f} with "
         "good",
         ratio[bad].mean() > 1 > ratio[~dated & ~bad].mean()),
        ("Bad news lingers after recessions",
         f"{chances.bad_news[recovering].mean():.0%} in the year after one, "
         f"{chances.bad_news[settled].mean():.0%} in other expansion quarters",
         chances.bad_news[recovering].mean() > chances.bad_news[settled].mean() + 0.05),
    ]  # fmt: skip


def _forecasts(result):
    scores = result["point_scores"].query("method != 'prevailing'")
    cells = scores.assign(
        cell=[f"{row.skill:.1%} ({row.diebold_mariano_p:.2f})" for row in scores.itertuples()]
    ).pivot(index="method", columns="measure", values="cell")
    ticks = result["scores"].pivot(index="method", columns="level", values="skill")
    cells["tick"] = ticks.mean(axis=1).map("{:.1%}".format)
    rows = cells[["p_recession", "p_decline", "mean", "tick"]].fillna("").itertuples()
    data, filters = _observations(result, "news"), Filters(result.fits[0].state["draws"])
    ahead, changes = filters.stationary, []
    for quarter in range(len(data.growth)):
        both = data.part(quarter, quarter + 1)
        early = filters.run(both._replace(growth=np.array([np.nan])), ahead).recession_next
        ahead = filters.run(both, ahead).recession_next
        changes.append(abs(ahead.mean() - early.mean()))
    return (
        "### Forecasts\n\n"
        "Loss saved against the prevailing distribution, one quarter ahead, 1979Q1 to 2016Q3, "
        "with Diebold-Mariano p-values. The default priors were chosen with these years known, "
        "which flatters the model.\n\n"
        + table(["Method", "NBER recession", "Fall in GDP", "Mean growth", "Quantiles"], rows)
        + "\n\nWhen a quarter's GDP arrives after its survey, next quarter's recession "
        f"probability moves by {100 * np.mean(changes):.1f} points on average and "
        f"{100 * max(changes):.0f} at most."
    )


def _year_2020():
    rows = []
    for name, exclude in (("Excluded, the default", ["2020Q2", "2020Q3"]), ("Left in", [])):
        sample = {"start": "1969Q1", "end": "2022Q2"}
        run = run_news(sample=sample, exclude=exclude, backtest=None, compare=False)
        chances = [
            _at(run, "probabilities", "news", f"2020Q{q}")["recession"].item() for q in (2, 3)
        ]
        rows.append(
            [name, *(f"{v:.2f}" for v in (run.summary["mu2"], run.summary["sigma2"], *chances))]
        )
    header = ["Growth in 2020Q2 and Q3", "mu2", "sigma2", "Recession in Q2", "Recession in Q3"]
    return "### 2020\n\nThe sample extended to 2022Q2.\n\n" + table(header, rows)


def report():
    result = paper_result()
    runs = [result, *(run_news(seed=seed, backtest=None) for seed in range(1, SEEDS))]
    simulation, simulated_claims = _table_1()
    claims = [*simulated_claims, *_parameter_claims(result), *_history_claims(result)]
    rows = [(claim, ours, verdict(holds)) for claim, ours, holds in claims]
    return "\n\n".join([
        _enumeration(result),
        _mcmc(runs),
        _monte_carlo_errors(runs),
        _coverage(),
        simulation,
        "### The paper's claims\n\n" + table(["Song and Tang", "Tailcast", "Verdict"], rows),
        _forecasts(result),
        _year_2020(),
        DEPARTURES,
    ])  # fmt: skip
