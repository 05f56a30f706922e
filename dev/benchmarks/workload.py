"""The objects: equal numbers of Deployments, Services, ConfigMaps and ServiceAccounts."""

import json

TYPES = "deployments,services,configmaps,serviceaccounts"
_COLLECTIONS = {
    "deployments": "/apis/apps/v1",
    "services": "/api/v1",
    "configmaps": "/api/v1",
    "serviceaccounts": "/api/v1",
}
_APPLICATION = """\
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app-{n}
  labels:
    app: app-{n}
    release: {release}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-{n}
  labels:
    app: app-{n}
    release: {release}
data:
  LOG_LEVEL: info
  UPSTREAM: app-{n}.example.invalid
---
apiVersion: v1
kind: Service
metadata:
  name: app-{n}
  labels:
    app: app-{n}
    release: {release}
spec:
  selector:
    app: app-{n}
  ports:
  - name: http
    port: 80
    targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-{n}
  labels:
    app: app-{n}
    release: {release}
spec:
  replicas: 2
  selector:
    matchLabels:
      app: app-{n}
  template:
    metadata:
      labels:
        app: app-{n}
    spec:
      serviceAccountName: app-{n}
      containers:
      - name: main
        image: example.invalid/app:{release}
        ports:
        - containerPort: 8080
        envFrom:
        - configMapRef:
            name: app-{n}
        resources:
          requests:
            cpu: 100m
            memory: 128Mi
"""


def manifests(bench, count, release):
    """Writes the file, in which every object names the release, and returns its name."""
    applications = (_APPLICATION.format(n=n, release=release) for n in range(count // 4))
    return bench.write(f"{count}-{release}.yaml", "---\n".join(applications))


def live_objects(bench, namespace):
    return [
        item
        for plural, root in _COLLECTIONS.items()
        for item in bench.items(f"{root}/namespaces/{namespace}/{plural}")
    ]


def check_release(bench, namespace, count, release, *, in_annotation=False):
    found = [each["metadata"] for each in live_objects(bench, namespace)]
    if in_annotation:
        key = "kubectl.kubernetes.io/last-applied-configuration"
        found = [json.loads(each["annotations"][key])["metadata"] for each in found]
    assert [each["labels"]["release"] for each in found] == [release] * count
