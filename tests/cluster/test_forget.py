"""forget drops a field from the annotation, and its live value stays."""

import pytest

from tests.support.editors import Editor, sed, stored_comments
from tests.support.objects import (
    CustomKind,
    config_map,
    main_container,
    port,
    secret,
    service,
    workload,
)

FORGOTTEN = [
    "--field=spec.minReadySeconds",
    "--field=spec.replicas",
    '--field=metadata.labels["example.com/tier"]',
    "--field=spec.template.spec.containers[name=main].env[name=B]",
]
ENV = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
BEFORE = workload(
    metadata={"labels": {"example.com/tier": "web"}},
    container={"env": ENV},
    replicas=3,
    minReadySeconds=7,
    revisionHistoryLimit=4,
)
AFTER = workload(container={"env": ENV[:1]})
TOOLS = {"ours": "kubectl-lastapplied", "kubectl": "kubectl"}


def assert_only_the_dropped_field_went(user):
    live = user.live("deploy/shop")
    assert (live["spec"]["replicas"], live["spec"]["minReadySeconds"]) == (3, 7)
    assert live["metadata"]["labels"] == {"example.com/tier": "web"}
    assert main_container(live)["env"] == ENV
    assert live["spec"]["revisionHistoryLimit"] == 10


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
@pytest.mark.parametrize("last", TOOLS)
@pytest.mark.parametrize("first", TOOLS)
def test_the_live_value_outlasts_the_next_apply(user, first, last, flags):
    user.shell(TOOLS[first], "apply", "-f", user.file(BEFORE))
    assert user.run("forget", "deploy/shop", *FORGOTTEN).out == "deployment.apps/shop configured\n"
    user.shell(TOOLS[last], "apply", "-f", user.file(AFTER), *flags)
    assert_only_the_dropped_field_went(user)


def test_an_object_that_is_already_applied_server_side(user):
    user.kubectl("apply", "-f", user.file(BEFORE))
    user.kubectl("apply", "--server-side", "-f", user.file(BEFORE))
    user.run("forget", "deploy/shop", *FORGOTTEN)
    user.kubectl("apply", "--server-side", "-f", user.file(AFTER))
    assert_only_the_dropped_field_went(user)


def test_a_secrets_key_stays_and_is_not_printed(user):
    user.apply(secret(name="login", user="me", password="hunter2"))
    run = user.run("forget", "secret/login", "--field=stringData.password", "-o", "report")
    assert run.json["changed"] and "hunter2" not in run.out + run.err
    user.apply(secret(name="login", user="me"), "--server-side")
    assert user.live("secret/login")["data"].keys() == {"user", "password"}


def test_a_field_deleted_in_the_editor_is_forgotten_too(user):
    user.kubectl("apply", "-f", user.file(BEFORE))
    deleting = sed("/replicas:/d", "/minReady/d", "/^  labels:/,+1d", "/name: B/,+1d")
    Editor(user, deleting).edit("deploy/shop")
    user.kubectl("apply", "--server-side", "-f", user.file(AFTER))
    assert_only_the_dropped_field_went(user)


def test_write_back_hands_replicas_over_in_one_step(user):
    text = (
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop}\nspec:\n"
        "  replicas: 3 # by hand\n  selector: {matchLabels: &app {app: shop}} # fixed\n"
        "  template:\n    metadata: {labels: *app}\n"
        "    spec: {containers: [{name: main, image: example.invalid/shop}]}\n"
    )
    user.apply(text, "--keep-comments")
    command = ("forget", "-f", "input.yaml", "--field", "spec.replicas", "--write-back")
    [item] = user.run(*command, "-o", "report").json["items"]
    assert [(each["path"], each["before"]) for each in item["changes"]] == [("spec.replicas", 3)]
    assert (user.folder / "input.yaml").read_text() == text.replace("  replicas: 3 # by hand\n", "")
    assert stored_comments(user, "deploy/shop").keys() == {"spec.selector"}
    assert "unchanged" in user.kubectl("apply", "-f", "input.yaml").out
    live = user.live("deploy/shop")
    assert live["spec"]["replicas"] == 3
    assert "unchanged" in user.run(*command, "--fail-when-unchanged", code=2).out
    assert user.live("deploy/shop") == live


def test_a_path_that_the_kind_lacks_is_an_error_with_the_nearest_match(user):
    user.kubectl("apply", "-f", user.file(BEFORE))
    version = user.version("deploy/shop")
    run = user.run("forget", "deploy/shop", "--field=spec.paused", "--field=spec.replcas", code=1)
    assert "no field spec.replcas; did you mean spec.replicas?" in run.err
    assert "unchanged" in user.run("forget", "deploy/shop", "--field=spec.paused").out
    assert user.version("deploy/shop") == version


def test_one_protocol_of_a_port_is_named_by_both_keys(user):
    user.apply(service(port(53), port(53, "UDP")))
    user.run("forget", "svc/resolver", "--field=spec.ports[port=53,protocol=UDP]")
    assert "unchanged" in user.apply(service(port(53))).out
    assert len(user.live("svc/resolver")["spec"]["ports"]) == 2


def test_many_objects_and_custom_resources(user):
    kind = CustomKind()
    labelled = {"labels": {"team": "a", "old": "x"}}
    user.apply([kind.definition, kind.resource(metadata=labelled), config_map(metadata=labelled)])
    user.kubectl("create", "configmap", "handmade")
    run = user.run("forget", f"cm,{kind.plural}", "--all", "--field=metadata.labels.old")
    assert [line.split()[1] for line in run.lines] == ["unchanged", "configured", "configured"]
    assert user.last_applied(f"{kind.plural}/office")["metadata"]["labels"] == {"team": "a"}
    assert user.live(f"{kind.plural}/office")["metadata"]["labels"] == labelled["labels"]


@pytest.mark.parametrize(
    ("flags", "field"), [((), "data.pin"), (("--server-side",), "stringData.pin")]
)
def test_a_secrets_key_is_forgotten_under_either_of_its_names(user, flags, field):
    user.apply(secret(word="dummy", pin="1234"))
    user.apply(secret(word="dummy", pin="1234"), *flags)
    user.run("forget", "secret/login", "--field", field, "--detailed-exitcode", code=2)
    user.apply(secret(word="dummy"), *flags)
    assert set(user.live("secret/login")["data"]) == {"word", "pin"}


def test_an_emptied_block_goes_too_unless_being_there_means_something(user):
    limits = {"resources": {"limits": {"cpu": "1"}}}
    sized = {"volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Gi"}}]}
    user.apply(workload(container=limits, pod=sized))
    pod = "--field=spec.template.spec"
    fields = [f"{pod}.containers[0].resources.limits.cpu", f"{pod}.volumes[0].emptyDir.sizeLimit"]
    user.run("forget", "deploy/shop", *fields)
    rest = workload(pod={"volumes": [{"name": "scratch", "emptyDir": {}}]})
    user.apply(rest, "--fail-when-unchanged", code=2)
    assert main_container(user.live("deploy/shop"))["resources"] == limits["resources"]
