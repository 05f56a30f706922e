"""A manifest from a URL. The cluster's credentials are never sent there."""

import time
from typing import IO, cast

import urllib3
from urllib3 import exceptions

from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.local import urls
from kubectl_lastapplied.local.files import read_text
from kubectl_lastapplied.local.trust import system_context

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


def download(url: str) -> Source:
    name = urls.without_credentials(url)
    try:
        response = _follow(url, name)
        for _ in range(_ATTEMPTS - 1):
            if response.status >= 500:
                response.close()
                time.sleep(1)
                response = _follow(url, name)
        with response:
            if response.status >= 300:
                raise InputError(name, f"the server answered {response.status} {response.reason}")
            text = read_text(cast(IO[bytes], response), name)
            if response.length_remaining:
                raise InputError(name, "the download was cut short")
            return Source(name, text)
    except (ValueError, exceptions.HTTPError) as error:
        raise InputError(name, _cause(error)) from None


def _follow(url: str, name: str) -> urllib3.BaseHTTPResponse:
    """The answer after all redirects. Each has its own proxy, and a password stays at home."""
    url, authorization = urls.split_user_info(url)
    home = urls.origin(url)
    for _ in range(urls.MOST_REDIRECTS + 1):
        is_home = urls.origin(url) == home
        response = _pool(url, name).urlopen(
            "GET",
            url,
            headers={"Authorization": authorization} if authorization and is_home else {},
            timeout=_TIMEOUT_SECONDS,
            retries=False,
            redirect=False,
            preload_content=False,
        )
        target = urls.redirect_target(url, response.status, response.headers.get("Location"))
        if not target:
            return response
        response.close()
        url = urls.split_user_info(target)[0]
    raise InputError(name, f"it is redirected more than {urls.MOST_REDIRECTS} times")


def _pool(url: str, name: str) -> urllib3.PoolManager:
    roots = system_context()
    if not (address := urls.environment_proxy(url)):
        return urllib3.PoolManager(ssl_context=roots)
    try:
        proxy = urls.parse_proxy(address)
    except ValueError as error:
        raise InputError(name, str(error)) from None
    if proxy.url.startswith("socks"):
        from urllib3.contrib.socks import SOCKSProxyManager

        return SOCKSProxyManager(proxy.url, ssl_context=roots)
    return urllib3.ProxyManager(
        proxy.url, proxy_headers=proxy.headers, proxy_ssl_context=roots, ssl_context=roots
    )


def _cause(error: Exception) -> str:
    """Says what went wrong in the system's words. urllib3's own may quote the URL's query."""
    if isinstance(error, exceptions.ProxyError):
        return f"{_cause(error.original_error)} (through the proxy)"
    if isinstance(error, exceptions.ProtocolError):
        return "the download was cut short"
    for cause in (error, error.__cause__, *error.args):
        if isinstance(cause, OSError):
            return f"cannot be fetched: {cause.strerror or cause}"
    return f"cannot be fetched: {type(error).__name__}"
