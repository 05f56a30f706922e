import pytest

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.label_selector import Selector

OBJECT = {"metadata": {"labels": {"app": "web", "example.com/rank": "5", "blank": ""}}}
MATCHING = [
    *("", "app", "!tier", "app=web", "app == web", "app!=db", "tier!=db", "blank="),
    *("app in (db, web)", "app notin (db)", "tier notin (db)", "blank in ()"),
    *("example.com/rank>4", "example.com/rank<6", "app in (a,web),!tier,blank"),
]
OTHERS = ["tier", "!app", "app=db", "app!=web", "tier=", "app in (db)", "app>1", "app,tier"]


@pytest.mark.parametrize("text", MATCHING + OTHERS)
def test_a_selector_matches_by_labels(text):
    assert Selector.parse(text).matches(OBJECT) == (text in MATCHING)


@pytest.mark.parametrize("text", ["=web", "app=a b", "app,", "app in web", "app in (a", "a>b", "!"])
def test_what_is_no_selector_is_a_usage_error(text):
    with pytest.raises(UsageError, match="not a label selector"):
        Selector.parse(text)
