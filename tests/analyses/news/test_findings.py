import pytest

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
