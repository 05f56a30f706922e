"""A keyed list ten times as long, which should take well under ten times the time."""

import json

from dev.benchmarks.bench import OURS, report
from tests.support.objects import workload

LENGTHS = (100, 1000)


def _deployment(length, value, step=1):
    env = [{"name": f"V{number}", "value": value} for number in range(0, length, step)]
    return workload(container={"env": env})


def _times(bench, length, number):
    """Every item is changed by hand, and the next file changes half and drops the rest."""
    place = ("-n", bench.namespace(f"list-{length}-{number}"))
    bench.time(
        OURS, "apply", *place, "-f", bench.write("a.json", json.dumps(_deployment(length, "a")))
    )
    path = f"/apis/apps/v1/namespaces/{place[1]}/deployments/shop?fieldManager=kubectl-edit"
    bench.lab.request("PATCH", path, _deployment(length, "b"), "application/merge-patch+json")
    file = ("-f", bench.write("c.json", json.dumps(_deployment(length, "c", 2))))
    three_way = bench.time(OURS, "diff", "--three-way", *place, *file, code=1)
    drift = bench.time(OURS, "diff", "--drift", *place, *file, code=1)
    assert three_way.out.count("! overwrite") == drift.out.count("~ changed") == length
    move = bench.time(OURS, "apply", "--server-side", "--force-conflicts", *place, *file)
    [live] = bench.items(f"/apis/apps/v1/namespaces/{place[1]}/deployments")
    assert len(live["spec"]["template"]["spec"]["containers"][0]["env"]) == length // 2
    return {"three-way": three_way, "drift": drift, "the move to server-side": move}


def growth(bench):
    rounds = [[_times(bench, length, n) for length in LENGTHS] for n in range(bench.rounds)]
    for work in rounds[0][0]:
        short, long = (min(each[side][work].cpu_seconds for each in rounds) for side in (0, 1))
        figures = f"{short:.2f} s to {long:.2f} s of CPU: {long / short:.1f}x"
        report(f"{work}, 100 to 1,000 items", figures, "under 5x", long / short < 5)
