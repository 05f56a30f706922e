"""Which objects and fields an export keeps."""

import json

import pytest

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.export.left_out import has_peoples_changes, reason_to_leave_out
from kubectl_lastapplied.core.export.manifest import as_printed, export_of, with_string_data
from kubectl_lastapplied.core.export.order import ordered
from kubectl_lastapplied.core.export.volumes import with_binding
from kubectl_lastapplied.core.model.paths import parse
from kubectl_lastapplied.targets.dump_types import DumpTypes

TYPES = DumpTypes()
APPLY, CREATE, KUBERNETES = "kubectl-client-side-apply", "kubectl-create", "kube-controller-manager"
VERSIONS = {"Deployment": "apps/v1", "Job": "batch/v1", "Lease": "coordination.k8s.io/v1"}
PVC, PV = "PersistentVolumeClaim", "PersistentVolume"


def manifest(kind, name="web", meta=None, **fields):
    metadata = {"name": name, "namespace": "shop", **(meta or {})}
    return {"apiVersion": VERSIONS.get(kind, "v1"), "kind": kind, "metadata": metadata, **fields}


def fields_v1(paths):
    tree = {}
    for path in paths.split():
        node = tree
        for step in parse(path):
            keys = {k: int(v) if v.isdigit() else v for k, v in getattr(step, "keys", ())}
            node = node.setdefault(f"k:{json.dumps(keys)}" if keys else f"f:{step}", {})
    return tree


def live(kind, owners=None, applied=None, **fields):
    """`owners` maps each manager to its paths. `name!` is server-side."""
    obj = manifest(kind, **fields)
    entries = [
        {"manager": name.rstrip("!"), "operation": "Apply" if "!" in name else "Update"}
        | {"apiVersion": obj["apiVersion"], "fieldsV1": fields_v1(paths)}
        | ({"subresource": "status"} if paths == "status" else {})
        for name, paths in (owners or {}).items()
    ]
    obj["metadata"] |= {"uid": "u", "resourceVersion": "7", "managedFields": entries}
    if applied is not None:
        obj["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(manifest(kind, **applied))}
    return obj


def schema_of(obj):
    return TYPES.schema_of(obj["apiVersion"], obj["kind"])[0]


def exported(obj, **options):
    return export_of(obj, schema_of(obj), **options).manifest


def marked(field, key, value="x"):
    return live("ConfigMap", {CREATE: "data"}, meta={field: {key: value}})


OWNED = {"ownerReferences": [{"kind": "Widget", "name": "w", "uid": "o", "controller": True}]}
CONTROLLER, CLUSTER = "made by a controller", "made by the cluster"
RECORD, FINISHED = "kept as a record by Helm or an ApplySet", "finished, and would run again"


@pytest.mark.parametrize(
    ("obj", "reason"),
    [
        (live("ConfigMap"), None),
        (live("ConfigMap", {"my-script": "data"}), None),
        (live("ConfigMap", {"kustomize-controller!": "data"}), None),
        (live("ConfigMap", {"db-operator": "data", CREATE: "data"}), None),
        (live("ConfigMap", {"db-operator": "data", "kubectl-label": "metadata"}), CONTROLLER),
        (live("ConfigMap", {"manager": "data"}), CONTROLLER),
        (live("ConfigMap", {"my-script": "data"}, meta=OWNED), CONTROLLER),
        (live("ConfigMap", {CREATE: "data", "x": "metadata.ownerReferences"}, meta=OWNED), None),
        (live("Event"), CLUSTER),
        (live("Lease"), CLUSTER),
        (live("ConfigMap", name="kube-root-ca.crt"), CLUSTER),
        (live("ConfigMap", meta={"labels": {"kubernetes.io/bootstrapping": "x"}}), CLUSTER),
        (live("ServiceAccount", name="default"), CLUSTER),
        (live("ServiceAccount", {APPLY: "metadata"}, name="default"), None),
        (live("Secret", name="sh.helm.release.v1.a", meta={"labels": {"owner": "helm"}}), RECORD),
        (marked("labels", "applyset.kubernetes.io/id"), RECORD),
        (marked("labels", "app.kubernetes.io/managed-by", "Helm"), None),
        (live("Pod", status={"phase": "Succeeded"}), FINISHED),
        (live("Pod", status={"phase": "Running"}), None),
        (live("Job", status={"conditions": [{"type": "Failed", "status": "True"}]}), FINISHED),
        (live("ConfigMap", meta={"deletionTimestamp": "2026-01-01T00:00:00Z"}), "being deleted"),
    ],
)
def test_objects_that_are_left_out(obj, reason):
    assert reason_to_leave_out(obj, include_managed=False) == reason
    assert reason_to_leave_out(obj, include_managed=True) == reason


@pytest.mark.parametrize(
    ("field", "key", "reason"),
    [
        ("annotations", "meta.helm.sh/release-name", "managed by Helm"),
        ("annotations", "argocd.argoproj.io/tracking-id", "managed by Argo CD"),
        ("labels", "argocd.argoproj.io/instance", "managed by Argo CD"),
        ("labels", "kustomize.toolkit.fluxcd.io/name", "managed by Flux"),
    ],
)
def test_managed_objects_are_exported_only_on_request(field, key, reason):
    assert reason_to_leave_out(marked(field, key), include_managed=False) == reason
    assert reason_to_leave_out(marked(field, key), include_managed=True) is None


@pytest.mark.parametrize(
    ("obj", "is_changed"),
    [
        (live("ServiceAccount", name="default", secrets=[{"name": "token"}]), False),
        (live("ServiceAccount", name="default", imagePullSecrets=[{"name": "pull"}]), True),
        (live("ConfigMap", {KUBERNETES: "data"}), False),
        (live("ConfigMap", {KUBERNETES: "data", "kubectl-edit": "data.a"}), True),
    ],
)
def test_changes_to_the_clusters_objects(obj, is_changed):
    assert has_peoples_changes(obj) is is_changed


LIMIT = "spec.revisionHistoryLimit"


@pytest.mark.parametrize(
    ("owners", "applied", "value", "is_kept"),
    [
        ({CREATE: f"spec.paused {LIMIT}"}, None, 10, False),
        ({CREATE: LIMIT}, None, 3, True),
        ({"helm": LIMIT}, None, 3, True),
        ({"kubectl!": LIMIT}, None, 10, True),
        ({CREATE: "spec.paused", "kubectl-patch": LIMIT}, None, 10, True),
        ({CREATE: "spec.paused", "db-operator": LIMIT}, None, 3, True),
        ({CREATE: "spec.paused"}, None, 3, False),
        ({APPLY: LIMIT}, {}, 10, False),
        ({APPLY: LIMIT}, {"spec": {"revisionHistoryLimit": 10}}, 10, True),
        ({APPLY: LIMIT}, {"spec": {"revisionHistoryLimit": 10}, "meta": {"uid": "u"}}, 10, False),
        ({"kubectl-edit": LIMIT}, {"spec": {"revisionHistoryLimit": 5}}, 3, True),
    ],
)
def test_a_field_whose_default_is_10(owners, applied, value, is_kept):
    obj = live("Deployment", owners, applied, spec={"paused": True, "revisionHistoryLimit": value})
    assert exported(obj)["spec"].get("revisionHistoryLimit") == (value if is_kept else None)


@pytest.mark.parametrize(
    ("owned", "spec", "wanted"),
    [
        ("spec.selector", {"clusterIP": "10.0.0.9"}, {}),
        ("spec.selector spec.clusterIP", {"clusterIP": "10.0.0.9"}, {"clusterIP": "10.0.0.9"}),
        (None, {"clusterIP": "10.0.0.9", "ipFamilies": ["IPv4"]}, {}),
        (None, {"clusterIP": "None"}, {"clusterIP": "None"}),
    ],
)
def test_a_cluster_ip_stays_if_it_was_chosen(owned, spec, wanted):
    obj = live("Service", owned and {CREATE: owned}, spec={"selector": {"a": "b"}, **spec})
    assert {k: v for k, v in exported(obj)["spec"].items() if k != "selector"} == wanted


@pytest.mark.parametrize(("field", "extra"), [("port", {}), ("nodePort", {"nodePort": 30080})])
def test_a_node_port_stays_if_it_was_chosen(field, extra):
    ports = [{"port": 80, "protocol": "TCP", "targetPort": 80, "nodePort": 30080}]
    owners = {CREATE: f"spec.ports[port=80,protocol=TCP].{field}"}
    obj = live("Service", owners, spec={"ports": ports})
    assert exported(obj)["spec"] == {"ports": [{"port": 80, **extra}]}


@pytest.mark.parametrize(
    ("manager", "key", "is_kept"),
    [
        ("kubectl-label", "team", True),
        ("my-script", "team", True),
        ("helm-controller", "team", True),
        ("db-operator", "team", False),
        ("sidecar-injector", "team", False),
        (KUBERNETES, "team", False),
        (CREATE, "applyset.kubernetes.io/part-of", False),
    ],
)
def test_an_added_label(manager, key, is_kept):
    owners = {APPLY: "data.a", manager: f'metadata.labels["{key}"]'}
    obj = live("ConfigMap", owners, meta={"labels": {key: "x"}}, data={"a": "1"})
    meta = {"labels": {key: "x"}} if is_kept else {}
    assert exported(obj) == manifest("ConfigMap", meta=meta, data={"a": "1"})


def test_status_owners_and_counters_are_left_out():
    meta = {**OWNED, "generation": 4, "annotations": {"deployment.kubernetes.io/revision": "4"}}
    obj = live("Deployment", meta=meta, spec={"replicas": 2}, status={"replicas": 2})
    assert exported(obj) == manifest("Deployment", spec={"replicas": 2})


def test_autoscaled_replicas_stay_even_at_the_default():
    obj = live("Deployment", {CREATE: "spec.paused"}, spec={"paused": True, "replicas": 1})
    assert exported(obj)["spec"] == {"paused": True}
    assert exported(obj, is_autoscaled=True)["spec"] == {"paused": True, "replicas": 1}


@pytest.mark.parametrize(("stored", "wanted"), [("500m", 0.5), ("2", "2")])
def test_the_authors_spelling_stays_while_the_value_does(stored, wanted):
    applied = {"spec": {"hard": {"cpu": 0.5}}}
    obj = live("ResourceQuota", {APPLY: "spec.hard.cpu"}, applied, spec={"hard": {"cpu": stored}})
    assert exported(obj)["spec"] == {"hard": {"cpu": wanted}}


def test_a_pod_loses_its_token_volume():
    token, main = {"name": "kube-api-access-x7k2p"}, {"name": "main", "image": "shop:1"}
    spec = {"containers": [{**main, "volumeMounts": [token]}], "volumes": [token]}
    assert exported(live("Pod", spec=spec))["spec"] == {"containers": [main]}


def test_an_unowned_field_of_an_applied_object_stays_until_it_proves_to_be_admissions():
    data = {"data": {"a": "1"}}
    obj = live("ConfigMap", {APPLY: "data.a"}, data, meta={"labels": {"team": "x"}}, **data)
    export, schema = export_of(obj, schema_of(obj)), schema_of(obj)
    assert export.in_doubt == [("metadata", "labels", "team")]
    assert as_printed(export, obj, schema, [])["metadata"]["labels"] == {"team": "x"}
    assert as_printed(export, obj, schema, export.in_doubt) == manifest("ConfigMap", **data)


@pytest.mark.parametrize(
    ("applied", "wanted"),
    [
        (None, {"data": {"a": "b25l"}}),
        ({"stringData": {"a": {"masked": "value"}}}, {"stringData": {"a": "one"}}),
    ],
)
def test_a_secret_is_printed_as_it_was_applied(applied, wanted):
    obj = live("Secret", {APPLY: "data.a"}, applied, data={"a": "b25l"}, type="Opaque")
    export = export_of(obj, schema_of(obj))
    assert as_printed(export, obj, schema_of(obj), []) == manifest("Secret", **wanted)


@pytest.mark.parametrize(
    ("data", "wanted"),
    [
        ({"a": "b25l", "b": "dHdv"}, {"data": {"b": "dHdv"}, "stringData": {"a": "one"}}),
        ({"a": "/w=="}, {"data": {"a": "/w=="}}),
        ({"b": "dHdv"}, {"data": {"b": "dHdv"}}),
    ],
)
def test_only_text_goes_back_to_string_data(data, wanted):
    assert with_string_data({"data": data}, {"stringData": {"a": "old"}}) == wanted


@pytest.mark.parametrize(("phase", "uid"), [("Bound", {}), ("Released", {"uid": "c"})])
def test_only_a_released_volume_keeps_its_pvcs_uid(phase, uid):
    spec = {"claimRef": {"name": "data", "uid": "c", "resourceVersion": "3"}}
    result = with_binding(manifest(PV, spec={}), live(PV, spec=spec, status={"phase": phase}), [])
    assert result == manifest(PV, spec={"claimRef": {"name": "data", **uid}})


@pytest.mark.parametrize(
    ("key", "volumes", "spec"),
    [
        ("note", [], {"volumeName": "pv-1"}),
        ("volume.kubernetes.io/storage-provisioner", ["pv-1"], {"volumeName": "pv-1"}),
        ("volume.kubernetes.io/storage-provisioner", ["pv-2"], {}),
        ("volume.beta.kubernetes.io/storage-provisioner", [], {}),
    ],
)
def test_a_pvc_names_its_volume_unless_that_is_provisioned_again(key, volumes, spec):
    obj = live(PVC, meta={"annotations": {key: "x"}}, spec={"volumeName": "pv-1"})
    bound = manifest(PVC, meta={"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}, spec={})
    assert with_binding(bound, obj, volumes) == manifest(PVC, spec=spec)


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ("data kind metadata apiVersion", "apiVersion kind metadata data"),
        ("ports args image name", "name image ports args"),
        ("verbs apiGroups resources", "apiGroups resources verbs"),
    ],
)
def test_what_identifies_a_thing_comes_first(keys, wanted):
    assert list(ordered(dict.fromkeys(keys.split()))) == wanted.split()
