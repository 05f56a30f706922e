"""What deploy/drift-warning adds to a write: one patch, in namespaces with and without it."""

import contextlib
import http.client
import json
import ssl
import statistics
import time

from dev.benchmarks.bench import report
from dev.lab.drift_warning import WARNING, drift_warning

WRITES_PER_ROUND = 100


def _deployment(name):
    env = [{"name": f"SETTING_{n}", "value": str(n)} for n in range(20)]
    pod = {"containers": [{"name": "main", "image": "example.invalid/shop:1", "env": env}]}
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def added_to_a_write(bench):
    lab, namespaces = bench.lab, [bench.namespace("with"), bench.namespace("without")]
    for namespace in namespaces:
        for verb in ("apply", "create"):
            file = bench.write("deployment.json", json.dumps(_deployment(verb)))
            bench.time("kubectl", verb, "-n", namespace, "-f", file)
    context = ssl.create_default_context(cafile=lab.certificate)
    connection = http.client.HTTPSConnection("127.0.0.1", lab.port, context=context)
    headers = {
        "Authorization": f"Bearer {lab.tokens['admin']}",
        "Content-Type": "application/merge-patch+json",
    }

    def milliseconds(namespace, name, patch, warns):
        # A dry run passes admission as a write does, and leaves the field with its manager.
        path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}"
        started = time.perf_counter()
        connection.request("PATCH", f"{path}?dryRun=All&fieldManager=me", patch, headers)
        response = connection.getresponse()
        response.read()
        seconds = time.perf_counter() - started
        assert response.status == 200
        assert (WARNING in response.getheader("Warning", "")) == (warns and namespace == "with")
        return seconds * 1000

    label, count = '{"metadata": {"labels": {"new": "1"}}}', '{"spec": {"replicas": 2}}'
    cases = {
        "never applied": ("create", count, False),
        "applied, a new label": ("apply", label, False),
        "applied, a managed field": ("apply", count, True),
    }
    with drift_warning(lab, "with"), contextlib.closing(connection):
        for work, case in cases.items():
            pairs = [
                [milliseconds(namespace, *case) for namespace in namespaces]
                for _ in range(bench.rounds * WRITES_PER_ROUND)
            ]
            on, off = map(statistics.median, zip(*pairs, strict=True))
            figures = f"{on:.1f} ms with the policy, {off:.1f} ms without: {on - off:+.1f} ms"
            report(f"dry-run patch of a Deployment, {work}", figures, None, True)
