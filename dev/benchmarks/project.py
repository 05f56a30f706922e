"""A project's apps in one command, beside one command for each."""

from dev.benchmarks.bench import OURS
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
