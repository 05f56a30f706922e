"""The promises of a release, after any history of prunes, replaces, rollbacks, undos and cuts.

After exit 0 the cluster has the input. After `RolledBack` or an undo that exits 0 it is as before,
less what was named as kept. No PVC is ever deleted.

LASTAPPLIED_RELEASES=200 tries the seeds 0 to 199. A seed fixes the choices, though not the timing.
"""

import base64
import itertools
import json
import os
import random
import signal
import threading

import pytest

from tests.support import rollbacks
from tests.support.objects import config_map, port, secret, service
from tests.support.proxy import Proxy
from tests.support.rollbacks import ROLLBACK, SET, database, pvc_uids, reader, snapshot
from tests.support.running import job
from tests.support.writes import frozen, map_path, meddle, reselected

SEEDS = range(int(os.environ.get("LASTAPPLIED_RELEASES", "4")))
FAULTS = [None, signal.SIGTERM, signal.SIGKILL]
"""None is a connection that drops."""


def holds(live, wanted):
    if isinstance(wanted, dict):
        return all(key in live and holds(live[key], value) for key, value in wanted.items())
    if isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(holds, live, wanted))
    return live == wanted


def key_of(obj):
    return obj["kind"], obj.get("name") or obj["metadata"]["name"]


def named_as_kept(items):
    return {key_of(item) for item in items if item.get("kept")}


class History:
    def __init__(self, user, proxy, seed):
        self.user, self.proxy, self.random = user, proxy, random.Random(seed)
        self.numbers = itertools.count()
        self.pvc = rollbacks.unbound_pvc(user)
        self.pvcs = set()

    def chance(self, probability):
        return self.random.random() < probability

    def objects(self):
        def version():
            return self.random.choice("12")

        hashed = f"hashed-{version()}"
        web = reader(hashed, version())
        optional = [
            frozen(version(), "fixed"),
            secret(**{f"key{version()}": version()}),
            service(port(80), type=self.random.choice(["ClusterIP", "NodePort"])),
            reselected(web) if self.chance(0.3) else web,
            database(f"{version()}Gi", version()),
            self.pvc,
            job(f"once-{version()}"),
        ]
        settings = config_map(a=version(), **{f"key{version()}": "1"})
        return [settings, config_map(hashed), *(each for each in optional if self.chance(0.6))]

    def start(self, *arguments):
        print(*arguments)
        return self.user.start("kubectl-lastapplied", *arguments, "-o=report", "-s", self.proxy.url)

    def finish(self, process):
        """Returns the exit code and the report."""
        out, err = (each.decode() for each in process.communicate(timeout=300))
        print(f"{err}exit {process.returncode}")
        assert "Traceback" not in err and "internal error" not in err
        now = pvc_uids(self.user)
        assert self.pvcs <= now, "a PVC was deleted"
        self.pvcs = now
        return process.returncode, json.loads(out) if process.returncode >= 0 else {}

    def run(self, *arguments, cut_within=0):
        """Also says whether the run was cut: at a random write, or a few requests after it."""
        if not cut_within:
            return *self.finish(self.start(*arguments)), False
        fault, lands = self.random.choice(FAULTS), self.chance(0.5)
        writes, more = self.random.randint(1, cut_within), self.random.choice([0, 0, 0, 1, 2, 5])
        struck, started, counting = [], threading.Event(), threading.Lock()

        def rule(exchange):
            nonlocal writes, more
            request = (exchange.command, exchange.path, exchange.body)
            with counting:
                writes -= exchange.is_write
                more -= writes <= 0
                is_due = more < 0 and not struck
                struck.extend([request] * is_due)
            if is_due:
                print(f"cut by {fault!r} at {request[:2]}, which lands: {lands}")
                answer = exchange.upstream() if lands and not exchange.is_watch else None
                started.wait()
                if fault:
                    process.send_signal(fault)
                exchange.answer(*answer) if answer and fault else exchange.drop()

        self.proxy.rule = rule
        process = self.start(*arguments, "--concurrency=1")
        started.set()
        code, report = self.finish(process)
        self.proxy.rule = None
        rollbacks.unlock(self.user)
        return code, report, bool(struck)

    def apply_flags(self, objects):
        file = self.user.write(f"{next(self.numbers)}.json", *objects).name
        print(*(f"{kind}/{name}" for kind, name in map(key_of, objects)))
        # Without --cascade, the StatefulSet is kept by a prune and refused by a replace.
        orphans = ["--cascade=orphan"] * any(each["kind"] == "StatefulSet" for each in objects)
        return ["apply", "-f", file, *SET, "--force", *orphans]

    def has_input(self, objects, report):
        now = snapshot(self.user)
        for obj in objects:
            live = now.pop(key_of(obj), None)
            wanted = {k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "data")}
            texts = wanted.pop("stringData", {}).items()
            data = obj.get("data") or {k: base64.b64encode(v.encode()).decode() for k, v in texts}
            if not (live and holds(live, wanted) and live.get("data", {}) == data):
                print("differs:", obj, live)
                return False
        others = now.keys() - named_as_kept(report["items"])
        print("besides the input:", others)
        return others <= {("PersistentVolumeClaim", "data-db-0")}

    def check_restored(self, before, items):
        ignored = named_as_kept(items) | {("PersistentVolumeClaim", "data-db-0")}
        sides = (snapshot(self.user), before)
        now, then = ({k: v for k, v in side.items() if k not in ignored} for side in sides)
        assert now == then

    def undo(self, file, before):
        code, report, was_cut = self.run("undo", file, cut_within=6 * self.chance(0.3))
        if was_cut and code:
            code, report, _ = self.run("undo", file)
        assert code == 0
        self.check_restored(before, report["items"])

    def install(self):
        objects = self.objects()
        code, report, _ = self.run(*self.apply_flags(objects), "--wait")
        assert code == 0 and self.has_input(objects, report)

    def release(self):
        objects, before, file = self.objects(), snapshot(self.user), f"{next(self.numbers)}.undo"
        rolls_back = self.chance(0.7)
        broken = [job(f"migrate-{next(self.numbers)}", "fails")] * self.chance(0.5 * rolls_back)
        flags = [*self.apply_flags(objects + broken), f"--undo-file={file}"]
        cut_within = (20 if broken else 10) * self.chance(0.6)
        code, report, was_cut = self.run(*flags, *ROLLBACK * rolls_back, cut_within=cut_within)
        verdict = report.get("error", {}).get("code")
        if not was_cut:
            assert (code, verdict) == ((1, "RolledBack") if broken else (0, None))
        if code == 0:
            assert not broken and self.has_input(objects, report)
        if verdict == "RolledBack":
            self.check_restored(before, report["rollback"])
        elif self.chance(0.6):
            self.undo(file, before)
        elif code:
            code, report, _ = self.run(*self.apply_flags(objects))
            assert code == 0 and self.has_input(objects, report)

    def resolve_drift(self):
        verb, file = self.random.choice(["accept", "revert"]), f"{next(self.numbers)}.undo"
        applied, by_hand = self.user.last_applied("cm/settings")["data"], {"a": f"hand-{file}"}
        meddle(self.user, map_path(self.user), {"data": by_hand}, "kubectl-edit")
        before, command = snapshot(self.user), (verb, "cm/settings")
        code, _, was_cut = self.run(*command, f"--undo-file={file}", cut_within=self.chance(0.5))
        if self.chance(0.4):
            self.undo(file, before)
            return
        assert code == 0 or (was_cut and self.run(*command)[0] == 0)
        wanted = applied | by_hand if verb == "accept" else applied
        assert self.user.live("cm/settings")["data"] == wanted
        assert self.user.last_applied("cm/settings")["data"] == wanted

    def race(self):
        """Two runs at once end as if one had come after the other."""
        inputs = [self.objects(), self.objects()]
        processes = [self.start(*self.apply_flags(objects)) for objects in inputs]
        codes, reports = zip(*map(self.finish, processes), strict=True)
        assert codes == (0, 0) and any(map(self.has_input, inputs, reports))


@pytest.fixture(scope="module")
def proxy(lab_with_controllers):
    with Proxy(lab_with_controllers) as running:
        yield running


@pytest.mark.parametrize("seed", SEEDS)
def test_the_promises_hold_after_any_history_of_releases(user_with_kubelet, proxy, seed):
    proxy.rule = None
    history = History(user_with_kubelet, proxy, seed)
    history.install()
    others = [history.resolve_drift, history.race, history.release]
    steps = [history.release, others[seed % len(others)]]
    history.random.shuffle(steps)
    for step in steps:
        step()
