"""The defaults that the server gives built-in types, where its schema does not state them.

A field that holds its default can be left out: the server fills the same value in again.
tests/cluster/test_export_defaults.py checks the table against a real server.
"""

from collections.abc import Callable
from typing import NamedTuple

from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_map, dig


class Place(NamedTuple):
    """The map that holds a field, for a default that depends on other fields."""

    live: Object
    spelled: Object
    """The same map in the last-applied configuration."""
    path: Path
    root: Object


Rule = Callable[[Place], Json]


def default_of(definition: str, name: str, place: Place) -> Json:
    """The field's default, or MISSING. That of a map of entries is the entries it is given."""
    default = DEFAULTS[definition][name]
    return default(place) if callable(default) else default


def _only_in(kind: str, default: Json) -> Rule:
    """A template of this kind is stored without the default."""

    def rule(at: Place) -> Json:
        if at.root["kind"] != kind:
            return MISSING
        return default(at) if callable(default) else default

    return rule


def _pull_policy(image: Json) -> str:
    name, _, digest = str(image or "").partition("@")
    tag = name.rpartition("/")[2].partition(":")[2]
    return "Always" if tag == "latest" or (name and not tag and not digest) else "IfNotPresent"


def _account_name(at: Place) -> Json:
    return at.live.get("serviceAccount") if "serviceAccount" in at.spelled else MISSING


def _host_port(at: Place) -> Json:
    return at.live.get("containerPort") if dig(at.root, "spec", "hostNetwork") else MISSING


def _requests(at: Place) -> Json:
    return at.live.get("limits", MISSING)


def _one_of_one(at: Place) -> Json:
    """A Job that gives `parallelism` alone has no `completions`, and is a work queue."""
    is_pair = at.live.get("parallelism") == 1 and "parallelism" not in at.spelled
    return 1 if is_pair else MISSING


def _template_labels(at: Place) -> Json:
    """They are taken all or none, so a map with other entries has no defaults in it."""
    labels = dig(at.root, "spec", "template", "metadata", "labels")
    is_given = at.live.get("selector" if at.path == ("spec",) else "labels") != labels
    return MISSING if is_given else labels


def _labels(at: Place) -> Json:
    if at.path != ("metadata",):
        return MISSING
    if at.root["kind"] == "Namespace":
        return {"kubernetes.io/metadata.name": at.live.get("name")}
    return _template_labels(at) if at.root["kind"] == "ReplicationController" else MISSING


def _for_containers(*sources: str) -> Rule:
    def rule(at: Place) -> Json:
        entries = {k: v for name in sources for k, v in as_map(at.live.get(name)).items()}
        return entries if at.live.get("type") == "Container" else MISSING

    return rule


def _scaling_policies(at: Place) -> Json:
    percent = {"type": "Percent", "value": 100, "periodSeconds": 15}
    pods = {"type": "Pods", "value": 4, "periodSeconds": 15}
    return [pods, percent] if at.path[-1] == "scaleUp" else [percent]


_CONTAINER: Object = {
    "imagePullPolicy": lambda at: _pull_policy(at.live.get("image")),
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_MATCHING: Object = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
_WEBHOOK: Object = {**_MATCHING, "failurePolicy": "Fail", "timeoutSeconds": 10}
_FILES: Object = {"defaultMode": 0o644}
_RBD: Object = {"pool": "rbd", "user": "admin", "keyring": "/etc/ceph/keyring"}
_SCALE_IO: Object = {"storageMode": "ThinProvisioned", "fsType": "xfs"}
_DEVICES: Object = {"allocationMode": "ExactCount", "count": 1}
_CPU_80 = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}

DEFAULTS: dict[str, Object] = {
    "ObjectMeta": {"labels": _labels},
    # Pods
    "PodSpec": {
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": _only_in("Pod", True),
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "serviceAccount": lambda at: at.live.get("serviceAccountName"),
        "serviceAccountName": _account_name,
        "terminationGracePeriodSeconds": 30,
    },
    "Container": _CONTAINER,
    "ContainerPort": {"protocol": "TCP", "hostPort": _only_in("Pod", _host_port)},
    "ResourceRequirements": {"requests": _only_in("Pod", _requests)},
    "Probe": {
        "timeoutSeconds": 1,
        "periodSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    },
    "HTTPGetAction": {"path": "/", "scheme": "HTTP"},
    "GRPCAction": {"service": ""},
    "ObjectFieldSelector": {"apiVersion": "v1"},
    "ResourceFieldSelector": {"divisor": "0"},
    "FileKeySelector": {"optional": False},
    # Volumes
    "ConfigMapVolumeSource": _FILES,
    "DownwardAPIVolumeSource": _FILES,
    "ProjectedVolumeSource": _FILES,
    "SecretVolumeSource": _FILES,
    "ServiceAccountTokenProjection": {"expirationSeconds": 3600},
    "HostPathVolumeSource": {"type": ""},
    "ImageVolumeSource": {"pullPolicy": lambda at: _pull_policy(at.live.get("reference"))},
    "ISCSIVolumeSource": {"iscsiInterface": "default"},
    "ISCSIPersistentVolumeSource": {"iscsiInterface": "default"},
    "RBDVolumeSource": _RBD,
    "RBDPersistentVolumeSource": _RBD,
    "ScaleIOVolumeSource": _SCALE_IO,
    "ScaleIOPersistentVolumeSource": _SCALE_IO,
    "AzureDiskVolumeSource": {
        "cachingMode": "ReadWrite",
        "fsType": "ext4",
        "kind": "Shared",
        "readOnly": False,
    },
    "PersistentVolumeClaim": {
        "apiVersion": _only_in("StatefulSet", "v1"),
        "kind": _only_in("StatefulSet", "PersistentVolumeClaim"),
        "status": {"phase": "Pending"},
    },
    "PersistentVolumeClaimSpec": {"volumeMode": "Filesystem"},
    "PersistentVolumeSpec": {"volumeMode": "Filesystem", "persistentVolumeReclaimPolicy": "Retain"},
    "StorageClass": {"reclaimPolicy": "Delete", "volumeBindingMode": "Immediate"},
    "CSIDriverSpec": {
        "attachRequired": True,
        "fsGroupPolicy": "ReadWriteOnceWithFSType",
        "podInfoOnMount": False,
        "requiresRepublish": False,
        "seLinuxMount": False,
        "storageCapacity": False,
        "volumeLifecycleModes": ["Persistent"],
    },
    # Workloads
    "DeploymentSpec": {"replicas": 1, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600},
    "DeploymentStrategy": {"type": "RollingUpdate", "rollingUpdate": {}},
    "RollingUpdateDeployment": {"maxSurge": "25%", "maxUnavailable": "25%"},
    "DaemonSetSpec": {"revisionHistoryLimit": 10},
    "DaemonSetUpdateStrategy": {"type": "RollingUpdate", "rollingUpdate": {}},
    "RollingUpdateDaemonSet": {"maxSurge": 0, "maxUnavailable": 1},
    "StatefulSetSpec": {
        "persistentVolumeClaimRetentionPolicy": {},
        "podManagementPolicy": "OrderedReady",
        "replicas": 1,
        "revisionHistoryLimit": 10,
        "serviceName": "",
    },
    "StatefulSetPersistentVolumeClaimRetentionPolicy": {
        "whenDeleted": "Retain",
        "whenScaled": "Retain",
    },
    "StatefulSetUpdateStrategy": {
        # Only a strategy that names no type is given `rollingUpdate`.
        "type": lambda at: "RollingUpdate" if "rollingUpdate" in at.live else MISSING,
        "rollingUpdate": {},
    },
    "RollingUpdateStatefulSetStrategy": {"partition": 0, "maxUnavailable": 1},
    "ReplicaSetSpec": {"replicas": 1},
    "ReplicationControllerSpec": {"replicas": 1, "selector": _template_labels},
    "JobSpec": {
        "backoffLimit": _only_in(
            "Job", lambda at: 2**31 - 1 if "backoffLimitPerIndex" in at.live else 6
        ),
        "completionMode": _only_in("Job", "NonIndexed"),
        "completions": _only_in("Job", _one_of_one),
        "manualSelector": _only_in("Job", False),
        "parallelism": _only_in("Job", lambda at: 1 if "completions" in at.live else MISSING),
        "podReplacementPolicy": _only_in(
            "Job", lambda at: "Failed" if "podFailurePolicy" in at.live else "TerminatingOrFailed"
        ),
        "suspend": _only_in("Job", False),
    },
    "PodFailurePolicyOnPodConditionsPattern": {"status": "True"},
    "CronJobSpec": {
        "concurrencyPolicy": "Allow",
        "failedJobsHistoryLimit": 1,
        "successfulJobsHistoryLimit": 3,
        "suspend": False,
    },
    "HorizontalPodAutoscalerSpec": {
        "minReplicas": 1,
        "metrics": [{"type": "Resource", "resource": _CPU_80}],
        "targetCPUUtilizationPercentage": 80,
    },
    "HorizontalPodAutoscalerBehavior": {"scaleUp": {}, "scaleDown": {}},
    "HPAScalingRules": {
        "policies": _scaling_policies,
        "selectPolicy": "Max",
        "stabilizationWindowSeconds": lambda at: 0 if at.path[-1] == "scaleUp" else MISSING,
    },
    # Networking
    "ServiceSpec": {
        "allocateLoadBalancerNodePorts": True,
        "clusterIPs": lambda at: [at.live.get("clusterIP")],
        "externalTrafficPolicy": "Cluster",
        "internalTrafficPolicy": "Cluster",
        "sessionAffinity": "None",
        "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}},
        "type": "ClusterIP",
    },
    "ServicePort": {"protocol": "TCP", "targetPort": lambda at: at.live.get("port")},
    "EndpointPort": {"protocol": "TCP", "name": ""},
    "NetworkPolicySpec": {
        "policyTypes": lambda at: ["Ingress", "Egress"] if at.live.get("egress") else ["Ingress"]
    },
    "NetworkPolicyPort": {"protocol": "TCP"},
    "IngressClassParametersReference": {"scope": "Cluster"},
    # Configuration and policy
    "Secret": {"type": "Opaque"},
    "LimitRangeItem": {
        "default": _for_containers("max"),
        "defaultRequest": _for_containers("min", "default"),
    },
    "Subject": {"apiGroup": "rbac.authorization.k8s.io"},
    "PriorityClass": {"preemptionPolicy": "PreemptLowerPriority"},
    "FlowSchemaSpec": {"matchingPrecedence": 1000},
    "LimitedPriorityLevelConfiguration": {"nominalConcurrencyShares": 30, "lendablePercent": 0},
    "ExemptPriorityLevelConfiguration": {"nominalConcurrencyShares": 0, "lendablePercent": 0},
    "QueuingConfiguration": {"queues": 64, "handSize": 8, "queueLengthLimit": 50},
    "ExactDeviceRequest": _DEVICES,
    "DeviceSubRequest": _DEVICES,
    # Extensions
    "ValidatingWebhook": _WEBHOOK,
    "MutatingWebhook": {**_WEBHOOK, "reinvocationPolicy": "Never"},
    "RuleWithOperations": {"scope": "*"},
    "NamedRuleWithOperations": {"scope": "*"},
    "ServiceReference": {"port": 443},
    "ValidatingAdmissionPolicySpec": {"failurePolicy": "Fail"},
    "MatchResources": _MATCHING,
    "CustomResourceDefinitionSpec": {"conversion": {"strategy": "None"}},
    "CustomResourceDefinitionNames": {
        "listKind": lambda at: f"{at.live.get('kind')}List",
        "singular": lambda at: str(at.live.get("kind")).lower(),
    },
}

BROUGHT_ALONG = frozenset(
    """
    allocateLoadBalancerNodePorts externalTrafficPolicy internalTrafficPolicy parallelism
    serviceAccount
    """.split()  # noqa: SIM905
)
"""Defaults that come with a change of another field, so that owning one proves no choice."""
