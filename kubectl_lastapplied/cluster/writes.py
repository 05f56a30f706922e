"""The requests that change an object. Only `engine/` may import this."""

from collections.abc import Callable

from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.messages import JSON, Request
from kubectl_lastapplied.cluster.objects import ObjectApi, Receipt, accept_header, with_type
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.core.plan.options import WriteParameters


class ObjectWrites:
    def __init__(self, api: ObjectApi, fence: Callable[[], None] | None = None) -> None:
        self._api, self._fence = api, fence

    def create(self, obj: Object, parameters: WriteParameters) -> Receipt:
        collection = self._api.resource.path(self._api.ref.namespace)
        return self._write("POST", collection, parameters.query, obj, JSON)

    def patch(self, operations: list[Object], parameters: WriteParameters) -> Receipt:
        body, kind = json_patch.serialized(operations), "application/json-patch+json"
        return self._write("PATCH", self._api.path, parameters.query, body, kind)

    def put(self, obj: Object, parameters: WriteParameters) -> Receipt:
        return self._write("PUT", self._api.path, parameters.query, obj, JSON)

    def apply(self, obj: Object, parameters: WriteParameters, *, force: bool) -> Receipt:
        query = {**parameters.query, "force": "true" if force else None}
        return self._write("PATCH", self._api.path, query, obj, "application/apply-patch+yaml")

    def delete(
        self, preconditions: Object, cascade: str | None, parameters: WriteParameters
    ) -> None:
        options = {
            "preconditions": preconditions,
            "propagationPolicy": (cascade or "background").title(),
            # With a body, the server reads the options from it alone.
            "dryRun": ["All"] if parameters.dry_run else [],
        }
        api, query = self._api, {"dryRun": parameters.query["dryRun"]}
        expected = answers.the_deletion(api.ref)
        api.send(Request("DELETE", api.path, expected, query, options, fence=self._fence))

    def _write(
        self, method: str, path: str, query: dict[str, str | None], body: Json, content_type: str
    ) -> Receipt:
        api = self._api
        headers = {"Content-Type": content_type, **accept_header(api.metadata_only)}
        expected = answers.the_object(api.ref, is_stored=True)
        answer = api.send(Request(method, path, expected, query, body, headers, fence=self._fence))
        return Receipt(with_type(answer.document, api.resource), answer.was_repeated)
