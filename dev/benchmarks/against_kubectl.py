"""A thousand objects, and one, beside kubectl and Helm at their fastest settings."""

import shutil
import sys
from pathlib import Path

from dev.benchmarks.bench import OURS
from dev.benchmarks.delay import delayed
from dev.benchmarks.workload import check_release, manifests
from dev.lab.binaries import program

COUNT = 1000
APPLY = {
    "ours": (OURS, "apply"),
    "kubectl": ("kubectl", "apply", "--openapi-patch=false"),
    "kubectl server-side": ("kubectl", "apply", "--server-side"),
}
_BASELINE = """
import sys, typer, kubernetes
from kubernetes.client.rest import RESTClientObject
settings = kubernetes.client.Configuration(ssl_ca_cert=sys.argv[2])
answer = RESTClientObject(settings).request("GET", sys.argv[1] + "/version")
assert answer.status == 200 and answer.read()
"""


def _counting(bench, word, *command, code=0):
    def contestant(_):
        timed = bench.time(*command, code=code)
        assert timed.out.count(word) == COUNT, f"{command} said {word} too seldom"
        return timed

    return contestant


def _writing(bench, command, namespace_of, release_of, **checked):
    def contestant(number):
        namespace, release = namespace_of(number), release_of(number)
        timed = bench.time(*command, "-n", namespace, "-f", manifests(bench, COUNT, release))
        check_release(bench, namespace, COUNT, release, **checked)
        return timed

    return contestant


def _helm(bench, namespace_of, release_of):
    """The same objects as a chart, with Helm's own rate limit out of the way."""
    templates = bench.folder / "chart" / "templates"
    templates.mkdir(parents=True, exist_ok=True)
    bench.write("chart/Chart.yaml", "{apiVersion: v2, name: bench, version: 1.0.0}")
    command = (program("helm"), "upgrade", "--install", "bench", "chart", "--qps=10000")

    def contestant(number):
        namespace, release = namespace_of(number), release_of(number)
        shutil.copy(bench.folder / manifests(bench, COUNT, release), templates / "all.yaml")
        timed = bench.time(*command, "--burst-limit=10000", "-n", namespace)
        check_release(bench, namespace, COUNT, release)
        return timed

    return contestant


def _floor(bench, namespace, release_of=None):
    lab, script = bench.lab, Path(__file__).with_name("floor.py")
    command = (sys.executable, script, lab.url, lab.certificate, lab.tokens["admin"], namespace)
    return lambda number: bench.time(*command, *([release_of(number)] if release_of else []))


def many(bench):
    home = {tool: tool.replace(" ", "-") for tool in APPLY}
    new = {
        tool: _writing(
            bench, command, lambda n, t=tool: bench.namespace(f"{home[t]}-{n}"), lambda n: "r0"
        )
        for tool, command in APPLY.items()
    }
    new["helm"] = _helm(bench, lambda n: bench.namespace(f"helm-{n}"), lambda n: "r0")
    bench.compare(
        "apply, all new", new, {"kubectl": None, "kubectl server-side": 1.3, "helm": None}
    )

    place = {tool: ("-n", f"{home[tool]}-0") for tool in APPLY}
    file = ("-f", manifests(bench, COUNT, "r0"))

    def unchanged(*flags):
        return {
            tool: _counting(bench, " unchanged\n", *APPLY[tool], *place[tool], *file, *flags)
            for tool in ("ours", "kubectl")
        }

    bench.time(OURS, "apply", "-n", bench.namespace("floor"), *file)
    same = unchanged() | {"floor": _floor(bench, "floor")}
    bench.compare("apply, nothing changed", same, {"kubectl": 5, "floor": None}, bench.short_rounds)
    same = {"ours": same["ours"], "helm": _helm(bench, lambda n: "helm-0", lambda n: "r0")}
    bench.compare("apply, nothing changed", same, {"helm": None})
    with delayed(bench.lab.port, 0.025) as url:
        bench.compare("the same, 25 ms away", unchanged("--server", url), {"kubectl": 10})

    view = {"ours": (OURS, "view"), "kubectl": ("kubectl", "apply", "view-last-applied")}
    viewing = {t: _counting(bench, "release: r0", *view[t], *place[t], *file) for t in view}
    bench.compare("view -f", viewing, {"kubectl": 4}, bench.short_rounds)

    other = ("-f", manifests(bench, COUNT, "next"))
    rival = "kubectl server-side"
    diffs = {
        "ours": _counting(
            bench, "labels.release", OURS, "diff", "--three-way", *place["ours"], *other, code=1
        ),
        rival: _counting(
            bench,
            "+    release: next",
            "kubectl",
            "diff",
            "--server-side",
            *place[rival],
            *other,
            code=1,
        ),
    }
    bench.compare("diff, all changed", diffs, {rival: 5}, bench.short_rounds)

    changed = {
        tool: _writing(bench, command, lambda n, t=tool: place[t][1], lambda n: f"r{n + 1}")
        for tool, command in APPLY.items()
    }
    changed["helm"] = _helm(bench, lambda n: "helm-0", lambda n: f"r{n + 1}")
    changed["floor"] = _floor(bench, "floor", lambda n: f"r{n + 1}")
    targets = {"kubectl": 2, rival: 1, "helm": None, "floor": None}
    bench.compare("apply, all changed", changed, targets)

    set_ = {"ours": (OURS, "set"), "kubectl": ("kubectl", "apply", "set-last-applied")}
    setting = {
        tool: _writing(
            bench, command, lambda n, t=tool: place[t][1], lambda n: f"s{n}", in_annotation=True
        )
        for tool, command in set_.items()
    }
    bench.compare("set, all changed", setting, {"kubectl": 1.5})


def one(bench):
    deployment = (bench.folder / manifests(bench, 4, "r0")).read_text().split("---\n")[-1]
    file = ("-f", bench.write("one.yaml", deployment))
    bench.time(OURS, "apply", *file)
    baseline = (sys.executable, "-c", _BASELINE, bench.lab.url, str(bench.lab.certificate))
    for work, word, ours, kubectl in [
        (
            "view, one object",
            "release: r0",
            (OURS, "view"),
            ("kubectl", "apply", "view-last-applied"),
        ),
        ("apply, one object", "unchanged", (OURS, "apply"), ("kubectl", "apply")),
    ]:

        def checked(command, word=word):
            timed = bench.time(*command, *file)
            assert word in timed.out
            return timed

        contestants = {
            "ours": lambda _, command=ours: checked(command),
            "kubectl": lambda _, command=kubectl: checked(command),
            "imports and one request": lambda _: bench.time(*baseline),
        }
        targets = {"kubectl": None, "imports and one request": 1 / 1.15}
        bench.compare(work, contestants, targets, bench.short_rounds)

    def press(*command):
        timed = bench.time(*command, "deployment", "")
        assert timed.out.startswith("app-0\n"), timed.out
        return timed

    presses = {
        "ours": lambda _: press(OURS, "__complete", "view"),
        "kubectl": lambda _: press("kubectl", "__complete", "get"),
    }
    bench.compare("a tab press for a name", presses, {"kubectl": None}, bench.short_rounds)
