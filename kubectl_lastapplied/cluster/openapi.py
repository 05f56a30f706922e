"""The server's OpenAPI v3, one API version at a time, cached under the server's own hash."""

from urllib.parse import parse_qsl, urlsplit

from kubectl_lastapplied.cluster.concurrency import Once, poll_until
from kubectl_lastapplied.cluster.discovery import Resource, api_path
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.messages import Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, dig
from kubectl_lastapplied.local.cache import Cache

_ROOT = "/openapi/v3"
_KIND = "x-kubernetes-group-version-kind"
_STRATEGIC = "application/strategic-merge-patch+json"
# The server publishes a new or changed CRD's schema about a second after accepting it.
_PUBLISHING_SECONDS = 4
_DOCUMENT = answers.with_map("components")


class Schemas:
    def __init__(self, transport: Transport, cache: Cache) -> None:
        self._transport = transport
        self._cache = cache
        self._hashes = Once(self._fetch_hashes)
        self._document = Once(self._fetch_document)
        self._schema = Once(self._build)

    def of(self, resource: Resource) -> Schema:
        return self._schema(resource)

    def version_of(self, api_version: str) -> str | None:
        """Changes whenever a schema in this API version does."""
        return self._hashes(_ROOT).get(api_path(api_version))

    def in_use(self) -> list[Schema]:
        """The schemas that have been asked for so far."""
        return self._schema.answers()

    def forget(self) -> None:
        for each in (self._hashes, self._document, self._schema):
            each.forget()

    def forget_failures(self) -> None:
        for each in (self._hashes, self._document, self._schema):
            each.forget_failures()

    def await_change(self, api_version: str, old: str | None) -> None:
        def has_changed() -> bool:
            self._hashes.forget()
            return self.version_of(api_version) != old

        poll_until(has_changed, _PUBLISHING_SECONDS)
        self._schema.forget()

    def _build(self, resource: Resource) -> Schema:
        def published() -> Schema | None:
            if not (schema := self._published(resource)):
                self._hashes.forget()
            return schema

        try:
            schema = poll_until(published, _PUBLISHING_SECONDS)
        except Failure as error:
            is_gateways = error.code is Code.BAD_ANSWER
            raise (error if is_gateways else _unavailable(resource, error.message)) from None
        if not schema:
            raise _unavailable(resource, "the server does not publish it")
        return schema

    def _published(self, resource: Resource) -> Schema | None:
        version = self.version_of(resource.api_version)
        if version is None:
            return None
        document = self._document((resource.api_version, version))
        kind = document["kinds"].get(resource.kind)
        if not kind:
            return None
        return Schema(
            {"$ref": kind["definition"]},
            document["definitions"],
            custom=not kind["strategic"],
            has_status_subresource=kind["status"],
        )

    def _fetch_hashes(self, root: str) -> dict[str, str]:
        index = self._transport.send(Request("GET", root, answers.with_map("paths"))).document
        return {
            f"/{path}": dict(parse_qsl(urlsplit(entry["serverRelativeURL"]).query)).get("hash", "")
            for path, entry in as_map(dig(index, "paths")).items()
        }

    def _fetch_document(self, key: tuple[str, str]) -> Object:
        api_version, version = key
        path = _ROOT + api_path(api_version)
        cached = as_map(self._cache.load(path))
        if version and cached.get("hash") == version:
            return cached
        request = Request("GET", path, _DOCUMENT, {"hash": version}, tolerated=(301, 302))
        response = self._transport.send(request)
        if response.status != 200:
            # Redirected: the schema changed since the index was read.
            current = self._transport.send(Request("GET", path, _DOCUMENT))
            return _condensed(current.document, api_version)
        document = {**_condensed(response.document, api_version), "hash": version}
        self._cache.save(path, document)
        return document


def _unavailable(resource: Resource, cause: str) -> Failure:
    return Failure(
        Code.NO_SCHEMA,
        f"the OpenAPI schema of {resource.name} cannot be had, and lists cannot be merged "
        f"safely without it: {cause}",
    )


def _condensed(document: Object, api_version: str) -> Object:
    """Only what we use, which is a tenth of the document."""
    definitions = as_map(dig(document, "components", "schemas"))
    kinds: dict[str, Object] = {}
    for name, definition in definitions.items():
        for named in as_list(definition.get(_KIND)):
            if f"{named['group']}/{named['version']}".lstrip("/") == api_version:
                kinds[named["kind"]] = {"definition": name, "strategic": False, "status": False}
    for path, operations in as_map(document.get("paths")).items():
        kind = kinds.get(dig(operations, "patch", _KIND, "kind"), {})
        if path.endswith("/{name}/status"):
            kind["status"] = True
        elif path.endswith("/{name}"):
            content = as_map(dig(operations, "patch", "requestBody", "content"))
            kind["strategic"] = _STRATEGIC in content
    return {"kinds": kinds, "definitions": _without_prose(definitions)}


def _without_prose(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    return {
        key: item if key == "default" else _without_prose(item)
        for key, item in value.items()
        if not (key == "description" and isinstance(item, str))
    }
