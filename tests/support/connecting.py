"""For tests of connecting: kubeconfig variations, certificates, and loopback tunnels."""

import contextlib
import json
import re
import socket
import socketserver
import ssl
import subprocess
import threading
from urllib.parse import urlsplit

from tests.support.objects import config_map


def kubeconfig(user, login=None, cluster=None, name="kubeconfig"):
    """Replaces the current context's user entry, and changes fields of its cluster."""
    config = user.lab.config(user.namespace)
    if login is not None:
        config["users"][0]["user"] = login
    config["clusters"][0]["cluster"].update(cluster or {})
    return user.write(name, config)


def identity(user, *flags, **options):
    """Who the server takes us for. Nobody but admin has rights, so its refusal tells."""
    run = user.run("view", "configmap/any", *flags, code=1, **options)
    if "configmap/any" in run.err and "not found" in run.err:
        return "admin"
    match = re.search(r'User "(.*?)" cannot', run.err)
    assert match, run.err
    return match[1]


def refusal(user, *flags, **options):
    """The last line of an apply that must fail."""
    run = user.apply(config_map(), *flags, code=1, **options)
    assert run.out == "" and not any(token in run.err for token in user.lab.tokens.values())
    return run.err.splitlines()[-1]


def client_certificate(user, name, folder="."):
    """Writes NAME.crt and NAME.key, signed by the lab, and returns their text."""
    folder = user.folder / folder
    folder.mkdir(exist_ok=True)
    for command in (
        f"req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} "
        f"-keyout {name}.key -out {name}.csr",
        f"x509 -req -in {name}.csr -CA {user.lab.certificate} -CAkey {user.lab.key} "
        f"-set_serial 2 -days 1 -out {name}.crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return (folder / f"{name}.crt").read_text(), (folder / f"{name}.key").read_text()


EXEC_VERSION = "client.authentication.k8s.io/v1"


def exec_entry(command, **fields):
    fields = {"apiVersion": EXEC_VERSION, "interactiveMode": "IfAvailable", **fields}
    return {"exec": {"command": str(command), **fields}}


def answering(**status):
    """A line of shell that prints an ExecCredential."""
    answer = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
    return f"printf %s '{json.dumps(answer)}'"


class _Tunnelling(socketserver.StreamRequestHandler):
    def handle(self):
        is_socks = self.rfile.peek(1)[:1] == b"\x05"
        self.server.seen.append(self._socks() if is_socks else self._connect())
        # Whatever name was asked for, the tunnel leads to its target and nowhere else.
        with socket.create_connection(("127.0.0.1", self.server.target_port)) as upstream:
            threading.Thread(target=_pump, args=(upstream, self.request), daemon=True).start()
            _pump(self.request, upstream)

    def _connect(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return head

    def _socks(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        assert self.rfile.read(4)[3] == 3, "the client resolved the name itself"
        host = self.rfile.read(self.rfile.read(1)[0]).decode()
        port = int.from_bytes(self.rfile.read(2))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return f"SOCKS {host}:{port}"


def _pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


@contextlib.contextmanager
def tunnel(target, secure=False):
    """A CONNECT and SOCKS5 proxy to the lab, or to a server with a `url` and a `lab`.

    `seen` holds what each client asked of it.
    """
    lab = getattr(target, "lab", target)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Tunnelling) as server:
        server.daemon_threads = True
        server.target_port, server.seen = urlsplit(target.url).port, []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        if secure:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(lab.certificate, lab.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
