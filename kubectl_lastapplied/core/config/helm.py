"""Helm's record of a release, which is only ever read, and the copy of it that `adopt` keeps."""

import base64
import contextlib
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.labels import HELM_RECORD_OF
from kubectl_lastapplied.core.config.manifests import Manifest, Source, read_manifests
from kubectl_lastapplied.core.config.revisions import key_of
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    as_list,
    as_map,
    dig,
    uid_of,
    with_metadata,
)

MARKS = ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace")
_MANAGED_BY = "app.kubernetes.io/managed-by"
_NAME = regex(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")
_MOST_BYTES = 64 * 2**20
_FORMAT = "kubectl-lastapplied/helm-record.v1"
ADOPTED_BY = "kubectl-lastapplied/adopted-by"


@dataclass(frozen=True)
class HelmRelease:
    """The deployed revision. It has no values, so that nothing can print them."""

    name: str
    namespace: str
    number: int
    status: str
    """That of the newest revision, which may be a later one."""
    manifests: Sequence[Manifest] = ()
    hooks: Sequence[Manifest] = ()

    @property
    def described(self) -> str:
        return f"revision {self.number} of the Helm release {self.name}"

    @property
    def trouble(self) -> str | None:
        """Says why Helm's own writes may be half done."""
        is_settled = self.status == "deployed"
        return None if is_settled else f"the Helm release {self.name} is {self.status}"

    @cached_property
    def _by_key(self) -> dict[Key, Object]:
        return {key_of(each.value, self.namespace): each.value for each in self.manifests}

    def config_for(self, ref: Ref) -> Config | None:
        found = self._by_key.get(ref._replace(namespace=ref.namespace or self.namespace).key)
        return annotation.record(found, ref.namespace) if found else None


def is_release_name(name: object) -> bool:
    return isinstance(name, str) and bool(_NAME.fullmatch(name))


def release_named_by(live: Object) -> tuple[str, str] | None:
    """Returns the namespace and name of the release that an object says it belongs to."""
    name, namespace = map(annotation.annotations_of(live).get, MARKS)
    return (str(namespace), str(name)) if all(map(is_release_name, (name, namespace))) else None


def label_of(record: Object, name: str) -> str:
    return str(dig(record, "metadata", "labels", name) or "")


def number_of(record: Object) -> int:
    text = label_of(record, "version")
    return int(text) if text.isdecimal() else 0


def is_record(obj: Object) -> bool:
    return label_of(obj, "owner") == "helm" and Ref.of(obj).name.startswith("sh.helm.release.v1.")


def release_in(
    name: str, records: Sequence[Live], whole: Callable[[Live], Live | None] = lambda each: each
) -> HelmRelease | None:
    """Reads a release from its records. Only the deployed one has to be `whole`."""
    ordered = sorted(records, key=number_of)
    if not ordered or (status := label_of(ordered[-1], "status")) == "uninstalled":
        return None
    namespace = Ref.of(ordered[-1]).namespace
    deployed = [each for each in ordered if label_of(each, "status") == "deployed"]
    if not deployed:
        return HelmRelease(name, namespace, 0, status)
    return HelmRelease(
        name, namespace, number_of(deployed[-1]), status, *_unpacked(deployed[-1], whole)
    )


def _unpacked(record: Live, whole: Callable[[Live], Live | None]) -> list[list[Manifest]]:
    """No message quotes the record, since any part of it may be secret."""
    import gzip
    import zlib

    packed, cause = dig(whole(record), "data", "release"), "is damaged"
    errors = (
        AttributeError,
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        TypeError,
        KeyError,
        RecursionError,
    )
    with contextlib.suppress(InputError, *errors):
        with gzip.open(io.BytesIO(base64.b64decode(base64.b64decode(packed)))) as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            cause = "unpacks to more than 64 MiB"
        else:
            release, name = as_map(json.loads(data)), Ref.of(record).name
            hooks = (each["manifest"] for each in as_list(release.get("hooks")))
            return [
                list(map(_as_helm_writes_it, _read(name, release.get("manifest") or ""))),
                [each for text in hooks for each in _read(name, text)],
            ]
    raise Failure(Code.REVISION, f"Helm's record {Ref.of(record).described} {cause}")


def _read(name: str, text: str) -> list[Manifest]:
    return read_manifests(Source(name, text), lambda _: None)


def _as_helm_writes_it(manifest: Manifest) -> Manifest:
    labels = as_map(dig(manifest.value, "metadata", "labels"))
    if labels.get(_MANAGED_BY, "Helm") == "Helm":
        return manifest
    return replace(
        manifest, value=with_metadata(manifest.value, labels=labels | {_MANAGED_BY: "Helm"})
    )


def kept_copy(record: Live, set_id: str) -> Object:
    """Returns a record as Helm does not see it. The uid tells it from an earlier adoption's."""
    ref, name = Ref.of(record), label_of(record, "name")
    labels = {HELM_RECORD_OF: name, ADOPTED_BY: set_id}
    labels |= {key: label_of(record, key) for key in ("version", "status")}
    metadata = {
        "name": f"helm-record.{name}.v{number_of(record)}.{uid_of(record)[:8]}",
        "namespace": ref.namespace,
        "labels": labels,
    }
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "type": _FORMAT,
        "data": record.get("data"),
    }
