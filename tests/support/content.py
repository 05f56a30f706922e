"""What a namespace holds, in a form that is equal after a run and its undo."""

import json

_SERVERS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
_KINDS = "deployments,jobs,services,configmaps,secrets"


def content_of(user, kinds=_KINDS, *, with_owners=False):
    """By kind and name. What controllers keep on an object is left out, and so are revisions."""
    found = {}
    listing = user.kubectl("get", kinds, "-o=json", "--show-managed-fields").out
    for obj in json.loads(listing)["items"]:
        metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS}
        metadata.get("annotations", {}).pop("deployment.kubernetes.io/revision", None)
        if with_owners:
            metadata["owners"] = {
                (each["manager"], each["operation"]): each["fieldsV1"]
                for each in obj["metadata"].get("managedFields", [])
                if each["manager"] != "kubectl-lastapplied-lock"
            }
        metadata.get("annotations", {}).pop("kubectl-lastapplied/history", None)
        if "kubectl-lastapplied/history-of" in metadata.get("labels", {}):
            continue
        text = {**obj, "metadata": metadata, "status": None}
        # A Job's selector holds its uid.
        if obj["kind"] == "Job":
            text = json.loads(
                json.dumps({**text, "metadata": {**metadata, "owners": None}}).replace(
                    obj["metadata"]["uid"], "uid"
                )
            )
        if metadata["name"] != "kube-root-ca.crt":
            found[f"{obj['kind']}/{metadata['name']}"] = text
    return found
