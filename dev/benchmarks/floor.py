"""The least that a run could take: our start-up, and its requests with no work between them.

python floor.py URL CERTIFICATE TOKEN NAMESPACE [RELEASE]
"""

import http.client
import importlib
import json
import os
import ssl
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

url, certificate, token, namespace, *release = sys.argv[1:]
for module in ("cli.app", "cli.verbs.apply", "commands.apply"):
    importlib.import_module(f"kubectl_lastapplied.{module}")
tls = ssl.create_default_context(cafile=certificate)
local = threading.local()


def send(method, path, body=None):
    if not hasattr(local, "connection"):
        local.connection = http.client.HTTPSConnection(url.removeprefix("https://"), context=tls)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json-patch+json"}
    local.connection.request(method, path, body, headers | {"Accept-Encoding": "gzip"})
    answer = local.connection.getresponse()
    assert answer.status == 200 and answer.read(), path


collections = [f"/apis/apps/v1/namespaces/{namespace}/deployments"] + [
    f"/api/v1/namespaces/{namespace}/{plural}"
    for plural in ("services", "configmaps", "serviceaccounts")
]
with ThreadPoolExecutor(8) as pool:
    list(pool.map(lambda path: send("GET", path), collections))
    if release:
        patch = json.dumps([{"op": "add", "path": "/metadata/labels/release", "value": release[0]}])
        paths = [f"{path}/app-{n}?fieldManager=floor" for path in collections for n in range(250)]
        list(pool.map(lambda path: send("PATCH", path, patch), paths))
os._exit(0)
