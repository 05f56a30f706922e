"""deploy/ on the real Job controller. No image is built: the stand-in runs each pod's command."""

import json
import re
import shutil

import pytest

from dev.lab.binaries import ROOT
from dev.lab.kubelet import Kubelet
from tests.support.by_hand import create, with_annotation
from tests.support.objects import config_map, secret, workload
from tests.support.user import eventually

NAME = "lastapplied-audit"
ACCOUNT = f"--as=system:serviceaccount:{NAME}:{NAME}"


def run_pod(user, pod):
    """Runs the container's command as a kubelet would, with only the pod's own token."""
    metadata, [container] = pod["metadata"], pod["spec"]["containers"]
    variables = {}
    for each in container["env"]:
        if "valueFrom" in each:
            path = each["valueFrom"]["fieldRef"]["fieldPath"]
            section, key = re.fullmatch(r"metadata\.(\w+)\['(.*)'\]", path).groups()
        variables[each["name"]] = each["value"] if "value" in each else metadata[section][key]
    words = [*container["command"], *container["args"]]
    words = [re.sub(r"\$\((\w+)\)", lambda match: variables[match[1]], each) for each in words]
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={metadata['name']}", "-n", NAME)
    token = user.kubectl("create", "token", pod["spec"]["serviceAccountName"], *bound).out.strip()
    config = user.lab.config(NAME) | {"users": [{"name": "admin", "user": {"token": token}}]}
    return user.shell(*words, env={"KUBECONFIG": user.write(metadata["name"], config)}, code=None)


def nightly(user, job):
    """Starts the CronJob's Job, and returns its pods' logs once it is complete."""
    logs = []

    def run(pod):
        ended = run_pod(user, pod)
        logs.append(ended.out + ended.err)
        return ended.code

    def ending():
        conditions = user.live(f"job/{job}", "-n", NAME)["status"].get("conditions", [])
        return {each["type"] for each in conditions} & {"Complete", "Failed"}

    with Kubelet(user.lab, NAME, run):
        user.kubectl("create", "job", job, f"--from=cronjob/{NAME}", "-n", NAME)
        assert eventually(ending, 180) == {"Complete"}, [log[-800:] for log in logs]
    assert user.live(f"job/{job}", "-n", NAME)["status"]["completedIndexes"] == f"0-{len(logs) - 1}"
    return logs


@pytest.mark.xdist_group("the-cronjob")
@pytest.mark.parametrize("all_types", [False, True])
def test_the_cronjob_audits_the_cluster_in_shards(user_with_controllers, all_types):
    user = user_with_controllers
    create(user, with_annotation(config_map("broken"), "{"))
    user.kubectl("apply", "-f", user.file([workload(), secret(word="dummy-word")]))
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    folder = shutil.copytree(ROOT / "deploy", user.folder / "deploy")
    if all_types:
        for name, old, new in [
            ("kustomization.yaml", "# components:\n# - all", "components:\n- all"),
            ("cronjob.yaml", "completions: 4", "completions: 3"),
        ]:
            (folder / name).write_text((folder / name).read_text().replace(old, new))
    # The namespace warns of a template that is not restricted, and refuses such a pod.
    assert user.kubectl("apply", "-k", folder).err == ""
    user.kubectl("patch", "cronjob", NAME, "-n", NAME, "-p", '{"spec": {"suspend": true}}')

    def may(*question):
        return user.kubectl("auth", "can-i", *question, "-A", ACCOUNT, code=None).code == 0

    eventually(lambda: may("list", "pods") and may("list", "secrets") == all_types)
    assert not may("patch", "configmaps") and not may("get", "nodes", "--subresource=proxy")

    logs = nightly(user, user.namespace)
    assert len(logs) == (3 if all_types else 4) and "dummy" not in "".join(logs)
    report = json.loads(
        user.run("audit", "--combine=-", "-o=json", stdin="".join(logs), code=1).out
    )
    ours = [each["check"] for each in report["findings"] if each.get("namespace") == user.namespace]
    assert ours == ["corrupt", *["secret-data"] * all_types, "drift"]
    assert "shard" in user.run("audit", "--combine=-", stdin="".join(logs[1:]), code=2).err


def test_the_containerfile_copies_what_exists_and_runs_as_the_pod_does():
    text = (ROOT / "deploy/Containerfile").read_text()
    copied = [
        word for line in re.findall(r"^COPY ([^-].*)", text, re.M) for word in line.split()[:-1]
    ]
    assert len(copied) == 4 and all((ROOT / each).exists() for each in copied)
    user = re.search(r"^USER (\d+)", text, re.M)[1]
    assert f"runAsUser: {user}\n" in (ROOT / "deploy/cronjob.yaml").read_text()
