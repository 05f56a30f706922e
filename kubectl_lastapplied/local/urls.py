"""Keeping the credentials in a URL out of the URL, which messages may quote."""

import base64
import re
from urllib.parse import unquote

_USER_INFO = re.compile(r"(?<=://)([^/?#]*)@")


def basic_authorization(user_and_password: str) -> str:
    return "Basic " + base64.b64encode(user_and_password.encode()).decode()


def split_user_info(url: str) -> tuple[str, str | None]:
    """The URL without `user:password@`, and that as an Authorization header."""
    match = _USER_INFO.search(url, 0, len(url.partition("?")[0]))
    if not match:
        return url, None
    return url[: match.start()] + url[match.end() :], basic_authorization(unquote(match[1]))
