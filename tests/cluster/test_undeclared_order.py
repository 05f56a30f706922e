"""Order that follows from the objects themselves: webhooks, finalizers and taken ports."""

import base64
import contextlib
import json

from tests.support.hooks import SET, applying, argo, finished, helm, hook_runs, lock_of, pod
from tests.support.objects import CustomKind, config_map, namespace, service
from tests.support.proxy import Proxy
from tests.support.running import plain, running
from tests.support.user import eventually
from tests.support.writes import map_path, meddle

ADMISSION = "admissionregistration.k8s.io/v1"


def kettles(user, kind):
    return f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles"


@contextlib.contextmanager
def operator(user, is_up, image="1"):
    """Yields a custom kind, a release with its webhook and one resource, and flags for applying it.

    The webhook hangs up until `is_up()`. The server may take a moment to start calling it, so the
    answer to its creation is held back until then.
    """
    kind, calls = CustomKind(), []

    def review(exchange):
        calls.append(body := json.loads(exchange.body))
        if not is_up():
            return exchange.drop()
        body["response"] = {"uid": body["request"]["uid"], "allowed": True}
        return exchange.answer(
            200, [("Content-Type", "application/json")], json.dumps(body).encode()
        )

    def is_called():
        with contextlib.suppress(OSError):
            user.lab.request("POST", f"{kettles(user, kind)}?dryRun=All", kind.resource())
        return calls

    def hold_back(exchange):
        if exchange.is_write and "webhookconfigurations" in exchange.path:
            answer = exchange.upstream()
            eventually(is_called)
            exchange.answer(*answer)

    with Proxy(user.lab, review) as webhook, Proxy(user.lab, hold_back) as proxy:
        bundle = base64.b64encode(user.lab.certificate.read_bytes()).decode()
        rule = {"apiGroups": [kind.group], "apiVersions": ["v1"], "resources": ["kettles"]}
        hook = {
            "name": kind.plural,
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "rules": [{**rule, "operations": ["CREATE", "UPDATE"]}],
            "clientConfig": {"url": webhook.url, "caBundle": bundle},
        }
        configuration = plain(
            ADMISSION, "ValidatingWebhookConfiguration", kind.plural, webhooks=[hook]
        )
        release = [kind.definition, running("hook", image), configuration, kind.resource()]
        yield kind, release, ("-s", proxy.url)


def test_a_resource_waits_for_the_webhook_of_its_own_release(user_with_kubelet):
    user = user_with_kubelet

    def is_up():
        return user.live("deployment/hook")["status"].get("availableReplicas")

    with operator(user, is_up, "slow-2") as (kind, release, flags):
        user.apply(release, "--rollback-on-failure", *flags)
    assert user.read(f"{kettles(user, kind)}/office")


def test_a_post_hook_may_be_what_brings_the_webhook_up(user_with_controllers):
    user = user_with_controllers
    with hook_runs(user) as runs, operator(user, lambda: runs.started) as (kind, release, flags):
        run = user.apply(release, *SET, "--timeout=1s", *flags, code=1)
        assert "failed calling webhook" in run.err
        run = user.apply([*release, helm("certify", "post-install")], *SET, "--preflight", *flags)
    assert sum("office" in line for line in run.lines) == 1
    assert user.read(f"{kettles(user, kind)}/office")


def test_a_post_hook_may_wait_for_an_object_that_the_webhook_refused(user_with_controllers):
    user, hook = user_with_controllers, helm("check", "post-install")
    with (
        hook_runs(user) as runs,
        operator(user, lambda: runs.started) as (kind, release, flags),
        runs.holding("check") as finish,
        applying(user, "release.json", [*release, hook], *flags, "-o=report") as run,
    ):
        eventually(lambda: user.read(f"{kettles(user, kind)}/office"))
        finish()
        items = finished(run).json["items"]
    assert [each["stage"] for each in items if each["name"] == "office"] == ["wave 0"]


def test_the_objects_of_a_namespace_that_the_webhook_refused_wait_with_it(user):
    home, name = f"{user.namespace}-new", f"{user.namespace}.example.com"
    refusals = [f'failed calling webhook "{name}": connection refused'] * 2
    hook = {"name": name, "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook["clientConfig"] = {"service": {"namespace": user.namespace, "name": "hook"}}
    configuration = plain(ADMISSION, "ValidatingWebhookConfiguration", name, webhooks=[hook])

    def refuse(exchange):
        if exchange.is_write and exchange.path.startswith("/api/v1/namespaces?") and refusals:
            exchange.refuse(500, reason="InternalError", message=refusals.pop())

    with Proxy(user.lab, refuse) as proxy:
        release = [namespace(home), config_map(metadata={"namespace": home}), configuration]
        user.apply(release, "-s", proxy.url)
    assert not refusals and user.live("cm/settings", "-n", home)


def test_a_resource_waits_for_the_conversion_webhook_of_its_own_release(user_with_kubelet):
    user, kind = user_with_kubelet, CustomKind()

    def convert(exchange):
        if not (user.live("deployment/hook") or {}).get("status", {}).get("availableReplicas"):
            return exchange.drop()
        body = json.loads(exchange.body)
        request = body.pop("request")
        objects = [
            each | {"apiVersion": request["desiredAPIVersion"]} for each in request["objects"]
        ]
        response = {"uid": request["uid"], "result": {"status": "Success"}}
        body["response"] = response | {"convertedObjects": objects}
        headers = [("Content-Type", "application/json")]
        return exchange.answer(200, headers, json.dumps(body).encode())

    with Proxy(user.lab, convert) as webhook:
        spec, bundle = kind.definition["spec"], base64.b64encode(user.lab.certificate.read_bytes())
        spec["versions"] = [spec["versions"][0] | e for e in ({"storage": False}, {"name": "v2"})]
        client = {"url": webhook.url, "caBundle": bundle.decode()}
        settings = {"conversionReviewVersions": ["v1"], "clientConfig": client}
        spec["conversion"] = {"strategy": "Webhook", "webhook": settings}
        try:
            user.apply([kind.definition, kind.resource(), running("hook")])
            assert user.read(f"{kettles(user, kind)}/office")
        finally:
            user.kubectl("delete", "crd", kind.plural)


def test_a_wave_does_not_overtake_an_object_that_the_webhook_refused(user_with_kubelet):
    user = user_with_kubelet
    later = [argo(config_map(), wave=1), helm(config_map("last"), "post-install")]
    with operator(user, lambda: False) as (_, release, flags):
        run = user.apply([*release, *later], "--timeout=3s", *flags, code=1)
    assert "failed calling webhook" in run.err and not user.live("cm/settings")


def test_an_operator_is_pruned_only_once_its_resources_are_gone(user):
    kind = CustomKind()
    path = f"{kettles(user, kind)}/office"
    user.apply(kind.definition)
    user.apply([config_map(), running("operator"), kind.resource()], *SET)
    meddle(user, path, {"metadata": {"finalizers": ["example.com/clean-up"]}})

    for flags in ([], ["--wait"]):
        user.apply(config_map(), *SET, "--timeout=1s", *flags, code=1)
        assert user.read(path)["metadata"]["deletionTimestamp"] and user.live("deployment/operator")
    with applying(user, "rest.json", [config_map()], *SET, "--wait") as run:
        eventually(lambda: lock_of(user))
        meddle(user, path, {"metadata": {"finalizers": None}})
        finished(run)
    assert not user.read(path) and not user.live("deployment/operator")


def test_a_finalizer_that_comes_after_the_plan_holds_the_operator_too(user):
    kind = CustomKind()
    path = f"{kettles(user, kind)}/office"
    user.apply(kind.definition)
    user.apply([config_map(), running("operator"), kind.resource()], *SET)

    def finalize(exchange):
        if exchange.is_write and "/configmaps/" in exchange.path:
            meddle(user, path, {"metadata": {"finalizers": ["example.com/clean-up"]}})

    with Proxy(user.lab, finalize) as proxy:
        user.apply(config_map(v="2"), *SET, "--timeout=1s", "-s", proxy.url, code=1)
    assert user.read(path)["metadata"]["deletionTimestamp"] and user.live("deployment/operator")


def test_a_finalizer_holds_the_operator_of_a_later_wave(user):
    kind = CustomKind()
    resource = argo(kind.resource(metadata={"finalizers": ["example.com/clean-up"]}), wave=-1)
    user.apply(kind.definition)
    user.apply([config_map(), running("operator"), resource], *SET)
    user.apply(config_map(), *SET, "--timeout=1s", code=1)
    assert user.live("deployment/operator")


def test_an_undo_deletes_an_operator_only_once_its_resources_are_gone(user):
    kind = CustomKind()
    resource = kind.resource(metadata={"finalizers": ["example.com/clean-up"]})
    user.apply([kind.definition, config_map(v="1")])
    user.apply([config_map(v="2"), running("operator"), resource], "--undo-file=undo.jsonl")
    assert "may need it" in user.run("undo", "undo.jsonl", "--timeout=1s", code=1).err
    assert user.live("deployment/operator") and user.live("cm/settings")["data"] == {"v": "1"}
    meddle(user, f"{kettles(user, kind)}/office", {"metadata": {"finalizers": None}})
    user.run("undo", "undo.jsonl")
    assert not user.live("deployment/operator")


def test_a_pod_in_its_grace_period_stays_a_member(user):
    user.kubectl("create", "serviceaccount", "default")
    user.apply([config_map(), pod("slow", nodeName="away")], *SET)
    user.apply(config_map(), *SET)
    assert "pod/slow" in user.apply(config_map(), *SET, "--wait", "--timeout=1s", code=1).err


def test_a_member_that_is_still_terminating_is_no_success_under_wait(user):
    held = config_map("held", {"finalizers": ["example.com/clean-up"]})
    user.apply([config_map(), held], *SET)
    user.apply(config_map(), *SET)
    for objects in ([config_map()], [config_map(), held]):
        assert "held" in user.apply(objects, *SET, "--wait", "--timeout=1s", code=1).err
    meddle(user, map_path(user, "held"), {"metadata": {"finalizers": None}})
    user.apply(config_map(), *SET, "--wait")


def test_the_error_names_the_member_that_holds_a_node_port(user):
    user.apply(service({"port": 80}, name="web-external", type="NodePort"), *SET)
    taken = user.live("service/web-external")["spec"]["ports"][0]["nodePort"]
    renamed = service({"port": 80, "nodePort": taken}, name="web-public", type="NodePort")
    assert "service/web-external" in user.apply(renamed, *SET, code=1).err
    assert user.live("service/web-external") and not user.live("service/web-public")
