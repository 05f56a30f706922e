"""URLs: their credentials kept out of messages, their redirects, and the proxy to them."""

import base64
import contextlib
import importlib.util
import ipaddress
import os
import re
import string
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from kubectl_lastapplied.core.model.regex import regex

MOST_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_DEFAULT_PORTS = {"http": 80, "https": 443}
_USER_INFO = regex(r"(?<=://)([^/?#]*)@")
_HOST_AND_PORT = regex(r"\[(.*)\]:(.*)|([^:]*):([^:]*)")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int | None


class Proxy(NamedTuple):
    """A proxy as urllib3 takes it. Only a SOCKS proxy has its password in `url`."""

    url: str
    headers: dict[str, str]


def basic_authorization(user_and_password: str) -> str:
    return "Basic " + base64.b64encode(user_and_password.encode()).decode()


def split_user_info(url: str) -> tuple[str, str | None]:
    """The URL without `user:password@`, and that as an Authorization header."""
    match = _USER_INFO.search(url, 0, len(url.partition("?")[0]))
    if not match:
        return url, None
    return url[: match.start()] + url[match.end() :], basic_authorization(unquote(match[1]))


def without_credentials(url: str) -> str:
    """The URL as a message may show it. A signed query is a credential too."""
    return re.split("[?#]", split_user_info(url)[0])[0]


def origin(url: str) -> Origin:
    parts = urlsplit(url)
    port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
    return Origin(parts.scheme, parts.hostname or "", port)


def redirect_target(url: str, status: int, location: str | None) -> str | None:
    """Where an answer to `url` sends us, or None if it is no redirect to an address."""
    if status not in _REDIRECTS or not location:
        return None
    try:
        target = urljoin(url, quote(location, safe=string.punctuation, encoding="latin-1"))
        return target if origin(target).host else None
    except ValueError:
        return None


def parse_proxy(text: str) -> Proxy:
    """Reads a proxy's URL. A ValueError says what is wrong, without the password."""
    url = text if "://" in text else f"http://{text}"
    address, authorization = split_user_info(url)
    try:
        scheme, host, _ = origin(url)
    except ValueError:
        scheme = host = ""
    if not host or scheme not in ("http", "https", "socks5", "socks5h"):
        shown = re.sub("(?<=://).*@", "", url)
        raise ValueError(f"the proxy {shown} is not an http, https or socks5 URL")
    if scheme.startswith("http"):
        headers = {"Proxy-Authorization": authorization} if authorization else {}
        return Proxy(f"{scheme}://{address.partition('://')[2]}", headers)
    if not importlib.util.find_spec("socks"):
        raise ValueError(f"the proxy {address} needs PySocks; install the `socks` extra")
    # Go leaves names to the proxy to resolve, which urllib3 calls socks5h.
    return Proxy(f"socks5h://{url.partition('://')[2]}", {})


def environment_proxy(url: str) -> str:
    """The proxy for a URL, if any, by Go's rules: loopback has none, and ALL_PROXY is not read."""
    target = origin(url)
    address = _address(target.host)
    if target.host == "localhost" or (address and address.is_loopback):
        return ""
    exemptions = (each.strip().lower() for each in _proxy_variable("no").split(","))
    is_exempt = any(_exempts(each, target) for each in exemptions)
    return "" if is_exempt else _proxy_variable(target.scheme)


def _proxy_variable(name: str) -> str:
    """The value of NAME_PROXY, or else of name_proxy. That is Go's order, and not Python's."""
    return os.environ.get(f"{name.upper()}_PROXY") or os.environ.get(f"{name}_proxy", "")


def _exempts(entry: str, target: Origin) -> bool:
    """Whether an entry of NO_PROXY covers the target. No name is resolved to find out."""
    if entry == "*":
        return True
    address = _address(target.host)
    if "/" in entry:
        with contextlib.suppress(ValueError):
            return address is not None and address in ipaddress.ip_network(entry, strict=False)
    match = _HOST_AND_PORT.fullmatch(entry)
    host, port = (match[1] or match[3], match[2] or match[4]) if match else (entry, None)
    if not host or (port and port != str(target.port)):
        return False
    if address or _address(host):
        return address == _address(host)
    name = _ascii(target.host)
    if host.startswith((".", "*.")):
        return name.endswith("." + _ascii(host.partition(".")[2]))
    return f".{name}".endswith("." + _ascii(host))


def _address(host: str) -> Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    mapped = address.ipv4_mapped if isinstance(address, ipaddress.IPv6Address) else None
    return mapped or address


def _ascii(name: str) -> str:
    try:
        return name if name.isascii() else name.encode("idna").decode()
    except UnicodeError:
        return name
