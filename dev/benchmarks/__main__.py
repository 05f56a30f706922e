"""python -m dev.benchmarks [--rounds N] [GROUP...]"""

import argparse
import os
import platform
import signal

from dev.benchmarks import (
    against_kubectl,
    drift_warning,
    export,
    last_release,
    long_lists,
    neighbours,
    nightly,
    pipeline,
    project,
    scale,
    waiting,
)
from dev.benchmarks.bench import Bench
from dev.lab.binaries import VERSION
from dev.lab.server import Lab

GROUPS = {
    "release": last_release.side_by_side,
    "many": against_kubectl.many,
    "one": against_kubectl.one,
    "pipeline": pipeline.plan_and_prune,
    "project": project.many_apps,
    "chart": project.real_chart,
    "lists": long_lists.growth,
    "export": export.against_get,
    "large": scale.large_objects,
    "limits": scale.limits,
    "neighbours": neighbours.large_neighbours,
    "scale": scale.growth_and_audit,
    "dump": nightly.dump,
    "fleet": nightly.fleet,
    "page": nightly.page,
    "warning": drift_warning.added_to_a_write,
    "wait": waiting.noticing_readiness,
}

parser = argparse.ArgumentParser(prog="make bench BENCH=")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
arguments = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)
print(
    f"Kubernetes {VERSION}, Python {platform.python_version()}, {os.cpu_count()} cores, "
    f"medians of {arguments.rounds}"
)
for group in arguments.groups or GROUPS:
    with Lab() as lab:
        GROUPS[group](Bench(lab, arguments.rounds))
