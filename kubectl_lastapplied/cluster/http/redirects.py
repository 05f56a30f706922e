"""Which redirects a request follows. Credentials go with it, so none leaves the server's origin."""

from urllib.parse import parse_qsl, urlencode, urlsplit

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local.urls import origin, split_user_info, without_credentials


def followed(method: str, url: str, status: int, target: str) -> str:
    """The URL at which to repeat the request. Raises if the redirect is not to be followed."""
    old, new = urlsplit(url), urlsplit(split_user_info(target)[0])
    place = without_credentials(target)
    if origin(target) != origin(url):
        raise Failure(
            Code.BAD_ANSWER,
            f"the server redirects to {place}, another origin, which gets no credentials; "
            "log in there, or make it the kubeconfig's server if the cluster has moved",
        )
    # Only 307 and 308 ask for the same method. Another may lead a Secret to a login page.
    is_same_name = old.path.split("/")[-2:] == new.path.split("/")[-2:]
    if method != "GET" and not (status in (307, 308) or (status != 303 and is_same_name)):
        raise Failure(
            Code.BAD_ANSWER,
            f"the server redirects a write to {place} ({status}); is a login page in the way?",
            may_be_written=status == 303,
        )
    # Without its query, a dry run would be a write, and a prune would list every object.
    query = dict(parse_qsl(new.query, keep_blank_values=True)) | dict(parse_qsl(old.query))
    return new._replace(query=urlencode(query), fragment="").geturl()
