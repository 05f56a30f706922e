"""How soon apply --wait notices readiness, and with how many requests."""

import json
import statistics
import subprocess
import time

from dev.benchmarks.bench import OURS, report
from tests.support.objects import workload

_ROLLED_OUT = dict.fromkeys(
    ("observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1
)


def noticing_readiness(bench):
    for count in (1, 250):
        runs = [_one_run(bench, count, number) for number in range(bench.rounds)]
        seconds, requests = map(statistics.median, zip(*runs, strict=True))
        figures = f"exit {seconds:.2f} s after the last is ready, {requests:.0f} requests to wait"
        report(f"apply --wait, Deployments: {count}", figures, "1 s", seconds <= 1)


def _one_run(bench, count, number):
    """Writes each status itself, so that the moment of readiness is known."""
    namespace = bench.namespace(f"wait-{count}-{number}")
    names = [f"app-{n}" for n in range(count)]
    file = bench.write("wait.json", "\n".join(json.dumps(workload(name)) for name in names))
    log = bench.folder / "wait.log"
    command = [OURS, "apply", "-f", file, "-n", namespace, "--wait", "--timeout=60s", "-v6"]
    with (
        log.open("w") as out,
        subprocess.Popen(command, cwd=bench.folder, env=bench.env, stdout=out, stderr=out) as run,
    ):
        while "watch=true" not in log.read_text() and run.poll() is None:
            time.sleep(0.05)
        for name in names:
            assert run.poll() is None, log.read_text()[-2000:]
            path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}/status"
            ready_at = time.perf_counter()
            bench.lab.request(
                "PATCH", path, {"status": _ROLLED_OUT}, "application/merge-patch+json"
            )
        assert run.wait() == 0, log.read_text()[-2000:]
        seconds = time.perf_counter() - ready_at
    return seconds, log.read_text().rpartition("request: POST")[2].count("request: ")
