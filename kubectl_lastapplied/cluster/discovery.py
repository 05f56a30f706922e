"""Which types the server has, and which of them a name or a manifest means."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from kubectl_lastapplied.cluster.concurrency import Once
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.messages import JSON, Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import SECRET, Ref, group_of
from kubectl_lastapplied.core.model.values import Object, as_list, dig
from kubectl_lastapplied.local.cache import Cache

_AGGREGATED = ",".join(
    [f"{JSON};g=apidiscovery.k8s.io;v={v};as=APIGroupDiscoveryList" for v in ("v2", "v2beta1")]
    + [JSON]
)


def api_path(api_version: str) -> str:
    group, _, version = (quote(part, safe="") for part in api_version.rpartition("/"))
    return f"/apis/{group}/{version}" if group else f"/api/{version}"


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool
    singular: str = field(default="", compare=False)
    verbs: tuple[str, ...] = field(default=(), compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    categories: tuple[str, ...] = field(default=(), compare=False)

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def has_annotation_with_values(self) -> bool:
        """Whether the metadata is enough to know what was last applied. A Secret's is not."""
        return (self.group, self.kind) != SECRET

    def ref(self, namespace: str, name: str) -> Ref:
        return Ref(self.api_version, self.kind, namespace if self.namespaced else "", name)

    def path(self, namespace: str, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if self.namespaced and namespace else ""
        collection = f"{api_path(self.api_version)}{scope}/{quote(self.plural, safe='')}"
        return f"{collection}/{quote(name, safe='')}" if name else collection


class _Listing(NamedTuple):
    """In the server's order of preference."""

    resources: list[Resource]
    unavailable: list[str]


def _resource(api_version: str, entry: Object) -> Resource:
    """From an entry of aggregated discovery or of one version's own list."""
    return Resource(
        api_version,
        dig(entry, "responseKind", "kind") or entry.get("kind", ""),
        entry.get("resource") or entry["name"],
        entry.get("scope") == "Namespaced" or bool(entry.get("namespaced")),
        entry.get("singularResource") or entry.get("singularName", ""),
        *(tuple(as_list(entry.get(key))) for key in ("verbs", "shortNames", "categories")),
    )


def _is_type(entry: Object) -> bool:
    """False for an entry that only holds subresources, under the name of another group's type."""
    has_verbs = entry.get("verbs") or not entry.get("subresources")
    return bool(dig(entry, "responseKind", "kind") and has_verbs)


class Discovery:
    def __init__(self, transport: Transport, cache: Cache) -> None:
        self._transport = transport
        self._cache = cache
        self._listing = Once(self._fetch_listing)
        self._version = Once(self._fetch_version)
        self._kind = Once(self._find_kind)

    def refresh(self) -> None:
        self._version.forget()
        self._kind.forget()

    def forget(self) -> None:
        self._listing.forget()
        self.refresh()

    def forget_failures(self) -> None:
        self._listing.forget_failures()
        self.refresh()

    def for_kind(self, api_version: str, kind: str) -> Resource:
        return self._kind((api_version, kind))

    def _find_kind(self, key: tuple[str, str]) -> Resource:
        api_version, kind = key
        listed = self._listing("/apis" if group_of(api_version) else "/api").resources
        for resource in listed:
            if (resource.api_version, resource.kind) == key:
                return resource
        # The aggregated list lags a new CRD; the version's own does not.
        for resource in self._version(api_version):
            if resource.kind == kind:
                return resource
        alike = [each for each in self._all() if each.kind.lower() == kind.strip().lower()]
        hints = [f"it has {each.kind} in {each.api_version}" for each in alike[:2]]
        if group_of(api_version) not in ("", *(each.group for each in alike)):
            hints.append("is its CRD installed?")
        problem = f"the server has no kind {kind} in {api_version}"
        raise Failure(Code.UNKNOWN_KIND, "; ".join([problem, *hints]))

    def for_name(self, text: str) -> list[Resource]:
        """The type that a word on the command line means, or the types of a category."""
        name, _, suffix = text.partition(".")
        for by_short_name in (False, True):
            for resource in self._all():
                spellings = (resource.plural, resource.singular, resource.kind.lower())
                is_named = (
                    name in resource.short_names if by_short_name else name.lower() in spellings
                )
                if is_named and suffix in ("", resource.group, _version_and_group(resource)):
                    return [resource]
        for resource in self._all():
            names = (resource.plural, resource.singular, resource.kind, *resource.short_names)
            if name in names and resource.group.startswith(suffix):
                return [resource]
        if category := [each for each in self.preferred() if text in each.categories]:
            return category
        down = ", ".join(self.unavailable())
        hint = f"; it may be in an API that is unavailable: {down}" if down else ""
        raise Failure(Code.UNKNOWN_KIND, f'the server has no resource type "{text}"{hint}')

    def preferred(self) -> list[Resource]:
        """Each type once, in its best version."""
        first: dict[str, Resource] = {}
        for resource in self._all():
            first.setdefault(resource.name, resource)
        return list(first.values())

    def manifest_types(self, *, cluster_scoped: bool) -> list[Resource]:
        """Lists the types that can have manifests, which metrics and the like cannot."""
        return [
            each
            for each in self.preferred()
            if {"list", "patch"} <= set(each.verbs)
            and (each.namespaced or cluster_scoped)
            and each.name != "events.events.k8s.io"  # The core group serves the same objects.
        ]

    def unavailable(self) -> list[str]:
        """API versions whose types are unknown because the service behind them is down."""
        return self._listing("/apis").unavailable

    def _all(self) -> Iterator[Resource]:
        for root in ("/api", "/apis"):
            yield from self._listing(root).resources

    def _fetch_listing(self, root: str) -> _Listing:
        cached = self._cache.load(root)
        headers = {"Accept": _AGGREGATED} | ({"If-None-Match": cached["etag"]} if cached else {})
        expected = answers.of_kind("APIGroupDiscoveryList", "APIGroupList", "APIVersions")
        request = Request(
            "GET", root, expected, headers=headers, tolerated=(304,) if cached else ()
        )
        response = self._transport.send(request)
        document = cached["document"] if response.status == 304 else response.document
        if response.status != 304 and (etag := response.headers.get("ETag")):
            self._cache.save(root, {"etag": etag, "document": document})
        if dig(document, "kind") != "APIGroupDiscoveryList":
            return self._listing_by_version(document)
        listing = _Listing([], [])
        for group in as_list(document.get("items")):
            for version in as_list(group.get("versions")):
                name = dig(group, "metadata", "name")
                api_version = f"{name}/{version['version']}" if name else version["version"]
                if version.get("freshness") == "Stale":
                    # The types it last had are still listed, and would fail a whole category.
                    listing.unavailable.append(api_version)
                    continue
                entries = filter(_is_type, as_list(version.get("resources")))
                listing.resources.extend(_resource(api_version, entry) for entry in entries)
        return listing

    def _listing_by_version(self, document: Object) -> _Listing:
        """For a server, or a gateway in front of one, without aggregated discovery."""
        groups = as_list(dig(document, "groups"))
        versions = [each["groupVersion"] for group in groups for each in group["versions"]]
        listing = _Listing([], [])
        for api_version in versions or as_list(dig(document, "versions")):
            try:
                listing.resources.extend(self._version(api_version))
            except ApiError:
                listing.unavailable.append(api_version)
        return listing

    def _fetch_version(self, api_version: str) -> list[Resource]:
        # The server's own 404 for an unknown version is plain text.
        expected = answers.of_kind("APIResourceList")
        request = Request("GET", api_path(api_version), expected, tolerated=(404,))
        document = self._transport.send(request).document
        entries = as_list(dig(document, "resources"))
        return [_resource(api_version, entry) for entry in entries if "/" not in entry["name"]]


def _version_and_group(resource: Resource) -> str:
    return f"{resource.api_version.rpartition('/')[2]}.{resource.group}"
