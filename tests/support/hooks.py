"""Hooks and waves to vary, and ways to watch and steer a release while it runs."""

import collections
import contextlib
import json
import threading

from dev.lab.kubelet import Kubelet
from tests.support.proxy import Proxy
from tests.support.running import plain
from tests.support.user import Run, eventually
from tests.support.writes import meddle

SET = ("--applyset", "shop", "--prune")
ARGO = "argocd.argoproj.io/"
LOCK = "kubectl-lastapplied/lock"


def annotated(obj, annotations):
    given = {key: str(value) for key, value in annotations.items() if value is not None}
    metadata = obj["metadata"]
    return {**obj, "metadata": {**metadata, "annotations": metadata.get("annotations", {}) | given}}


def pod(name, image="1", **spec):
    containers = [{"name": "main", "image": f"example.invalid/task:{image}"}]
    spec = {"restartPolicy": "Never", "containers": containers, **spec}
    return plain("v1", "Pod", name, spec=spec)


def helm(obj, events, weight=None, policy=None):
    """Makes it a hook. A name stands for a Pod, which needs no controller and so is quick."""
    keys = {"hook": events, "hook-weight": weight, "hook-delete-policy": policy}
    obj = pod(obj) if isinstance(obj, str) else obj
    return annotated(obj, {f"helm.sh/{key}": value for key, value in keys.items()})


def argo(obj, events=None, wave=None, policy=None):
    keys = {"hook": events, "sync-wave": wave, "hook-delete-policy": policy}
    obj = pod(obj) if isinstance(obj, str) else obj
    return annotated(obj, {ARGO + key: value for key, value in keys.items()})


class HookRuns:
    """Decides, by name, how the pods of hooks end, and remembers which have run."""

    def __init__(self):
        self.failing = set()
        self.started = []
        self._gates = collections.defaultdict(list)

    def __call__(self, pod):
        name = pod["metadata"].get("labels", {}).get("job-name", pod["metadata"]["name"])
        self.started.append(name)
        for gate in self._gates[name]:
            gate.wait()
        return int(name in self.failing)

    def taken(self):
        """The names of those that have started since the last call."""
        names, self.started = self.started, []
        return names

    @contextlib.contextmanager
    def holding(self, name):
        gate = threading.Event()
        self._gates[name].append(gate)
        try:
            yield gate.set
        finally:
            gate.set()


@contextlib.contextmanager
def hook_runs(user):
    eventually(lambda: user.live("serviceaccount/default"))
    runs = HookRuns()
    with Kubelet(user.lab, user.namespace, runs):
        yield runs


@contextlib.contextmanager
def recording(user):
    """Yields a proxy's URL, and a list that gets each write through it, as `create job/x`."""
    writes = []

    def record(exchange):
        # Helm keeps its own records in protobuf.
        if not exchange.is_write or "protobuf" in exchange.headers.get("Content-Type", ""):
            return
        status, headers, body = exchange.upstream()
        plural, _, name = exchange.path.partition("?")[0].rpartition("/")
        if exchange.command == "POST":
            plural, name = name, json.loads(body).get("metadata", {}).get("name")
        verb = "delete" if exchange.command == "DELETE" else "create" if status == 201 else "update"
        if status < 300 and name:
            writes.append(f"{verb} {plural.rpartition('/')[2].removesuffix('s')}/{name}")
        exchange.answer(status, headers, body)

    with Proxy(user.lab, record) as proxy:
        yield proxy.url, writes


@contextlib.contextmanager
def in_background(user, *arguments):
    with user.start("kubectl-lastapplied", *arguments) as process:
        try:
            yield process
        finally:
            process.kill()


def applying(user, name, objects, *flags):
    return in_background(user, "apply", "-f", user.write(name, *objects), *flags)


def finished(process, code=0):
    out, err = (each.decode() for each in process.communicate(timeout=120))
    assert "Traceback" not in err and "internal error" not in err, err
    assert process.returncode == code, f"exit {process.returncode}\n{out}\n{err}"
    return Run(code, out, err)


def lock_of(user, name="shop"):
    parent = user.live(f"secret/{name}") or {"metadata": {}}
    return json.loads(parent["metadata"].get("annotations", {}).get(LOCK, "null"))


def expire_lock(user):
    """Backdates the last renewal of a killed run, which saves a test the wait."""
    path = f"/api/v1/namespaces/{user.namespace}/secrets/shop"
    entries = user.read(path)["metadata"]["managedFields"]
    entries = [each | {"time": "2020-01-01T00:00:00Z"} for each in entries]
    meddle(user, path, {"metadata": {"managedFields": entries, "labels": {"aged": "yes"}}})
