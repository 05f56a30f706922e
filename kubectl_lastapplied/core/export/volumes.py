"""Exporting PVCs and PersistentVolumes so that each finds its own again, and no other."""

from collections.abc import Container

from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.export.manifest import without_field
from kubectl_lastapplied.core.export.order import InOrder
from kubectl_lastapplied.core.model.ref import PERSISTENT_VOLUME, PVC, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Live, Object, as_map, dig, omit, without_metadata

_BINDING_NOTES = ("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller")
_PROVISIONER = "volume.kubernetes.io/storage-provisioner"
_OLD_PROVISIONER = "volume.beta.kubernetes.io/storage-provisioner"


def with_binding(manifest: Object, live: Live, exported_volumes: Container[str]) -> Object:
    """Returns the manifest with the name of the PVC or PersistentVolume that it is bound to.

    A bound volume loses its PVC's uid, which a new PVC would not have. A released one keeps it,
    or it would give its data to the next PVC of that name. A PVC whose volume was provisioned and
    is not exported names none, so that it is provisioned again.
    """
    kind, spec = Ref.of(live).group_kind, as_map(live.get("spec"))
    if kind == PERSISTENT_VOLUME and "claimRef" in spec:
        is_released = dig(live, "status", "phase") in ("Released", "Failed")
        stale = ["resourceVersion"] if is_released else ["resourceVersion", "uid"]
        binding = {"claimRef": omit(spec["claimRef"], *stale)}
    elif kind == PVC and "volumeName" in spec:
        is_provisioned = annotations_of(live).keys() & {_PROVISIONER, _OLD_PROVISIONER}
        is_named = spec["volumeName"] in exported_volumes or not is_provisioned
        binding = {"volumeName": spec["volumeName"]} if is_named else {}
    else:
        return manifest
    for key in _BINDING_NOTES:
        manifest = without_field(manifest, ("metadata", "annotations", key), UNKNOWN)
    if not annotations_of(manifest):
        manifest = without_metadata(manifest, "annotations")
    return InOrder({**manifest, "spec": {**manifest["spec"], **binding}})
