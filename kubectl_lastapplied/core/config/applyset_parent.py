"""An ApplySet's parent object, and who counts as a member (KEP-3659)."""

import base64
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from kubectl_lastapplied import __version__
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.labels import ID, PART_OF
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import GroupKind, Ref, is_valid_name
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    as_map,
    dig,
    omit,
    same,
    with_metadata,
    without_metadata,
)

_PREFIX = "applyset.kubernetes.io/"
_TOOLING = _PREFIX + "tooling"
_KINDS = _PREFIX + "contains-group-kinds"
_NAMESPACES = _PREFIX + "additional-namespaces"
_OUR_TOOL = "kubectl-lastapplied"
_KNOWN_TOOLS = (_OUR_TOOL, "kubectl")
_SUFFIX = ".applyset"
OTHER_TOOL = "is an ApplySet of"
_PARENT_KINDS = {"secret": "Secret", "configmap": "ConfigMap", "cm": "ConfigMap"}


@dataclass(frozen=True)
class Contents:
    """Where a set's members may be: these kinds, here and in the parent's own namespace."""

    kinds: frozenset[GroupKind] = frozenset()
    namespaces: frozenset[str] = frozenset()

    @classmethod
    def of(cls, members: Iterable[Ref], parent: Ref) -> "Contents":
        refs = list(members)
        namespaces = {ref.namespace for ref in refs} - {"", parent.namespace}
        return cls(frozenset(ref.group_kind for ref in refs), frozenset(namespaces))

    def __or__(self, other: "Contents") -> "Contents":
        return Contents(self.kinds | other.kinds, self.namespaces | other.namespaces)

    def __sub__(self, other: "Contents") -> "Contents":
        return Contents(self.kinds - other.kinds, self.namespaces - other.namespaces)


def parent_named(text: str) -> Ref:
    """Reads `NAME`, `secret/NAME` or `configmap/NAME`. The namespace is left empty."""
    resource, _, name = text.rpartition("/")
    kind = _PARENT_KINDS.get((resource or "secret").lower().partition(".")[0].removesuffix("s"))
    if not kind or not is_valid_name(name):
        raise UsageError(f"--applyset {text}: write NAME for a Secret, or configmap/NAME")
    return Ref("v1", kind, "", name)


def beside(parent: Ref) -> Ref:
    """Names the parent of a set whose application has an object of the parent's usual name."""
    return parent._replace(name=parent.name[:240].rstrip(".-") + _SUFFIX)


def name_of_set(parent: Ref) -> str:
    """Returns what --applyset takes."""
    return "configmap/" * (parent.kind == "ConfigMap") + parent.name.removesuffix(_SUFFIX)


def is_any_tools_parent(obj: Object | None) -> bool:
    return _TOOLING in annotations_of(obj) or dig(obj, "metadata", "labels", ID) is not None


def id_of(parent: Ref) -> str:
    text = ".".join([parent.name, parent.namespace, parent.kind, parent.group])
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
    return f"applyset-{digest.decode().rstrip('=')}-v1"


def is_parent(obj: Object) -> bool:
    return same(dig(obj, "metadata", "labels", ID), id_of(Ref.of(obj)))


def contents_of(parent: Object | None) -> Contents:
    """Reads a parent. Refuses another tool's, and an object that merely has the name."""
    if parent is None:
        return Contents()
    annotations, name = annotations_of(parent), Ref.of(parent).described
    tool = str(annotations.get(_TOOLING, "")).rpartition("/")[0] or annotations.get(_TOOLING)
    if tool and tool not in _KNOWN_TOOLS:
        raise Failure(Code.APPLYSET, f"{name} {OTHER_TOOL} {tool}; choose another name")
    if not tool or not is_parent(parent) or _KINDS not in annotations:
        raise Failure(Code.APPLYSET, f"{name} is not an ApplySet's parent; choose another name")
    kinds, namespaces = (
        filter(None, annotations.get(key, "").split(",")) for key in (_KINDS, _NAMESPACES)
    )
    parts = (kind.partition(".") for kind in kinds)
    return Contents(frozenset((group, kind) for kind, _, group in parts), frozenset(namespaces))


def parent_with(ref: Ref, live: Live | None, scope: Contents) -> Object:
    """The parent's own fields. A set of kubectl's stays kubectl's."""
    kinds = (f"{kind}.{group}" if group else kind for group, kind in scope.kinds)
    annotations = {
        _TOOLING: annotations_of(live).get(_TOOLING, f"{_OUR_TOOL}/v{__version__}"),
        _KINDS: ",".join(sorted(kinds)),
        _NAMESPACES: ",".join(sorted(scope.namespaces)),
    }
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": {ID: id_of(ref)}}
    return {
        "apiVersion": "v1",
        "kind": ref.kind,
        "metadata": metadata | {"annotations": annotations},
    }


def set_of(obj: Object | None) -> str | None:
    """The id of the set that an object is labelled as part of."""
    label = dig(obj, "metadata", "labels", PART_OF)
    return str(label) if label else None


def as_member(config: Config, set_id: str) -> Config:
    labels = as_map(dig(config, "metadata", "labels"))
    return Config(with_metadata(config, labels={PART_OF: set_id} | labels))


def without_membership(last_applied: Object, file: Object) -> Object:
    """Takes the set's label out again, and `labels` too if the file has none."""
    labels = omit(last_applied["metadata"]["labels"], PART_OF)
    if labels or dig(file, "metadata", "labels") is not None:
        return with_metadata(last_applied, labels=labels)
    if "labels" in file["metadata"]:
        return with_metadata(last_applied, labels=None)
    return without_metadata(last_applied, "labels")


def check_no_move(parent: Ref, occupied: set[str], pruned: set[str], wanted: set[str]) -> None:
    """Refuses to take a set out of one namespace and into another, as a second environment would.

    The sets are namespaces: those with members, those with members to prune, and the input's.
    """
    left, entered = sorted(pruned - wanted - {""}), sorted(wanted - occupied - {""})
    if left and entered:
        raise Failure(
            Code.APPLYSET,
            f"this would move the ApplySet {parent.described} out of namespace {', '.join(left)} "
            f"and into {', '.join(entered)}. For a second environment, give it a set of its own "
            f"with -n {entered[0]} or another --applyset name. To move the set, apply the old and "
            "new manifests together once, and then the new ones alone",
        )
