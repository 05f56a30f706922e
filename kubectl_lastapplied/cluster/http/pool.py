"""The official client's connection pool, set up for TLS and proxies as kubectl would be."""

import ssl
import tempfile
from urllib.parse import urlsplit

import urllib3

from kubectl_lastapplied.cluster.http.kubeconfig import Settings, config_error, pem
from kubectl_lastapplied.cluster.http.sockets import keep_time
from kubectl_lastapplied.core.model.errors import Code
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.local.files import no_temporary_file
from kubectl_lastapplied.local.trust import system_context, trust
from kubectl_lastapplied.local.urls import environment_proxy, parse_proxy, split_user_info


def server_url(settings: Settings) -> str:
    server = str(settings.cluster["server"])
    if "://" not in server:
        tls_fields = ("certificate-authority", "client-certificate", "insecure-skip-tls-verify")
        entries = {**settings.cluster, **settings.user}
        uses_tls = any(value and key.startswith(tls_fields) for key, value in entries.items())
        server = f"{'https' if uses_tls else 'http'}://{server}"
    server = split_user_info(server)[0].rstrip("/")
    try:
        parts = urlsplit(server)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise config_error(f"the server address {server} is not an http or https URL")
    return parts.geturl()


def open_pool(
    server: str, cluster: Object, certificate_and_key: bytes | None, size: int
) -> urllib3.PoolManager:
    # The slowest import by far, so a run that ends before its first request does without it.
    from kubectl_lastapplied.cluster.http.official_client import Configuration, RESTClientObject

    configuration = Configuration(host=server)
    configuration.connection_pool_maxsize = size
    configuration.verify_ssl = not cluster.get("insecure-skip-tls-verify")
    configuration.tls_server_name = cluster.get("tls-server-name")
    configuration.keep_alive = True
    # The client reads the variables by rules that are not Go's.
    configuration.proxy, configuration.no_proxy = None, ""
    if address := cluster.get("proxy-url") or environment_proxy(server):
        try:
            configuration.proxy, configuration.proxy_headers = parse_proxy(address)
        except ValueError as error:
            raise config_error(str(error)) from None
        if configuration.proxy.startswith("https"):
            configuration.proxy_ssl_context = _tls_context(cluster, None, with_roots=True)
    try:
        pool = RESTClientObject(configuration).pool_manager
        if server.startswith("https"):
            pool.connection_pool_kw["ssl_context"] = _tls_context(cluster, certificate_and_key)
        keep_time(pool.connection_from_url(server))
    except urllib3.exceptions.LocationValueError:
        raise config_error(f"the address of {server} or of its proxy has no valid host") from None
    return pool


def _tls_context(
    cluster: Object, certificate_and_key: bytes | None, *, with_roots: bool = False
) -> ssl.SSLContext:
    """The TLS settings that all connections share, so that a private key is loaded just once."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.get("insecure-skip-tls-verify"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    else:
        authority = pem(cluster, "certificate-authority")
        if with_roots or not authority:
            context = system_context()
        if authority and not trust(context, authority):
            raise config_error("the certificate authority is not a PEM certificate")
    if certificate_and_key:
        _load_client_certificate(context, certificate_and_key)
    return context


def _load_client_certificate(context: ssl.SSLContext, certificate_and_key: bytes) -> None:
    """Loads the pair through a short-lived private file, since `ssl` takes it in no other way."""
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(certificate_and_key)
            file.flush()
            context.load_cert_chain(file.name, password="")
    except ssl.SSLError:
        raise config_error("the client certificate and key are not a PEM pair") from None
    except OSError as error:
        raise no_temporary_file(Code.CREDENTIALS, "the client certificate", error) from None
