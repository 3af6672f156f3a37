import pytest

from tailcast.analyses.news import ANALYSIS
from tailcast.presentation.charts.view import View
from tailcast.presentation.wording import chance
from tests.analyses.news.economy import FIXED, economy, run_news


@pytest.mark.parametrize(
    ("truth", "fields", "verdict", "gives_accuracy"),
    [
        ({}, {}, "The data favour the model with news", True),
        ({}, {"news_accuracy": 0.501}, "The data cannot tell", False),
        ({"chi": 0.5}, {}, "The data favour the model without news", False),
        ({}, {"compare": False}, "was not tested, because compare is false. If it does", True),
    ],
)
def test_the_accuracy_of_news_is_never_stated_against_the_evidence(
    truth, fields, verdict, gives_accuracy
):
    result = run_news(economy(**truth), **FIXED | {"compare": True} | fields)
    [finding] = [text for text in result.findings if "news" in text]
    assert verdict in finding
    assert ("names the next state rightly" in finding) == gives_accuracy


def test_the_probability_of_a_state_stands_beside_its_average():
    result = run_news(economy(), **FIXED)
    for column in ("recession", "bad_news"):
        chances = result["probabilities"][column]
        said = f"{chance(chances.iloc[-1])}, against {chances.mean():.1%} on average"
        assert said in " ".join(result.findings)


@pytest.mark.parametrize(("accuracy", "is_drawn"), [(0.8, True), (0.5, False)])
def test_bad_news_is_drawn_only_for_a_model_that_has_news(accuracy, is_drawn):
    result = run_news(economy(), **FIXED | {"news_accuracy": accuracy})
    titles = [chart.title for chart in ANALYSIS.charts(View(result))]
    assert ("Probability of bad news" in titles) == is_drawn


@pytest.mark.parametrize(("mu2", "is_recession"), [(-0.4, True), (0.4, False)])
def test_a_state_in_which_output_grows_is_not_called_a_recession(mu2, is_recession):
    result = run_news(economy(mu2=mu2), survey=None, priors=FIXED["priors"] | {"mu2": mu2})
    assert [("recession" in text) for text in result.findings[:2]] == [is_recession] * 2
