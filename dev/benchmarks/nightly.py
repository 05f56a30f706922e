"""The audit of a very large dump, of several clusters at once, and as a page."""

import json
import os
import re
import statistics
import time
import urllib.request

from dev.benchmarks.bench import OURS, report
from dev.benchmarks.workload import TYPES, manifests

_SAMPLE = 1000
_DUMPED = (50_000, 500_000)
_IN_A_CLUSTER = 10_000
_CONTEXTS = ("a", "b", "c", "d")
_ON_A_PAGE = 20_000


def _populate(bench, count):
    """Applies that many objects, and gives one drift and one an autoscaler: two findings."""
    place = ("-n", bench.namespace("sample"))
    bench.time(OURS, "apply", "-f", manifests(bench, count, "r0"), *place)
    bench.time("kubectl", "set", "image", "deployment/app-7", "main=other", *place)
    bench.time("kubectl", "autoscale", "deployment/app-8", "--max=4", *place)
    return place


def dump(bench):
    """Real `kubectl get` output, its items repeated under other namespaces. Single runs."""
    get = ("kubectl", "get", f"{TYPES},hpa", "-o=json", "--show-managed-fields")
    text = bench.time(*get, *_populate(bench, _SAMPLE)).out
    head, items, tail = re.fullmatch(r'(.*?"items": \[)(.*)(\n    \],.*)', text, re.S).groups()
    file, runs = bench.folder / "dump.json", []
    for count in _DUMPED:
        copies = count // _SAMPLE
        with file.open("w") as out:
            for number in range(copies):
                out.write(("," if number else head) + items.replace("sample", f"team-{number}"))
            out.write(tail)
        runs.append(run := bench.time(OURS, "audit", "--local", "-f", file, "-o=json", code=1))
        audit = json.loads(run.out)
        assert audit["objects"]["applied"] == count and audit["summary"]["warning"] == 2 * copies
        work = f"audit --local, {count:,} objects in {file.stat().st_size / 2**20:,.0f} MB of JSON"
        figures = f"{run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU), {run.megabytes:.0f} MB"
        report(work, figures, "under 200 MB", run.megabytes < 200)
    growth = runs[1].cpu_seconds / runs[0].cpu_seconds
    report("its CPU time for ten times the objects", f"{growth:.1f}x", "12x at most", growth <= 12)


def _server_cpu(lab):
    """The seconds that kube-apiserver and etcd have used, by their own metrics."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{lab.etcd_url}/metrics", timeout=60) as etcd:
        pages = [etcd.read(), lab.request("GET", "/metrics")]
    return sum(float(re.search(rb"(?m)^process_cpu_seconds_total (\S+)", p)[1]) for p in pages)


def fleet(bench):
    """The four contexts lead to one server, which shares the cores with the audit."""
    _populate(bench, _IN_A_CLUSTER)
    config = bench.lab.config()
    config["contexts"] = [config["contexts"][0] | {"name": name} for name in _CONTEXTS]
    command = (OURS, "audit", TYPES, "-A", "-o=json")
    command += ("--kubeconfig", bench.write("fleet", json.dumps(config)))
    ways = {"in turn": [f"--context={name}" for name in _CONTEXTS], "at once": ["--all-contexts"]}
    rounds = {way: [] for way in ways}
    for _ in range(bench.rounds):
        for way, flags in ways.items():
            before = _server_cpu(bench.lab)
            runs = [bench.time(*command, flag, code=1) for flag in flags]
            server = _server_cpu(bench.lab) - before
            assert sum(len(json.loads(run.out)["findings"]) for run in runs) == 2 * len(_CONTEXTS)
            ours = sum(run.cpu_seconds for run in runs)
            rounds[way].append((sum(run.seconds for run in runs), ours, server))
    seconds, cores = {}, os.cpu_count()
    for way, measured in rounds.items():
        seconds[way], ours, server = map(statistics.median, zip(*measured, strict=True))
        figures = (
            f"{seconds[way]:.2f} s; CPU: ours {ours:.2f} s, the server's {server:.2f} s, "
            f"which is {(ours + server) / seconds[way]:.2f} of {cores} cores"
        )
        report(f"four contexts of {_IN_A_CLUSTER:,} objects, {way}", figures, None, True)
    ratio = seconds["at once"] / seconds["in turn"]
    report("at once against in turn", f"{ratio:.2f}", "0.7 at most", ratio <= 0.7)


def page(bench):
    """Each step is timed until Chromium has drawn its result. Needs `make lint`'s packages."""
    from dev.lab.browser import chromium
    from tests.support.auditing import large_report

    saved = bench.write("report.json", large_report(_ON_A_PAGE))
    made = bench.time(OURS, "audit", "--combine", saved, "-o=html", code=1)
    file = bench.folder / bench.write("audit.html", made.out)
    figures = f"{made.seconds:.2f} s, {len(made.out) / 2**20:.1f} MB"
    report(f"-o html, {_ON_A_PAGE:,} findings", figures, None, True)
    with chromium() as browser:
        tab = browser.new_page()
        steps = {
            "opening it": lambda: tab.goto(file.as_uri()),
            "sorting it": lambda: tab.dispatch_event("th[data-sort=object]", "click"),
            "searching it": lambda: tab.fill("#search", "app-19"),
        }
        times = {name: [] for name in steps}
        for _ in range(bench.rounds):
            for name, step in steps.items():
                started = time.perf_counter()
                step()
                tab.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
                times[name].append(time.perf_counter() - started)
            assert tab.inner_text("#count") == "1\N{EN DASH}50 of 1,111"
    for name, seconds in times.items():
        median = statistics.median(seconds)
        report(name, f"{median:.2f} s", "1 s", median <= 1)
