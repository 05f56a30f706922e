"""The audit's page, in real Chromium."""

import pytest

from dev.lab.browser import chromium
from tests.support.auditing import saved_report
from tests.support.by_hand import audit, create, patch, with_annotation
from tests.support.objects import config_map, secret

MARKUP = "<img src=x onerror=\"document.title='run'\"><!--<script>{{ 7*7 }}&amp;"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def show(browser, user):
    """Opens an audit's page, and afterwards holds it to loading nothing and having no error."""
    requests, errors = [], []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)

        def opened(*arguments, code):
            file = user.write("audit.html", user.run("audit", *arguments, "-o=html", code=code).out)
            page.goto(file.as_uri())
            return page

        yield opened
    assert (requests, errors) == ([(user.folder / "audit.html").as_uri()], [])


def objects(page):
    return page.eval_on_selector_all(
        "tbody tr", "rows => rows.map(row => row.lastChild.previousSibling.firstChild.data)"
    )


def texts(page, selector):
    return [" ".join(each.split()) for each in page.locator(selector).all_inner_texts()]


def test_the_page_shows_filters_sorts_and_copies(user, show):
    user.apply([secret(word="dummy-word"), config_map(colour="dummy-blue")])
    user.run("audit", "secrets", "--write-baseline=known.yaml")
    manager = f"--field-manager=</script>{MARKUP}"
    patch(user, "cm/settings", {"data": {"colour": "dummy-red"}}, manager)
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    create(user, with_annotation(role | {"metadata": {"name": MARKUP}}, "{"))
    flags = (f"secrets,cm,roles,{MARKUP}", "--baseline=known.yaml")
    page = show(*flags, code=2)

    assert "dummy" not in page.content() and "ZHVtbXk" not in page.content()
    assert page.title() == "Last-applied audit" and page.locator("img").count() == 0
    assert texts(page, "#totals button") == [
        *("1 Errors", "1 Warnings", "0 Info", "2 New", "0 Expired", "1 Accepted")
    ]
    assert texts(page, ".bar") == ["corrupt 1", "drift 1", "secret-data 1", f"{user.namespace} 3"]
    assert MARKUP in page.inner_text("#unreadable") and "Incomplete" in page.inner_text("#verdict")
    names = [f"role.rbac.authorization.k8s.io/{MARKUP}", "configmap/settings", "secret/login"]
    assert objects(page) == names

    page.click("th[data-sort=object]")
    assert objects(page) == sorted(names)
    page.click("th[data-sort=object]")
    assert objects(page) == sorted(names, reverse=True)
    page.click("#totals [data-value=accepted]")
    assert objects(page) == ["secret/login"]
    page.click("#clear")
    page.click(".bar[data-value=corrupt]")
    assert objects(page) == names[:1]
    page.select_option("select[data-column=check]", "")
    page.fill("#search", "COLOUR </script>")
    assert objects(page) == ["configmap/settings"]
    assert f"by </script>{MARKUP} at" in page.inner_text("tbody")

    page.click("text=Copy")
    page.wait_for_selector("text=Copied")
    remedy = audit(user, "cm")["findings"][0]["remedy"]
    assert page.evaluate("navigator.clipboard.readText()") == remedy


def test_a_large_fleet_is_drawn_a_page_at_a_time(user, show):
    findings = [{"name": f"map-{n}", "context": f"cluster-{n % 12}"} for n in range(20_000)]
    page = show("--combine", user.write("report.json", saved_report(findings)), code=1)
    assert page.inner_text("#count") == "1–50 of 20,000" and page.locator("*").count() < 1500
    assert texts(page, "#charts h2") == ["By check", "By cluster"]
    assert "3,332 findings in 2 more" in page.inner_text("#charts")
    page.click("th[data-sort=object]")
    page.click("#next")
    assert objects(page)[0] == "configmap/map-50"
    page.fill("#search", "map-19999")
    assert objects(page) == ["configmap/map-19999"]


def test_a_clean_audit_says_so(show):
    page = show("cm", code=0)
    assert texts(page, "#verdict, #count") == ["Passing", "No findings"]
