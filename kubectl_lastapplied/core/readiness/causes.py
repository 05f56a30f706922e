"""Why an object is not ready, from its new pods and from events."""

from collections import defaultdict
from collections.abc import Iterable

from kubectl_lastapplied.core.model.ref import DEPLOYMENT, JOB, POD, STATEFUL_SET, Ref
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, dig, uid_of
from kubectl_lastapplied.core.readiness.status import condition, explanation, is_behind

_DAEMON_SET = ("apps", "DaemonSet")
POD_OWNERS = {
    *(DEPLOYMENT, STATEFUL_SET, _DAEMON_SET, JOB),
    *(("apps", "ReplicaSet"), ("", "ReplicationController")),
}
_STUCK = "a StatefulSet does not replace a broken pod by itself, so delete that pod"
_STARTING = (None, "ContainerCreating", "PodInitializing")


def _annotation(obj: Object, name: str) -> Json:
    return dig(obj, "metadata", "annotations", name)


def _time_of(event: Object) -> str:
    times = (dig(event, "series", "lastObservedTime"), event.get("lastTimestamp"))
    return str(next(filter(None, times), event.get("eventTime") or ""))[:19]


class Evidence:
    """Pods, ReplicaSets and events, by the object that they belong to."""

    def __init__(self, dependents: Iterable[Object], events: Iterable[Object]) -> None:
        self._owned: dict[str, list[Object]] = defaultdict(list)
        self._events: dict[str, list[Object]] = defaultdict(list)
        for obj in sorted(dependents, key=Ref.of):
            for owner in as_list(dig(obj, "metadata", "ownerReferences")):
                self._owned[owner["uid"]].append(obj)
        for event in sorted(events, key=lambda e: (_time_of(e), e.get("type") == "Warning")):
            self._events[dig(event, "involvedObject", "uid")].append(event)

    def has_event(self, obj: Object, reason: str) -> bool:
        return any(each.get("reason") == reason for each in self._events[uid_of(obj)])

    def cause(self, obj: Object) -> str | None:
        kind = Ref.of(obj).group_kind
        if kind == POD:
            return _fault_of(obj) or self._last_warning(obj) or _unready_container(obj)
        if kind in POD_OWNERS:
            return None if is_behind(obj.get("status"), obj) else self._of_workload(obj)
        # A PVC's troubles, such as FailedBinding, are often told in Normal events.
        events = self._events[uid_of(obj)]
        warnings = [each for each in events if each.get("type") == "Warning"]
        return explanation((warnings or events)[-1]) if events else None

    def _of_workload(self, workload: Object) -> str | None:
        owner = self._owner_of_new_pods(workload)
        pods = [each for each in self._owned[uid_of(owner)] if not condition(each, "Ready", "True")]
        new = [each for each in pods if _is_new(each, workload)]
        old = self._of_pods("old pod", pods)
        return (
            self._of_pods("pod", new)
            or explanation(condition(owner, "ReplicaFailure", "True"))
            or self._last_warning(owner, "FailedCreate")
            or (f"{old}; {_STUCK}" if old and Ref.of(workload).group_kind == STATEFUL_SET else old)
        )

    def _owner_of_new_pods(self, workload: Object) -> Object:
        if Ref.of(workload).group_kind != DEPLOYMENT:
            return workload
        name = "deployment.kubernetes.io/revision"
        revision, sets = _annotation(workload, name), self._owned[uid_of(workload)]
        return next((each for each in sets if _annotation(each, name) == revision), workload)

    def _of_pods(self, noun: str, pods: list[Object]) -> str | None:
        """The most telling cause that any of the pods has."""
        for explain in (_fault_of, self._last_warning, _unready_container):
            for pod in pods:
                if Ref.of(pod).group_kind == POD and (cause := explain(pod)):
                    return f"{noun} {Ref.of(pod).name}: {cause}"
        return None

    def _last_warning(self, obj: Object, reason: str | None = None) -> str | None:
        """A warning that other events have followed is over."""
        last = (self._events[uid_of(obj)] or [{}])[-1]
        is_wanted = last.get("type") == "Warning" and reason in (None, last.get("reason"))
        return explanation(last) if is_wanted else None


def _is_new(pod: Object, workload: Object) -> bool:
    kind, labels = Ref.of(workload).group_kind, as_map(dig(pod, "metadata", "labels"))
    if kind == STATEFUL_SET:
        revision = dig(workload, "status", "updateRevision")
        return bool(labels.get("controller-revision-hash") == revision)
    if kind == _DAEMON_SET:
        generation = _annotation(workload, "deprecated.daemonset.template.generation")
        return bool(labels.get("pod-template-generation") == generation)
    return True


def _containers(pod: Object) -> list[Object]:
    names = ("initContainerStatuses", "containerStatuses")
    return [each for name in names for each in as_list(dig(pod, "status", name))]


def is_pod_of(pod: Object, owner: Object) -> bool:
    """Goes by the pod alone, so a Deployment's and a Tekton pipeline's are told by name."""
    ref = Ref.of(owner)
    return any(
        each["uid"] == uid_of(owner)
        or (ref.group_kind == DEPLOYMENT and each["name"].rpartition("-")[0] == ref.name)
        for each in as_list(dig(pod, "metadata", "ownerReferences"))
    ) or dig(pod, "metadata", "labels", "tekton.dev/pipelineRunUID") == uid_of(owner)


def started_containers(pod: Object) -> list[Object]:
    """Finds the containers that have a log, if only that of a run which has crashed."""
    found = _containers(pod)
    return [e for e in found if not dig(e, "state", "waiting") or dig(e, "lastState", "terminated")]


def failing_containers(pod: Object) -> list[Object]:
    """Finds the containers that have a log, and keep the pod from being ready."""
    return [
        each
        for each in started_containers(pod)
        if not each.get("ready") and dig(each, "state", "terminated", "exitCode") != 0
    ]


def _fault_of(pod: Object) -> str | None:
    if unscheduled := condition(pod, "PodScheduled", "False"):
        return explanation(unscheduled)
    if dig(pod, "status", "reason"):
        return explanation(pod["status"])
    return next(filter(None, map(_container_fault, _containers(pod))), None)


def _container_fault(container: Object) -> str | None:
    """A termination message is left out: it can be the container's log, with its secrets."""
    if container.get("ready"):
        return None
    held = as_map(dig(container, "state", "waiting"))
    if held.get("reason") not in (*_STARTING, "CrashLoopBackOff"):
        return explanation(held)
    ended = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
    is_looping = held.get("reason") == "CrashLoopBackOff"
    if not (ended and (ended.get("exitCode") or is_looping)):
        return explanation(held) if is_looping else None
    how = "" if ended.get("reason") in (None, "Error", "Completed") else f" ({ended['reason']})"
    exit_ = f"container {container['name']} exited with code {ended.get('exitCode')}{how}"
    return f"CrashLoopBackOff: {exit_}" if is_looping else exit_


def _unready_container(pod: Object) -> str | None:
    running = (c for c in _containers(pod) if dig(c, "state", "running") and not c.get("ready"))
    return next((f"container {each['name']} runs, but is not ready" for each in running), None)
