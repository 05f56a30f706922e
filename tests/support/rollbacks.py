"""What the tests of releases, rollbacks and undos share."""

import contextlib
import json
import urllib.error

from tests.support.objects import claim, workload
from tests.support.running import plain, running
from tests.support.writes import meddle

SET = ("--applyset=shop", "--prune")
ROLLBACK = ("--rollback-on-failure", "--timeout=40s")
_SERVERS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_ROOTS = {
    "Deployment": "/apis/apps/v1",
    "StatefulSet": "/apis/apps/v1",
    "Job": "/apis/batch/v1",
    **dict.fromkeys(("ConfigMap", "Secret", "Service", "PersistentVolumeClaim"), "/api/v1"),
}


def path_of(user, kind, name=""):
    root = _ROOTS.get(kind, "/api/v1")
    return f"{root}/namespaces/{user.namespace}/{kind.lower()}s/{name}".rstrip("/")


def listed(user, kind):
    return user.read(path_of(user, kind))["items"]


def snapshot(user):
    """The namespace's objects by kind and name, less what the server and controllers keep."""
    found = {}
    for kind in _ROOTS:
        for obj in listed(user, kind):
            metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS}
            metadata.get("annotations", {}).pop("deployment.kubernetes.io/revision", None)
            # A Job's selector holds its uid.
            text = json.dumps({**obj, "metadata": metadata, "status": None})
            name = metadata["name"]
            is_the_sets = kind == "Secret" and name.partition(".")[0] == "shop"
            if not (is_the_sets or name == "kube-root-ca.crt" or "deletionTimestamp" in metadata):
                found[kind, name] = json.loads(text.replace(obj["metadata"]["uid"], "uid"))
    return found


def pvc_uids(user):
    found = (each["metadata"] for each in listed(user, "PersistentVolumeClaim"))
    return {each["uid"] for each in found if "deletionTimestamp" not in each}


def journals(user):
    return sorted((user.folder / ".local/state/kubectl-lastapplied/journals").glob("*/*.jsonl"))


def unlock(user):
    """Removes the lock that a killed run has left, rather than wait until it expires."""
    if user.live("secret/shop"):
        patch = {"metadata": {"annotations": {"kubectl-lastapplied/lock": None}}}
        meddle(user, path_of(user, "Secret", "shop"), patch)


def image_of(user, name):
    return user.live(name)["spec"]["template"]["spec"]["containers"][0]["image"].split(":")[1]


def reader(config_map, image="1", name="web", kind="Deployment", **spec):
    """A workload whose pods read that ConfigMap."""
    container = {
        "image": f"example.invalid/shop:{image}",
        "envFrom": [{"configMapRef": {"name": config_map}}],
    }
    return workload(name, kind, container=container, **spec)


def database(size="1Gi", image="1", policy=None, **spec):
    """A StatefulSet that takes its PVCs along when it is deleted."""
    template = {"metadata": {"name": "data"}, "spec": claim()["spec"]}
    template["spec"]["resources"]["requests"]["storage"] = size
    spec["persistentVolumeClaimRetentionPolicy"] = policy or {"whenDeleted": "Delete"}
    return running("db", image, "StatefulSet", volumeClaimTemplates=[template], **spec)


def unbound_pvc(user, name="files"):
    """A PVC that waits for its first consumer, and so counts as ready."""
    fields = {"provisioner": "disk.example.invalid", "volumeBindingMode": "WaitForFirstConsumer"}
    with contextlib.suppress(urllib.error.HTTPError):
        storage_class = plain("storage.k8s.io/v1", "StorageClass", "binds-late", **fields)
        user.lab.request("POST", "/apis/storage.k8s.io/v1/storageclasses", storage_class)
    pvc = claim(name)
    pvc["spec"]["storageClassName"] = "binds-late"
    return pvc
