"""This checkout beside the last release, and beside kubectl where that can do the same."""

import subprocess

from dev.benchmarks.bench import OURS
from dev.benchmarks.workload import check_release, manifests
from dev.lab.binaries import ROOT

RELEASE = "83b6ae1"
COUNT, UNDONE = 1000, 3000


def _programs(bench):
    """Both run from the same environment, so that only the plugin's own code differs."""
    old = bench.folder / RELEASE
    old.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASE, "kubectl_lastapplied"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=old, check=True)
    return {"ours": ("env", f"PYTHONPATH={ROOT}", OURS), "old": ("env", f"PYTHONPATH={old}", OURS)}


def _compare(bench, work, contestants, rounds):
    medians = bench.medians(contestants, rounds)
    figures = ", ".join(f"{name} {seconds:.3f} s" for name, seconds in medians.items())
    print(f"{work}: {figures}; {medians['ours'] / medians['old']:.2f} of {RELEASE}", flush=True)


def side_by_side(bench):
    ours = _programs(bench)
    apply = {name: (*program, "apply") for name, program in ours.items()}
    apply["kubectl"] = ("kubectl", "apply", "--openapi-patch=false")
    view = {name: (*program, "view") for name, program in ours.items()}
    view["kubectl"] = ("kubectl", "apply", "view-last-applied")
    complete = {name: (*program, "__complete", "view") for name, program in ours.items()}
    complete["kubectl"] = ("kubectl", "__complete", "get")
    many = ("-f", manifests(bench, COUNT, "r0"))
    deployment = (bench.folder / manifests(bench, 4, "r0")).read_text().split("---\n")[-1]
    one = ("-f", bench.write("one.yaml", deployment))
    for name in apply:
        bench.time(*apply[name], *many, "-n", bench.namespace(name))
    bench.time(*apply["ours"], *one)

    def saying(commands, word, count, *arguments, here=False):
        def contestant(name):
            timed = bench.time(*commands[name], *(() if here else ("-n", name)), *arguments)
            assert timed.out.count(word) == count, f"{name} did not say {word} {count} times"
            return timed

        return {name: lambda _, name=name: contestant(name) for name in commands}

    for work, contestants, rounds in [
        ("view, one object", saying(view, "release: r0", 1, *one, here=True), 10),
        ("apply, one object", saying(apply, " unchanged\n", 1, *one, here=True), 10),
        ("a tab press", saying(complete, "app-0\n", 1, "deployment", "", here=True), 10),
        ("apply, nothing changed", saying(apply, " unchanged\n", COUNT, *many), 3),
        ("view -f", saying(view, "release: r0", COUNT, *many), 3),
    ]:
        _compare(bench, work, contestants, bench.rounds * rounds)

    def changing(name, number):
        timed = bench.time(*apply[name], "-n", name, "-f", manifests(bench, COUNT, f"n{number}"))
        check_release(bench, name, COUNT, f"n{number}")
        return timed

    changed = {name: lambda number, name=name: changing(name, number) for name in apply}
    _compare(bench, "apply, all changed", changed, bench.rounds)
    _undo(bench, ours)


def _undo(bench, programs):
    place = ("-n", bench.namespace("undone"))
    old, new = (("-f", manifests(bench, UNDONE, release)) for release in ("r0", "r1"))
    bench.time(OURS, "apply", *place, *old)

    def undoing(name, number):
        file = f"{name}-{number}.undo"
        bench.time(*programs[name], "apply", *place, *new, "--undo-file", file)
        timed = bench.time(*programs[name], "undo", file)
        check_release(bench, place[1], UNDONE, "r0")
        return timed

    contestants = {name: lambda number, name=name: undoing(name, number) for name in programs}
    _compare(bench, f"undo of {UNDONE:,} changed objects", contestants, bench.rounds)
