"""The official client's connection pool, set up for TLS and proxies as kubectl would be."""

import importlib.util
import ssl
import tempfile
from urllib.parse import urlsplit

import urllib3

from kubectl_lastapplied.cluster.http.kubeconfig import Settings, config_error, pem
from kubectl_lastapplied.core.model.errors import Code
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.local.files import no_temporary_file
from kubectl_lastapplied.local.urls import environment_proxy, proxy_variable, split_user_info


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
    configuration.no_proxy = "" if cluster.get("proxy-url") else proxy_variable("no")
    proxy = cluster.get("proxy-url") or environment_proxy(server)
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    address, authorization = split_user_info(proxy)
    if proxy.startswith(("socks5://", "socks5h://")):
        if not importlib.util.find_spec("socks"):
            raise config_error(f"the proxy {address} needs PySocks; install the `socks` extra")
        # Go leaves names to the proxy to resolve, which urllib3 calls socks5h.
        configuration.proxy = proxy.replace("socks5://", "socks5h://", 1)
    else:
        configuration.proxy = address
        if authorization:
            configuration.proxy_headers = {"Proxy-Authorization": authorization}
    if proxy.startswith("https://"):
        configuration.proxy_ssl_context = _tls_context(cluster, None)
        configuration.proxy_ssl_context.load_default_certs()
    try:
        pool = RESTClientObject(configuration).pool_manager
    except (ValueError, urllib3.exceptions.HTTPError):
        raise config_error(f"the proxy {address} is not an http, https or socks5 URL") from None
    if server.startswith("https"):
        pool.connection_pool_kw["ssl_context"] = _tls_context(cluster, certificate_and_key)
    return pool


def _tls_context(cluster: Object, certificate_and_key: bytes | None) -> ssl.SSLContext:
    """The TLS settings that all connections share, so that a private key is loaded just once."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if cluster.get("insecure-skip-tls-verify"):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        elif authority := pem(cluster, "certificate-authority"):
            # Go trusts any certificate it is given, a root or not.
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise config_error("the certificate authority is not a PEM certificate") from None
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
