"""Random hand changes to a real application go into overlays, or are refused with a reason."""

import random

import yaml

from tests.support.by_hand import drift, patch
from tests.support.exporting import contents
from tests.support.objects import main_container, pod_spec

POD = "/spec/template/spec"
MAIN = f"{POD}/containers/0"
REGISTRY = "example.invalid/shop"
TUNING = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  template:
    spec:
      containers:
        - name: server
          env:
            - {name: LOG_LEVEL, value: warn}  # quiet
          resources:
            limits:
              memory: 1Gi
"""


def write_overlay(user, corpus, style):
    """Returns the overlay's folder."""
    text = (corpus / "online-boutique/kubernetes-manifests.yaml").read_text()
    objects = [each for each in yaml.safe_load_all(text) if each]
    deployments = [each for each in objects if each["kind"] == "Deployment"]
    user.write("base/shop.yaml", text)
    user.write("base/kustomization.yaml", "resources: [shop.yaml]\n")
    overlay = {"resources": ["../base"], "namespace": user.namespace}
    if style == "resources":
        user.write("prod/shop.yaml", text)
        overlay["resources"] = ["shop.yaml"]
    if style == "full":
        names = [each["metadata"]["name"] for each in deployments]
        tuned = [name for name in names if name.endswith("service")]
        images = [main_container(each)["image"].partition(":")[0] for each in deployments]
        for name in tuned[:3]:
            user.write(f"prod/{name}.yaml", TUNING.replace("NAME", name))
        overlay |= {
            "namePrefix": "prod-",
            "nameSuffix": "-eu",
            "labels": [{"pairs": {"stage": "prod"}}],
            "replicas": [{"name": name, "count": 2} for name in names[::2]],
            "images": [
                {"name": image, "newName": f"{REGISTRY}/{name}", "newTag": "1.0"}
                for name, image in list(zip(names, images, strict=True))[:8]
            ],
            "patchesStrategicMerge": [f"{tuned[0]}.yaml"],
            "patches": [
                *({"path": f"{name}.yaml"} for name in tuned[1:3]),
                {"patch": TUNING.replace("NAME", tuned[3])},
            ],
        }
    return user.write("prod/kustomization.yaml", yaml.safe_dump(overlay)).parent


def hand_changes(live, dice):
    """What somebody might do to the object, as operations of a JSON Patch by name."""

    def add(path, value):
        return {"op": "add", "path": path, "value": value}

    def remove(path):
        return {"op": "remove", "path": path}

    number = dice.randrange(2000, 9000)
    text = dice.choice([f"v{number}", str(number), "true", "on", "1.10", "a: b", "two\nlines", "é"])
    found = {"add a label": add(f"/metadata/labels/l{number}", dice.choice(["yes", "7", "x"]))}
    label = dice.choice(sorted(live["metadata"]["labels"]))
    found[f"change the label {label if label == 'stage' else ''}".strip()] = add(
        f"/metadata/labels/{label}", f"v{number}"
    )
    found["annotate"] = add(f"/metadata/annotations/a{number}", text)
    if live["kind"] == "Service":
        ports = live["spec"]["ports"]
        new = {"name": f"p{number}", "port": number, "targetPort": number}
        found["add a port"] = add(f"/spec/ports/{dice.randint(0, len(ports))}", new)
        found["change a port"] = add("/spec/ports/0/port", number)
        found["change a target port"] = add("/spec/ports/0/targetPort", number)
        return found
    main, containers = main_container(live), pod_spec(live)["containers"]
    env, repository = main.get("env", []), main["image"].partition("@")[0].partition(":")[0]
    variable, sidecar = {"name": f"V{number}", "value": text}, {"name": f"s{number}", "image": "s"}
    found |= {
        "scale": add("/spec/replicas", number),
        "set a tag": add(f"{MAIN}/image", f"{repository}:{number}"),
        "set a digest": add(f"{MAIN}/image", f"{REGISTRY}/fix@sha256:{number:064}"),
        "set arguments": add(f"{MAIN}/args", ["--level", text]),
        "set a limit": add(f"{MAIN}/resources/limits", {"memory": f"{number}Mi"}),
        "add a sidecar": add(f"{POD}/containers/{dice.randint(0, len(containers))}", sidecar),
        "tolerate": add(f"{POD}/tolerations", [{"key": f"k{number}", "operator": "Exists"}]),
        "add a variable": add(f"{MAIN}/env/{dice.randint(0, len(env))}", variable)
        if env
        else add(f"{MAIN}/env", [variable]),
    }
    if main.get("ports"):
        found["add a container port"] = add(f"{MAIN}/ports/-", {"containerPort": number})
    for field in ("livenessProbe", "securityContext"):
        if field in main:
            found[f"remove {field}"] = remove(f"{MAIN}/{field}")
    if env:
        some = f"{MAIN}/env/{dice.randrange(len(env))}"
        found["change a variable"] = add(f"{some}/value", text)
        found["remove a variable"] = remove(some)
    if env[1:]:
        last = f"{MAIN}/env/{len(env) - 1}"
        found["move a variable"] = {"op": "move", "from": last, "path": f"{MAIN}/env/0"}
    return found


def change_and_accept(user, overlay, dice, count):
    """Changes that many objects. Returns each change's name, with the error if it was refused."""
    objects = user.live("deployments,services")["items"]
    made = {}
    for live in dice.sample(objects, count):
        name, operation = dice.choice(sorted(hand_changes(live, dice).items()))
        made[live["kind"], live["metadata"]["name"]] = name
        patch(user, f"{live['kind']}/{live['metadata']['name']}", [operation])
    before = contents(user, "deployments,services")

    report = user.run("accept", "-k", overlay, "--write-back", "-o=report", code=None).json

    assert contents(user, "deployments,services") == before
    items = {(each["kind"], each["name"]): each for each in report["items"]}
    errors = {key: each["error"]["message"] for key, each in items.items() if "error" in each}
    for kind, name in errors:
        user.run("revert", f"{kind}/{name}", "--remove-added")
    before = contents(user, "deployments,services")
    assert drift(user, "-k", overlay, code=0) == {}
    applied = user.kubectl("apply", "-k", overlay).lines
    assert [line for line in applied if not line.endswith(" unchanged")] == []
    assert contents(user, "deployments,services") == before
    return [(name, items[key]["result"], errors.get(key)) for key, name in made.items()]


def test_random_hand_changes_are_written_and_kubectl_has_nothing_to_do(user, corpus):
    overlay = write_overlay(user, corpus, "full")
    user.run("apply", "-k", overlay)
    base = (user.folder / "base/shop.yaml").read_bytes()

    results = change_and_accept(user, overlay, random.Random(1), 5)

    for name, result, error in results:
        assert result == ("failed" if name == "change the label stage" else "configured"), error
    assert (user.folder / "base/shop.yaml").read_bytes() == base
