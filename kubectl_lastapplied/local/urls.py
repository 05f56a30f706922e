"""URLs: their credentials kept out of messages, and the proxy that leads to them."""

import base64
import ipaddress
import os
import re
from urllib.parse import unquote, urlsplit

_USER_INFO = re.compile(r"(?<=://)([^/?#]*)@")


def basic_authorization(user_and_password: str) -> str:
    return "Basic " + base64.b64encode(user_and_password.encode()).decode()


def split_user_info(url: str) -> tuple[str, str | None]:
    """The URL without `user:password@`, and that as an Authorization header."""
    match = _USER_INFO.search(url, 0, len(url.partition("?")[0]))
    if not match:
        return url, None
    return url[: match.start()] + url[match.end() :], basic_authorization(unquote(match[1]))


def proxy_variable(name: str) -> str:
    """The value of NAME_PROXY, or else of name_proxy. That is Go's order, and not Python's."""
    return os.environ.get(f"{name.upper()}_PROXY") or os.environ.get(f"{name}_proxy", "")


def environment_proxy(url: str) -> str:
    """The proxy for a URL, if any. As in kubectl, loopback has none and ALL_PROXY is not read."""
    parts = urlsplit(url)
    return "" if _is_loopback(parts.hostname or "") else proxy_variable(parts.scheme)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
