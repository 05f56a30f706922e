"""A loopback proxy in front of the real server, for faults, delay and counting requests."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_HOP_HEADERS = ("connection", "content-length", "transfer-encoding")


class Exchange(BaseHTTPRequestHandler):
    """One request. A rule may call `forward`, `relay`, `refuse`, `drop` or `upstream` on it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    _connection = None

    def _handle(self):
        proxy = self.server.proxy
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.is_answered = False
        proxy.requests.append((self.command, self.path))
        time.sleep(proxy.delay)
        if proxy.rule:
            proxy.rule(self)
        if not self.is_answered:
            self.forward()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _handle

    @property
    def is_write(self):
        return self.command != "GET" and "dryRun" not in self.path

    @property
    def is_watch(self):
        return "watch=true" in self.path

    def upstream(self):
        """Lets the real server carry the request out. Returns status, headers and body."""
        response = self._send_on()
        return response.status, response.getheaders(), response.read()

    def _send_on(self):
        lab = self.server.proxy.lab
        if self._connection is None:
            context = ssl.create_default_context(cafile=lab.certificate)
            self._connection = http.client.HTTPSConnection("127.0.0.1", lab.port, context=context)
        self._connection.putrequest(
            self.command, self.path, skip_host=True, skip_accept_encoding=True
        )
        for name, value in self.headers.items():
            self._connection.putheader(name, value)
        self._connection.endheaders(self.body)
        return self._connection.getresponse()

    def forward(self):
        if self.is_watch:
            self.relay()
        else:
            self.answer(*self.upstream())

    def relay(self, edit=lambda lines: lines, *, then_drop=False):
        """Passes a watch on as it comes. `edit` gets its lines, and yields the bytes to send."""
        response = self._send_on()
        if response.status != 200:
            self.answer(response.status, response.getheaders(), response.read())
            return
        self.is_answered = self.close_connection = True
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        for data in edit(iter(response)):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if then_drop:
            self.drop()
        else:
            self.wfile.write(b"0\r\n\r\n")

    def answer(self, status, headers, body):
        self.is_answered = True
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() not in _HOP_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, retry_after=None, **fields):
        headers = [("Content-Type", "application/json")]
        headers += [] if retry_after is None else [("Retry-After", str(retry_after))]
        self.answer(
            status, headers, json.dumps({"kind": "Status", "code": status, **fields}).encode()
        )

    def drop(self):
        self.is_answered = self.close_connection = True
        with contextlib.suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def finish(self):
        if self._connection:
            self._connection.close()
        super().finish()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class Proxy:
    """A context manager. `rule(exchange)` sees each request; unanswered ones are forwarded."""

    def __init__(self, lab, rule=None, delay=0.0):
        self.lab = lab
        self.rule = rule
        self.delay = delay
        self.requests = []

    def __enter__(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.lab.certificate, self.lab.key)
        self._server = _Server(("127.0.0.1", 0), Exchange)
        self._server.socket = context.wrap_socket(
            self._server.socket, server_side=True, do_handshake_on_connect=False
        )
        self._server.proxy = self
        self.url = f"https://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
