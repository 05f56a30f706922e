"""Following the pods, events and storage classes that explain an object's status."""

from collections.abc import Iterable

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.watch import Feed, Place, Watcher
from kubectl_lastapplied.core.model.ref import DEPLOYMENT, Ref
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.readiness.causes import POD_OWNERS, Evidence

_PODS = Resource("v1", "Pod", "pods", True)
_EVENTS = Resource("v1", "Event", "events", True)
_REPLICA_SETS = Resource("apps/v1", "ReplicaSet", "replicasets", True)
_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)


class EvidenceFeeds:
    """Each type is followed only once it is needed, and what may not be read is done without."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._feeds: dict[Place, Feed] = {}

    def look_into(self, ref: Ref) -> None:
        # Events about an object without a namespace are kept in `default`.
        self._feed(_EVENTS, ref.namespace or "default")
        if ref.group_kind in POD_OWNERS:
            self._feed(_PODS, ref.namespace)
        if ref.group_kind == DEPLOYMENT:
            self._feed(_REPLICA_SETS, ref.namespace)

    def evidence(self) -> Evidence:
        return Evidence(self._all(_PODS, _REPLICA_SETS), self._all(_EVENTS))

    def binds_late(self, storage_class: str) -> bool:
        classes = self._feed(_CLASSES, "").objects
        return bool(dig(classes, storage_class, "volumeBindingMode") == "WaitForFirstConsumer")

    def _feed(self, resource: Resource, namespace: str) -> Feed:
        place = Place(resource, namespace)
        if place not in self._feeds:
            self._feeds[place] = self._watcher.follow(place)
        return self._feeds[place]

    def _all(self, *resources: Resource) -> Iterable[Live]:
        for place, feed in self._feeds.items():
            if place.resource in resources:
                yield from (feed.objects or {}).copy().values()
