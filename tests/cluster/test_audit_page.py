"""The audit's page, in real Chromium."""

import json

import pytest

from dev.lab.browser import chromium
from tests.support.auditing import saved_report
from tests.support.by_hand import audit, create, patch, with_annotation
from tests.support.objects import config_map, secret

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=\"document.title='run'\"><!--<script>{{ 7*7 }}&amp;"

ARNS = [f"arn:aws:eks:eu-west-1:123456789012:cluster/shop-{name}" for name in ("blue", "green")]
LOWEST_CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((each) => each / 255)
      .map((each) => (each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
  const withText = [...document.querySelectorAll("body :not(script, option)")]
    .filter((e) => [...e.childNodes].some((node) => node.data?.trim()));
  return Math.min(...withText.map((e) => {
    const ratio = luminance(behind(e)) / luminance([getComputedStyle(e).color]);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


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
    assert (set(requests), errors) == ({(user.folder / "audit.html").as_uri()}, [])


def objects(page):
    return page.eval_on_selector_all(
        "tbody tr", "rows => rows.map(row => row.lastChild.previousSibling.firstChild.data)"
    )


def texts(page, selector):
    return [" ".join(each.split()) for each in page.locator(selector).all_inner_texts()]


def test_the_page_shows_filters_sorts_and_copies(user, show):
    file = user.file([secret(word="dummy-word"), config_map(colour="dummy-blue")])
    user.kubectl("apply", "-f", file)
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
        *(f"{each} leaves out accepted" for each in ("1 Errors", "1 Warnings", "0 Info")),
        *("2 New", "0 Expired", "1 Accepted"),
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

    [finding] = audit(user, "cm")["findings"]
    for command in ("remedy", "diff"):
        page.click(f".{command} button")
        page.wait_for_selector(f".{command} >> text=Copied")
        assert page.evaluate("navigator.clipboard.readText()") == finding[command]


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


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--check=nested", ["Passing", "--fail-on warning", "only the checks nested"]),
        ("--shard=1/2 --fail-on=info", ["Passing", "--fail-on info", "shards 1/2"]),
        ("--fail-on=never", ["Not judged", "--fail-on never", "cm; all checks"]),
    ],
)
def test_the_verdict_states_its_scope_and_threshold(user, show, flags, words):
    page = show("cm", *flags.split(), code=0)
    verdict = page.inner_text("#verdict")
    assert [each for each in [*words, f"namespace {user.namespace}"] if each not in verdict] == []
    assert page.inner_text("#count") == "No findings"


@pytest.fixture
def fleet(user, show):
    """Two clusters with long names and 121 findings, of which one is an error."""
    findings = [
        {"name": f"map-{n}", "context": ARNS[n % 2], "namespace": f"team-{n % 12}"}
        | {"path": "data.a", "before": "blue", "after": MARKUP, "message": "changed"}
        for n in range(120)
    ]
    findings.append({"name": "broken", "context": ARNS[0], "check": "corrupt", "severity": "error"})
    scans = [
        {"context": name, "time": "2020-02-03T04:05:06Z", "checks": ["drift"], "types": ["secret"]}
        for name in ARNS
    ]
    error = {"code": "Forbidden", "message": "refused"}
    unread = [{"context": ARNS[0], "resource": "pods"}, {"context": "down"}]
    unread = [each | {"error": error} for each in unread]
    user.write("report.json", saved_report(findings, scans=scans, unreadable=unread))
    gone = {"id": "drift-0", "namespace": "shop", "object": "secret/old", "path": "data.key"}
    head = {"apiVersion": "kubectl-lastapplied/v1", "kind": "AuditBaseline"}
    user.write("known.yaml", head | {"findings": [gone]})
    files = ("--combine=report.json", "--combine=absent.json")
    return show(*files, "--baseline=known.yaml", "--show-values", code=2)


def test_the_page_says_what_was_scanned_lost_and_resolved(fleet):
    assert f"{ARNS[1]} at 2020-02-03T04:05:06Z" in fleet.inner_text("#verdict")
    assert texts(fleet, "#unreadable b") == [
        *("absent.json", "context down", f"context {ARNS[0]}, pods")
    ]
    assert texts(fleet, "#gone") == [
        "Baseline entries that are gone: 1 drift-0 (secret/old, shop) at data.key"
    ]
    assert texts(fleet, ".value")[:2] == ['"blue"', json.dumps(MARKUP)]
    assert texts(fleet, ".diff code")[0] == (
        f"kubectl lastapplied diff --drift configmap/map-0 -n team-0 --context {ARNS[0]}"
    )
    assert texts(fleet, "[data-chart=cluster] .bar span") == ARNS
    options = fleet.locator("[name=cluster] option").all_text_contents()
    assert [each.split()[0] for each in options] == ["Any", "shop-blue", "shop-green"]


def test_the_filter_is_in_the_url_and_the_cards_follow_it(fleet):
    def shown():
        controls = (fleet.input_value(each) for each in ("[name=namespace]", "#search"))
        return *controls, fleet.inner_text("#count"), fleet.inner_text("#totals .warning b")

    fleet.select_option("[name=namespace]", "team-1")
    fleet.fill("#search", "map-13")
    fleet.reload()
    assert shown() == ("team-1", "map-13", "1–1 of 1", "1")
    fleet.go_back()
    assert shown() == ("team-1", "", "1–10 of 10", "10")
    fleet.goto("about:blank")
    fleet.go_back()
    assert shown() == ("team-1", "", "1–10 of 10", "10")
    fleet.goto(fleet.url.replace("team-1", "retired&page=9"))
    assert shown() == ("retired", "", "No findings", "0")


def test_the_pager_is_near_and_printing_gives_all_filtered_rows(fleet):
    for key in ("Tab", "Enter", "Tab", "Enter"):
        fleet.keyboard.press(key)
    assert fleet.inner_text("#count") == "51–100 of 121"
    fleet.click(".bar[data-value=drift]")
    count = "printed = document.querySelector('tbody').rows.length"
    fleet.evaluate(f"addEventListener('beforeprint', () => {count})")
    fleet.pdf()
    assert (fleet.evaluate("printed"), len(objects(fleet))) == (120, 50)


def test_a_phone_shows_each_finding_whole_and_all_text_has_contrast(fleet):
    fleet.set_viewport_size({"width": 390, "height": 800})
    assert fleet.evaluate("document.documentElement.scrollWidth") == 390
    for cell in ("td.object", "td.message"):
        box = fleet.locator(cell).first.bounding_box()
        assert box["width"] > 300 and box["x"] + box["width"] <= 390
    for scheme in ("light", "dark"):
        fleet.emulate_media(color_scheme=scheme)
        assert fleet.evaluate(LOWEST_CONTRAST) >= 4.5, scheme


def test_the_only_namespace_with_an_error_is_in_the_chart(user, show):
    findings = [{"name": f"map-{n}", "namespace": f"team-{n % 12}"} for n in range(60)]
    findings.append({"name": "broken", "namespace": "small", "severity": "error"})
    page = show("--combine", user.write("report.json", saved_report(findings)), code=1)
    assert texts(page, "[data-chart=namespace] .bar")[0] == "small 1"


def test_long_names_start_with_what_differs_in_a_mixed_fleet(user, show):
    gke = [f"gke_the-shop-project_europe-west1-b_{name}" for name in ("one", "two")]
    findings = [{"name": "a", "context": name} for name in (*ARNS, *gke, "kind")]
    page = show("--combine", user.write("report.json", saved_report(findings)), code=1)
    options = page.locator("[name=cluster] option").all_text_contents()[1:]
    assert [each.split()[0] for each in options] == [
        "shop-blue",
        "shop-green",
        "one",
        "two",
        "kind",
    ]


def test_neither_accepted_findings_nor_a_long_value_bury_a_new_one(user, show):
    old, new = ({"name": "a", "path": path, "after": "x" * 9000} for path in ("old", "new"))
    combine = ("--combine", user.write("report.json", saved_report([old])))
    user.run("audit", *combine, "--write-baseline=known.yaml")
    user.write("report.json", saved_report([old, new]))
    page = show(*combine, "--baseline=known.yaml", "--show-values", code=1)
    assert texts(page, ".path") == ["new", "old"]
    assert page.locator("tbody tr").first.bounding_box()["height"] < 400
