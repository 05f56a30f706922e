"""Believing only the API server: is an answer the object, list or Status that was asked for?

A gateway in between may answer 200 with a login page, or 404 with a page of its own.
"""

import json
from collections.abc import Callable

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, dig

Expectation = Callable[[Object], bool]

_METADATA_ONLY = "PartialObjectMetadata"
# A gateway's own refusals. Nothing is concluded from these about any object.
_GATEWAY_STATUSES = (401, 405, 413, 415, 429)


def of_kind(*kinds: str) -> Expectation:
    return lambda answer: answer.get("kind") in kinds


def with_map(name: str) -> Expectation:
    return lambda answer: isinstance(answer.get(name), dict)


def the_object(ref: Ref, *, is_stored: bool = False) -> Expectation:
    """With `is_stored`, it needs a mark of the server's, which an echo of the request lacks."""

    def check(answer: Object) -> bool:
        found = Ref.of(answer)
        has_mark = any(dig(answer, "metadata", name) for name in ("uid", "resourceVersion"))
        is_named_so = (found.namespace, found.name) == (ref.namespace, ref.name)
        return (
            found.kind in (ref.kind, _METADATA_ONLY) and is_named_so and (has_mark or not is_stored)
        )

    return check


def the_deletion(ref: Ref) -> Expectation:
    def check(answer: Object) -> bool:
        is_success = answer.get("kind") == "Status" and answer.get("status") == "Success"
        return is_success or the_object(ref, is_stored=True)(answer)

    return check


def the_list(api_version: str, kind: str) -> Expectation:
    """A list's own kind is not checked, since a CRD may call it anything."""

    def is_item(item: Json) -> bool:
        is_of_kind = dig(item, "kind") in (None, kind, _METADATA_ONLY)
        return is_of_kind and bool(dig(item, "metadata", "name"))

    def check(answer: Object) -> bool:
        is_list = isinstance(answer.get("items", ""), list | None) and "metadata" in answer
        is_of_api = answer.get("apiVersion") in (api_version, "meta.k8s.io/v1")
        return is_list and is_of_api and all(map(is_item, as_list(answer["items"])))

    return check


def believed(status: int, data: bytes, expected: Expectation, *, may_be_written: bool) -> Object:
    """Returns the answer if it is what was expected. Raises a refusal, or else `BadAnswer`."""
    try:
        answer = as_map(json.loads(data))
    except (ValueError, RecursionError):
        answer = {}
    if status < 300 and expected(answer):
        return answer
    if status >= 400 and answer.get("kind") == "Status":
        raise ApiError(status, answer, may_be_written=may_be_written)
    if status in _GATEWAY_STATUSES or status >= 500:
        raise ApiError(status, {}, may_be_written=may_be_written)
    raise Failure(
        Code.BAD_ANSWER,
        f"the answer ({status}) is not an API server's; is a gateway or a login page in the way?",
        may_be_written=may_be_written,
    )
