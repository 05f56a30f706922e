"""Timing a process, and printing a comparison."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass

OURS = "kubectl-lastapplied"

# A child's peak memory starts from its parent's, so a small process has to be the parent.
_STOPWATCH = """
import resource, subprocess, sys, time
if int(sys.argv[2]):
    resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]),) * 2)
started = time.perf_counter()
code = subprocess.call(sys.argv[3:])
seconds = time.perf_counter() - started
used = resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{code} {seconds} {used.ru_maxrss} {used.ru_utime + used.ru_stime}")
"""


@dataclass(frozen=True)
class Timed:
    seconds: float
    megabytes: float
    out: str
    err: str
    cpu_seconds: float


class Bench:
    def __init__(self, lab, rounds):
        self.lab = lab
        self.rounds = rounds
        # For runs of about a second, where noise is a larger share.
        self.short_rounds = rounds * 3
        self.folder = lab.folder / "bench"
        self.folder.mkdir()
        self.env = lab.environment(self.folder)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def namespace(self, name):
        self.lab.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def items(self, path):
        return json.loads(self.lab.request("GET", path))["items"]

    def time(self, *command, code=0, memory_cap=0):
        measured, out = self.folder / "measured", self.folder / "out"
        with out.open("w") as stdout:
            run = subprocess.run(
                [sys.executable, "-S", "-c", _STOPWATCH, measured, str(memory_cap), *command],
                cwd=self.folder,
                env=self.env,
                stdout=stdout,
                stderr=subprocess.PIPE,
                text=True,
                check=True,
            )
        status, seconds, kilobytes, cpu = measured.read_text().split()
        assert int(status) == code, f"{command} exited with {status}: {run.stderr[-2000:]}"
        megabytes = int(kilobytes) / (1024 if os.uname().sysname == "Linux" else 1024**2)
        return Timed(float(seconds), megabytes, out.read_text(), run.stderr, float(cpu))

    def medians(self, contestants, rounds=None):
        """Each contestant takes the round's number. They take turns, so noise hits all alike."""
        times = {name: [] for name in contestants}
        for number in range(rounds or self.rounds):
            for name, contestant in contestants.items():
                times[name].append(contestant(number).seconds)
        return {name: statistics.median(seconds) for name, seconds in times.items()}

    def compare(self, work, contestants, targets, rounds=None):
        """`targets` gives, for each rival, how many times faster we mean to be."""
        medians = self.medians(contestants, rounds)
        for rival, target in targets.items():
            ratio = medians[rival] / medians["ours"]
            figures = f"ours {medians['ours']:.2f} s, {rival} {medians[rival]:.2f} s: {ratio:.2f}x"
            report(work, figures, target and f"{target:.3g}x", ratio >= (target or 0))
        return medians


def report(work, figures, target, is_met):
    verdict = f" (target {target}: {'met' if is_met else 'MISSED'})" if target else ""
    print(f"{work}: {figures}{verdict}", flush=True)
