"""Growth, memory, very large objects, and input past the limits."""

import json
import os
from pathlib import Path

from dev.benchmarks.bench import OURS, report
from dev.benchmarks.workload import TYPES, check_release, manifests
from tests.support.oversize import PAST_A_LIMIT

_AUDITED = 50_000
_A_NAMESPACE = 10_000


def growth_and_audit(bench):
    """Single runs for growth, as the large ones take long enough to be steady."""
    seconds = {}
    for count in (1000, _A_NAMESPACE):
        place = ("-n", bench.namespace(f"growth-{count}"))
        old, new = (("-f", manifests(bench, count, release)) for release in ("r0", "r1"))
        for work, command, code, word in [
            ("apply, all new", ("apply", *old), 0, " created"),
            ("apply, nothing changed", ("apply", *old), 0, " unchanged"),
            ("diff -f", ("diff", *new), 1, "+    release: r1"),
            ("diff --three-way", ("diff", "--three-way", *new), 1, "labels.release"),
            ("apply, all changed", ("apply", *new), 0, " configured"),
        ]:
            timed = bench.time(OURS, *command, *place, code=code)
            assert timed.out.count(word) == count
            seconds.setdefault(work, []).append(timed.seconds)
        check_release(bench, place[1], count, "r1")
    for work, (small, large) in seconds.items():
        figures = f"{small:.2f} s to {large:.2f} s: {large / small:.1f}x"
        report(f"1,000 to 10,000 objects, {work}", figures, "12x at most", large <= 12 * small)
    _audit(bench, already=1000 + _A_NAMESPACE)


def _audit(bench, already):
    for start in range(already, _AUDITED, _A_NAMESPACE):
        file = manifests(bench, min(_A_NAMESPACE, _AUDITED - start), "r0")
        bench.time(OURS, "apply", "-f", file, "-n", bench.namespace(f"audited-{start}"))
    bench.time("kubectl", "set", "image", "deployment/app-7", "main=other", "-n", "growth-1000")
    peaks = []

    def ours(_):
        timed = bench.time(OURS, "audit", TYPES, "-A", "-o", "json", code=1)
        audit = json.loads(timed.out)
        assert audit["objects"]["applied"] == _AUDITED
        assert [(each["name"], each["check"]) for each in audit["findings"]] == [("app-7", "drift")]
        peaks.append(timed.megabytes)
        return timed

    def kubectl(_):
        timed = bench.time("kubectl", "get", TYPES, "-A", "-o", "json")
        assert timed.out.count('"uid"') >= _AUDITED
        return timed

    bench.compare(
        "audit -A, 50,000 objects", {"ours": ours, "kubectl get": kubectl}, {"kubectl get": 2}
    )
    report("its peak memory", f"{max(peaks):.0f} MB", "200 MB at most", max(peaks) <= 200)


def large_objects(bench):
    lines = [f"line {n:05} of a long text, as a dashboard would be\n" for n in range(20_000)]
    edited = [line.upper() if n % 100 == 0 else line for n, line in enumerate(lines)]
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\ndata:\n  text: |\n    "
    pairs = {
        "start-up": [head.format("small") + text for text in ("a\n", "b\n")],
        "a 1 MB ConfigMap": [head.format("large") + "    ".join(each) for each in (lines, edited)],
    }
    if corpus := os.environ.get("LASTAPPLIED_CORPUS"):
        files = Path(corpus).rglob("*CustomResourceDefinition.yaml")
        text = max(files, key=lambda path: path.stat().st_size).read_text()
        pairs["the corpus's largest CRD"] = [text, text.replace("format: int32", "format: int64")]
    for flags in ((), ("--three-way",)):
        contestants = {}
        for index, (name, (old, new)) in enumerate(pairs.items()):
            bench.time(OURS, "apply", "-f", bench.write("old.yaml", old))
            command = (OURS, "diff", *flags, "-f", bench.write(f"new-{index}.yaml", new))
            contestants[name] = lambda _, command=command: bench.time(*command, code=1)
        medians = bench.medians(contestants)
        start_up = medians.pop("start-up")
        for name, seconds in medians.items():
            figures = f"{seconds - start_up:.2f} s beyond {start_up:.2f} s of start-up"
            report(" ".join(["diff", *flags, "of", name]), figures, "1 s", seconds - start_up <= 1)


def limits(bench):
    seconds = {}
    for name, (make_text, cause) in PAST_A_LIMIT.items():
        file = bench.write("oversize.yaml", make_text())
        timed = bench.time(OURS, "apply", "-f", file, code=1, memory_cap=10**9)
        assert cause in timed.err, timed.err
        seconds[name] = timed.seconds
    slowest = max(seconds, key=seconds.get)
    figures = f"{min(seconds.values()):.2f} s to {seconds[slowest]:.2f} s ({slowest})"
    work = f"refusing {len(seconds)} inputs past a limit"
    report(work, figures, "2 s under 1 GB", seconds[slowest] <= 2)
