"""The project file and its patches."""

import json
import random

import jsonschema
import pytest
import yaml

from dev.lab.binaries import ROOT
from kubectl_lastapplied.core.config import project
from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.edit import patches
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.targets.dump_types import DumpTypes
from tests.support.objects import main_container, secret, workload

EXAMPLE = (ROOT / "docs/projects.md").read_text().split("```")[1].removeprefix("yaml\n")
SCHEMA = json.loads((ROOT / "docs/project.schema.json").read_text())
DEPLOYMENT = DumpTypes().schema_of("apps/v1", "Deployment")[0]


def test_the_manuals_example_and_the_schema_agree_with_the_reader():
    jsonschema.validate(yaml.safe_load(EXAMPLE), SCHEMA)
    found = project.Project(Source("p", EXAMPLE))
    assert [each.namespace for each in found.apps("staging")] == ["ingress-nginx", "shop-staging"]
    assert found.apps("prod")[0].chart.values == ["ingress.yaml", "ingress-prod.yaml"]
    app = SCHEMA["properties"]["apps"]["items"]["properties"]
    assert (SCHEMA["properties"].keys(), app.keys()) == (project.TOP.keys(), project.APP.keys())
    assert app["helm"]["properties"].keys() == project.CHART.keys()
    assert list(app["options"]["properties"]) == list(project.OPTIONS)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("patches:", "patchs:", "p:6: unknown key patchs"),
        ("{context: staging}", "{ctx: staging}", "p:4: unknown key ctx"),
        ("{timeout: 10m}", "{token: x}", "p:14: unknown key token"),
        ("{timeout: 10m}", "{allow-commands: true}", "p:14: unknown key allow-commands"),
        ("charts/ingress-nginx", "oci://example.invalid/a", "p:10: a remote chart needs a version"),
        ("  files: [dashboards]\n", "", "p:15: dashboards needs exactly one of"),
        ("[dashboards]", "dashboards", "p:17: files must be a list of strings"),
        ("[prod]", "[test]", "p:18: there is no environment test"),
        ("name: shop", "name: ingress", "p:11: ingress has the same name as ingress"),
        ("name: shop", "name: ../shop", 'p:11: "../shop" must be'),
        ("namespace: monitoring", "namespace: shop-prod\n  applyset: shop", "same set as shop"),
        ("kind: Project", "kind: Other", "p:1: expected one document"),
    ],
)
def test_mistakes_name_their_line(old, new, message):
    with pytest.raises(Failure, match=message):
        project.Project(Source("p", EXAMPLE.replace(old, new)))


def random_workload(chance):
    def some(names):
        return chance.sample(names, chance.randint(0, len(names)))

    container = {"image": chance.choice("ab"), "args": some("xyz")}
    container["env"] = [{"name": e, "value": chance.choice("12")} for e in some("ABC")]
    container["ports"] = [{"containerPort": 53, "protocol": e} for e in some(["TCP", "UDP"])]
    labels = {e: chance.choice("12") for e in some("kl")}
    container = {key: value for key, value in container.items() if value}
    return workload(container=container, metadata={"labels": labels} if labels else None)


def test_a_patch_gives_exactly_the_change():
    chance = random.Random(0)
    for _ in range(300):
        old, new = random_workload(chance), random_workload(chance)
        if patch := patches.patch_between(old, new, DEPLOYMENT):
            assert patches.applied(patch, old, DEPLOYMENT) == (new, [])


def test_a_patch_notices_what_the_source_has_made_of_its_field():
    def version(image, **spec):
        return workload(container={"image": image}, **spec)

    patch = patches.patch_between(version("1"), version("fix"), DEPLOYMENT)
    result, needless = patches.applied(patch, version("1", replicas=2), DEPLOYMENT)
    assert (main_container(result)["image"], result["spec"]["replicas"], needless) == ("fix", 2, [])
    assert patches.applied(patch, version("fix"), DEPLOYMENT)[1]
    with pytest.raises(Failure, match="image has changed in the source"):
        patches.applied(patch, version("2"), DEPLOYMENT)
    assert "dummy" not in str(patches.patch_between(secret(a="dummy"), secret(a="b"), DEPLOYMENT))
