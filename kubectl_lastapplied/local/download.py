"""A manifest from a URL. The cluster's credentials are never sent there."""

import http.client
import string
import time
import urllib.error
import urllib.request
from urllib.parse import quote

from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.local.files import read_text
from kubectl_lastapplied.local.urls import environment_proxy, split_user_info

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 60


def download(url: str) -> Source:
    url, authorization = split_user_info(url)
    name = url.partition("?")[0]  # A signed query is a credential too.
    attempt = 1
    while True:
        try:
            return Source(name, _fetch(url, authorization, name))
        except urllib.error.HTTPError as error:
            if error.code < 500 or attempt == _ATTEMPTS:
                raise InputError(name, f"the server answered {error.code} {error.reason}") from None
        except OSError as error:
            raise InputError(
                name, f"cannot be fetched: {getattr(error, 'reason', error)}"
            ) from None
        except (ValueError, http.client.HTTPException) as error:
            raise InputError(name, f"cannot be fetched: {type(error).__name__}") from None
        attempt += 1
        time.sleep(1)


def _fetch(url: str, authorization: str | None, name: str) -> str:
    request = urllib.request.Request(quote(url, safe=string.punctuation))
    proxy = environment_proxy(url)
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({request.type: proxy} if proxy else {})
    )
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    with opener.open(request, timeout=_TIMEOUT_SECONDS) as response:
        text = read_text(response, name)
        if getattr(response, "length", None):
            raise InputError(name, "the download was cut short")
        return text
