"""What the tests of whole releases share."""

SET = "--applyset=shop"


def release(user, objects, *flags, **options):
    return user.apply(objects, SET, "--prune", *flags, **options)


def history(user, *flags):
    return user.run("history", SET, "-o=json", *flags).json["items"]


def statuses(user):
    return [each["status"] for each in history(user)]


def slots(user, kind="secrets"):
    """The objects that hold the revisions."""
    path = (
        f"/api/v1/namespaces/{user.namespace}/{kind}?labelSelector=kubectl-lastapplied/history-of"
    )
    return user.read(path)["items"]


def annotated(obj, **annotations):
    """`hook="pre-delete"` stands for Helm's annotation `helm.sh/hook`."""
    names = {f"helm.sh/{key.replace('_', '-')}": text for key, text in annotations.items()}
    return {**obj, "metadata": {**obj["metadata"], "annotations": names}}
