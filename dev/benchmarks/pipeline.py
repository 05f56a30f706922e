"""What a pipeline adds to an apply: the plan, and the prune."""

from dev.benchmarks.against_kubectl import COUNT
from dev.benchmarks.bench import OURS, report
from dev.benchmarks.workload import manifests

SET = ("--applyset=bench", "--prune")
NAMESPACES = 300


def _saying(bench, words, count, *command, code=0):
    def contestant(_):
        timed = bench.time(*command, code=code)
        assert timed.out.count(words) == count, f"{command} did not say {words} {count} times"
        return timed

    return contestant


def plan_and_prune(bench):
    plain, in_set, theirs = (("-n", bench.namespace(name)) for name in ("plain", "set", "theirs"))
    old, new = (("-f", manifests(bench, COUNT, release)) for release in ("r0", "next"))
    bench.time(OURS, "apply", *plain, *old)
    bench.time(OURS, "apply", *in_set, *old, *SET)
    bench.time("kubectl", "apply", "--server-side", *theirs, *old)

    rival = "kubectl diff --server-side"
    plans = {
        "ours": _saying(bench, f"{COUNT} to change", 1, OURS, "plan", *plain, *new, code=1),
        rival: _saying(bench, "+    release: next", COUNT, *rival.split(), *theirs, *new, code=1),
    }
    bench.compare("plan, all changed", plans, {rival: 2})

    applies = {
        "with": _saying(bench, " unchanged\n", COUNT, OURS, "apply", *in_set, *old, *SET),
        "without": _saying(bench, " unchanged\n", COUNT, OURS, "apply", *plain, *old),
    }
    medians = bench.medians(applies, bench.short_rounds)
    ratio = medians["with"] / medians["without"]
    figures = f"{medians['with']:.2f} s, without {medians['without']:.2f} s: {ratio:.2f}x"
    report("unchanged apply with --applyset --prune", figures, "1.5x at most", ratio <= 1.5)

    def changing(limit, number):
        file = manifests(bench, COUNT, f"h{limit}-{number}")
        command = (OURS, "apply", *in_set, "-f", file, *SET, f"--history-limit={limit}")
        return _saying(bench, " configured\n", COUNT, *command)(number)

    recording = {limit: lambda n, limit=limit: changing(limit, n) for limit in (10, 0)}
    medians = bench.medians(recording, bench.short_rounds)
    ratio = medians[10] / medians[0]
    figures = f"{medians[10]:.2f} s, without {medians[0]:.2f} s: {ratio:.2f}x"
    report("changed apply that records a revision", figures, "1.1x at most", ratio <= 1.1)

    names = [bench.namespace(f"team-{number}") for number in range(NAMESPACES)]
    documents = (
        f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a, namespace: {n}}}}}" for n in names
    )
    spread = ("-f", bench.write("spread.yaml", "\n---\n".join(documents)))
    for flags, kinds in [(SET, 1), (("--prune", "--all"), 13)]:
        requests = bench.time(OURS, "apply", *spread, *flags, "-v=6").err.splitlines()
        lists = sum("limit=" in line and "continue=" not in line for line in requests)
        work = f"{flags[0]} over {NAMESPACES} namespaces"
        report(work, f"{lists} lists for {kinds} kinds", "one a kind", lists <= kinds)
