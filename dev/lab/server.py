"""Starting and stopping the real server."""

import contextlib
import functools
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from dev.lab.binaries import program

USERS = {"admin": "system:masters", "viewer": "viewers", "other": "others"}
"""Each user's group. Only admin has any rights until a test binds some."""
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "users": ["audited"]}],
}


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def _openssl(folder, command):
    subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)


class Lab:
    """A context manager. `controllers` is a value for kube-controller-manager's --controllers."""

    def __init__(self, controllers=None, server_flags=()):
        self._controllers = controllers
        self._server_flags = server_flags
        self._stack = contextlib.ExitStack()
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.audited_token = secrets.token_hex(16)
        """An administrator's, and the only one whose requests are in the audit log."""

    def __enter__(self):
        with self._stack as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
            self._start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def __getstate__(self):
        """Another process may use the server, but only this one stops it."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _start(self):
        folder = self.folder
        etcd_port, peer_port, self.port = _free_ports(3)
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd_url = f"http://127.0.0.1:{etcd_port}"
        self.certificate, self.key = folder / "server.crt", folder / "server.key"
        self.kubeconfig = folder / "kubeconfig"
        # One self-signed certificate serves TLS, signs tokens and vouches for client certificates.
        _openssl(folder, "ecparam -name prime256v1 -genkey -noout -out server.key")
        _openssl(
            folder,
            "req -x509 -key server.key -out server.crt -days 30 -subj /CN=lab "
            "-addext subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:lab.invalid",
        )
        (folder / "tokens").write_text(
            "".join(f"{self.tokens[user]},{user},{user},{group}\n" for user, group in USERS.items())
            + f"{self.audited_token},audited,audited,system:masters\n"
        )
        (folder / "audit-policy").write_text(json.dumps(_AUDIT_POLICY))
        self.kubeconfig.write_text(json.dumps(self.config(), indent=2))
        self.kubeconfig.chmod(0o600)
        peer = f"http://127.0.0.1:{peer_port}"
        self._spawn(
            "etcd",
            f"--data-dir={folder}/etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        )
        server = self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            # Whatever the server dials for a Service is then loopback too.
            "--service-cluster-ip-range=127.96.0.0/16",
            f"--token-auth-file={folder}/tokens",
            "--authorization-mode=RBAC",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            f"--client-ca-file={self.certificate}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            f"--service-account-issuer={self.url}",
            "--allow-privileged",
            f"--audit-policy-file={folder}/audit-policy",
            f"--audit-log-path={folder}/audit.log",
            *self._server_flags,
        )
        self._await_ready(server)
        if self._controllers:
            self._spawn(
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                f"--controllers={self._controllers}",
                f"--service-account-private-key-file={self.key}",
                f"--root-ca-file={self.certificate}",
                "--bind-address=127.0.0.1",
                "--secure-port=0",
                "--leader-elect=false",
                "--kube-api-qps=1000",
                "--kube-api-burst=1000",
            )

    def _spawn(self, name, *flags):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [program(name), *flags],
                stdout=log,
                stderr=log,
                start_new_session=True,
                # Trades memory for the time that Go's collector takes.
                env={"GOGC": "400"},
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _await_ready(self, server):
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.request("GET", "/readyz")
                self.request("GET", "/api/v1/namespaces/default")
                return
            time.sleep(0.1)
        log = (self.folder / "kube-apiserver.log").read_text()[-3000:]
        raise RuntimeError(f"kube-apiserver did not become ready:\n{log}")

    def request(self, method, path, body=None, content_type="application/json"):
        """As admin, with none of the product's code. Returns the answer's bytes."""
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", "Content-Type": content_type}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with self._opener.open(request, timeout=60) as response:
            return response.read()

    @functools.cached_property
    def _opener(self):
        context = ssl.create_default_context(cafile=self.certificate)
        return urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )

    def audit_log(self):
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def config(self, namespace="default", server=None):
        """A kubeconfig with a context for each user; admin's is current."""
        cluster = {"server": server or self.url, "certificate-authority": str(self.certificate)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "admin",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}} for user in USERS],
            "contexts": [
                {"name": user, "context": {"cluster": "lab", "user": user, "namespace": namespace}}
                for user in USERS
            ],
        }

    def environment(self, home, kubeconfig=None):
        """For running kubectl and the plugin with nothing of the real user's."""
        tools = (program(name).parent for name in ("kubectl", "helm"))
        folders = [Path(sys.executable).parent, *tools, os.environ["PATH"]]
        return {
            "PATH": os.pathsep.join(map(str, folders)),
            "HOME": str(home),
            "TMPDIR": str(home),
            "KUBECONFIG": str(kubeconfig or self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "LANG": "C.UTF-8",
            "GOGC": "400",
        }
