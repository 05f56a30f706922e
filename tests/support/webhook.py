"""An admission webhook on loopback, which the lab's server calls for one user's ConfigMaps."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.objects import config_map
from tests.support.user import eventually

_CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_PROBE = "webhook-probe"


class _Review(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request, verdict = review["request"], {}
        if request["name"] == _PROBE:
            self.server.is_called.set()
        else:
            self.server.calls.append(request)
            verdict = self.server.decide(request) or {}
        response = {"uid": request["uid"], "allowed": True, **verdict}
        body = json.dumps({**review, "request": None, "response": response}).encode()
        with contextlib.suppress(OSError):
            self.send_response_only(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


def denial(code, message):
    return {"allowed": False, "status": {"code": code, "message": message}}


def rewrite(*operations):
    patch = base64.b64encode(json.dumps(operations).encode()).decode()
    return {"patchType": "JSONPatch", "patch": patch}


@contextlib.contextmanager
def webhook(user, decide, seconds=10, also=("", "configmaps")):
    """`decide(request)` gives a `denial`, a `rewrite` or None. Yields the requests it has had.

    `also` is one more group and resource to call it for.
    """
    lab = user.lab
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(lab.certificate, lab.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Review) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.decide, server.calls, server.is_called = decide, [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        rule = {"apiGroups": ["", also[0]], "resources": ["configmaps", also[1]]}
        hook = {
            "name": "policy.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": seconds,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": user.namespace}},
            "rules": [{**rule, "apiVersions": ["v1"], "operations": ["*"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(lab.certificate.read_bytes()).decode(),
            },
        }
        lab.request(
            "POST", _CONFIGURATIONS, {"metadata": {"name": user.namespace}, "webhooks": [hook]}
        )

        def is_in_effect():
            path = f"/api/v1/namespaces/{user.namespace}/configmaps?dryRun=All"
            with contextlib.suppress(OSError):
                lab.request("POST", path, config_map(_PROBE))
            return server.is_called.is_set()

        try:
            eventually(is_in_effect)
            yield server.calls
        finally:
            lab.request("DELETE", f"{_CONFIGURATIONS}/{user.namespace}")
            server.shutdown()
