"""Small manifests for tests to vary."""

import secrets


def _object(api_version, kind, name, metadata, **fields):
    metadata = {"name": name, **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name="settings", metadata=None, **data):
    return _object("v1", "ConfigMap", name, metadata, data=data)


def secret(name="login", metadata=None, **string_data):
    return _object("v1", "Secret", name, metadata, stringData=string_data)


def namespace(name, metadata=None):
    return _object("v1", "Namespace", name, metadata)


def service(*ports, name="resolver", metadata=None, **spec):
    spec = {"selector": {"app": name}, "ports": list(ports), **spec}
    return _object("v1", "Service", name, metadata, spec=spec)


def port(number, protocol="TCP"):
    return {"name": f"{protocol.lower()}-{number}", "port": number, "protocol": protocol}


def workload(name="shop", kind="Deployment", metadata=None, container=None, pod=None, **spec):
    main = {"name": "main", "image": "example.invalid/shop:1", **(container or {})}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [main], **(pod or {})},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    return _object("apps/v1", kind, name, metadata, spec=spec)


def claim(name="data"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return _object("v1", "PersistentVolumeClaim", name, None, spec=spec)


def cluster_role(name):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    return _object("rbac.authorization.k8s.io/v1", "ClusterRole", name, None, rules=rules)


def pod_spec(live):
    return live["spec"]["template"]["spec"]


def main_container(live):
    return pod_spec(live)["containers"][0]


class CustomKind:
    """A CRD in a group of its own, since tests share a server."""

    def __init__(self, spec_schema=None, group=None):
        self.group = group or f"g{secrets.token_hex(4)}.example.com"
        self.plural = f"kettles.{self.group}"
        spec_schema = spec_schema or {
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": True,
        }
        schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec_schema}}}
        spec = {
            "group": self.group,
            "scope": "Namespaced",
            "names": {"kind": "Kettle", "plural": "kettles"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        }
        self.definition = _object(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", self.plural, None, spec=spec
        )

    def resource(self, name="office", metadata=None, **spec):
        return _object(f"{self.group}/v1", "Kettle", name, metadata, spec=spec)
