"""A project's apps in one command, beside one command for each, and a real chart beside Helm."""

import json
import os

from dev.benchmarks.bench import OURS
from dev.benchmarks.delay import delayed
from dev.benchmarks.workload import manifests

APPS, OBJECTS = 30, 8


def many_apps(bench):
    file = manifests(bench, OBJECTS, "r0")
    # Nothing becomes ready on this server.
    options = "{rollback-on-failure: false}"
    apps = [
        f"- {{name: app-{n}, namespace: app-{n}, files: [{file}], options: {options}}}\n"
        for n in range(APPS)
    ]
    head = "apiVersion: kubectl-lastapplied/v1\nkind: Project\nenvironments: {prod: {}}\napps:\n"
    bench.write("lastapplied.yaml", head + "".join(apps))
    bench.time(OURS, "apply", "--env=prod")
    one = f"{OURS} apply -f {file} -n app-$n --applyset app-$n --prune --keep-drift"

    def unchanged(*command):
        timed = bench.time(*command)
        assert timed.out.count(" unchanged\n") == APPS * OBJECTS
        return timed

    contestants = {
        "ours": lambda _: unchanged(OURS, "apply", "--env=prod"),
        "30 commands": lambda _: unchanged(
            "sh", "-ec", f"for n in $(seq 0 {APPS - 1}); do {one}; done"
        ),
    }
    bench.compare(f"{APPS} unchanged apps", contestants, {"30 commands": 4})


def real_chart(bench):
    """Needs the chart of ingress-nginx in LASTAPPLIED_CHART."""
    if not (chart := os.environ.get("LASTAPPLIED_CHART")):
        print("a real chart: skipped, since LASTAPPLIED_CHART names none")
        return
    for milliseconds in (0, 30):
        with delayed(bench.lab.port, milliseconds / 1000) as url:
            _beside_helm(bench, chart, url, milliseconds)


def _beside_helm(bench, chart, url, milliseconds):
    counts, token = {}, bench.lab.audited_token

    def contestant(tool, replicas):
        def timed(number):
            name = f"{tool}-{milliseconds}-{number}"
            own = {"name": name, "controllerValue": f"example.com/{name}"}
            controller = {"replicaCount": replicas, "ingressClassResource": own}
            controller["admissionWebhooks"] = {"enabled": False}
            bench.write("values.yaml", json.dumps({"controller": controller}))
            app = {"name": name, "namespace": name, "options": {"rollback-on-failure": False}}
            app["helm"] = {"chart": chart, "values": ["values.yaml"]}
            head = {"apiVersion": "kubectl-lastapplied/v1", "kind": "Project"}
            bench.write(
                "lastapplied.yaml", json.dumps(head | {"environments": {"a": {}}, "apps": [app]})
            )
            words = [OURS, "apply", "--env=a", "--server", url, "--token", token]
            if tool == "helm":
                words = ["helm", "upgrade", "--install", name, chart, "-n", name, "-f=values.yaml"]
                words += ["--create-namespace", "--kube-apiserver", url, "--kube-token", token]
            before, result = len(bench.lab.audit_log()), bench.time(*words)
            counts[tool] = len(bench.lab.audit_log()) - before
            [found] = bench.items(f"/apis/apps/v1/namespaces/{name}/deployments")
            assert found["spec"]["replicas"] == replicas
            return result

        return timed

    for work, replicas, target in [("install", 1, 1), ("no change", 1, 2), ("one value", 2, 1)]:
        contestants = {tool: contestant(tool, replicas) for tool in ("ours", "helm")}
        bench.compare(f"{work}, {milliseconds} ms added", contestants, {"helm": target})
        print(f"  requests: {counts}", flush=True)
