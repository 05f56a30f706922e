"""Peak memory of a small job beside large objects of the same type."""

import base64
import json
import random

from dev.benchmarks.bench import OURS, report

_SMALL, _LARGE, _LARGE_BYTES = 60, 200, 700_000
_MOST_MEGABYTES = 150


def _secret(name, value):
    data = {"value": base64.b64encode(value).decode()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


def large_neighbours(bench):
    """Lists are in order of name, so the small Secrets come before, among or after the large."""
    namespace = bench.namespace("neighbours")
    for number in range(_LARGE):
        secret = _secret(f"m-{number:03}", random.Random(number).randbytes(_LARGE_BYTES))
        bench.lab.request("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)

    def measure(work, *command):
        runs = [bench.time(OURS, *command, "-n", namespace) for _ in range(bench.rounds)]
        peak, seconds = max(run.megabytes for run in runs), min(run.seconds for run in runs)
        work = f"{_SMALL} small Secrets beside {_LARGE} of 700 KB, {work}"
        figures = f"{peak:.0f} MB, {seconds:.2f} s at best"
        report(work, figures, f"under {_MOST_MEGABYTES} MB", peak < _MOST_MEGABYTES)
        return runs[-1].out

    places = {"before": "a-{:03}", "among": "m-{:03}-small", "after": "z-{:03}"}
    for place, pattern in places.items():
        secrets = [_secret(pattern.format(number * 3), b"small") for number in range(_SMALL)]
        file = bench.write(f"{place}.json", "\n".join(map(json.dumps, secrets)))
        bench.time(OURS, "apply", "-f", file, "-n", namespace)
        out = measure(f"apply, listed {place} them", "apply", "-f", file)
        assert out.count(" unchanged") == _SMALL
        if place == "among":
            audit = json.loads(measure("audit of their file", "audit", "-f", file, "-o=json"))
            assert audit["objects"] == {"applied": _SMALL}
            audit = json.loads(measure("audit of all", "audit", "secrets", "-o=json"))
            assert audit["complete"] and sum(audit["objects"].values()) == _SMALL + _LARGE
        bench.time("kubectl", "delete", "-f", file, "-n", namespace, "--wait=false")
