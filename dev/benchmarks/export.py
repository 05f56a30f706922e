"""Exporting a thousand objects, beside `kubectl get -o yaml` of them."""

from dev.benchmarks.bench import OURS
from dev.benchmarks.workload import TYPES, manifests

COUNT = 1000


def against_get(bench):
    file = manifests(bench, COUNT, "r0")

    def printing(*command):
        def contestant(_):
            timed = bench.time(*command)
            assert timed.out.count("name: app-") >= COUNT, f"{command} printed too few objects"
            return timed

        return contestant

    for made, maker in {"created": ("kubectl", "create"), "applied": (OURS, "apply")}.items():
        place = ("-n", bench.namespace(made))
        bench.time(*maker, *place, "-f", file)
        contestants = {
            "ours": printing(OURS, "export", TYPES, *place),
            "kubectl get": printing("kubectl", "get", TYPES, *place, "-o=yaml"),
        }
        bench.compare(f"export, {made}", contestants, {"kubectl get": 1}, bench.short_rounds)
