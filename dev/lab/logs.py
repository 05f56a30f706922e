"""A stand-in for the kubelet's log endpoint, on loopback, which the API server passes on."""

import contextlib
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@contextlib.contextmanager
def log_server(lab, node, log_of):
    """Adds a node whose pods' logs are `log_of(pod_name, is_previous)`. None is a failure.

    A pod is on it if its `nodeName` says so. It then needs `terminationGracePeriodSeconds: 0` to
    be deleted at once.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            query = dict(parse_qsl(address.query))
            log = log_of(address.path.split("/")[3], query.get("previous") == "true")
            lines = (log or b"").splitlines(keepends=True)[-int(query.get("tailLines", 0)) :]
            body = b"".join(lines)[: int(query.get("limitBytes", 2**30))]
            self.send_response(500 if log is None else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.certificate, lab.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        # The taint keeps other tests' DaemonSets off it.
        spec = {"taints": [{"key": "only-for-logs", "effect": "NoSchedule"}]}
        body = {"metadata": {"name": node}, "spec": spec, "status": status}
        lab.request("POST", "/api/v1/nodes", body)
        try:
            yield
        finally:
            lab.request("DELETE", f"/api/v1/nodes/{node}")
            server.shutdown()
