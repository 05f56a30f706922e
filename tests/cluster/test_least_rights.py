"""Each row of the RBAC table in docs/reference.md is enough, and has no verb to spare."""

import json

import pytest

from tests.support.objects import config_map
from tests.support.pages import table
from tests.support.user import LAST_APPLIED, eventually

ROWS = [(row[0].strip("`"), row[1].split(", ")) for row in table("reference.md", "The least RBAC")]


def grant(user, person, verbs):
    """Through the API itself, since this file makes dozens of roles."""
    group = "rbac.authorization.k8s.io"
    base = f"/apis/{group}/v1/namespaces/{user.namespace}"
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}] if verbs else []
    user.lab.request("POST", f"{base}/roles", {"metadata": {"name": person}, "rules": rules})
    binding = {
        "metadata": {"name": person},
        "roleRef": {"apiGroup": group, "kind": "Role", "name": person},
        "subjects": [{"kind": "User", "name": person}],
    }
    user.lab.request("POST", f"{base}/rolebindings", binding)
    for verb in verbs[:1]:
        wish = {"namespace": user.namespace, "resource": "configmaps", "verb": verb}
        review = {"spec": {"user": person, "resourceAttributes": wish}}
        eventually(lambda review=review: is_allowed(user.lab, review))


def is_allowed(lab, review):
    answer = lab.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return json.loads(answer)["status"]["allowed"]


def plant(user, config, recorded):
    metadata = {**config["metadata"], "annotations": {LAST_APPLIED: json.dumps(recorded)}}
    path = f"/api/v1/namespaces/{user.namespace}/configmaps"
    user.lab.request("POST", path, {**config, "metadata": metadata})


def attempt(user, command, person, verbs):
    """Runs the command on objects of this person's own, which give it all its work to do."""
    grant(user, person, verbs)
    labels = {"labels": {"owner": person}, "namespace": user.namespace}
    old = {**config_map(person, labels, size="1"), "immutable": "--force" in command}
    recorded = {**old, "metadata": {**old["metadata"], "uid": "1"}} if "--fix" in command else old
    if command.startswith(("accept", "revert")):
        recorded = {**old, "data": {"size": "0"}}
    plant(user, old, recorded)
    wanted = [{**old, "data": {"size": "2"}}]
    if command.startswith(("apply", "plan", "undo")) and "--force" not in command:
        wanted.append(config_map(f"{person}-new", labels))
    parent, stale = f"configmap/{person}-set", config_map(f"{person}-stale", labels)
    if "PARENT" in command or "UNDO_FILE" in command:
        user.apply(stale, "--applyset", parent, "--prune")
    elif "--prune" in command:
        plant(user, stale, stale)
    if command.startswith("rollback"):
        user.apply([old, stale], "--applyset", parent, "--prune")
        user.apply([*wanted, config_map(f"{person}-new")], "--applyset", parent, "--prune")
    if "UNDO_FILE" in command:
        user.apply(wanted, "--applyset", parent, "--prune", "--undo-file", person)
    words = {
        "TYPE": "configmaps",
        "TYPE/NAME": f"configmap/{person}",
        "FILE": user.file(wanted),
        "PARENT": parent,
        "UNDO_FILE": person,
        "PATH": "data.size",
        "LABELS": f"owner={person}",
        "KIND": "core/v1/ConfigMap",
    }
    editor = user.script("editor", 'sed \'s/"1"/"2"/\' "$1" > edited && cat edited > "$1"')
    arguments = [words.get(word, word) for word in command.split()]
    return user.run(*arguments, f"--as={person}", code=None, env={"KUBE_EDITOR": editor})


@pytest.mark.parametrize(("command", "verbs"), ROWS, ids=[command for command, _ in ROWS])
def test_the_verbs_are_enough_and_all_needed(user, command, verbs):
    run = attempt(user, command, "entitled", verbs)
    differs = command.startswith(("diff", "plan")) and "-f" in command
    assert (run.code, run.err.count("error:")) == (int(differs), 0)

    for verb in verbs:
        run = attempt(user, command, f"no-{verb}", [each for each in verbs if each != verb])
        assert run.code == (2 if command.startswith(("diff", "plan", "audit", "status")) else 1), (
            verb
        )
        assert "forbidden" in (run.out + run.err).lower(), verb
